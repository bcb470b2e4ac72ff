// Machines that belong to no cloud group, such as bare metal. All that is known of them is their Nodes.
import { matches } from "../../engine/domain/matching";
import type { Node } from "../../engine/domain/objects";
import type { ClusterState } from "../../engine/domain/cluster-state";
import { UserError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import { CONTROL_PLANE_LABEL, POOL_LABEL, ZONE_LABEL } from "../../engine/domain/marks";
import { kubeProxyMismatch, tupleMismatch } from "../../engine/machines/versions";
import type { Cloud, Group, Instance } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import { ifAny, listed, referencesTo } from "../../engine/preflight/phrases";
import type { CloudRef, PoolSpec } from "../../engine/domain/spec";

const GROUP = "machines";

/** The pool is one group, whatever ids are asked for: the Nodes that its selector matches. */
export function openCloud(_ref: CloudRef, cluster: Cluster, spec: PoolSpec): Cloud {
  const { nodeSelector } = spec;
  // An empty selector would match every node of the cluster.
  if (!nodeSelector?.length)
    throw new UserError(`pool ${spec.name}: nodeSelector must name at least one label`);

  const selected = async (): Promise<Node[]> => {
    await cluster.sync();
    return [...cluster.state.nodes.values()].filter(({ labels }) => matches(nodeSelector, labels));
  };
  const refuse = (what: string) => (): Promise<never> =>
    Promise.reject(
      new UserError(`pool ${spec.name}: machines that are given by nodeSelector cannot be ${what}`),
    );
  const nothingToDo = (): Promise<void> => Promise.resolve();

  return {
    pollMs: 5000,
    staleMs: 0,
    async describe(): Promise<Group[]> {
      const instances = (await selected()).map((node) => instanceOf(node, spec, cluster.state));
      const template = { id: GROUP, revision: spec.revision ?? "" };
      return [{ id: GROUP, desired: instances.length, template, instances }];
    },
    instanceIdOf: (providerId) => providerId,
    // Nobody can tell, so such a machine's Node is never deleted and its volumes are never forced free.
    isOff: () => Promise.resolve(false),
    preflight: async (current) => selectionFindings(current, await selected()),
    credentialExpiry: () => Promise.resolve(undefined),
    grow: refuse("launched"),
    setBounds: refuse("given a size"),
    terminate: refuse("terminated"),
    setServing: nothingToDo,
    pointAt: nothingToDo,
    pruneTemplates: nothingToDo,
  };
}

/** A node that has no revision label yet is current if it already runs the tuple, so taking it over drains nothing. */
function instanceOf(node: Node, { tuple, revision }: PoolSpec, state: ClusterState): Instance {
  const differs = tupleMismatch(node, tuple) ?? kubeProxyMismatch(state.podsByNode.get(node.name), tuple);
  return {
    id: node.providerId ?? node.name,
    zone: node.labels[ZONE_LABEL] ?? "",
    state: "running",
    revision: differs ? undefined : revision,
  };
}

function selectionFindings({ name, role }: PoolSpec, nodes: readonly Node[]): Finding[] {
  const taken = nodes.filter(({ labels }) => (labels[POOL_LABEL] ?? name) !== name);
  const controlPlane = role === "worker" ? nodes.filter(({ labels }) => CONTROL_PLANE_LABEL in labels) : [];
  const empty: Finding = {
    code: "selector-matches-nothing",
    severity: "warning",
    message: "nodeSelector matches no node",
    fix: "compare it with `kubectl get nodes --show-labels`",
    objects: [`Pool/${name}`],
  };
  return [
    ...(nodes.length === 0 ? [empty] : []),
    ...ifAny(taken, ({ labels }) => ({
      code: "selector-overlap",
      severity: "blocker",
      message: `nodeSelector also matches ${listed("node", taken)} of pool ${labels[POOL_LABEL]}`,
      fix: `narrow nodeSelector, or remove the label ${POOL_LABEL} from a node that has left that pool`,
      objects: referencesTo("Node", taken),
    })),
    ...ifAny(controlPlane, () => ({
      code: "selector-control-plane",
      severity: "blocker",
      message: `nodeSelector also matches the control plane's ${listed("node", controlPlane)}`,
      fix: `add !${CONTROL_PLANE_LABEL} to nodeSelector`,
      objects: referencesTo("Node", controlPlane),
    })),
  ];
}
