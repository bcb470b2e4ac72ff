// Whether the workloads that we moved are as healthy as they were. Only what we disturbed is waited for.
import type { Action } from "../domain/actions";
import type { PlanInput } from "../domain/goal";
import { DRAINING } from "../domain/marks";
import type { Pod } from "../domain/objects";
import type { Displacement } from "../domain/records/journal";
import { recreationKey, tellsOfMissingInput } from "../domain/recreation";
import { lookUp, withChanges } from "../domain/sharded-map";
import type { Status } from "../domain/status";
import type { Blame, Wait } from "../domain/waits";
import type { Inventory, Limits, Machine } from "../machines/machine";
import { isLeaving, isServing } from "../machines/machine";
import { NEXT_PASS } from "../machines/per-machine";
import { perWorkload } from "../machines/per-workload";
import { isFollowed, templateOf } from "../pods/classify";
import { baselineOf, currentBaseline, recoveringIn, startTimeoutOf, workloadHealth } from "../pods/workloads";
import type { WorkloadHealth } from "../pods/workloads";
import type { ClusterState } from "../domain/cluster-state";
import { podsEndingWith } from "../pods/drain";

export interface Recovery {
  /** Workloads that are short of replicas by our doing. */
  readonly disturbed: ReadonlyMap<string, WorkloadHealth>;
  /** Those of them that are waited for. The rest are cured by the drains that are still to come. */
  readonly awaited: ReadonlyMap<string, WorkloadHealth>;
  /** Nodes that have gone, and whose workloads are not back. Each still takes up a place in the window. */
  readonly owing: number;
  /** A moved pod visibly cannot start, so moving more would only spread the harm. */
  readonly failing: boolean;
  readonly waits: readonly Wait[];
  readonly wakeAt: number;
  readonly status: Status;
}

/** Its revision, or the machine itself, has yet to show that it works. */
function isOnTrial(machine: Machine | undefined, { status, goal }: PlanInput): boolean {
  if (!machine?.current || machine.health.name !== "Healthy") return false;
  return machine.watched || status.completed !== goal.release.revision;
}

/** The pods that are not Ready and that we answer for. */
function ourUnready(
  workload: string,
  known: Displacement,
  health: WorkloadHealth,
  recovering: boolean,
  inventory: Inventory,
  input: PlanInput,
): Pod[] {
  return health.unready.filter((pod) => {
    const sameTemplate = known.template === undefined || templateOf(pod) === known.template;
    const onTrial = isOnTrial(inventory.byName(pod.node), input);
    const isYounger = pod.createdAt > (known.newest ?? -Infinity);
    // Once it has been whole, only a failure on the new nodes is ours. A pod that was added since may be starting.
    if (!recovering) return sameTemplate && onTrial && (!isYounger || pod.problem !== undefined);
    // A Deployment replaces a pod from the same template, so any other is from its owner's own release.
    if (!sameTemplate && workload.startsWith("Deployment/")) return false;
    return onTrial || isYounger || pod.phase === "Pending";
  });
}

/** Pods that are being deleted on another pool's node that is down. A StatefulSet cannot replace them. */
function stuckElsewhere(
  workload: string,
  inventory: Inventory,
  { snapshot: { cluster } }: PlanInput,
): number {
  if (cluster.unreadyNodes.length === 0 || !workload.startsWith("StatefulSet/")) return 0;
  const isStuck = ({ node = "", deletionAt }: Pod): boolean => {
    const { health = "ready", annotations = {} } = cluster.nodes.get(node) ?? {};
    return (
      deletionAt !== undefined && health !== "ready" && !(DRAINING in annotations) && !inventory.byName(node)
    );
  };
  return cluster.podsByWorkload.get(workload).filter(isStuck).length;
}

/** The kubelet tells of a failed mount only in an Event, so the pod itself does not show it. */
function withCause(pod: Pod, { snapshot: { failingCalls } }: PlanInput): Pod {
  const problem = failingCalls.size > 0 ? failingCalls.get(recreationKey(pod.uid)) : undefined;
  return problem && !pod.problem && pod.phase === "Pending" ? { ...pod, problem } : pod;
}

function refusalOf(workload: string, { snapshot: { cluster, failingCalls } }: PlanInput): string | undefined {
  return cluster.workloads.get(workload)?.refusal ?? failingCalls.get(recreationKey(workload));
}

function blameOf(pods: readonly Pod[], known: Displacement, inventory: Inventory, input: PlanInput): Blame {
  const hasFullPool = (): boolean => inventory.machines.where(isServing).size >= inventory.size;
  const accuses = (pod: Pod): boolean =>
    !tellsOfMissingInput(pod.problem ?? "") &&
    (known.template === undefined || templateOf(pod) === known.template) &&
    (pod.node === undefined
      ? inventory.proven > 0 && hasFullPool()
      : isOnTrial(inventory.byName(pod.node), input));
  return pods.some(accuses) ? "revision" : "other";
}

