// The sentences that every form of a plan shares, so that the preview, the terminal and the pull request agree.
import type { PlannedWorkload, PoolPlan } from "../pool-plan";
import type { Reason } from "../../domain/progress";
import { SECOND } from "../../domain/settings";
import type { VersionTuple } from "../../domain/spec";
import { counted, firstFew, formatEstimate } from "../../domain/words";
import { upgradesInPlace } from "../../strategies";

const MEMBERS = [
  ["kubelet", "kubelet"],
  ["kubeProxy", "kube-proxy"],
  ["runtime", "runtime"],
  ["image", "image"],
] as const;

/** `kubelet 1.33.4 -> 1.34.3`, for each member that changes; for every member where there is no `from`. */
export function tupleChanges(from: VersionTuple | undefined, to: VersionTuple | undefined): string[] {
  return MEMBERS.flatMap(([key, name]) => {
    const [before, after] = [from?.[key], to?.[key]];
    if (before === after || after === undefined) return [];
    return before === undefined ? `${name} ${after}` : `${name} ${before} -> ${after}`;
  });
}

export function versionPhrase({ from, to }: PoolPlan): string {
  const changes = tupleChanges(from?.tuple, to.tuple);
  if (changes.length > 0) return changes.join(", ");
  const versions = to.tuple ? `kubelet ${to.tuple.kubelet} as before, ` : "";
  const changed = from && from.revision !== to.revision;
  return `${versions}revision ${changed ? `${from.revision} -> ` : ""}${to.revision}`;
}

/** The preview could not look at the pool, so its lack of nodes and workloads means nothing. */
export function isUnplanned({ change, findings }: PoolPlan): boolean {
  return change !== "create" && findings.some(({ code }) => code === "not-planned");
}

/** What happens to the pool: `upgrade 6 nodes`. */
export function actionPhrase(plan: PoolPlan): string {
  if (isUnplanned(plan)) return "may replace any node";
  const { change, strategy, nodes, size } = plan;
  const moved = counted(nodes.length, "node");
  const how = upgradesInPlace({ strategy }) ? " in place" : "";
  switch (change) {
    case "none":
      return "no change";
    case "create":
      return `create ${counted(size.after, "node")}`;
    case "resize":
      // As when `only` leaves out every node, or a zone is added.
      if (size.before === size.after) return `replace ${nodes.length > 0 ? moved : "no node"}`;
      return `resize from ${size.before} to ${counted(size.after, "node")}`;
    case "downgrade":
      return `DOWNGRADE ${moved}${how}`;
    case "upgrade":
      return `upgrade ${moved}${how}`;
    case "resume":
      return `finish an earlier rollout, ${moved} to go`;
    case "repair":
    case "replace":
      return `${change} ${moved}`;
  }
}

export function durationPhrase({ seconds }: PoolPlan): string | undefined {
  return seconds === undefined ? undefined : `about ${formatEstimate(seconds * SECOND)}`;
}

export function headline(plan: PoolPlan): string {
  switch (plan.verdict) {
    case "no-change":
      return `no change (${counted(plan.size.after, "node")})`;
    case "held":
      return `held, so it is left alone (${counted(plan.remaining.length + plan.nodes.length, "outdated node")})`;
    case "blocked":
      return plan.change === "none" ? "BLOCKED" : `BLOCKED, cannot ${actionPhrase(plan)}`;
    case "ready": {
      const duration = durationPhrase(plan);
      return duration ? `${actionPhrase(plan)}, ${duration}` : actionPhrase(plan);
    }
  }
}

export const REASON_PHRASES: Readonly<Record<Reason, string>> = {
  outdated: "outdated",
  drifted: "drifted",
  unhealthy: "unhealthy",
  "never-joined": "never joined",
  requested: "marked for replacement",
  surplus: "surplus",
};

