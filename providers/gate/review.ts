// Holds a run to the plan that was reviewed.
import { readFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { messageOf, UserError } from "../../engine/domain/errors";
import type { PoolId } from "../../engine/domain/pool-id";
import { UNKNOWN_REVISION } from "../../engine/domain/revision";
import { type ManagedPlan, partPhrase } from "../../engine/report/managed-plan";
import type { PoolPlan } from "../../engine/report/pool-plan";

const FIX = "  fix: review a fresh plan, or unset NODEROLL_REVIEWED_PLAN";

interface Reviewed {
  readonly pools: readonly Partial<PoolPlan>[];
  readonly removedPools: readonly unknown[];
  readonly managed: readonly Partial<ManagedPlan>[];
}

async function readReviewed(): Promise<Reviewed | undefined> {
  const file = process.env.NODEROLL_REVIEWED_PLAN;
  if (!file) return undefined;
  try {
    const { format, pools, removedPools, managed } = JSON.parse(
      (await readFile(file, "utf8")).trim(),
    ) as Record<string, unknown>;
    if (format !== 1 || !Array.isArray(pools)) throw new Error("it is not a plan of format 1");
    return {
      pools: pools.filter(Boolean),
      removedPools: Array.isArray(removedPools) ? removedPools : [],
      managed: Array.isArray(managed) ? managed.filter(Boolean) : [],
    };
  } catch (error) {
    throw new UserError(
      `NODEROLL_REVIEWED_PLAN must name the output of \`noderoll plan --format json\`; ${file}: ${messageOf(error)}`,
    );
  }
}

/** A revision that was shown as waiting for an earlier ring may go once that wait is over. */
function shows(reviewed: Partial<PoolPlan>, { to, nodes }: PoolPlan): boolean {
  const isTarget = (shown: PoolPlan["to"] | undefined): boolean =>
    [shown?.revision, to.revision].includes(UNKNOWN_REVISION)
      ? isDeepStrictEqual(shown?.tuple, to.tuple)
      : shown?.revision === to.revision;
  const rolls = reviewed.verdict === "ready" || reviewed.verdict === "blocked";
  return (
    (isTarget(reviewed.to) && (rolls || nodes.length === 0)) ||
    (!!reviewed.waiting && isTarget(reviewed.waiting))
  );
}

/** The job that planned may have reached the cluster at another address, so a name that is unique is enough. */
function entriesFor({ name, cluster }: PoolId, { pools }: Reviewed): Partial<PoolPlan>[] {
  const named = pools.filter(({ pool }) => pool === name);
  return named.length > 1 ? named.filter((it) => it.cluster === cluster) : named;
}

/** Why this pool may not be removed, where a reviewed plan is named. */
export async function unreviewedRemoval({ name, cluster }: PoolId): Promise<string | undefined> {
  const reviewed = await readReviewed();
  if (!reviewed) return undefined;
  // The name may be that of a pool which leaves another cluster, while this one was shown as staying.
  const stays = reviewed.pools.some(
    (it) => it.pool === name && cluster !== undefined && it.cluster === cluster,
  );
  if (reviewed.removedPools.includes(name) && !stays) return undefined;
  return `pool ${name} would be removed, which the reviewed plan does not show\n${FIX}`;
}

/** Why this plan may not be carried out, likewise. */
export async function departureFromReview(plan: PoolPlan): Promise<string | undefined> {
  const id = { name: plan.pool, cluster: plan.cluster };
  if (plan.removed) return unreviewedRemoval(id);
  const reviewed = await readReviewed();
  if (!reviewed || plan.verdict !== "ready") return undefined;
  const entries = entriesFor(id, reviewed).filter((entry) => shows(entry, plan));
  if (entries.length === 0)
    return `pool ${plan.pool} would roll to revision ${plan.to.revision}, which the reviewed plan does not show\n${FIX}`;
  // Emptying a pool is removing it in all but name.
  const empties = plan.size.after === 0 && plan.nodes.length > 0 && entries.every(({ size }) => size?.after);
  return empties
    ? `pool ${plan.pool} would lose all its nodes, which the reviewed plan does not show\n${FIX}`
    : undefined;
}

/** Why the service may not be asked for this, likewise. An update that is in progress is only waited for. */
export async function unreviewedChange(plan: ManagedPlan): Promise<string | undefined> {
  const reviewed = await readReviewed();
  if (!reviewed) return undefined;
  const shown = reviewed.managed
    .filter(({ part, cluster = plan.cluster }) => part === plan.part && cluster === plan.cluster)
    .flatMap(({ changes }) => changes ?? []);
  const change = plan.changes.find(
    ({ addon, to, underway }) => !underway && !shown.some((it) => it.addon === addon && it.to === to),
  );
  if (!change) return undefined;
  const subject = change.addon ? `add-on ${change.addon}` : partPhrase(plan);
  return `${subject} would go to ${change.to ?? "another version"}, which the reviewed plan does not show\n${FIX}`;
}