/** A replica that broke by itself takes room in an implied budget for a while, and is then put up with. */
function withBreakage(
  known: Displacement,
  health: WorkloadHealth,
  foreign: number,
  { spec, snapshot }: PlanInput,
): Displacement {
  // A replica that was broken and has healed is not excused a second time.
  let tolerated = Math.min(known.tolerated, health.lacking);
  let { pods } = known;
  let brokenSince = foreign > 0 ? (known.brokenSince ?? snapshot.now) : undefined;
  if (brokenSince !== undefined && snapshot.now >= brokenSince + startTimeoutOf(spec.settings)) {
    tolerated += foreign;
    // One that its owner added joins the baseline, or it would be set against a replica that we took down.
    pods += Math.min(foreign, Math.max(0, health.replicas - pods));
    brokenSince = undefined;
  }
  return tolerated === known.tolerated && brokenSince === known.brokenSince
    ? known
    : { ...known, tolerated, pods, brokenSince };
}

/** Those that have recovered, and have a pod that is not Ready. */
function relapsedIn(recovering: ReadonlySet<string>, { snapshot, status }: PlanInput): string[] {
  return [...snapshot.cluster.unreadyPodsByWorkload.keys()].filter(
    (workload) => !recovering.has(workload) && lookUp(status.workloads, workload),
  );
}

/** How one workload stands. */
interface Standing {
  readonly isRecovering: boolean;
  /** Its entry in the status, if that changes. */
  readonly next?: Displacement;
  readonly recovered?: true;
  /** Only if it is short of replicas by our doing. */
  readonly disturbance?: WorkloadHealth;
  readonly wait?: Wait;
  readonly failing?: boolean;
  /** The node that it has left, unless more of its pods are still to move. */
  readonly movedFrom?: string;
  readonly wakeAt: number;
  /** When this may change by time alone, or `NEXT_PASS` if it rests on more than `perWorkload` follows. */
  readonly changesAt: number;
}

function hasLeavers({ draining, queued }: Inventory): boolean {
  return draining.size + queued.size > 0;
}

function isRoomComing({ draining, arriving, sets }: Inventory, limits: Limits): boolean {
  return (
    limits.unavailable > 0 &&
    (draining.size > 0 || arriving.length > 0 || sets.some((it) => it.machines.size < it.size))
  );
}

function standingOf(
  workload: string,
  isRecovering: boolean,
  inventory: Inventory,
  limits: Limits,
  input: PlanInput,
): Standing {
  const { spec, snapshot, status, goal } = input;
  const known = lookUp(status.workloads, workload);
  if (!known) return { isRecovering, wakeAt: Infinity, changesAt: Infinity };
  const health = workloadHealth(workload, input, known);
  const { replicas, ready, unready, short } = health;
  if (short === 0 && isRecovering) {
    const next = { ...baselineOf(workload, known.template, input, known), node: known.node };
    return { isRecovering, next, recovered: true, wakeAt: Infinity, changesAt: NEXT_PASS };
  }
  const pods = ourUnready(workload, known, health, isRecovering, inventory, input).map((pod) =>
    withCause(pod, input),
  );
  const absent = isRecovering ? replicas - ready - unready.length : 0;
  const missing = absent > 0 ? Math.max(0, absent - stuckElsewhere(workload, inventory, input)) : 0;
  // Replicas that its owner has added since are not ours to wait for.
  const lost = Math.max(0, Math.min(short, pods.length + missing, known.pods - known.tolerated - ready));
  const updated = withBreakage(known, health, short - lost, input);
  const next = updated === known ? undefined : updated;
  const toleratedAt = (updated.brokenSince ?? Infinity) + startTimeoutOf(spec.settings);
  const wakeAt = updated.tolerated > known.tolerated ? snapshot.now : toleratedAt;
  // What is made of a pod that is absent, or has no node, rests on the whole pool.
  const isSettled = !next && absent <= 0 && pods.every(({ node }) => node);
  const changesAt = isSettled ? Math.min(wakeAt, health.changesAt ?? Infinity) : NEXT_PASS;
  if (lost === 0) return { isRecovering, next, wakeAt, changesAt };

  const isOnLeaver = ({ node }: Pod): boolean => {
    const machine = inventory.byName(node);
    return node === undefined || (machine !== undefined && isLeaving(machine));
  };
  // Replacing the nodes on which its pods fail is itself the cure.
  const awaitsCure =
    (goal.direction === "back" || known.inherited) && hasLeavers(inventory) && pods.some(isOnLeaver);
  if (awaitsCure || goal.givesBack?.movesPods === false)
    return { isRecovering, next, wakeAt, changesAt, disturbance: health };
  const isStillMoving = snapshot.cluster.podsByWorkload
    .get(workload)
    .some((pod) => inventory.draining.has(pod.node ?? ""));
  const loose = health.loose.length;
  const hasRoomComing =
    loose > 0 ? inventory.arriving.length > 0 : isRoomComing(inventory, limits) && !isStillMoving;
  const awaitsRoom = hasRoomComing && pods.length > 0 && pods.every(({ node }) => !node);
  const refusal = missing > 0 ? refusalOf(workload, input) : undefined;
  const broken = pods.find(({ problem }) => problem);
  const wait = {
    for: "recovery",
    workload,
    ready,
    replicas,
    ...(loose > 0 && { loose }),
    pod: broken ?? (refusal ? undefined : pods[0]),
    refusal,
    blame: blameOf(pods, known, inventory, input),
    progress: awaitsRoom ? undefined : (snapshot.evictions.of(workload)?.count ?? 0),
    until: health.changesAt,
  } as const;
  const movedFrom = isStillMoving ? undefined : known.node;
  return { isRecovering, next, wakeAt, changesAt, disturbance: health, wait, failing: !!broken, movedFrom };
}

