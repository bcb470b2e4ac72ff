// Whether a loose pod's replacement is kept out for as long as the pod itself is there.
import type { PlanInput } from "../domain/goal";
import type { Budget, Pod, Workload } from "../domain/objects";
import { SECOND } from "../domain/settings";
import { mustStay } from "./budget-floor";
import { mustStayUp } from "./handover-rules";
import { fitsNowhere, predatesHandover, workloadHealth } from "./workloads";
import type { WorkloadHealth } from "./workloads";

/** The scheduler tries again as soon as a node or a pod changes, so this need only outlast its backoff. */
const SCHEDULING_TIMEOUT = 15 * SECOND;

/** What the pool's rollout knows of its nodes. */
export interface Outlook {
  /** A node is on its way, whatever becomes of the pods that are left to move. */
  isRoomComing(): boolean;
  /** The nodes that come in place of the pod's would not take it, however empty. */
  isShutOut(pod: Pod): boolean;
}

export interface LackOfRoom {
  /** How many replacements it keeps out. */
  readonly pods: number;
  readonly why: string;
  /** It will hold for the workload's other pods too. */
  readonly lasts: boolean;
  /** It may yet pass, until then. */
  readonly until?: number;
}

function absentOf({ replicas, ready, unready }: WorkloadHealth): number {
  return Math.max(0, replicas - ready - unready.length);
}

/** Other handovers in the namespace hold some of its quota only until their own pods have gone. */
function lackOfQuota(
  { namespace, refusal = "" }: Workload,
  health: WorkloadHealth,
  input: PlanInput,
): LackOfRoom | undefined {
  const { cluster, evictions, now } = input.snapshot;
  const pods = absentOf(health);
  if (pods === 0 || !refusal.includes("exceeded quota")) return undefined;
  const holdsQuota = (pod: Pod): boolean => {
    const other = pod.namespace === namespace ? workloadHealth(pod.workload ?? "", input) : undefined;
    return !!other && other.loose.length > absentOf(other);
  };
  if (cluster.loosePodsByPool.some(input.spec.name, holdsQuota)) return undefined;
  const freedAt = evictions.quotaFreedAt(namespace) ?? now;
  return { pods, why: refusal, lasts: true, until: freedAt > now ? freedAt : undefined };
}

function lackOfNode(
  pod: Pod,
  { unready, loose }: WorkloadHealth,
  outlook: Outlook,
  { spec, snapshot: { now } }: PlanInput,
): LackOfRoom | undefined {
  const unplaced = unready.filter((it) => fitsNowhere(it) && !predatesHandover(it, loose));
  const why = unplaced[0]?.problem;
  if (why === undefined || outlook.isRoomComing() || outlook.isShutOut(pod)) return undefined;
  const timeout = Math.min(SCHEDULING_TIMEOUT, spec.settings.drainTimeoutMs / 4);
  const until = Math.min(...unplaced.map(({ createdAt }) => createdAt)) + timeout;
  return { pods: unplaced.length, why, lasts: false, until: until > now ? until : undefined };
}

/** With the handover undone. The budget's own status counts the replacements, or finds no scale while all are loose. */
function forbidsEviction(budget: Budget, { replicas, ready, unready, loose }: WorkloadHealth): boolean {
  const extra =
    typeof budget.minAvailable === "number" ? ready + unready.length + loose.length - replicas : 0;
  const pods = Math.max(replicas, budget.expectedPods - extra);
  return mustStay(budget, pods) >= pods;
}

/** Nothing where the replacement may yet come, and where an eviction would not be allowed or would not help. */
export function lackOfRoom(
  pod: Pod,
  workload: Workload,
  health: WorkloadHealth,
  outlook: Outlook,
  input: PlanInput,
): LackOfRoom | undefined {
  const { cluster } = input.snapshot;
  if (mustStayUp(pod, cluster, input.spec.settings)) return undefined;
  if (cluster.budgetsOf(pod).some((it) => forbidsEviction(it, health))) return undefined;
  return lackOfQuota(workload, health, input) ?? lackOfNode(pod, health, outlook, input);
}
