// How a workload stands, compared with how it stood before we moved its pods.
import { dictionary } from "../domain/dictionary";
import type { PlanInput } from "../domain/goal";
import type { Node, Pod } from "../domain/objects";
import type { Baseline } from "../domain/records/journal";
import { MINUTE } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import { lookUp } from "../domain/sharded-map";
import type { Snapshot } from "../domain/snapshot";
import type { Status } from "../domain/status";
import { hasFinished, isFollowed, templateOf } from "./classify";

export interface WorkloadHealth {
  readonly replicas: number;
  /** Without the loose ones, which count as moved already. */
  readonly ready: number;
  readonly loose: readonly Pod[];
  /** While there are loose pods: the replicas that it lacks, but for those that predate the handover. */
  readonly unreplaced: number;
  /** When the newest of its pods was made. */
  readonly newest: number;
  /** Pods that are neither Ready nor on their way out. */
  readonly unready: readonly Pod[];
  /** Replicas that are not Ready, but for those that fit nowhere by no doing of ours. */
  readonly lacking: number;
  /** Of those, how many more than in the baseline. */
  readonly short: number;
  /** When `short` falls by time alone. */
  readonly changesAt?: number;
}

/** Some controllers never replace an evicted pod, so a missing one of theirs is awaited only this long. */
const UNKNOWN_CONTROLLER_TIMEOUT = 2 * MINUTE;
export const LONGEST_START = 5 * MINUTE;

type View = Pick<PlanInput, "snapshot" | "status">;

/** A replica that has not been Ready for this long counts as broken, not as about to be back. */
export function startTimeoutOf({ drainTimeoutMs }: RolloutSettings): number {
  return Math.min(LONGEST_START, drainTimeoutMs / 2);
}

export function fitsNowhere({ node, problem }: Pod): boolean {
  return node === undefined && problem !== undefined;
}

export function isLoose(pod: Pod, { evictions }: Snapshot): boolean {
  return pod.handover !== undefined || evictions.unansweredHandovers.has(pod.uid);
}

/** Whether it is sure to be the replacement of none of these loose pods. */
export function predatesHandover({ uid, createdAt }: Pod, loose: readonly Pod[]): boolean {
  return loose.every(({ handover }) => {
    const before = handover?.before;
    return !handover || (!!before && (createdAt < before.newest || before.tied.includes(uid)));
  });
}

function countPods(
  workload: string,
  snapshot: Snapshot,
): { ready: number; unready: Pod[]; loose: Pod[]; stopping: number; newest: number } {
  const { cluster, evictions } = snapshot;
  const pods = cluster.podsByWorkload.get(workload);
  return cluster.memo.get("pod count", pods, [evictions.of(workload)], () => {
    const count = { ready: 0, unready: [] as Pod[], loose: [] as Pod[], stopping: 0, newest: 0 };
    for (const pod of pods) {
      const isEvicted = evictions.stateOf(pod) !== undefined;
      if (isEvicted && pod.containersRunning) count.stopping++;
      if (isEvicted || pod.deletionAt !== undefined || hasFinished(pod)) continue;
      if (isLoose(pod, snapshot)) count.loose.push(pod);
      else if (pod.ready) count.ready++;
      else count.unready.push(pod);
      count.newest = Math.max(count.newest, pod.createdAt);
    }
    return count;
  });
}

