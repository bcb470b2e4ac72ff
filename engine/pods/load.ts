// What draining a node would involve, for choosing which node goes next.
import type { ClusterState } from "../domain/cluster-state";
import type { PlanInput } from "../domain/goal";
import type { Node, Pod } from "../domain/objects";
import type { Loss } from "../domain/waits";
import { classify, isFollowed, mayFinish, staysOnNode } from "./classify";
import { localDataLoss } from "./volumes";

export interface Load {
  /** Pods that a drain would move. */
  readonly pods: number;
  /** It has a pod that would be waited for. */
  readonly slow: boolean;
  /** It has a workload whose recovery can be watched. */
  readonly followed: boolean;
  /** It has a pod that asks to be left alone. */
  readonly guarded: boolean;
  /** Such a pod asks for that with no end, and does not end by itself. */
  readonly guardedForGood: boolean;
  /** The longest grace period past the default: its owner expects that pod to be slow to stop. */
  readonly longGrace: number;
  readonly blocker?: Loss;
  /** When a pod's protection ends. */
  readonly changesAt: number;
}

const DEFAULT_GRACE_SECONDS = 30;

/** A load holds until its `changesAt`, or until one of these, the node or its pods change. */
export function loadInputs({ spec, snapshot: { cluster } }: PlanInput): unknown[] {
  return [spec.settings, cluster.selectorGeneration, cluster.storageGeneration];
}

export function loadOf(node: Node, inPlace: boolean, input: PlanInput): Load {
  const { cluster, now } = input.snapshot;
  const pods = cluster.podsByNode.get(node.name);
  const inputs = [pods, inPlace, ...loadInputs(input)];
  const measure = (): Load => measureLoad(node, pods, inPlace, input);
  return cluster.memo.get("load", node, inputs, measure, ({ changesAt }) => now < changesAt);
}

/** As it will be once its run-once pods have ended. */
export function lastingLoadOf(node: Node, input: PlanInput): Load {
  const pods = input.snapshot.cluster.podsByNode.get(node.name).filter((pod) => !mayFinish(pod));
  return measureLoad(node, pods, false, input);
}

function measureLoad(
  node: Node,
  pods: readonly Pod[],
  inPlace: boolean,
  { spec: { settings }, snapshot }: PlanInput,
): Load {
  const { cluster, now } = snapshot;
  const load = {
    pods: 0,
    slow: false,
    followed: false,
    guarded: false,
    guardedForGood: false,
    longGrace: 0,
    changesAt: Infinity,
  };
  let blocker: Loss | undefined;
  for (const pod of pods) {
    const treatment = classify(pod, cluster, { settings, inPlace }, now);
    if (treatment.kind === "stay") continue;
    load.pods++;
    if (pod.gracePeriodSeconds > DEFAULT_GRACE_SECONDS)
      load.longGrace = Math.max(load.longGrace, pod.gracePeriodSeconds);
    if (treatment.kind === "block") blocker ??= { pod, loss: treatment.loss, setting: treatment.setting };
    if (treatment.kind === "protected")
      load.changesAt = Math.min(load.changesAt, treatment.until ?? Infinity);
    load.slow ||= treatment.kind !== "evict";
    load.followed ||= isFollowed(pod, cluster);
    load.guardedForGood ||=
      treatment.kind === "protected" && treatment.until === undefined && !mayFinish(pod);
    load.guarded ||= treatment.kind === "protected" || treatment.kind === "unmanaged-job";
  }
  if (!inPlace && settings.localVolumes === "block") blocker ??= localDataLoss(node, cluster);
  return { ...load, blocker };
}

/** How many of the pods that a drain would move each budget, real or implied, covers. */
export function budgetsOn({ name }: Node, cluster: ClusterState): ReadonlyMap<string, number> {
  const pods = cluster.podsByNode.get(name);
  return cluster.memo.get("budgets on a node", pods, [cluster.selectorGeneration], () => {
    const counts = new Map<string, number>();
    for (const pod of pods) {
      if (pod.deletionAt !== undefined || staysOnNode(pod, cluster)) continue;
      const budget = cluster.budgetKeysOf(pod)[0] ?? pod.workload;
      if (budget) counts.set(budget, (counts.get(budget) ?? 0) + 1);
    }
    return counts;
  });
}
