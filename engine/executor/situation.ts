// Joins what a pool is declared to be with what its journal and its groups say, as a run would begin it.
import { UserError } from "../domain/errors";
import { REVISION_LABEL } from "../domain/marks";
import type { Course } from "../planner/world";
import type { Group } from "../ports/cloud";
import type { Environment } from "../ports/environment";
import { CLAIMS_RECORD, claimsIn } from "../domain/records/claims";
import type { Change, Journal, Release } from "../domain/records/journal";
import { journalIn, poolRecordName, requestIn } from "../domain/records/pool-record";
import type { Request } from "../domain/records/pool-record";
import type { PoolSpec } from "../domain/spec";
import { patiently } from "./retry";

/** The one group that the driver of a pool given by a node selector answers for. */
const SELECTED_MACHINES = "machines";

/** Stands for the revision of an adopted group's declared template, which is known only once the group has it. */
export const UNREAD_TEMPLATE = "template:";

export interface Situation {
  /** With group ids and templates filled in as far as they are known. */
  readonly spec: PoolSpec;
  readonly groups: readonly Group[];
  readonly retiring: Course["retiring"];
  /** As it is in the cluster. */
  readonly stored?: Journal;
  /** Turned towards the spec. */
  readonly journal: Journal & { readonly release: Release };
  readonly request?: Request;
}

function mostCommon<T>(values: readonly T[]): T | undefined {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0];
}

function withGroupIds(spec: PoolSpec, stored: Journal | undefined): PoolSpec {
  if (spec.nodeSelector && spec.groups.length === 0) return { ...spec, groups: [{ id: SELECTED_MACHINES }] };
  const groups = spec.groups.map((group) => {
    const known = stored?.spec.groups.find(({ zone, id }) =>
      group.id ? id === group.id : zone === group.zone,
    );
    const sameRevision = spec.revision !== undefined && spec.revision === stored?.spec.revision;
    return {
      ...group,
      id: group.id ?? known?.id,
      template: group.template ?? (sameRevision ? known?.template : undefined),
    };
  });
  return { ...spec, groups };
}

function adoptedRevision(spec: PoolSpec, groups: readonly Group[], stored: Journal | undefined): string {
  const revisions = groups.map(({ id, template }) => {
    const declared = spec.groups.find((group) => group.id === id)?.template;
    if (declared === undefined) {
      // After a rollback the group launches what it did before, while the config still asks for what failed.
      const pointedBack =
        (stored?.hold ?? stored?.stopped?.held) &&
        template.revision === stored?.previous?.revision &&
        spec.tuple?.kubelet === stored.release?.tuple?.kubelet;
      return pointedBack ? stored?.release?.revision : template.revision;
    }
    if (declared === template.id) return template.revision;
    const known = [stored?.release, stored?.previous].find((release) => release?.templates[id] === declared);
    return known?.revision ?? UNREAD_TEMPLATE + declared;
  });
  if (new Set(revisions).size > 1) {
    throw new UserError(
      `pool ${spec.name}: groups ${groups.map(({ id }) => id).join(", ")} launch different machines; give each a NodeRollout of its own`,
    );
  }
  return revisions[0] ?? "unknown";
}

function releaseOf(spec: PoolSpec, groups: readonly Group[], stored: Journal | undefined): Release {
  const revision = spec.revision ?? adoptedRevision(spec, groups, stored);
  const templates = spec.groups.flatMap(({ id, template }) => {
    if (id === undefined || spec.nodeSelector) return [];
    const live = groups.find((group) => group.id === id)?.template;
    const known = stored?.release?.revision === revision ? stored.release.templates[id] : undefined;
    const chosen = template ?? (live?.revision === revision ? live.id : known);
    return chosen === undefined ? [] : [[id, chosen] as const];
  });
  return { revision, tuple: spec.tuple, machine: spec.machine, templates: Object.fromEntries(templates) };
}

