// What is wrong with a control plane, and whether it can spare a node. Pure.
import { qualifiedName } from "../domain/objects";
import type { Node, Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import type { ControlPlaneFacts, ControlPlaneReport, EtcdMember } from "../domain/control-plane";
import type { VersionTuple } from "../domain/spec";
import { parseVersion, tagOfImage } from "../domain/versions";

export interface Trouble {
  /** Absent where it is no one node's. */
  readonly node?: string;
  /** It concerns etcd, so no member may join meanwhile. */
  readonly inEtcd: boolean;
  /** A whole clause. */
  readonly text: string;
}

function staticPodsOn(node: string, state: ClusterState): Pod[] {
  return state.podsByNode
    .get(node)
    .filter(
      ({ mirror, namespace, labels }) =>
        mirror && namespace === "kube-system" && labels.tier === "control-plane",
    );
}

export function staticPodOf(component: string, node: string, state: ClusterState): Pod | undefined {
  return staticPodsOn(node, state).find(({ labels }) => labels.component === component);
}

export function isSound({ learner, problem }: EtcdMember): boolean {
  return !learner && problem === undefined;
}

export function etcdMemberOn(node: string, { etcd }: ControlPlaneReport): EtcdMember | undefined {
  return etcd?.members.find(({ name }) => name === node);
}

/** What the kubelets report of a control-plane node. It needs no access beyond the API. */
export function reportedTroubles(node: Node, state: ClusterState): Trouble[] {
  const texts =
    node.health === "ready"
      ? staticPodsOn(node.name, state).flatMap((pod) =>
          pod.ready ? [] : `pod ${qualifiedName(pod)} is not Ready`,
        )
      : [`node ${node.name} is not Ready`];
  return texts.map((text) => ({ node: node.name, inEtcd: false, text }));
}

export function troublesOf(report: ControlPlaneReport, state: ClusterState): Trouble[] {
  const { servers, etcd } = report;
  const troubles: Trouble[] = etcd?.problem ? [{ inEtcd: true, text: etcd.problem }] : [];
  for (const { id, name, learner, problem } of etcd?.members ?? []) {
    const what = problem ?? (learner ? "is still a learner" : undefined);
    if (what) troubles.push({ node: name, inEtcd: true, text: `etcd member ${name || id} ${what}` });
  }
  for (const { node: name, problem } of servers) {
    // The pods of a deleted Node linger in the API.
    const node = state.nodes.get(name);
    if (!node) continue;
    if (problem) troubles.push({ node: name, inEtcd: false, text: `the API server on ${name} ${problem}` });
    if (etcd && !etcd.problem && !etcdMemberOn(name, report)) {
      troubles.push({ node: name, inEtcd: false, text: `node ${name} has no etcd member` });
    }
    troubles.push(...reportedTroubles(node, state));
  }
  return troubles;
}

/** What a new node still lacks, as the rest of a sentence that begins with its name. */
export function whyNoMember(
  node: Node,
  tuple: VersionTuple | undefined,
  report: ControlPlaneReport,
  state: ClusterState,
): string | undefined {
  const pod = staticPodOf("kube-apiserver", node.name, state);
  if (!pod || !report.servers.some((server) => server.node === node.name))
    return "runs no kube-apiserver static pod";
  const tag = tagOfImage(pod.image) ?? "";
  const [running, wanted] = [parseVersion(tag), parseVersion(tuple?.kubelet ?? "")];
  if (running && wanted && running.minor < wanted.minor) {
    return `runs API server ${tag}, which is older than its kubelet`;
  }
  const trouble = troublesOf(report, state).find((it) => it.node === node.name || it.node === undefined);
  return trouble && `is no healthy member of the control plane (${trouble.text})`;
}

/** A new API server must reach a kubelet that another does. The rest of a sentence, as above. */
export function whyNoKubeletAccess({ name }: Node, { servers }: ControlPlaneReport): string | undefined {
  const probe = servers.find(({ node }) => node === name)?.kubelet;
  if (!probe?.missed) return undefined;
  return `has an API server that cannot call the kubelet of ${probe.missed}, so \`kubectl logs\` would fail through it (${probe.detail})`;
}

/** Whether losing the node would cost etcd nothing that it still has. */
export function isOutOfEtcd(node: string, report: ControlPlaneReport): boolean {
  const member = etcdMemberOn(node, report);
  return report.etcd !== undefined && !report.etcd.problem && !(member && isSound(member));
}

/** A sound member that may be this node's under another name, and would then go down with it. */
function possibleMemberOn(node: string, report: ControlPlaneReport): EtcdMember | undefined {
  const nodes = report.servers.map((server) => server.node);
  if (etcdMemberOn(node, report)) return undefined;
  return report.etcd?.members.find((member) => isSound(member) && !nodes.includes(member.name));
}

/**
 * Why the node cannot be spared now, as a clause. A sound member goes only while all the others are sound,
 * so that what remains is whole. A broken one goes whenever there is a quorum: that can only help.
 */
export function quorumObjection(
  node: string,
  { report, hasStandby }: Pick<ControlPlaneFacts, "report" | "hasStandby">,
): string | undefined {
  const { servers, etcd } = report;
  if (etcd?.problem) return etcd.problem;
  // A standby's member has no node either.
  const possible = hasStandby ? undefined : possibleMemberOn(node, report);
  if (possible) return `etcd member ${possible.name} has no node of its name, and may be on ${node}`;
  const others = etcd?.members.filter(({ name }) => name !== node) ?? [];
  const unsound = others.find((member) => !isSound(member));
  if (isOutOfEtcd(node, report)) {
    const voters = etcd?.members.filter(({ learner }) => !learner) ?? [];
    if (others.filter(isSound).length <= voters.length / 2) return "etcd has no quorum";
  } else if (unsound) {
    return `etcd member ${unsound.name || unsound.id} ${unsound.problem ?? "is still a learner"}`;
  }
  if (hasStandby || servers.some((server) => server.node !== node && !server.problem)) return undefined;
  return `no API server but the one on ${node} answers`;
}

export function isStaticServer({ mirror, namespace, labels }: Pod): boolean {
  return mirror && namespace === "kube-system" && labels.component === "kube-apiserver";
}

/** A balancer may hide an API server from `/version`. Where they are static pods, their images tell. */
export function staticServerVersions(pods: Iterable<Pod>): string[] {
  const versions: string[] = [];
  for (const pod of pods) {
    if (pod.ready && isStaticServer(pod)) versions.push(tagOfImage(pod.image) ?? "");
  }
  return versions;
}
