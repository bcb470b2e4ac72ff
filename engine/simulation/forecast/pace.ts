import type { PoolPlan } from "../../report/pool-plan";
import type { DryRun } from "./dry-run";

/** A budget that has no room for this share of the time would keep a larger surge from helping much. */
const BINDING_SHARE = 0.6;

function largest(amounts: Iterable<[string, number]>): [string, number] | undefined {
  return [...amounts].filter(([, amount]) => amount > 0).sort(([, a], [, b]) => b - a)[0];
}

/** What the rollout waits for most. */
export function paceOf({ seen, history }: DryRun): PoolPlan["pace"] {
  if (!history) return undefined;
  const { waitedMs, budgetWaitedMs } = history;
  const [tightest, exhaustedMs = 0] =
    largest([...seen.exhaustedMs].filter(([key]) => key in budgetWaitedMs)) ?? [];
  if (exhaustedMs > BINDING_SHARE * seen.elapsedMs) return { kind: "budget", name: tightest };
  const total = (...causes: (keyof typeof waitedMs)[]): number =>
    causes.reduce((sum, on) => sum + (waitedMs[on] ?? 0), 0);
  const [kind] =
    largest([
      ["boot", total("boot", "cloud")],
      ["budget", total("budget")],
      ["pods", total("pod", "volume", "workload")],
      ["gate", total("gate", "hook", "balancer")],
    ]) ?? [];
  if (kind === "budget") return { kind, name: largest(Object.entries(budgetWaitedMs))?.[0] };
  return kind === "boot" || kind === "pods" || kind === "gate" ? { kind } : undefined;
}
