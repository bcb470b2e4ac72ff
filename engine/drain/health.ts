import type { Pod } from "../domain/objects";
import type { World } from "../planner/world";
import type { Displacement } from "../domain/records/journal";
import { MINUTE } from "../domain/settings";
import { hasFinished } from "../pods/classify";

export interface Health {
  readonly replicas: number;
  readonly ready: number;
  /** Pods that are neither Ready nor on their way out. */
  readonly unready: readonly Pod[];
  /** Replicas that are not Ready, but for those that fit nowhere by no doing of ours. */
  readonly lacking: number;
  /** Of those, how many more than before we touched it. */
  readonly short: number;
  /** When `short` falls by time alone. */
  readonly changesAt?: number;
}

/** Some controllers never replace an evicted pod, so a missing one of theirs is awaited only this long. */
const UNKNOWN_CONTROLLER_PATIENCE = 2 * MINUTE;

type Count = Pick<Health, "ready" | "unready">;
const counts = new WeakMap<readonly Pod[], { evictions: unknown; count: Count }>();

function countPods(workload: string, { state, memory }: HealthView): Count {
  const pods = state.podsByWorkload.get(workload);
  const evictions = memory.evictions.get(workload);
  const known = counts.get(pods);
  if (known && known.evictions === evictions) return known.count;
  const active = pods.filter(
    (pod) => pod.deletionAt === undefined && !hasFinished(pod) && !memory.evicted.has(pod.uid),
  );
  const unready = active.filter(({ ready }) => !ready);
  const count = { ready: active.length - unready.length, unready };
  counts.set(pods, { evictions, count });
  return count;
}

export function fitsNowhere({ node, problem }: Pod): boolean {
  return node === undefined && problem !== undefined;
}

export type HealthView = Pick<World, "state" | "memory" | "now">;

/** With no `before`, the workload is untouched, and whatever it lacks now is not our doing. */
export function healthOf(workload: string, view: HealthView, before?: Displacement): Health {
  const { ready, unready } = countPods(workload, view);
  let replicas = view.state.workloads.get(workload)?.replicas;
  const added = before && replicas !== undefined ? Math.max(0, replicas - before.pods) : 0;
  let changesAt: number | undefined;
  if (replicas === undefined) {
    replicas = ready + unready.length;
    const patientUntil =
      (view.memory.evictions.get(workload)?.at ?? view.memory.startedAt) + UNKNOWN_CONTROLLER_PATIENCE;
    const deleted = /^(Deployment|StatefulSet)\//.test(workload);
    if (before && before.pods > replicas && !deleted && view.now < patientUntil) {
      replicas = before.pods;
      changesAt = patientUntil;
    }
  }
  const excusable = before ? (before.unplaced ?? 0) + added : Infinity;
  const excused = excusable && Math.min(excusable, unready.filter(fitsNowhere).length);
  const lacking = Math.max(0, replicas - ready - excused);
  const short = before ? Math.max(0, lacking - before.tolerated) : 0;
  return { replicas, ready, unready, lacking, short, changesAt };
}
