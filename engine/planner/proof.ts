// When a node on the target revision counts as working.
import { matchesNode, repellingTaint } from "../domain/matching";
import { qualifiedName } from "../domain/objects";
import type { DaemonSet, Node, Pod, Taint } from "../domain/objects";
import { staticKubeProxyAmong } from "../pods/static-kube-proxy";
import { UNSCHEDULABLE_TAINT } from "../domain/marks";
import type { Group } from "../ports/cloud";
import type { VersionTuple } from "../domain/spec";
import { sameRuntime, sameVersion, tagOfImage } from "../domain/versions";
import type { Course, World } from "./world";

const STARTUP_TAINT =
  /^(node\.kubernetes\.io\/|node\.cloudprovider\.kubernetes\.io\/|startup-taint\.|karpenter\.sh\/unregistered$)|\/agent-not-ready$/;

const mismatches = new WeakMap<Node, { tuple: VersionTuple; text?: string }>();

/** How the node's own report differs from the tuple. No amount of waiting mends that. */
export function tupleMismatch(node: Node, tuple: VersionTuple | undefined): string | undefined {
  if (!tuple) return undefined;
  const known = mismatches.get(node);
  if (known?.tuple === tuple) return known.text;
  let text: string | undefined;
  if (!sameVersion(node.kubeletVersion, tuple.kubelet)) {
    text = `runs kubelet ${node.kubeletVersion}, not ${tuple.kubelet} (version.kubelet)`;
  } else if (tuple.runtime && !sameRuntime(node.runtime, tuple.runtime)) {
    text = `runs ${node.runtime}, not ${tuple.runtime} (version.runtime)`;
  }
  mismatches.set(node, { tuple, text });
  return text;
}

export function kubeProxyMismatch(pods: readonly Pod[], tuple: VersionTuple | undefined): string | undefined {
  const tag = tagOfImage(staticKubeProxyAmong(pods)?.image ?? "");
  if (!tag || !tuple || sameVersion(tag, tuple.kubeProxy)) return undefined;
  return `runs kube-proxy ${tag}, not ${tuple.kubeProxy} (version.kubeProxy)`;
}

function kubeProxyGap(pods: readonly Pod[], tuple: VersionTuple | undefined): string | undefined {
  const pod = staticKubeProxyAmong(pods);
  if (!pod || !tuple) return undefined;
  return (
    kubeProxyMismatch(pods, tuple) ?? (pod.ready ? undefined : `has pod ${qualifiedName(pod)} not Ready`)
  );
}

function startupTaint(node: Node, { spec, phase }: Course, { memory }: World): Taint | undefined {
  // Going back, the spec's taints describe the other revision, so only well-known ones can be told.
  const usual = spec.taints && phase !== "rolling-back" ? memory.baseline.usualTaints : undefined;
  return node.taints.find(({ key, effect }) => {
    if (effect === "PreferNoSchedule" || key === UNSCHEDULABLE_TAINT) return false;
    if (STARTUP_TAINT.test(key)) return true;
    return usual !== undefined && !usual.has(key) && !spec.taints?.some((taint) => taint.key === key);
  });
}

export function runsOn({ placement }: DaemonSet, node: Node): boolean {
  const taints = node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT);
  return matchesNode(placement.nodeTerms, node) && !repellingTaint(placement.tolerations, taints);
}

function agentGap(node: Node, pods: readonly Pod[], { state, memory }: World): string | undefined {
  for (const daemonSet of state.daemonSets.values()) {
    const key = state.daemonSets.keyOf(daemonSet);
    if (memory.baseline.brokenDaemonSets.has(key) || !runsOn(daemonSet, node)) continue;
    const own = pods.filter(({ workload }) => workload === key);
    if (own.some(({ ready }) => ready)) continue;
    const problem = own[0]?.problem;
    return `has no Ready pod of DaemonSet ${qualifiedName(daemonSet)}${problem ? ` (${problem})` : ""}`;
  }
  return undefined;
}

/** What the node still lacks, as the rest of a sentence that begins with its name. A cordon is not judged. */
export function proofGap(node: Node, group: Group, course: Course, world: World): string | undefined {
  if (node.health !== "ready") return `is not Ready${node.healthMessage ? ` (${node.healthMessage})` : ""}`;
  const { tuple } = course.release;
  const mismatch = tupleMismatch(node, tuple);
  if (mismatch) return mismatch;
  const taint = startupTaint(node, course, world);
  if (taint) return `still has taint ${taint.key} (list it under taints if it is meant to stay)`;
  for (const [resource, count] of Object.entries(group.template.expects ?? {})) {
    if ((node.allocatable[resource] ?? 0) < count) return `does not advertise ${count} ${resource}`;
  }
  const pods = world.state.podsByNode.get(node.name);
  return agentGap(node, pods, world) ?? kubeProxyGap(pods, tuple);
}
