// The sentences that every form of a plan shares, so that the preview, the terminal and the pull request agree.
import { describeWait } from "../../rings/admission";
import type { Guess, PlannedWorkload, PoolPlan } from "../pool-plan";
import type { Reason } from "../../domain/progress";
import { SECOND } from "../../domain/settings";
import { stopsRollout } from "../../domain/finding-codes";
import { counted, firstFew, formatEstimate } from "../../domain/words";
import { upgradesInPlace } from "../../strategies";

/** Why the pool's rollout will not finish: an ignored blocker, a failing check, or what stopped its dry run. */
export function stallOf(plan: PoolPlan): { reason: string; code?: string; fix?: string } | undefined {
  if (plan.verdict !== "ready") return undefined;
  const { findings, stall, seconds } = plan;
  const blocker = findings.find(({ code, ignored }) => ignored?.severity === "blocker" && stopsRollout(code));
  if (blocker) return { reason: blocker.message, code: blocker.code, fix: blocker.fix };
  const failing = findings.find(({ code }) => code === "check-failing");
  if (failing) return { reason: failing.message, fix: failing.fix };
  const warning = findings.find(({ code }) => code === "may-stall");
  // A plan that was saved before `stall` was added has only the warning, and no time.
  const reason = stall ?? (seconds === undefined ? warning?.message : undefined);
  return reason === undefined ? undefined : { reason, ...(warning && { fix: warning.fix }) };
}

/** The preview could not look at the pool, so its lack of nodes and workloads means nothing. */
export function isUnplanned({ change, findings }: PoolPlan): boolean {
  return change !== "create" && findings.some(({ code }) => code === "not-planned");
}

/** No node comes or goes, as when `only` leaves out every node. */
function isIdleResize({ change, nodes, size }: PoolPlan): boolean {
  return change === "resize" && nodes.length === 0 && size.before === size.after;
}

