// One pass over a cordoned node's pods: evict those that may go now, and say what the others wait for.
import { matchesNode, repellingTaint, tolerates } from "../domain/matching";
import { qualifiedName } from "../domain/objects";
import type { Node, Pod } from "../domain/objects";
import { CORDON } from "../domain/marks";
import type { Pass } from "../planner/pass";
import type { Verdict } from "./allowance";
import { classify } from "../pods/classify";
import type { Treatment } from "../pods/classify";
import { raiseLoneReplica } from "./single-replica";
import { blockedWait, budgetWait, podWait, returningWait } from "./waits";

/** Whether there is nothing more to learn from waiting for a pod that is on its way out. */
function isWrittenOff(pod: Pod, node: Node, { world, sheet }: Pass): boolean {
  if (node.health === "unreachable") return true;
  if (pod.deletionAt === undefined) return false;
  if (pod.deletionAt > world.now) sheet.wake(pod.deletionAt);
  const stopped = pod.finalizers.length > 0 && !pod.containersRunning;
  if (pod.deletionAt > world.now) return false;
  if (stopped)
    sheet.notes.push(
      `pod ${qualifiedName(pod)} has stopped, and is left to its finalizer ${pod.finalizers.join(", ")}`,
    );
  return stopped || node.health === "not-ready";
}

function awaitExit(pod: Pod, node: Node, pass: Pass): void {
  const overdue = (pod.deletionAt ?? Infinity) <= pass.world.now && pod.finalizers.length > 0;
  const cause = overdue ? `, held by finalizer ${pod.finalizers.join(", ")}` : "";
  pass.sheet.wait(podWait(pass, pod, node, `to exit${cause}`, "see why it does not exit", `exit ${pod.uid}`));
}

/** Without a surge the replacement comes only after this node has gone, so there is nothing to wait for. */
function lacksDestination(pod: Pod, { world: { state }, limits }: Pass): string | undefined {
  if (pod.claims.length === 0 || limits.unavailable > 0 || !pod.ready) return undefined;
  const bound = state.volumesOf(pod).filter(({ nodeTerms, local }) => nodeTerms && !local);
  if (bound.length === 0) return undefined;
  for (const node of state.nodes.values()) {
    const open =
      node.health === "ready" &&
      !node.unschedulable &&
      !repellingTaint(pod.placement.tolerations, node.taints);
    if (open && bound.every(({ nodeTerms }) => matchesNode(nodeTerms, node))) return undefined;
  }
  return bound[0]?.name;
}

/** Whether the pod's own marks, or its being a Job's, hold it back for now. */
function isHeldBack(pod: Pod, treatment: Treatment, node: Node, since: number, pass: Pass): boolean {
  const { sheet, world, course } = pass;
  if (node.health !== "ready") return false;
  if (treatment.kind === "protected") {
    if (treatment.until) sheet.wake(treatment.until);
    sheet.wait(podWait(pass, pod, node, `to end by itself (${treatment.mark})`, "remove that mark"));
    return true;
  }
  const { jobWaitMs, drainTimeoutMs } = course.spec.settings;
  const until = since + Math.min(jobWaitMs, drainTimeoutMs);
  if (treatment.kind !== "job" || world.now >= until) return false;
  sheet.wake(until);
  sheet.wait({
    key: `job ${pod.uid}`,
    node: node.name,
    on: "pod",
    what: `Job pod ${qualifiedName(pod)} to finish`,
  });
  return true;
}

/**
 * While a fail-closed webhook has no backend, no pod can be created. So its one pod goes last on its node,
 * and nothing else goes until it is back.
 */
function webhookInTheWay(pod: Pod, others: readonly Pod[], { world, allowance, sheet }: Pass): boolean {
  const { critical } = world.memory.baseline;
  if (critical.size === 0 || !pod.ready) return false;
  const isCritical = ({ workload = "" }: Pod): boolean => critical.has(workload);
  if ([...critical].some((it) => it !== pod.workload && allowance.health(it).short > 0)) return true;
  if (!isCritical(pod)) return false;
  // Two that were away together could each keep the other from coming back.
  return !others.every(isCritical) || sheet.actions.some((it) => it.kind === "evict" && isCritical(it.pod));
}

function obey(verdict: Verdict, pod: Pod, node: Node, pass: Pass): void {
  if (verdict.kind === "go") {
    pass.sheet.act({ kind: "evict", pod, budget: verdict.budget, why: `draining ${node.name}` });
    pass.sheet.wait(
      podWait(pass, pod, node, "to be evicted", "see why the eviction is refused", `evict ${pod.uid}`),
    );
  } else if (verdict.kind === "unhealthy" && pass.course.spec.settings.unhealthyPods === "delete") {
    pass.sheet.act({ kind: "delete-pod", pod, why: "it is not Ready, and rollout.unhealthyPods is delete" });
  } else {
    if ("retryAt" in verdict && verdict.retryAt) pass.sheet.wake(verdict.retryAt);
    pass.sheet.wait(budgetWait(pass, verdict, pod, node));
  }
}

/** For a pod that evictions do not get rid of. Its budget must have room all the same. */
function mayEndWithNode(pod: Pod, node: Node, pass: Pass): boolean {
  const tolerant = tolerates(pod.placement.tolerations, CORDON);
  if (!tolerant || pass.allowance.ask(pod).kind !== "go") {
    pass.sheet.wait(returningWait(pass, pod, node, tolerant));
    return false;
  }
  pass.sheet.notes.push(
    `a pod of ${pod.workload} tolerates the cordon and keeps coming back, so it ends with ${node.name}`,
  );
  return true;
}

/** Returns whether every pod that should move has left the node. */
export function drainNode(pass: Pass, node: Node, since: number): boolean {
  const { state, memory, now } = pass.world;
  const { settings } = pass.course.spec;
  const present: [Pod, Treatment][] = [];
  let empty = true;
  for (const pod of state.podsByNode.get(node.name)) {
    const treatment = classify(pod, state, settings, now);
    if (treatment.kind === "stay") continue;
    if (pod.deletionAt === undefined && !memory.evicted.has(pod.uid)) {
      if (treatment.kind === "block" && node.health === "ready") {
        pass.sheet.wait(blockedWait(pass, { pod, ...treatment }, node));
        return false;
      }
      present.push([pod, treatment]);
    } else if (!isWrittenOff(pod, node, pass)) {
      empty = false;
      awaitExit(pod, node, pass);
    }
  }
  const pods = present.map(([pod]) => pod);
  const returning = pods.filter((pod) => memory.returns.keepsComingBack(pod));
  for (const [pod, treatment] of present) {
    if (returning.includes(pod)) continue;
    empty = false;
    if (isHeldBack(pod, treatment, node, since, pass) || webhookInTheWay(pod, pods, pass)) continue;
    const volume = lacksDestination(pod, pass);
    if (volume) {
      const what = `to have a Ready node that can attach volume ${volume}`;
      pass.sheet.wait(podWait(pass, pod, node, what, "add a node in that zone, or raise rollout.maxSurge"));
    } else if (!raiseLoneReplica(pass, pod)) {
      obey(pass.allowance.ask(pod), pod, node, pass);
    }
  }
  return empty && returning.every((pod) => mayEndWithNode(pod, node, pass));
}
