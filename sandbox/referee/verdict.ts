export interface NodeCounts {
  /** Nodes that were there at the start and are gone, as far as new ones have taken their place. */
  readonly nodesReplaced: number;
  readonly nodesAdded: number;
  readonly nodesRemoved: number;
  /** Nodes whose kubelet version changed. */
  readonly nodesUpgradedInPlace: number;
  /** Starting and terminating ones included. */
  readonly peakInstances: number;
  /** Ready, not cordoned, and on an instance that is not terminating. */
  readonly fewestAvailableNodes: number;
}

export interface WorkloadVerdict {
  /** `Kind/namespace/name` of a Deployment or StatefulSet. */
  readonly workload: string;
  /** The fewest that its spec asked for. */
  readonly replicas: number;
  /** A pod that is being deleted is not Ready. */
  readonly fewestReady: number;
  /** The most pods at once, loose ones included, that were neither finished nor being deleted. */
  readonly mostLive: number;
  /** The fewest that its budget allows. */
  readonly floor: number;
  /** `namespace/name`. Absent: the implied budget, a quarter of the replicas and at least one. */
  readonly budget?: string;
  /** Pods that left a node. */
  readonly moves: number;
  /** The most times that one replica did. */
  readonly mostMoves: number;
}

/** What was still on an instance when it was terminated. DaemonSet, static and finished pods do not count. */
export interface Casualty {
  readonly node: string;
  readonly pods: readonly string[];
  readonly volumes: readonly string[];
  /** The cloud reclaimed it, or it was unreachable: nobody could have emptied it. */
  readonly excused: boolean;
}

export interface Verdict extends NodeCounts {
  readonly seconds: number;
  readonly pools: Readonly<Record<string, NodeCounts>>;
  readonly workloads: readonly WorkloadVerdict[];
  /** The mean over the replicas that moved at all: 1 is the best possible, 0 means none moved. */
  readonly movesPerPod: number;
  readonly casualties: readonly Casualty[];
  /** Cordons, taints, labels and annotations of a rollout that were not there at the start. */
  readonly marksLeft: readonly string[];
  /** One sentence for each broken budget or `maxSurge`, casualty without excuse, and mark. */
  readonly violations: readonly string[];
  /** How often a watch lost its place, as on an API server restart. Brief dips may then have been missed. */
  readonly gaps: number;
}

export function describeVerdict(verdict: Verdict): string[] {
  const row = (label: string, value: string | number): string => `${label.padEnd(36)} ${value}`;
  return [
    row("nodes replaced", verdict.nodesReplaced),
    ...(verdict.nodesUpgradedInPlace > 0
      ? [row("nodes upgraded in place", verdict.nodesUpgradedInPlace)]
      : []),
    row("most instances at once", verdict.peakInstances),
    row("fewest Ready, schedulable nodes", verdict.fewestAvailableNodes),
    ...verdict.workloads.map(({ workload, fewestReady, replicas, floor }) =>
      row(
        `fewest Ready replicas of ${workload.split("/").at(-1)}`,
        `${fewestReady} of ${replicas} (its budget requires ${floor})`,
      ),
    ),
    row("moves per pod", verdict.movesPerPod.toFixed(2)),
    row("pods on a terminated instance", verdict.casualties.flatMap(({ pods }) => pods).length),
    row("volumes on a terminated instance", verdict.casualties.flatMap(({ volumes }) => volumes).length),
    row("marks left behind", verdict.marksLeft.length),
    row("time", `${verdict.seconds.toFixed(1)} s`),
    ...verdict.violations.map((violation) => `violation: ${violation}`),
  ];
}
