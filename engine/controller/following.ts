// A run of `pulumi up` on a pool, within what the clusters that it follows allow.
import type { PoolDiff } from "../domain/pool-diff";
import type { Summary } from "../domain/progress";
import { SECOND } from "../domain/settings";
import type { PoolSpec, RingWait } from "../domain/spec";
import type { Environment } from "../ports/environment";
import { waitingSummary } from "../report/summary";
import { describeWait, type FollowedCluster, type Obstacle, obstacleTo } from "../rings/admission";
import { skippedFor, takesNewVersion } from "../rings/own-pool";
import { type Asked, recordQueued } from "./queue";
import { diffPool, type RunOptions, runRollout } from "./run";

const LOOK_EVERY = SECOND / 2;
/** For how long a rollout goes on past an obstacle that may be passing. */
export const PASSING = 15 * SECOND;

export interface Following {
  /** This cluster's `PoolId.cluster`. */
  readonly ownId?: string;
  /** The followed clusters as they are now. It costs no request. */
  read(): readonly FollowedCluster[];
}

export interface RingOptions {
  /** Connects to the followed clusters. It is called only for a pool that takes a new version. */
  follow?(): Promise<Following>;
}

export function askedBy({ name, revision, tuple, settings }: PoolSpec, wait: RingWait | undefined): Asked {
  return { name, revision, tuple, hold: settings.hold, wait: wait ?? false };
}

/** Only the fields that are stored. */
export function waitOf({ reason, until, clusters }: Obstacle): RingWait {
  return { reason, ...(until !== undefined && { until }), clusters };
}

export function keeping(spec: PoolSpec): PoolSpec {
  return { ...spec, keepsRevision: true, laterPools: undefined };
}

/** Looks at the followed clusters while a rollout runs. The first obstacle that lasts stands for the rest of the run. */
class Watch {
  wait?: RingWait;
  private seenAt?: number;

  constructor(
    private readonly env: Environment,
    private readonly diff: PoolDiff,
    private readonly following: Following,
  ) {
    const found = this.look();
    this.wait = found && waitOf(found);
  }

  /** Returns a function that stops it. */
  start(onStop: (reason: string) => void): () => void {
    const { clock } = this.env;
    let cancel = (): void => undefined;
    const tick = (): void => {
      const found = this.look();
      this.seenAt = found && (this.seenAt ?? clock.now());
      if (found && (!found.passing || clock.now() - (this.seenAt ?? 0) >= PASSING))
        this.wait ??= waitOf(found);
      if (this.wait) onStop(describeWait(this.wait));
      else cancel = clock.after(LOOK_EVERY, tick);
    };
    tick();
    return () => cancel();
  }

  private look(): Obstacle | undefined {
    return obstacleTo(this.diff.target, this.following.read(), undefined, this.env.clock.now());
  }
}

async function watchFor(
  spec: PoolSpec,
  env: Environment,
  { follow }: RingOptions,
): Promise<Watch | undefined> {
  if (!follow || !spec.settings.follows) return undefined;
  const diff = await diffPool(spec, env);
  // The gate has refused a new pool that may not be made.
  const isBound = diff.journal && takesNewVersion(diff, 0) && skippedFor(diff, 0) === undefined;
  return isBound ? new Watch(env, diff, await follow()) : undefined;
}

/** Repairs and resizes, with every group on the last revision that the pool finished. */
async function runWaiting(
  spec: PoolSpec,
  env: Environment,
  options: RunOptions,
  wait: RingWait,
): Promise<Summary> {
  await recordQueued(env, askedBy(spec, wait));
  return waitingSummary(await runRollout(keeping(spec), env, { ...options, wait }), wait);
}

export async function runDeclared(
  spec: PoolSpec,
  env: Environment,
  options: RunOptions & RingOptions,
): Promise<Summary> {
  await env.cluster.sync();
  const watch = options.wait ? undefined : await watchFor(spec, env, options);
  const wait = options.wait ?? watch?.wait;
  if (wait) return runWaiting(spec, env, options, wait);
  const withoutWait = askedBy(spec, undefined);
  if (spec.settings.follows) await recordQueued(env, withoutWait);
  const summary = await runRollout(spec, env, { ...options, watchRings: watch?.start.bind(watch) });
  if (watch?.wait && summary.outcome === "incomplete") {
    // As for an abort, no blocker may keep the surge from being given back.
    const tidying = { ...options, preflight: async () => [] };
    const { nodes, outdated, outcome, reason } = await runWaiting(spec, env, tidying, watch.wait);
    return { ...summary, nodes, outdated, outcome, reason };
  }
  await recordQueued(env, withoutWait);
  return summary;
}
