// One read-only pass of the planner over a pool.
import type { Machine as PoolMachine, PoolDiff } from "../domain/pool-diff";
import { groupName, setIdOf, setsWithout } from "../domain/provider-pools";
import { shareOf } from "../domain/settings";
import type { Purpose } from "../domain/status";
import { reasonOf } from "../machines/machine";
import type { Machine } from "../machines/machine";
import { alternatesIn } from "../machines/surplus";
import { blockingNodes } from "../machines/unmatched";
import { Observer } from "../observe/observer";
import type { ResolvedPool } from "../observe/pool";
import type { Environment } from "../ports/environment";
import { knownGoodRelease } from "../rollout/goal";
import { kubeProxyStep } from "../rollout/kube-proxy";
import { inOrder } from "../rollout/order";
import { contextOf, plan } from "../rollout/plan";
import { limitsOf } from "../strategies";
import { repairsToTakeOver } from "./auto-repair";
import { firstStatus } from "./first-status";
import { groupsToDelete } from "./group-deletion";

function machineOf({ set, instance, node }: Machine): PoolMachine {
  return { group: set, instance, node };
}

/** Why the pool is left alone. A repair does no harm to a held revision, so only the config's hold stops it. */
function whyHeld({ spec, journal: { hold }, request }: ResolvedPool, purpose: Purpose): string | undefined {
  if (purpose === "retire") return undefined;
  if (spec.settings.hold) return "rollout.hold is set";
  if (purpose === "repair" && request?.kind === "pause") return `it is paused by ${request.by}`;
  if (!hold || (purpose === "repair" && !hold.undo)) return undefined;
  return `revision ${hold.revision} was given up: ${hold.reason}. \`noderoll resume\`, or another revision, lifts the hold`;
}

/** Groups that launch a held revision, as they do again after `pulumi up --refresh`. */
export function strayTemplates({ journal, groups }: ResolvedPool): [group: string, template: string][] {
  const { templates } = knownGoodRelease(journal, journal.completed);
  return groups.flatMap(({ id, template, managed }) => {
    const good = managed ? undefined : templates[id];
    return good && template.id !== good && template.revision === journal.hold?.revision ? [[id, good]] : [];
  });
}

/** An abort, a rollback or a stop that is asked for or unfinished. */
export function hasUndoPending({ journal, request }: ResolvedPool): boolean {
  return journal.hold?.undo !== undefined || (request !== undefined && request.kind !== "pause");
}

/** What a run that completes does to the provider pools. */
function providerPoolChanges({ spec, groups, retiring, journal }: ResolvedPool): PoolDiff["providerPools"] {
  const { revision } = journal.release;
  const sets = spec.groups.flatMap(({ id }) => (id === undefined || retiring.has(id) ? [] : id));
  const leaving = groups.filter(
    (it) =>
      it.managed &&
      it.managed.state !== "deleting" &&
      (it.template.revision !== revision || retiring.has(setIdOf(it))),
  );
  return { missing: setsWithout(groups, sets, revision), leaving: [...new Set(leaving.map(groupName))] };
}

export function diffOf(pool: ResolvedPool, env: Environment, purpose: Purpose): PoolDiff {
  const { spec, journal, groups, stored, request } = pool;
  const { hold, release, previous, run, completed } = journal;
  // The diff is of the work that there is, whatever an operator has asked for.
  const snapshot = { ...new Observer(env, pool).snapshot(), request: undefined };
  const status = firstStatus(pool, env, { purpose });
  const context = contextOf(spec, snapshot, status);
  const { nodeless, inFlight, queued } = context.inventory;
  const machines = context.inventory.machines.toArray();
  const held = whyHeld(pool, purpose);
  const ledgerOf = (id: string | undefined): number | undefined =>
    snapshot.sets.find((set) => set.id === id)?.ledger.base;
  const least =
    spec.size.kind === "adopted" ? 0 : spec.size.kind === "fixed" ? spec.size.size : spec.size.min;
  const sizes = spec.groups.map(({ id }, index) => ledgerOf(id) ?? shareOf(least, index, spec.groups.length));
  const limits = limitsOf(
    spec,
    sizes.reduce((sum, size) => sum + size, 0),
  );
  const leaving = [...nodeless, ...inFlight, ...inOrder(queued, context)];
  const skipped = machines.flatMap((it) =>
    it.disposition.name === "Skip" ? { ...machineOf(it), why: it.disposition.why } : [],
  );

  const isAtRest = (): boolean => {
    const next = plan(spec, snapshot, status);
    // Machines that an autoscaler is bringing up are none of our business.
    return spec.size.kind === "fixed"
      ? next.status.phase.name === "Complete"
      : next.actions.length === 0 && next.status.errors.length === 0;
  };
  const isManaged = env.cloud.providerPools !== undefined;
  const launched = context.goal.release.revision;
  const lacksGroup =
    isManaged &&
    setsWithout(
      groups,
      spec.groups.flatMap(({ id }) => id ?? []),
      launched,
    ).length > 0;
  const unfinished =
    lacksGroup ||
    leaving.length > 0 ||
    run !== undefined ||
    spec.groups.some(({ id }) => ledgerOf(id) === undefined) ||
    !isAtRest();
  const mayUpgrade = purpose === "declared" && !spec.keepsRevision;
  const unrecorded =
    purpose === "declared" &&
    ((mayUpgrade && completed !== release.revision && skipped.length === 0) || request?.after === true);
  let needsRun =
    unfinished || unrecorded || (mayUpgrade && !isManaged && !!kubeProxyStep(spec, snapshot.cluster));
  if (held) needsRun = !spec.settings.hold && hold !== undefined && strayTemplates(pool).length > 0;
  const forgetsOriginal = !spec.settings.hold && stored?.original !== undefined && !journal.original;
  if (groupsToDelete(pool).length > 0 || forgetsOriginal) needsRun = true;
  if (purpose === "undo") needsRun = false;
  if (purpose !== "retire" && hasUndoPending(pool)) needsRun = true;
  if (snapshot.cluster.loosePodsByPool.get(spec.name).length > 0) needsRun = true;
  return {
    spec,
    state: snapshot.cluster,
    now: snapshot.now,
    journal: stored,
    groups,
    target: release,
    previous:
      completed === release.revision && machines.every(({ current }) => current)
        ? undefined
        : (previous ?? stored?.release),
    launch: pool.launch,
    describedImage: pool.describedImage,
    nameLabels: env.cloud.providerPools?.nameLabels,
    machines: machines.map(machineOf),
    departures: leaving.map((it) => ({ ...machineOf(it), reason: reasonOf(it) ?? "outdated" })),
    alternates: context.inventory.sets.flatMap((set) => alternatesIn(set, context)).map(machineOf),
    skipped,
    unmatched: blockingNodes(context.inventory, context),
    sizes,
    maxSurge: limits.surge,
    maxUnavailable: limits.unavailable,
    held,
    repairsToTakeOver: purpose === "declared" ? repairsToTakeOver(pool) : [],
    providerPools: isManaged ? providerPoolChanges(pool) : undefined,
    needsRun,
  };
}
