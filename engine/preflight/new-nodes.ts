// The nodes that a rollout will leave behind, and the pods that come with each.
import { groupBy } from "../domain/group-by";
import { runsOn } from "../checks/daemon-sets";
import type { ClusterState } from "../domain/cluster-state";
import type { DaemonSet, Node, Pod } from "../domain/objects";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../domain/marks";
import { isUpgradePod, staysOnNode } from "../pods/classify";
import { isLive } from "./budget-terms";
import { nodesOf, staysInPlace } from "./context";
import type { Leaver, Context } from "./context";
import { NodeModel } from "./node-model";

export interface NewNode {
  readonly node: Node;
  /** The node that stands in for what the template does not say. It may be of another pool. */
  readonly like: Node;
  /** It takes the place of `like`, in the same zone. */
  readonly isReplacement: boolean;
  /** The pods that it runs from the start: of the DaemonSets that select it, and static ones. */
  readonly agents: readonly Pod[];
  /** See `Shape.unsure`. */
  readonly unsure: readonly string[];
}

function podOf({ namespace, name, labels, image, placement }: DaemonSet, workload: string): Pod {
  return {
    ...{ uid: workload, namespace, name, labels, annotations: {}, workload, mirror: false, image, placement },
    ...{ phase: "Running", ready: true, createdAt: 0, gracePeriodSeconds: 30, containersRunning: true },
    ...{ finalizers: [], emptyDirs: [], claims: [] },
  };
}

/** A DaemonSet's pod on `like` is preferred to its template, since admission may have added to its requests. */
function agentsOf(node: Node, like: Node, isOfPool: boolean, state: ClusterState): Pod[] {
  const present = state.podsByNode.get(like.name).filter((pod) => isLive(pod) && staysOnNode(pod, state));
  const daemons = [...state.daemonSets.values()]
    .filter((daemonSet) => runsOn(daemonSet, node))
    .map((daemonSet) => {
      const key = state.daemonSets.keyOf(daemonSet);
      return present.find(({ workload }) => workload === key) ?? podOf(daemonSet, key);
    });
  const others = present.filter(
    (pod) => isOfPool && !isUpgradePod(pod) && !state.daemonSets.get(pod.workload ?? ""),
  );
  return [...daemons, ...others].map((pod) => ({
    ...pod,
    uid: `${pod.uid} on ${node.name}`,
    node: node.name,
  }));
}

/** A group may span zones. Where its surge is already up, the launches still to come go to the other zones. */
function unreplacedFirst(
  leavers: readonly Leaver[],
  staying: readonly Node[],
  { journal }: Context,
): Leaver[] {
  const filled = new Map<string | undefined, number>();
  const fill = ({ labels }: Node): number => {
    const zone = labels[ZONE_LABEL];
    const excess = filled.get(zone) ?? -(journal?.run?.zoneSizes?.[zone ?? ""] ?? 0);
    filled.set(zone, excess + 1);
    return excess;
  };
  staying.forEach(fill);
  return leavers
    .map((leaver) => ({
      leaver,
      rank: leaver.reason === "surplus" ? Number.MAX_SAFE_INTEGER : fill(leaver.node),
    }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ leaver }) => leaver);
}

export function newNodesOf(context: Context): NewNode[] {
  const { memo, departures, estimate, spec, state } = context;
  return memo.get(`new nodes ${estimate}`, departures, [spec, state.generation], () => modelNodes(context));
}

function modelNodes(context: Context): NewNode[] {
  const model = new NodeModel(context);
  const made: NewNode[] = [];
  const add = (like: Node, isReplacement: boolean, groupId?: string, zone?: string): void => {
    const name = `new node ${made.length + 1}`;
    const { unsure, labels, ...shape } = model.shapeOf(like, groupId, zone);
    // Storage drivers name the host under keys of their own.
    const ownNames = Object.keys(labels).filter((key) =>
      [like.name, like.labels[HOSTNAME_LABEL]].includes(labels[key]),
    );
    const node: Node = {
      ...like,
      ...shape,
      name,
      labels: { ...labels, ...Object.fromEntries([HOSTNAME_LABEL, ...ownNames].map((key) => [key, name])) },
      annotations: {},
      unschedulable: false,
      health: "ready",
      volumeHandles: [],
    };
    const agents = agentsOf(node, like, model.hasOwnNodes, context.state);
    made.push({ node, like, isReplacement, agents, unsure });
  };

  const leaving = new Set(
    context.departures
      .filter((departure) => !staysInPlace(departure, context))
      .map(({ instance }) => instance),
  );
  const byGroup = groupBy(context.machines, ({ group }) => [group]);
  const leaversByGroup = groupBy(context.leavers, ({ group, instance }) =>
    leaving.has(instance) ? [group] : [],
  );
  context.spec.groups.forEach(({ id, zone }, index) => {
    const machines = byGroup.get(id ?? "") ?? [];
    const staying = nodesOf(machines.filter(({ instance }) => !leaving.has(instance)));
    const replaced = nodesOf(unreplacedFirst(leaversByGroup.get(id ?? "") ?? [], staying, context));
    const sample = model.sampleFor(id);
    for (let count = 0; count < (context.sizes[index] ?? 0) - staying.length; count++) {
      const old = replaced[count];
      add(old ?? sample, old !== undefined, id, zone);
    }
  });
  return made;
}