export function checkRecovery(inventory: Inventory, limits: Limits, input: PlanInput): Recovery {
  const { snapshot, status } = input;
  const recovering = recoveringIn(status, input);
  // Nothing tells when the cause of a failing call changes.
  const inputs = [hasLeavers(inventory), snapshot.failingCalls.size > 0 && snapshot];
  const standings = perWorkload<Standing>("recovery", inputs, inventory.machines, input);
  const disturbed = new Map<string, WorkloadHealth>();
  const [unawaited, owing, recovered] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const changes = new Map<string, Displacement>();
  const waits: Wait[] = [];
  let [failing, wakeAt] = [false, Infinity];
  const check = (workload: string, isRecovering: boolean): void => {
    let it = standings.get(workload);
    if (it?.isRecovering !== isRecovering || it.changesAt <= snapshot.now)
      standings.set(workload, (it = standingOf(workload, isRecovering, inventory, limits, input)));
    wakeAt = Math.min(wakeAt, it.wakeAt);
    if (it.next) changes.set(workload, it.next);
    if (it.recovered) recovered.add(workload);
    if (!it.disturbance) return;
    disturbed.set(workload, it.disturbance);
    if (it.wait) waits.push(it.wait);
    else unawaited.add(workload);
    if (it.failing) failing = true;
    if (it.movedFrom !== undefined && !inventory.draining.has(it.movedFrom)) owing.add(it.movedFrom);
  };
  for (const workload of recovering) check(workload, true);
  for (const workload of relapsedIn(recovering, input)) check(workload, false);
  const awaited =
    unawaited.size > 0 ? new Map([...disturbed].filter(([key]) => !unawaited.has(key))) : disturbed;
  const next =
    changes.size === 0
      ? status
      : {
          ...status,
          workloads: withChanges(status.workloads, changes),
          recovering:
            recovered.size > 0 ? status.recovering.filter((it) => !recovered.has(it)) : status.recovering,
        };
  return { disturbed, awaited, owing: owing.size, failing, waits, wakeAt, status: next };
}

/** Takes in the baselines that a drain mark holds. If an earlier run wrote it, pods may have been moved already. */
export function withMarkedWorkloads({ inFlight }: Inventory, { status, snapshot }: PlanInput): Status {
  const changes = new Map<string, Displacement>();
  const resumed: string[] = [];
  for (const { name, mark } of inFlight) {
    if (!mark?.workloads) continue;
    // No workload leaves the status of a run, so a mark that is taken in stays so.
    const isTakenIn = (): boolean =>
      Object.keys(mark.workloads ?? {}).every((it) => lookUp(status.workloads, it));
    if (snapshot.cluster.memo.get("mark taken in", mark, [status.run], isTakenIn, (it) => it)) continue;
    for (const workload in mark.workloads) {
      const baseline = mark.workloads[workload];
      if (!baseline || changes.has(workload) || lookUp(status.workloads, workload)) continue;
      changes.set(workload, { ...baseline, node: name });
      if (mark.since < status.run.startedAt) resumed.push(workload);
    }
  }
  if (changes.size === 0) return status;
  return {
    ...status,
    workloads: withChanges(status.workloads, changes),
    recovering: [...status.recovering, ...resumed],
  };
}

function podsMovedBy(action: Action, cluster: ClusterState): readonly Pod[] {
  if (action.kind === "evict" || action.kind === "delete-pod" || action.kind === "hand-over")
    return [action.pod];
  return action.kind === "terminate"
    ? action.machines.flatMap(({ node }) => podsEndingWith(node, cluster))
    : [];
}

/** Starts to follow the workloads whose pods these actions move. */
export function withMovedWorkloads(actions: readonly Action[], input: PlanInput): Status {
  const { status, snapshot } = input;
  const recovering = recoveringIn(status, input);
  const changes = new Map<string, Displacement>();
  for (const pod of actions.flatMap((action) => podsMovedBy(action, snapshot.cluster))) {
    const { workload, node } = pod;
    if (!workload || !node || changes.has(workload) || !isFollowed(pod, snapshot.cluster)) continue;
    const known = lookUp(status.workloads, workload);
    changes.set(workload, { ...known, ...currentBaseline(workload, pod, input, recovering), node });
  }
  if (changes.size === 0) return status;
  const added = [...changes.keys()].filter((workload) => !recovering.has(workload));
  return {
    ...status,
    workloads: withChanges(status.workloads, changes),
    recovering: added.length > 0 ? [...status.recovering, ...added] : status.recovering,
  };
}