/** With no baseline, the workload is untouched, and whatever it lacks now is not our doing. */
export function workloadHealth(
  workload: string,
  { snapshot, status }: View,
  baseline?: Baseline,
): WorkloadHealth {
  const { ready, unready, loose, stopping, newest } = countPods(workload, snapshot);
  let replicas = snapshot.cluster.workloads.get(workload)?.replicas;
  const added = baseline && replicas !== undefined ? Math.max(0, replicas - baseline.pods) : 0;
  let changesAt: number | undefined;
  if (replicas === undefined) {
    replicas = ready + unready.length;
    const awaitedUntil =
      (snapshot.evictions.of(workload)?.at ?? status.run.startedAt) + UNKNOWN_CONTROLLER_TIMEOUT;
    const deleted = /^(Deployment|StatefulSet)\//.test(workload);
    if (baseline && baseline.pods > replicas && !deleted && snapshot.now < awaitedUntil) {
      replicas = baseline.pods;
      changesAt = awaitedUntil;
    } else if (baseline && !deleted) {
      // Its controller may replace a pod only once that has stopped.
      replicas = Math.max(replicas, Math.min(baseline.pods, replicas + stopping));
    }
  }
  const excusable = baseline ? (baseline.unplaced ?? 0) + added : Infinity;
  const excused = excusable && Math.min(excusable, unready.filter(fitsNowhere).length);
  const lacking = Math.max(0, replicas - ready - excused);
  // A Deployment that is scaled down drops its broken replicas first.
  const dropped = baseline && workload.startsWith("Deployment/") ? Math.max(0, baseline.pods - replicas) : 0;
  const tolerated = baseline ? Math.max(0, baseline.tolerated - dropped) : lacking;
  const older = loose.length > 0 ? unready.filter((pod) => predatesHandover(pod, loose)).length : Infinity;
  const unreplaced = Math.max(0, replicas - ready - older);
  // No baseline excuses a replacement, even where a replica that it did excuse has healed.
  const short = Math.max(0, lacking - tolerated, Math.min(loose.length, unreplaced));
  return { replicas, ready, loose, unreplaced, newest, unready, lacking, short, changesAt };
}

export function recoveringIn(
  { recovering }: Status,
  { snapshot }: Pick<View, "snapshot">,
): ReadonlySet<string> {
  return snapshot.cluster.memo.get("recovering", recovering, [], () => new Set(recovering));
}

/** Replicas that another run of this process has taken down. They are not put up with as broken. */
export function shortByPeers(workload: string, view: View): number {
  let short = 0;
  for (const peer of view.snapshot.peers) {
    const known = lookUp(peer.workloads, workload);
    // A run that has completed owes nothing.
    if (peer.phase.name !== "Complete" && known && !known.inherited && recoveringIn(peer, view).has(workload))
      short = Math.max(short, workloadHealth(workload, view, known).short);
  }
  return short;
}

/** The workload's baseline as of now. What an earlier one did not excuse is not excused now either. */
export function baselineOf(
  workload: string,
  template: string | undefined,
  view: View,
  earlier?: Baseline,
): Baseline {
  const { replicas, ready, lacking, unready, loose, unreplaced, newest } = workloadHealth(workload, view);
  const unplaced = earlier
    ? earlier.unplaced
    : Math.max(unready.filter(fitsNowhere).length, view.status.run.unplaced[workload] ?? 0) || undefined;
  const owed = Math.max(shortByPeers(workload, view), Math.min(loose.length, unreplaced));
  const tolerated = Math.min(Math.max(0, lacking - owed), earlier?.tolerated ?? Infinity);
  // Replicas that were added, and have not all been Ready, stay apart from those that we answer for.
  const isWhole = ready + tolerated + (unplaced ?? 0) >= replicas;
  const pods = earlier && !isWhole ? Math.min(earlier.pods, replicas) : replicas;
  return { tolerated, unplaced, pods: owed > 0 ? Math.max(pods, ready + owed) : pods, newest, template };
}

/** For a node's drain mark, so that a later run knows them too. */
export function baselinesOn(
  node: Node,
  view: View,
  recovering: ReadonlySet<string>,
): Record<string, Baseline> {
  const { cluster } = view.snapshot;
  const baselines = dictionary<Baseline>();
  for (const pod of cluster.podsByNode.get(node.name)) {
    const { workload } = pod;
    if (!workload || workload in baselines || !isFollowed(pod, cluster)) continue;
    baselines[workload] = currentBaseline(workload, pod, view, recovering);
  }
  return baselines;
}

/** The baseline against which moving this pod is measured. It stands still while the workload recovers. */
export function currentBaseline(
  workload: string,
  pod: Pod,
  view: View,
  recovering: ReadonlySet<string>,
): Baseline {
  const known = lookUp(view.status.workloads, workload);
  if (!known || !recovering.has(workload)) return baselineOf(workload, templateOf(pod), view, known);
  const { tolerated, unplaced, pods, newest } = known;
  return { tolerated, unplaced, pods, newest, template: templateOf(pod) };
}
