import type { PlanDocument } from "../plan/document";
import type { LeftOut, Position } from "./members";
import { earliest } from "./text";

export interface StackPlan extends Position {
  /** As `noderoll plan --format json` prints it. Absent beside `error`. */
  readonly plan?: PlanDocument;
  readonly error?: string;
}

/** What `noderoll fleet plan --format json` prints. Public: add fields, never change one. */
export interface FleetPlan {
  readonly format: 1;
  /** The gravest of the stacks'. */
  readonly verdict: Verdict;
  /** Ring by ring. */
  readonly stacks: readonly StackPlan[];
  readonly leftOut: readonly LeftOut[];
  /** ISO 8601. */
  readonly nextWaitEnds?: string;
}

/** The gravest first. */
export const VERDICTS = ["blocked", "error", "held", "ready", "waiting", "no-change"] as const;
export type Verdict = (typeof VERDICTS)[number];

export const CONTROL_PLANE_WAITS = "follows-control-plane";

/** A stack's own plan calls it held if it only waits for an earlier ring. */
export function verdictOf({ plan }: StackPlan): Verdict {
  if (!plan) return "error";
  const parts = [...plan.pools, ...plan.removals, ...(plan.managed ?? [])];
  const verdicts = parts.map((part): Verdict => {
    const waits =
      ("waiting" in part && part.waiting) || part.findings.some(({ code }) => code === CONTROL_PLANE_WAITS);
    return waits && (part.verdict === "held" || part.verdict === "no-change") ? "waiting" : part.verdict;
  });
  if (plan.removedPools.length > 0) verdicts.push("ready");
  return VERDICTS.find((it) => verdicts.includes(it)) ?? plan.verdict;
}

export function fleetPlanOf(stacks: readonly StackPlan[], leftOut: readonly LeftOut[]): FleetPlan {
  const verdicts = stacks.map(verdictOf);
  const ends = stacks.flatMap(({ plan }) => plan?.pools.map(({ waiting }) => waiting?.until) ?? []);
  const verdict = VERDICTS.find((it) => verdicts.includes(it)) ?? "no-change";
  return { format: 1, verdict, stacks, leftOut, nextWaitEnds: earliest(ends) };
}

export function planExitCode({ verdict, stacks }: FleetPlan): number {
  if (stacks.some(({ plan }) => !plan)) return 1;
  return verdict === "blocked" ? 2 : 0;
}