/** What a pool with no journal runs: the revision that most of its other machines have, or else this one. */
function releaseFound(
  { cluster, cloud }: Environment,
  groups: readonly Group[],
  release: Release,
): Release | undefined {
  const nodes = new Map(
    [...cluster.state.nodes.values()].map((it) => [cloud.instanceIdOf(it.providerId ?? it.name), it]),
  );
  const machines = groups.flatMap(({ id: group, instances }) =>
    instances.map(({ id, template, revision: launched }) => {
      const node = nodes.get(id);
      return {
        group,
        template,
        launched,
        revision: node?.labels[REVISION_LABEL] ?? launched,
        kubelet: node?.kubeletVersion,
      };
    }),
  );
  if (machines.length === 0) return undefined;
  const others = machines.filter(({ revision }) => revision !== release.revision);
  if (others.length === 0) return release;
  const revision = mostCommon(others.map((it) => it.revision)) ?? "unknown";
  const templates = others.flatMap(({ group, template, launched }) =>
    launched === revision && template ? [[group, template] as const] : [],
  );
  const kubelet = mostCommon(
    others.flatMap((it) => ((it.revision ?? "unknown") === revision && it.kubelet ? it.kubelet : [])),
  )?.replace(/^v|[-+].*/g, "");
  return {
    revision,
    templates: Object.fromEntries(templates),
    tuple: kubelet ? { kubelet, kubeProxy: kubelet } : undefined,
  };
}

/** A new revision ends the old one's run and hold. The release to go back to is the last that was complete. */
function turnTowards(
  journal: Journal,
  spec: PoolSpec,
  release: Release,
  change?: Change,
): Situation["journal"] {
  if (journal.release?.revision === release.revision) return { ...journal, spec, release };
  const previous =
    journal.release && journal.completed === journal.release.revision ? journal.release : journal.previous;
  // Workloads that the last run left short are still this one's to see back.
  const owed = Object.entries((journal.run ?? journal.stopped)?.displaced ?? {});
  const displaced = Object.fromEntries(owed.map(([workload, it]) => [workload, { ...it, inherited: true }]));
  return {
    ...journal,
    spec,
    release,
    previous: previous?.revision === release.revision ? undefined : previous,
    change: change && { ...change, previousAt: journal.change?.at },
    hold: undefined,
    stopped: journal.stopped && { displaced, held: false },
    run: journal.run && { revision: release.revision, startedAt: journal.run.startedAt, displaced },
  };
}

export async function assess(declared: PoolSpec, env: Environment, change?: string): Promise<Situation> {
  const { cluster, cloud, clock } = env;
  await cluster.sync();
  const record = await patiently(clock, () => cluster.readRecord(poolRecordName(declared.name)));
  const stored = journalIn(record);
  const spec = withGroupIds(declared, stored);
  const ids = spec.groups.flatMap(({ id }) => id ?? []);
  const dropped = claimsIn(cluster.state.records.get(CLAIMS_RECORD)).filter(
    ({ pool, groupId }) =>
      pool === spec.name && !ids.includes(groupId) && stored?.spec.cloud.kind === spec.cloud.kind,
  );
  const foreign = dropped.find(({ owner }) => owner !== spec.owner && owner === stored?.spec.owner);
  if (foreign && !stored?.spec.groups.some(({ id }) => id && ids.includes(id))) {
    throw new UserError(
      `this cluster already has a pool ${spec.name}, which belongs to ${foreign.owner}; give this one another name`,
    );
  }
  // A group that has left the config is emptied within the surge, before its guard has to do it.
  const retiring =
    spec.size.kind === "adopted"
      ? []
      : dropped.filter(({ owner }) => owner === spec.owner).map(({ groupId }) => groupId);
  const wanted = [...ids, ...retiring];
  const groups = wanted.length > 0 ? await patiently(clock, () => cloud.describe(wanted)) : [];
  const release = releaseOf(
    spec,
    groups.filter(({ id }) => ids.includes(id)),
    stored,
  );
  const found = stored ? undefined : releaseFound(env, groups, release);
  const journal = stored ?? { format: 1, spec, release: found, completed: found?.revision, ledgers: {} };
  return {
    spec,
    groups,
    retiring: { groups: new Set(retiring), only: false },
    stored,
    journal: turnTowards(journal, spec, release, change ? { id: change, at: clock.now() } : undefined),
    request: requestIn(record),
  };
}
