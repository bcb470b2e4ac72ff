// What a plan says of handover: which workloads do without it, and what it would save where it is not used.
import { blockersIn } from "../../domain/findings";
import { groupBy } from "../../domain/group-by";
import { counted, firstFew } from "../../domain/words";
import type { PlannedWorkload, PoolPlan } from "../pool-plan";
import type { Placed } from "./clusters";
import { estimate, goesDown, scheduleOf, shortName } from "./phrases";

/** A workload, and its cluster where the stack has several. */
interface Named {
  readonly workload: string;
  readonly cluster?: string;
}

/** A workload whose pods are evicted although handover is asked for. Its JSON form is public. */
export interface Evicted extends Named {
  readonly code: string;
  readonly reason: string;
}

/** What `podMoves: handover` in every pool would change. Its JSON form is public. */
export interface Savings {
  /** The plan is blocked, and would not be. */
  readonly unblocks?: true;
  /** The workloads that go down, and would not, each with the outage that is saved. */
  readonly downtime: readonly (Named & { readonly seconds?: number })[];
  /** How long the whole rollout would take. Absent where that is not known. */
  readonly seconds?: number;
  /** That is so much less than the plan's time. Absent where it is not clearly less. */
  readonly savedSeconds?: number;
  /** The plan's rollout will stop, and would not. */
  readonly finishes?: true;
}

/** A smaller share of the time is within the error of a forecast. */
export const CLEAR_SAVING = 0.1;

function nameOf({ workload, cluster }: Named): string {
  return shortName(workload) + (cluster ? `@${cluster}` : "");
}

export function evictedOf(workloads: readonly (PlannedWorkload & Named)[]): Evicted[] {
  return workloads.flatMap(({ workload, cluster, movesBy, noHandover }) =>
    noHandover && !movesBy ? { workload, ...(cluster && { cluster }), ...noHandover } : [],
  );
}

/** One line for each kind of reason. Nothing can be done about another controller, so that comes last. */
export function evictedPhrases(evicted: readonly Evicted[], most: number): string[] {
  const sorted = evicted.toSorted(
    (a, b) => Number(a.code === "controller") - Number(b.code === "controller"),
  );
  const phraseOf = (alike: readonly Evicted[]): string =>
    alike.every(({ reason }) => reason === alike[0]?.reason)
      ? `${firstFew(alike.map(nameOf), most)} (${alike[0]?.reason})`
      : firstFew(
          alike.map((it) => `${nameOf(it)} (${it.reason})`),
          Math.ceil(most / 3),
        );
  const groups = [...groupBy(sorted, ({ code }) => [code]).values()];
  const hidden = groups.slice(most).flat().length;
  return [
    ...groups.slice(0, most).map(phraseOf),
    ...(hidden > 0 ? [`and ${hidden} more for other reasons`] : []),
  ];
}

function sparedIn(pools: readonly Placed[]): Savings["downtime"] {
  const outages = new Map<string, Named & { seconds: number; isSpared: boolean }>();
  for (const { plan, cluster } of pools) {
    const spared = new Set(plan.withHandover?.staysUp);
    for (const { workload, downSeconds = NaN } of plan.verdict === "held"
      ? []
      : plan.workloads.filter(goesDown)) {
      const key = `${cluster} ${workload}`;
      const { seconds = 0, isSpared = true } = outages.get(key) ?? {};
      outages.set(key, {
        workload,
        cluster,
        seconds: seconds + downSeconds,
        isSpared: isSpared && spared.has(workload),
      });
    }
  }
  return [...outages.values()]
    .filter(({ isSpared }) => isSpared)
    .sort((a, b) => (b.seconds || 0) - (a.seconds || 0))
    .map(({ workload, cluster, seconds }) => ({
      workload,
      ...(cluster && { cluster }),
      ...(seconds > 0 && { seconds }),
    }));
}

function endOf(
  plans: readonly PoolPlan[],
  timesOf: (plan: PoolPlan) => Pick<PoolPlan, "seconds" | "startSeconds">,
): number | undefined {
  const times = plans.filter(({ verdict }) => verdict === "ready" || verdict === "blocked").map(timesOf);
  return times.some(({ seconds }) => seconds === undefined) ? undefined : scheduleOf(times).end;
}

/** A pool's gate may add a blocker once the stack has been planned. */
function staysBlocked({ findings, withHandover }: PoolPlan): boolean {
  return blockersIn(findings).some(({ code }) => !withHandover?.lifts.includes(code));
}

/** Absent where it would save nothing, or the rollout would be blocked all the same. */
export function savingsOf(pools: readonly Placed[]): Savings | undefined {
  const plans = pools.map(({ plan }) => plan);
  if (!plans.some(({ withHandover }) => withHandover) || plans.some(staysBlocked)) return undefined;
  const [now, seconds] = [endOf(plans, (it) => it), endOf(plans, (it) => it.withHandover ?? it)];
  const saved = (now ?? NaN) - (seconds ?? NaN);
  const isFaster = saved >= Math.max(1, CLEAR_SAVING * (now ?? 0));
  const unblocks = plans.some(({ verdict }) => verdict === "blocked");
  const finishes = !unblocks && plans.some(({ stall }) => stall !== undefined);
  const downtime = sparedIn(pools);
  if (!unblocks && !finishes && !isFaster && downtime.length === 0) return undefined;
  return {
    ...(unblocks && { unblocks }),
    ...(finishes && { finishes }),
    downtime,
    ...(seconds !== undefined && { seconds }),
    ...(isFaster && { savedSeconds: Math.round(saved * 10) / 10 }),
  };
}

export function savingsPhrase(
  { unblocks, finishes, downtime, seconds, savedSeconds }: Savings,
  most: number,
): string {
  const outage = downtime.reduce((sum, it) => sum + (it.seconds ?? NaN), 0);
  const who = downtime.length > most ? counted(downtime.length, "workload") : downtime.map(nameOf).join(", ");
  return [
    unblocks && "nothing would block it",
    finishes && "it would not stop",
    downtime.length > 0 &&
      `${who} would stay up${outage > 0 ? `, which saves ${estimate(outage)} of downtime` : ""}`,
    seconds !== undefined &&
      `it would take about ${estimate(seconds)}${savedSeconds ? `, which saves ${estimate(savedSeconds)}` : ""}`,
  ]
    .filter(Boolean)
    .join("; ");
}
