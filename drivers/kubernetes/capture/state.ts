// Fills a `ClusterState` as the cache does, by one list of each kind.
import type { V1Pod } from "@kubernetes/client-node";
import { ClusterState } from "../../../engine/domain/cluster-state";
import { UserError } from "../../../engine/domain/errors";
import type { Node, Pod } from "../../../engine/domain/objects";
import type { Table } from "../../../engine/domain/table";
import type { Raw } from "../connection/answers";
import { HashUsers } from "../hash-users";
import type { Source } from "../listing";
import { SchedulingFacts } from "../scheduling-facts";
import { OPTIONAL_SOURCES, SOURCES } from "../sources";
import type { Reader } from "./reader";

/** With its API group, the kind is one that is known only through its pods, as another project's DaemonSet is. */
function withUnreadDaemonSet(pod: Pod): Pod {
  const { workload } = pod;
  return workload?.startsWith("DaemonSet/") ? { ...pod, workload: workload.replace("/", ".apps/") } : pod;
}

/** `onPod` sees each pod whole, before it is cut down. `onNodes` does not have to wait for the pods. */
export async function readState(
  reader: Reader,
  onPod: (pod: Pod, whole: Raw<V1Pod>) => void,
  onNodes?: (nodes: readonly Node[]) => void,
): Promise<ClusterState> {
  const state = new ClusterState();
  const facts = new SchedulingFacts(reader.tryList, state);
  const slimPod = (whole: Raw<V1Pod>): Pod => {
    const pod = SOURCES.pods.slim(whole);
    onPod(pod, whole);
    return pod;
  };
  const readSlices = async (): Promise<boolean> => {
    if (!(await reader.isServed(OPTIONAL_SOURCES.deviceSlices))) return false;
    const slices = await reader.tryList(OPTIONAL_SOURCES.deviceSlices);
    state.devicesForbidden = typeof slices === "string";
    if (typeof slices !== "string") for (const slice of slices) facts.slices.set(slice);
    return !state.devicesForbidden;
  };
  const fill = async <From, Row>(
    table: Table<Row>,
    source: Source<From, Row>,
    what: string,
  ): Promise<boolean> => {
    const rows = await reader.list(source, what);
    for (const row of rows ?? []) table.set(row);
    return rows !== undefined;
  };
  // The two kinds share a table, whose order must not depend on which answer comes first.
  const readWorkloads = async (): Promise<void> => {
    const lists = await Promise.all([
      reader.list(SOURCES.deployments, "Deployments' replica counts and strategies"),
      reader.list(SOURCES.statefulSets, "StatefulSets' replica counts and newer templates"),
    ]);
    for (const workload of lists.flatMap((rows) => rows ?? [])) state.workloads.set(workload);
  };

  const [nodes, pods, hasSlices, hasBudgets, hasDaemonSets] = await Promise.all([
    reader.require(SOURCES.nodes).then((rows) => {
      onNodes?.(rows);
      return rows;
    }),
    reader.require({ ...SOURCES.pods, slim: slimPod }),
    readSlices(),
    fill(state.budgets, SOURCES.budgets, "disruption budgets"),
    fill(state.daemonSets, SOURCES.daemonSets, "DaemonSets' selectors and templates"),
    fill(state.claims, SOURCES.claims, "claims' local data and zones"),
    fill(state.volumes, SOURCES.volumes, "volumes' local data and zones"),
    fill(state.attachments, SOURCES.attachments, "attached volumes"),
    fill(state.autoscalers, SOURCES.autoscalers, "autoscalers' limits"),
    readWorkloads(),
    new HashUsers(reader.tryList, state).refresh(),
  ]);
  if (nodes.length === 0) {
    throw new UserError(
      `the cluster of context ${reader.transport.context} has no nodes; name another with --context or --kubeconfig`,
    );
  }
  state.budgetsUnread = !hasBudgets;
  for (const node of nodes) state.nodes.set(node);
  for (const pod of pods) state.pods.set(hasDaemonSets ? pod : withUnreadDaemonSet(pod));
  await facts.read(hasSlices);
  return state;
}
