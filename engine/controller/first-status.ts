// The status with which a run begins: from the pool's journal, and from how the cluster stands.
import type { ClusterState } from "../domain/cluster-state";
import { REVISION_LABEL } from "../domain/marks";
import { matches } from "../domain/matching";
import type { Pod } from "../domain/objects";
import type { Release, Run } from "../domain/records/journal";
import { withChanges } from "../domain/sharded-map";
import type { CanaryPhase, Purpose, RunFacts, Status } from "../domain/status";
import type { ResolvedPool } from "../observe/pool";
import { fitsNowhere } from "../pods/workloads";
import type { FailClosedWebhook } from "../ports/cluster";
import type { Environment } from "../ports/environment";
import { knownGoodRelease } from "../rollout/goal";
import { phaseFor } from "../rollout/phase";
import { checksFrom } from "./stored-checks";

export interface RunTerms {
  readonly purpose: Purpose;
  readonly commandStartedAt?: number;
  readonly deadlines?: RunFacts["deadlines"];
  readonly mayPatchPods?: boolean;
  readonly webhooks?: readonly FailClosedWebhook[];
}

/** The same for every pool of a plan. */
function surveyPods(state: ClusterState, hostname: string): Pick<RunFacts, "unplaced"> & { ownPod?: Pod } {
  const unplaced: Record<string, number> = {};
  let ownPod: Pod | undefined;
  for (const pod of state.pods.values()) {
    if (pod.workload && fitsNowhere(pod)) unplaced[pod.workload] = (unplaced[pod.workload] ?? 0) + 1;
    if (pod.name === hostname) ownPod = pod;
  }
  return { unplaced, ownPod };
}

/** How the cluster is before the run, so that old troubles are not blamed on a new node. */
function surroundings(
  { spec, journal }: ResolvedPool,
  { cluster: { state }, host }: Environment,
  webhooks: readonly FailClosedWebhook[],
): Pick<RunFacts, "usualTaints" | "daemonSets" | "webhookBackends" | "unplaced" | "ownNode"> {
  const { hostname } = host;
  const { unplaced, ownPod } = state.memo.get("surroundings", state, [state.pods.generation, hostname], () =>
    surveyPods(state, hostname),
  );
  const backends = webhooks.map(({ namespace, backends: selector }) => ({
    namespace,
    selector,
    pods: [] as Pod[],
  }));
  for (const pod of backends.length > 0 ? state.pods.values() : [])
    for (const { namespace, selector, pods } of backends)
      if (pod.namespace === namespace && pod.ready && matches(selector, pod.labels)) pods.push(pod);
  const oldNodes = state.nodesByPool
    .get(spec.name)
    .filter(({ labels }) => labels[REVISION_LABEL] !== journal.release.revision);
  return {
    usualTaints:
      oldNodes.length > 0
        ? [...new Set(oldNodes.flatMap(({ taints }) => taints.map(({ key }) => key)))]
        : undefined,
    daemonSets: [...state.daemonSets.values()].map(state.daemonSets.keyOf),
    webhookBackends: [
      ...new Set(backends.flatMap(({ pods }) => (pods.length === 1 && pods[0]?.workload) || [])),
    ],
    unplaced,
    ownNode: ownPod ? ownPod.node : state.nodes.get(hostname)?.name,
  };
}

/** A repair changes no template: it replaces broken machines with whatever their group launches now. */
function launchedRelease({ spec, journal, groups }: ResolvedPool): Release {
  const { release, previous, hold, stopped, completed } = journal;
  // A pool that waits is the exception: its groups must not launch a version that it has not finished.
  if (spec.keepsRevision) return knownGoodRelease(journal, completed);
  if (release.definition) {
    // No provider pool is pointed at, so it is the release's once that has machines, unless it was given up.
    const isInUse = groups.some(
      ({ template, desired }) => template.revision === release.revision && desired > 0,
    );
    return isInUse && !hold && !stopped?.held ? release : knownGoodRelease(journal, completed);
  }
  const revision = groups[0]?.template.revision ?? release.revision;
  return { ...[release, previous].find((it) => it?.revision === revision), revision, templates: {} };
}

/** Only `pulumi up` reads the clusters that a pool follows, so no repair finishes its upgrade. */
function replacesOutdated(
  { spec, journal: { run, release, hold } }: ResolvedPool,
  purpose: Purpose,
): boolean {
  if (purpose === "declared") return !spec.keepsRevision;
  if (purpose === "retire" || (purpose === "repair" && spec.settings.follows)) return false;
  return run?.revision === release.revision && !hold;
}

function canaryFrom(run: Run | undefined): CanaryPhase {
  if (run?.trusted) return { name: "Promoted" };
  const trial =
    run?.canary === undefined
      ? undefined
      : { node: run.canary, workloads: run.canaryWorkloads ?? Object.keys(run.displaced) };
  const open = { trial, inconclusive: run?.inconclusive ?? [] };
  return run?.soaked
    ? { name: "Soaking", ...open, since: run.soakingSince, soakedMs: run.soakedMs, begun: true }
    : { name: "Launching", ...open };
}

export function firstStatus(
  pool: ResolvedPool,
  env: Environment,
  { purpose, commandStartedAt, deadlines = [], webhooks = [], mayPatchPods }: RunTerms,
): Status {
  const { spec, journal } = pool;
  const { release, previous, completed, hold, run: stored, stopped } = journal;
  const now = env.clock.now();
  const upgrades = replacesOutdated(pool, purpose);
  const run: RunFacts = {
    purpose,
    upgrades,
    startedAt: now,
    rolloutStartedAt: Math.min(now, stored?.startedAt ?? (upgrades ? stopped?.startedAt : undefined) ?? now),
    commandStartedAt: commandStartedAt ?? now,
    deadlines,
    release,
    previous,
    launched: launchedRelease(pool),
    hold: hold?.undo ? undefined : hold,
    mayPatchPods,
    ...surroundings(pool, env, webhooks),
  };
  // A revision that has run the whole pool before needs no second trial.
  const canary: CanaryPhase = completed === release.revision ? { name: "Promoted" } : canaryFrom(stored);
  // Nor may checks stand in the way of going back to it.
  const checks = upgrades && completed !== release.revision ? spec.settings.checks : undefined;
  const displaced = (stored ?? stopped)?.displaced ?? {};
  return {
    run,
    phase: phaseFor(hold, { spec, status: { run, canary, completed } }),
    canary,
    ...(checks && { checks: checksFrom(journal.checks, checks, now) }),
    errors: [],
    completed,
    unobservedMs: 0,
    machines: {},
    failedMachines: [],
    vanished: 0,
    done: stored?.replaced ?? 0,
    longestDepartureMs: 0,
    zoneSizes: stored?.zoneSizes,
    groups: {},
    workloads: withChanges({}, Object.entries(displaced)),
    recovering: Object.keys(displaced),
    brokenDaemonSets: [],
    timers: {},
  };
}
