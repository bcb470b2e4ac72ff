// Joins what a pool is declared to be with what its journal and its groups say, as a run would begin it.
import type { ImageFacts } from "../domain/cloud";
import { UserError } from "../domain/errors";
import { fieldsOf } from "../domain/fields";
import type { LaunchFacts } from "../domain/pool-diff";
import { setIdOf } from "../domain/provider-pools";
import type { Group } from "../ports/cloud";
import type { Environment } from "../ports/environment";
import { CLAIMS_RECORD, claimsIn } from "../domain/records/claims";
import type { Change, Journal, Release } from "../domain/records/journal";
import { journalIn, poolRecordName, requestIn } from "../domain/records/pool-record";
import type { Request } from "../domain/records/pool-record";
import type { PoolSpec } from "../domain/spec";
import { withRetries } from "../ports/retry";
import { withKeptRevision } from "../rings/own-pool";
import { readImage, readLaunchFacts } from "./launch-facts";
import { describeSets, managedRelease, originalAmong, refuseToForget } from "./provider-pools";
import { inferredGroups, releaseFound, unclaimedGroups, withClaimedGroups } from "./unrecorded-pool";

/** The one group that the driver of a pool given by a node selector answers for. */
const SELECTED_MACHINES = "machines";

/** Stands for the revision of an adopted group's declared template, which is known only once the group has it. */
export const UNREAD_TEMPLATE = "template:";

export interface ResolvedPool {
  /** With group ids and templates filled in as far as they are known. */
  readonly spec: PoolSpec;
  readonly groups: readonly Group[];
  /** Ids of the sets that go to zero. */
  readonly retiring: ReadonlySet<string>;
  /** As it is in the cluster. */
  readonly stored?: Journal;
  /** Turned towards the spec. */
  readonly journal: Journal & { readonly release: Release };
  readonly request?: Request;
  readonly launch?: LaunchFacts;
  readonly describedImage?: ImageFacts;
}

function withGroupIds(spec: PoolSpec, stored: Journal | undefined, { cloud }: Environment): PoolSpec {
  if (spec.nodeSelector && spec.groups.length === 0) return { ...spec, groups: [{ id: SELECTED_MACHINES }] };
  const groups = spec.groups.map((group) => {
    const known = stored?.spec.groups.find(({ zone, id }) =>
      group.id ? id === group.id : zone === group.zone,
    );
    const sameRevision = spec.revision !== undefined && spec.revision === stored?.spec.revision;
    return {
      ...group,
      id: group.id ?? cloud.providerPools?.setIdOf(spec.owner, group.zone) ?? known?.id,
      template: group.template ?? (sameRevision ? known?.template : undefined),
    };
  });
  return { ...spec, groups };
}

function withTemplateIds(spec: PoolSpec, { cloud }: Environment): PoolSpec {
  const groups = spec.groups.map((group) => ({
    ...group,
    template: group.template && (cloud.templateIdOf?.(group.template) ?? group.template),
  }));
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

/** The stored spec is about to be replaced, and plans must still tell what differs from its revision. */
function withFields(release: Release, spec: PoolSpec): Release {
  return spec.revision === (release.definition?.declaredAs ?? release.revision)
    ? { ...release, fields: fieldsOf(spec) }
    : release;
}

/** A new revision ends the old one's run and hold. The release to go back to is the last that was complete. */
function turnTowards(
  journal: Journal,
  spec: PoolSpec,
  release: Release,
  change?: Change,
): ResolvedPool["journal"] {
  if (journal.release?.revision === release.revision) return { ...journal, spec, release };
  const previous =
    journal.release && journal.completed === journal.release.revision
      ? withFields(journal.release, journal.spec)
      : journal.previous;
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
    checks: undefined,
    stopped: journal.stopped && { displaced, held: false },
    run: journal.run && { revision: release.revision, startedAt: journal.run.startedAt, displaced },
  };
}

export interface ResolveOptions {
  /** See `RunOptions.change`. */
  readonly change?: string;
  /** Only for a plan: where nothing names the pool's groups, its labelled Nodes stand in. */
  readonly infersGroups?: boolean;
  /** Also reads what the pool is about to launch. */
  readonly forPreflight?: boolean;
}

