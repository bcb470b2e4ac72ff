// Compares a replica with its source, through the driver that read the source.
import type { ClusterState } from "../../engine/domain/cluster-state";
import { qualifiedName } from "../../engine/domain/objects";
import type { Budget, Node, Pod } from "../../engine/domain/objects";
import { MINUTE, SECOND } from "../../engine/domain/settings";
import { workloadOf } from "../../engine/simulation/forecast/pod-measurements";
import { OF_HEALTH } from "../kube/objects";
import { until } from "../wait";
import type { Omissions } from "./omissions";
import { podName } from "./selection";

/** For so long nothing has changed, and what still differs will stay so. */
const QUIET_MS = 10 * SECOND;
const LONGEST_MS = 5 * MINUTE;

/** The source's pods, by the UID that each has in the replica. */
export type BuiltPods = ReadonlyMap<string, Pod>;

function standingOf({ ready, phase }: Pod): string {
  return ready ? "Ready" : phase === "Pending" ? phase : "not Ready";
}

export function podDifferences(pods: BuiltPods, state: ClusterState): string[] {
  return [...pods].flatMap(([uid, wanted]) => {
    const pod = state.pods.get(uid);
    if (!pod || pod.deletionAt !== undefined) return `${podName(wanted)} was deleted`;
    if (!pod.node && pod.problem === undefined)
      return `${podName(wanted)} has not been through the scheduler`;
    const [is, was] = [standingOf(pod), standingOf(wanted)];
    return is === was ? [] : `${podName(wanted)} is ${is}, and ${was} in the source`;
  });
}

export function nodeDifferences(nodes: readonly Node[], state: ClusterState): string[] {
  return nodes.flatMap(({ name, health }) => {
    const node = state.nodes.get(name);
    if (node?.health !== health)
      return `Node/${name} is ${node?.health ?? "missing"}, and ${health} in the source`;
    const isTainted = node.taints.some(({ key }) => OF_HEALTH.test(key));
    return isTainted === (health !== "ready")
      ? []
      : `Node/${name} does not have the taints of a node that is ${health}`;
  });
}

export function budgetDifferences(budgets: readonly Budget[], state: ClusterState): string[] {
  return budgets.flatMap((wanted) => {
    const name = `PodDisruptionBudget/${qualifiedName(wanted)}`;
    const budget = state.budgets.get(qualifiedName(wanted));
    if (!budget?.observed && budget?.failure === undefined) return `${name} has no status`;
    if (!wanted.observed || budget.disruptionsAllowed === wanted.disruptionsAllowed) return [];
    return `${name} allows ${budget.disruptionsAllowed} disruptions, and ${wanted.disruptionsAllowed} in the source`;
  });
}

/** Resolves to the differences that remain. */
export async function settle(
  state: ClusterState,
  differences: () => string[],
  signal: AbortSignal,
): Promise<string[]> {
  const startedAt = Date.now();
  let changedAt = startedAt;
  const unsubscribe = state.subscribe(() => (changedAt = Date.now()));
  const probe = (): string[] | undefined => {
    signal.throwIfAborted();
    const left = differences();
    const isOver = Date.now() > Math.min(changedAt + QUIET_MS, startedAt + LONGEST_MS);
    return left.length === 0 || isOver ? left : undefined;
  };
  return until("the replica to settle", probe, Infinity).finally(unsubscribe);
}

/** What the scheduler and the controllers did that those of the source had not. */
export function noteAdditions(pods: BuiltPods, state: ClusterState, omissions: Omissions): void {
  for (const pod of state.pods.values()) {
    const original = pods.get(pod.uid);
    if (!original) omissions.add("added", workloadOf(pod));
    else if (pod.node && !original.node && original.problem !== undefined)
      omissions.add("placed", podName(pod));
  }
}
