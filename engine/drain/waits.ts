// What a drain says that it waits for, and for how long it will.
import { qualifiedName } from "../domain/objects";
import type { Node, Pod } from "../domain/objects";
import { UNSCHEDULABLE_TAINT } from "../domain/marks";
import type { TimedWait } from "../planner/decision";
import type { Load } from "../planner/order";
import type { Pass } from "../planner/pass";
import { SECOND } from "../domain/settings";
import type { Verdict } from "./allowance";

/** For causes that only a change of config mends: long enough for one that is under way, no more. */
const MISCONFIGURATION_PATIENCE = 30 * SECOND;

function briefly({ course }: Pass, fix: string): TimedWait["limit"] {
  return { ms: Math.min(course.spec.settings.drainTimeoutMs, MISCONFIGURATION_PATIENCE), fix };
}

function patiently({ course }: Pass, fix: string): TimedWait["limit"] {
  return { ms: course.spec.settings.drainTimeoutMs, fix: `${fix}, or raise rollout.drainTimeout` };
}

export function podWait(
  pass: Pass,
  pod: Pod,
  node: Node,
  what: string,
  fix: string,
  key = `pod ${pod.uid}`,
): TimedWait {
  return {
    key,
    node: node.name,
    on: "pod",
    what: `pod ${qualifiedName(pod)} ${what}`,
    limit: patiently(pass, fix),
  };
}

export function blockedWait(
  pass: Pass,
  { pod, loss, setting }: NonNullable<Load["blocker"]>,
  node: Node,
): TimedWait {
  return {
    key: `blocked ${(pod ?? node).uid}`,
    node: node.name,
    on: "pod",
    what: pod
      ? `pod ${qualifiedName(pod)} to leave ${node.name}: it ${loss}`
      : `node ${node.name} to be free to go: it ${loss}`,
    limit: briefly(pass, `move it yourself, or set rollout.${setting}: delete`),
  };
}

/** A pod that gets past a cordon without tolerating it has not been through the scheduler. */
export function returningWait(pass: Pass, pod: Pod, node: Node, toleratesCordon: boolean): TimedWait {
  return {
    key: `returning ${node.uid} ${pod.workload}`,
    node: node.name,
    on: "pod",
    what: `pod ${qualifiedName(pod)} to leave ${node.name}, to which ${pod.workload ?? "it"} keeps coming back`,
    limit: toleratesCordon
      ? patiently(pass, `stop its pods tolerating ${UNSCHEDULABLE_TAINT}, loosen their budget`)
      : briefly(pass, "remove nodeName from its pod template"),
  };
}

export function budgetWait(
  pass: Pass,
  verdict: Exclude<Verdict, { kind: "go" }>,
  pod: Pod,
  node: Node,
): TimedWait {
  const name = qualifiedName(pod);
  const wait = { node: node.name, on: "budget" } as const;
  if (verdict.kind === "overlap") {
    const what = `pod ${name} to have one budget, not ${verdict.budgets.map(qualifiedName).join(" and ")}`;
    return { ...wait, key: `overlap ${pod.uid}`, what, limit: briefly(pass, "narrow their selectors") };
  }
  const budget = verdict.kind === "implied" ? verdict.workload : qualifiedName(verdict.budget);
  // Each eviction under the budget restarts the clock: a queue that moves is not stuck.
  const key = `budget ${pod.uid} ${pass.world.memory.evictions.get(budget)?.count ?? 0}`;
  if (verdict.kind === "unhealthy") {
    const fix = `mend the app, set unhealthyPodEvictionPolicy: AlwaysAllow on ${budget}, set rollout.unhealthyPods: delete`;
    const what = `budget ${budget} to release pod ${name}, which is not Ready: the app is unhealthy`;
    return { ...wait, key, budget, what, limit: patiently(pass, fix) };
  }
  // While a pod that we moved is not back, the wait for its recovery has the deadline, and the better words.
  const recovering = pod.workload && pass.allowance.health(pod.workload).short > 0;
  const timed =
    !recovering ||
    pass.course.phase === "rolling-back" ||
    pass.world.run.displaced[pod.workload ?? ""]?.inherited;
  const what =
    verdict.kind === "implied"
      ? `${budget} (${verdict.health.ready}/${verdict.health.replicas} Ready) before evicting ${name}`
      : `budget ${budget} (${verdict.budget.currentHealthy} healthy, needs ${verdict.budget.desiredHealthy}) to let ${name} go`;
  return {
    ...wait,
    key,
    budget,
    what,
    limit: timed ? patiently(pass, "add a replica, loosen the budget") : undefined,
  };
}