export async function resolvePool(
  declared: PoolSpec,
  env: Environment,
  { change, infersGroups, forPreflight }: ResolveOptions = {},
): Promise<ResolvedPool> {
  const { cluster, cloud, clock } = env;
  const describe = async (ids: readonly string[]): Promise<Group[]> =>
    ids.length > 0 ? withRetries(clock, () => describeSets(cloud, ids)) : [];
  await cluster.sync();
  const record = await withRetries(clock, () => cluster.readRecord(poolRecordName(declared.name)));
  const stored = journalIn(record);
  const claims = claimsIn(cluster.state.records.get(CLAIMS_RECORD)).filter(
    ({ pool }) => pool === declared.name,
  );
  const claimed = claims.filter(({ owner }) => owner === declared.owner).map(({ groupId }) => groupId);
  let spec = withGroupIds(withKeptRevision(declared, stored), stored, env);
  refuseToForget(spec, stored);
  const isSameCloud = stored?.spec.cloud.kind === spec.cloud.kind;
  if ((!stored || isSameCloud) && spec.groups.some(({ id }) => id === undefined)) {
    // The journal no longer names a zone that left the config and has come back, but its group still stands.
    const standing = (await describe(claimed)).filter(({ instances }) => !stored || instances.length > 0);
    spec = withClaimedGroups(spec, standing);
  }
  const ids = spec.groups.flatMap(({ id }) => id ?? []);

  const foreign = claims.find(
    ({ owner, groupId }) => owner !== spec.owner && owner === stored?.spec.owner && !ids.includes(groupId),
  );
  if (foreign && isSameCloud && !stored.spec.groups.some(({ id }) => id && ids.includes(id))) {
    throw new UserError(
      `this cluster already has a pool ${spec.name}, which belongs to ${foreign.owner}; give this one another name`,
    );
  }
  // A group that has left the config is emptied within the surge, before its guard has to do it.
  const dropped =
    (stored && !isSameCloud) || spec.size.kind === "adopted" ? [] : claimed.filter((id) => !ids.includes(id));
  const inferred = infersGroups && !stored && claims.length === 0 ? inferredGroups(spec, env) : [];
  if (inferred.length > 0) spec = withClaimedGroups(spec, inferred);
  const known = [...(await describe([...ids, ...dropped])), ...inferred];
  spec = withTemplateIds(spec, env);
  // A managed service's sets always have ids, so nothing else finds a dropped one whose records are gone.
  const mayHaveUnclaimed = stored ? isSameCloud : cloud.providerPools !== undefined;
  const unclaimed = infersGroups && mayHaveUnclaimed ? unclaimedGroups(spec, known, env) : [];
  const groups = [...known, ...unclaimed];
  const undeclared = [...inferred, ...unclaimed].filter(
    (group) => !spec.groups.some(({ id }) => id === group.id),
  );
  const retiring = [...dropped, ...undeclared.map(({ id }) => id)];

  const active = groups.filter((group) => !retiring.includes(setIdOf(group)));
  const bare = (cloud.providerPools ? managedRelease : releaseOf)(spec, active, stored);
  const storedImage = [stored?.release, stored?.previous].find((it) => it?.revision === bare.revision)?.image;
  const describedImage = forPreflight && !storedImage ? await readImage(spec, env) : undefined;
  const image = storedImage ?? describedImage;
  const release = { ...bare, ...(image && { image }) };
  const found = stored ? undefined : releaseFound(env, groups, release, spec);
  const turn = change ? { id: change, at: clock.now() } : undefined;
  // The last change may have been this pool's, so a rollback must not take an older one for it.
  const rebuilt = {
    release: found,
    completed: found?.revision,
    change: found?.revision === release.revision ? turn : undefined,
  };
  const journal: Journal = {
    ...(stored ?? { format: 1, spec, ...rebuilt, ledgers: {} }),
    original: originalAmong(spec, groups),
  };
  const isHeld = spec.settings.hold || stored?.hold?.revision === release.revision;
  const isProven =
    journal.completed === release.revision && active.some(({ instances }) => instances.length > 0);
  return {
    spec,
    groups,
    launch:
      forPreflight && !isProven && !isHeld ? await readLaunchFacts(spec, active, release, env) : undefined,
    describedImage,
    retiring: new Set(retiring),
    stored,
    journal: turnTowards(journal, spec, release, turn),
    request: requestIn(record),
  };
}
