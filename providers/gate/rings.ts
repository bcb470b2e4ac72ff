// What the clusters that a pool follows mean for it, at its gate.
import { waitOf } from "../../engine/controller/following";
import { queuedOf, recordControlPlane, recordQueued } from "../../engine/controller/queue";
import type { Finding } from "../../engine/domain/findings";
import type { PoolDiff } from "../../engine/domain/pool-diff";
import type { RingWait } from "../../engine/domain/spec";
import type { Environment } from "../../engine/ports/environment";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { describeWait, obstacleTo } from "../../engine/rings/admission";
import { newPoolFinding, skippedFinding } from "../../engine/rings/findings";
import { skippedFor, takesNewVersion } from "../../engine/rings/own-pool";
import { withEnvironment } from "../connections";
import { follow } from "../followed";
import type { GateInputs } from "../state";
import { controlPlaneWait } from "./order";

export interface RingVerdict {
  readonly wait?: RingWait;
  readonly findings: readonly Finding[];
}

/** `shared` is the wait of a pool that goes first. */
export async function ringVerdict(
  inputs: GateInputs,
  diff: PoolDiff,
  env: Environment,
  shared?: RingWait,
): Promise<RingVerdict> {
  const { settings } = diff.spec;
  if (!settings.follows || !takesNewVersion(diff, performance.timeOrigin))
    return { wait: shared, findings: [] };
  const { read, ownId } = await follow(inputs.cluster, settings);
  const obstacle = obstacleTo(diff.target, read(), ownId, env.clock.now());
  const skipped = skippedFor(diff, performance.timeOrigin);
  if (skipped !== undefined) {
    const passed = obstacle ?? shared;
    return { findings: passed ? [skippedFinding(skipped, passed)] : [] };
  }
  const wait = obstacle ? waitOf(obstacle) : (shared ?? controlPlaneWait(inputs));
  // A new pool is refused rather than left empty, since Pulumi would go on to delete a pool that it succeeds.
  const isNew = !diff.journal && diff.machines.length === 0;
  return wait && isNew ? { findings: [newPoolFinding(wait)] } : { wait, findings: [] };
}

/** `kept` is what this run does. `later` is the rollout that waits, with no blocker, since it does not begin. */
export function waitingPlan(kept: PoolPlan, later: PoolPlan, wait: RingWait): PoolPlan {
  const { revision, tuple } = later.to;
  const until = wait.until === undefined ? undefined : new Date(wait.until).toISOString();
  const waiting = {
    waiting: { revision, tuple, reason: wait.reason, until },
    outcome: "incomplete",
  } as const;
  if (kept.verdict === "no-change" || kept.verdict === "held")
    return { ...later, ...waiting, verdict: "held", reason: describeWait(wait) };
  const isTold = ({ code, message }: Finding): boolean =>
    kept.findings.some((it) => it.code === code && it.message === message);
  return { ...kept, ...waiting, findings: [...kept.findings, ...later.findings.filter((it) => !isTold(it))] };
}

/** Before the pool is touched, so that a later ring never takes one finished pool for the whole cluster. */
export async function announceTurns(inputs: GateInputs, wait: RingWait | undefined): Promise<void> {
  const { siblings = [], controlPlaneVersion, spec } = inputs;
  if (siblings.length === 0 && controlPlaneVersion === undefined) return;
  await withEnvironment(inputs, async (env) => {
    // Once this pool's wait is over, the others wait for their turn, at which each is judged again.
    const isOver = !wait && queuedOf(env, spec.name)?.wait !== undefined;
    for (const sibling of siblings) await recordQueued(env, isOver ? { ...sibling, wait: false } : sibling);
    if (controlPlaneVersion !== undefined) await recordControlPlane(env, spec.name, controlPlaneVersion);
  });
}
