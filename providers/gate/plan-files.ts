// Plans on their way to `noderoll plan`, and back from a review.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf, UserError } from "../../engine/domain/errors";
import type { PoolId } from "../../engine/domain/pool-id";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { UNKNOWN_REVISION } from "../../engine/domain/revision";

/** `cluster` tells apart pools of one name. */
export type ClusterPlan = PoolPlan & Pick<PoolId, "cluster">;

export function planDirectory(): string | undefined {
  return process.env.NODEROLL_PLAN_DIR || undefined;
}

/** Returns the plan's JSON, and writes it where `noderoll plan` has asked for it. */
export async function recordPlan(position: number, plan: ClusterPlan): Promise<string> {
  const json = JSON.stringify({ format: 1, position, plan });
  const directory = planDirectory();
  if (directory) {
    await mkdir(directory, { recursive: true });
    await writeFile(join(directory, `${position}-${plan.pool}.json`), json);
  }
  return json;
}

async function readReviewed(file: string): Promise<Partial<ClusterPlan>[]> {
  try {
    const { format, pools } = JSON.parse((await readFile(file, "utf8")).trim()) as Record<string, unknown>;
    if (format === 1 && Array.isArray(pools)) return pools.filter(Boolean);
    throw new Error("it is not a plan of format 1");
  } catch (error) {
    throw new UserError(
      `NODEROLL_REVIEWED_PLAN must name the output of \`noderoll plan --format json\`; ${file}: ${messageOf(error)}`,
    );
  }
}

function shows(reviewed: Partial<PoolPlan>, { to, nodes }: PoolPlan): boolean {
  const sameTarget = [reviewed.to?.revision, to.revision].includes(UNKNOWN_REVISION)
    ? isDeepStrictEqual(reviewed.to?.tuple, to.tuple)
    : reviewed.to?.revision === to.revision;
  const rolls = reviewed.verdict === "ready" || reviewed.verdict === "blocked";
  return sameTarget && (rolls || nodes.length === 0);
}

/** Why this plan may not be carried out, where a reviewed plan is named. */
export async function departureFromReview(plan: ClusterPlan): Promise<string | undefined> {
  const file = process.env.NODEROLL_REVIEWED_PLAN;
  if (!file) return undefined;
  const named = (await readReviewed(file)).filter(({ pool }) => pool === plan.pool);
  // The job that planned may have reached the cluster at another address, so a name that is unique is enough.
  const reviewed = named.length > 1 ? named.filter(({ cluster }) => cluster === plan.cluster) : named;
  if (plan.verdict !== "ready" || reviewed.some((entry) => shows(entry, plan))) return undefined;
  return (
    `pool ${plan.pool} would roll to revision ${plan.to.revision}, which the reviewed plan does not show\n` +
    "  fix: review a fresh plan, or unset NODEROLL_REVIEWED_PLAN"
  );
}