/** What happens to the pool: `upgrade 6 nodes`. */
function actionPhrase(plan: PoolPlan): string {
  if (isUnplanned(plan)) return "may replace any node";
  const { change, strategy, nodes, size } = plan;
  const moved = counted(nodes.length, "node");
  if (plan.removed) return `drain and remove ${moved}`;
  const how = upgradesInPlace({ strategy }) ? " in place" : "";
  switch (change) {
    case "none":
      return "no change";
    case "create":
      return `create ${counted(size.after, "node")}`;
    case "resize":
      if (isIdleResize(plan))
        return plan.providerPools ? "bring its provider pools up to date" : "replace no node";
      // As when a zone is added.
      if (size.before === size.after) return `replace ${moved}`;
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

/** When each pool begins, and when the last one ends. */
export function scheduleOf(pools: readonly Pick<PoolPlan, "seconds" | "startSeconds">[]): {
  starts: number[];
  end: number;
} {
  let end = 0;
  const starts = pools.map(({ startSeconds, seconds }) => {
    const start = startSeconds ?? end;
    if (seconds !== undefined) end = Math.max(end, start + seconds);
    return start;
  });
  return { starts, end };
}

/** Most workloads are Deployments, and a long list is read for its names. */
export function shortName(object: string): string {
  return object.replace(/^Deployment\//, "");
}

export function estimate(seconds: number): string {
  return formatEstimate(seconds * SECOND);
}

function durationPhrase({ seconds }: PoolPlan): string | undefined {
  return seconds === undefined ? undefined : `about ${estimate(seconds)}`;
}

/** For a pool that is repaired or resized while its new version waits. */
export function waitingPhrase({ waiting }: PoolPlan): string | undefined {
  return waiting && `the new revision waits: ${describeWait(waiting)}`;
}

export function headline(plan: PoolPlan): string {
  switch (plan.verdict) {
    case "no-change":
      return `no change (${counted(plan.size.after, "node")})`;
    case "held":
      if (plan.waiting) return `keeps its ${counted(plan.size.before, "node")} for now`;
      return `held, so it is left alone (${counted(plan.remaining.length + plan.nodes.length, "outdated node")})`;
    case "blocked": {
      const isIdle = plan.change === "none" || isIdleResize(plan);
      return isIdle ? "BLOCKED" : `BLOCKED, cannot ${actionPhrase(plan)}`;
    }
    case "ready": {
      if (stallOf(plan)) return `WILL STOP before it can ${actionPhrase(plan)}`;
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

export function pacePhrase({ pace, strategy, change, size }: PoolPlan): string | undefined {
  switch (pace?.kind) {
    case undefined:
      return undefined;
    case "budget":
      return `set by the budget of ${pace.name ?? "a workload"}`;
    case "boot":
      if (change === "resize" && size.after < size.before)
        return "set by how long a machine takes to shut down";
      return upgradesInPlace({ strategy })
        ? "set by how long a node takes to upgrade; a larger maxUnavailable is faster"
        : "set by how long a node takes to boot; a larger maxSurge is faster";
    case "pods":
      return `set by how long ${pace.name ? `pods of ${pace.name}` : "pods"} take to stop and start`;
    case "gate":
      return `set by ${pace.name ?? "a soak, check, hook or maintenance window"}`;
  }
}

const GUESS_PHRASES: Readonly<Record<Guess["step"], string>> = {
  boot: "for a boot",
  shutdown: "for a shutdown",
  upgrade: "for each node's upgrade",
  "pod-stop": "for a pod to stop",
  "run-once": "for run-once pods to end",
};

export function guessesPhrase({ guesses = [] }: PoolPlan): string {
  const timeOf = ({ seconds }: Guess): string =>
    seconds === undefined ? "a few seconds" : formatEstimate(seconds * SECOND);
  return guesses.map((it) => `${timeOf(it)} ${GUESS_PHRASES[it.step]}`).join(", ");
}

export function movesPhrase({ pool, moves = [] }: PoolPlan, shown = 3): string | undefined {
  const phrases = moves
    .filter(({ to, pods }) => pods > 0 && to !== pool)
    .sort((a, b) => b.pods - a.pods)
    .map(
      ({ to, pods }) => `${counted(pods, "pod")} to ${to === undefined ? "nodes of no pool" : `pool ${to}`}`,
    );
  return phrases.length > 0 ? firstFew(phrases, shown) : undefined;
}

export function leftPhrase({ remaining, outcome }: PoolPlan): string | undefined {
  if (remaining.length === 0) return outcome && outcome !== "complete" ? `ends ${outcome}` : undefined;
  const ending = outcome ? `, so it ends ${outcome}` : "";
  return `${counted(remaining.length, "outdated node")} (${firstFew(remaining)})${ending}`;
}

export function goesDown({ fewestReady, replicas, servesNothing }: PlannedWorkload): boolean {
  return replicas > 0 && fewestReady === 0 && !servesNothing;
}

/** A pod with no controller, which nothing brings back. */
export function isLost({ workload, servesNothing }: PlannedWorkload): boolean {
  return workload.startsWith("Pod/") && !servesNothing;
}

/** Those that keep the smallest share of their replicas come first. */
export function byExposure<T extends PlannedWorkload>(workloads: readonly T[]): T[] {
  const share = ({ fewestReady, replicas, servesNothing }: PlannedWorkload): number =>
    replicas === 0 || servesNothing ? 1 : fewestReady / replicas;
  return workloads.toSorted((a, b) => share(a) - share(b) || (a.workload < b.workload ? -1 : 1));
}

export function workloadsPhrase({ workloads }: PoolPlan): string {
  const pods = workloads.reduce((sum, { podsMoved }) => sum + podsMoved, 0);
  const certain = workloads.filter(({ possible }) => !possible);
  const lost = certain.filter(isLost).length;
  const down = certain.filter((it) => goesDown(it) && !isLost(it)).length;
  const possible = workloads.filter((it) => it.possible && goesDown(it)).length;
  const effects = [
    down > 0 && `${down} will be DOWN for a while`,
    lost > 0 && `${lost} will be DOWN for good`,
    possible > 0 && `${possible} may go down`,
  ];
  const effect = effects.filter(Boolean).join(", ") || "none goes down";
  const handedOver = workloads.reduce((sum, it) => sum + (it.movesBy === "handover" ? it.podsMoved : 0), 0);
  const how =
    handedOver > 0 ? `, ${handedOver < pods ? `${counted(handedOver, "pod")} ` : ""}by handover` : "";
  return `${counted(pods, "pod")} of ${counted(workloads.length, "workload")} to move${how}; ${effect}`;
}

export function outagePhrase(workload: PlannedWorkload): string {
  const { downSeconds, possible } = workload;
  const time = downSeconds === undefined ? "" : ` for ${estimate(downSeconds)}`;
  return `${isLost(workload) ? " for good" : time}${possible ? ", if its node is taken" : ""}`;
}

/** Empty where pods are evicted, and nothing else was asked for. */
export function wayPhrase({ movesBy, noHandover }: PlannedWorkload): string {
  return noHandover === undefined ? (movesBy ?? "") : `${movesBy ?? "evicted"}: ${noHandover.reason}`;
}

export function workloadCells(workload: PlannedWorkload): string[] {
  const { replicas, fewestReady, podsMoved, budget } = workload;
  return [
    workload.workload,
    goesDown(workload)
      ? `DOWN to 0 of ${replicas} Ready${outagePhrase(workload)}`
      : `at least ${fewestReady} of ${replicas} Ready`,
    counted(podsMoved, "move"),
    budget ? `budget ${budget}` : "implied budget",
    wayPhrase(workload),
  ];
}
