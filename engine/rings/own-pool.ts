// What following other clusters means for one pool.
import type { PoolDiff } from "../domain/pool-diff";
import { SETTINGS_KEYS } from "../domain/provider-pools";
import { declaredRevision, type Finished, type Journal } from "../domain/records/journal";
import { ifIntact } from "../domain/records/stored";
import type { PoolSpec } from "../domain/spec";
import { covers, MEMBERS } from "../domain/version-meaning";
import { finishedBy } from "./finished";
import { poolsIn } from "./pools";

/** What any of the cluster's pools has finished. Undefined where a record is damaged. */
function finishedInCluster({ state, now }: PoolDiff): Finished[] | undefined {
  return ifIntact(() => poolsIn(state, now))?.flatMap(({ finished }) => finished);
}

function before(startedAt: number, versions: readonly Finished[] = []): Finished[] {
  return versions.filter(({ since = 0 }) => since < startedAt);
}

/** The cluster's first pools have nothing to keep, and a version that it runs already is not new to it. */
function isNewToCluster(diff: PoolDiff, startedAt: number): boolean {
  const versions = finishedInCluster(diff);
  if (!versions) return true;
  return before(startedAt, versions).length > 0 && !versions.some((it) => covers(it, diff.target));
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
export function skippedFor(diff: PoolDiff, startedAt: number): string | undefined {
  const { spec, journal, target, now } = diff;
  const running = journal ? finishedBy(journal, now).slice(-1) : before(startedAt, finishedInCluster(diff));
  const news = MEMBERS.flatMap((key) => {
    if (running.some(({ tuple }) => tuple?.[key] === target.tuple?.[key])) return [];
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