export function nodesPhrase({ nodes }: PoolPlan): string {
  const counts = new Map<Reason, number>();
  for (const { reason } of nodes) counts.set(reason, (counts.get(reason) ?? 0) + 1);
  const reasons = [...counts].map(([reason, count]) => `${count} ${REASON_PHRASES[reason]}`);
  return `${reasons.join(", ")}; in order: ${firstFew(nodes.map(({ name }) => name))}`;
}

export function capacityPhrase(plan: PoolPlan): string {
  const { size, strategy, maxSurge, maxUnavailable, extraInstanceHours } = plan;
  const sizes = size.before === size.after ? `${size.after}` : `${size.before} -> ${size.after}`;
  const peak = plan.verdict === "blocked" ? "" : `, ${size.peak} at the peak`;
  const limits = `${strategy}: up to ${maxSurge} extra, ${maxUnavailable} unavailable`;
  const cost = extraInstanceHours ? `; ${instanceHours(extraInstanceHours)} extra instance-hours` : "";
  return `${sizes} instance${sizes === "1" ? "" : "s"}${peak} (${limits})${cost}`;
}

function instanceHours(hours: number): string {
  if (hours > 0 && hours < 0.01) return "under 0.01";
  return String(Number(hours.toFixed(hours < 1 ? 2 : 1)));
}

export function pacePhrase({ pace }: PoolPlan): string | undefined {
  switch (pace?.kind) {
    case undefined:
      return undefined;
    case "budget":
      return `set by the budget of ${pace.name ?? "a workload"}`;
    case "boot":
      return "set by how long a node takes to boot; a larger maxSurge is faster";
    case "pods":
      return `set by how long ${pace.name ? `pods of ${pace.name}` : "pods"} take to stop and start`;
    case "gate":
      return `set by ${pace.name ?? "a soak, hook or maintenance window"}`;
  }
}

export function leftPhrase({ remaining, outcome }: PoolPlan): string | undefined {
  if (remaining.length === 0) return outcome && outcome !== "complete" ? `ends ${outcome}` : undefined;
  const ending = outcome ? `, so it ends ${outcome}` : "";
  return `${counted(remaining.length, "outdated node")} (${firstFew(remaining)})${ending}`;
}

export function goesDown({ fewestReady, replicas }: PlannedWorkload): boolean {
  return replicas > 0 && fewestReady === 0;
}

/** A pod with no controller, which nothing brings back. */
export function isLost({ workload }: PlannedWorkload): boolean {
  return workload.startsWith("Pod/");
}

/** Those that keep the smallest share of their replicas come first. */
export function byExposure(workloads: readonly PlannedWorkload[]): PlannedWorkload[] {
  const share = ({ fewestReady, replicas }: PlannedWorkload): number =>
    replicas === 0 ? 1 : fewestReady / replicas;
  return workloads.toSorted((a, b) => share(a) - share(b) || (a.workload < b.workload ? -1 : 1));
}

export function workloadsPhrase({ workloads }: PoolPlan): string {
  const pods = workloads.reduce((sum, { podsMoved }) => sum + podsMoved, 0);
  const lost = workloads.filter(isLost).length;
  const down = workloads.filter((it) => goesDown(it) && !isLost(it)).length;
  const effects = [
    down > 0 && `${down} will be DOWN for a moment`,
    lost > 0 && `${lost} will be DOWN for good`,
  ];
  const effect = effects.filter(Boolean).join(", ") || "none goes down";
  return `${counted(pods, "pod")} of ${counted(workloads.length, "workload")} to move; ${effect}`;
}

export function workloadCells(workload: PlannedWorkload): string[] {
  const { replicas, fewestReady, podsMoved, budget } = workload;
  return [
    workload.workload,
    goesDown(workload) ? `DOWN to 0 of ${replicas} Ready` : `at least ${fewestReady} of ${replicas} Ready`,
    counted(podsMoved, "move"),
    budget ? `budget ${budget}` : "implied budget",
  ];
}
