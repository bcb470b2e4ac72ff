// What following other clusters means for one pool.
import type { PoolDiff } from "../domain/pool-diff";
import { SETTINGS_KEYS } from "../domain/provider-pools";
import { declaredRevision, type Journal } from "../domain/records/journal";
import { orDamage } from "../domain/records/stored";
import type { PoolSpec } from "../domain/spec";
import { covers, MEMBERS } from "../domain/version-meaning";
import { finishedBy } from "./finished";
import { poolsIn } from "./pools";

/** The cluster's first pools have nothing to keep, and a version that it runs already is not new to it. */
function isNewToCluster({ state, target, now }: PoolDiff, startedAt: number): boolean {
  const pools = orDamage(() => poolsIn(state, now));
  if (pools instanceof Error) return true;
  const versions = pools.flatMap(({ finished }) => finished);
  return versions.some(({ since = 0 }) => since < startedAt) && !versions.some((it) => covers(it, target));
}

/** Whether the pool would take a version that it has not run. `startedAt` is when this `pulumi up` began. */
export function takesNewVersion(diff: PoolDiff, startedAt: number): boolean {
  const { spec, journal, target, machines, departures, now } = diff;
  if (spec.settings.hold || !target.tuple) return false;
  if (!journal) {
    if (machines.length === 0) return isNewToCluster(diff, startedAt);
    return departures.some(({ reason }) => reason === "outdated") && !covers(diff.previous ?? {}, target);
  }
  const finished = finishedBy(journal, now);
  // A pool whose first run was cut short carries on with it.
  const own = finished.length > 0 ? finished : [journal.previous ?? journal.release ?? {}];
  return !own.some((it) => covers(it, target));
}

/** The entry of `skipFollowsFor` that names something new in the tuple. One that is left behind thus skips nothing. */
export function skippedFor({ spec, journal, target, now }: PoolDiff): string | undefined {
  const running = journal && finishedBy(journal, now).at(-1);
  const news = MEMBERS.flatMap((key) => {
    if (target.tuple?.[key] === running?.tuple?.[key]) return [];
    return key === "image" ? [target.tuple?.image, target.image?.name] : target.tuple?.[key];
  });
  return spec.settings.skipFollowsFor?.find((it) => news.includes(it));
}

/** The spec of a pool that waits: its machines are as the last run had them, and all else is as declared. */
export function withKeptRevision(spec: PoolSpec, stored: Journal | undefined): PoolSpec {
  if (!spec.keepsRevision || !stored || declaredRevision(stored.release) === spec.revision) return spec;
  const { role, revision, machine, tuple, labels, taints, details, cloud, groups } = stored.spec;
  const settings = Object.entries(cloud).filter(([key]) => SETTINGS_KEYS.includes(key));
  return {
    ...spec,
    ...{ role, revision, machine, tuple, labels, taints, details },
    cloud: { ...spec.cloud, ...Object.fromEntries(settings) },
    groups: spec.groups.map((group) => ({
      ...group,
      template: (groups.find(({ zone }) => zone === group.zone) ?? groups[0])?.template,
    })),
    templateFaults: undefined,
  };
}
