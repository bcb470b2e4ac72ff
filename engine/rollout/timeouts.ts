// How long each kind of wait may last.
import type { PlanInput } from "../domain/goal";
import { POD_MOVES, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { SERVICE_TIMEOUT } from "../domain/provider-pools";
import { checkTimeoutOf } from "../domain/readings";
import { MINUTE, OUTAGE_TIMEOUT, recoveryTimeoutOf, SECOND } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import type { Blame, Wait } from "../domain/waits";

/** For causes that only a change of config mends: long enough for one that is under way, no more. */
const MISCONFIGURATION_TIMEOUT = 30 * SECOND;
/** A cloud retries a refused launch about once a minute, so its first refusal is not final. */
const REFUSAL_TIMEOUT = 2 * MINUTE;
/** Clouds take minutes to shut a machine down, however quickly it was drained. */
const LEAST_TERMINATION_TIMEOUT = 15 * MINUTE;
/** A managed service drains the node again in a hook of its own, which waits this long for a kubelet that is dead. */
const SERVICE_HOOK = 30 * MINUTE;
/** A node restores its old kubelet once `joinTimeout` has passed; this lets it tell us so. */
const RESTORE_ALLOWANCE = 2 * MINUTE;
const ETCD_BACKUP_TIMEOUT = 15 * MINUTE;
/** An abort finishes the drains in flight, unless one of them is what is stuck. */
const ABORT_TIMEOUT = MINUTE;
const NOT_STUCK: readonly Wait["for"][] = [
  "exit",
  "volume",
  "balancer",
  "termination",
  "power-off",
  "boot",
  "launch",
  "upgrade",
  "call",
  "autoscaler",
  "capacity",
];

export interface Timeout {
  /** Tells this wait's timer from the others of its kind. */
  readonly subject: string;
  readonly ms: number;
  readonly fix: string;
  readonly blame?: Blame;
  /** A change starts the timer afresh. */
  readonly progress?: string | number;
}

function budgetFix(wait: Wait & { for: "budget" | "implied-budget" }): string {
  if (wait.for === "implied-budget" && wait.raised)
    return "see that its second replica can start and that nothing, such as a GitOps tool, sets its replicas back";
  if (wait.for === "budget" && wait.lent) return "clear its loose pods with `noderoll repair`";
  if (wait.for === "budget" && wait.allowsNothing)
    return "loosen the budget, see why no operator moves the pod";
  return "add a replica, loosen the budget";
}

/** Nothing for a wait that ends by itself, or that hangs on another which has a timeout. */
function usualTimeout(wait: Wait, settings: RolloutSettings): Timeout | undefined {
  const { joinTimeoutMs, drainTimeoutMs } = settings;
  const subject = "pod" in wait && wait.for !== "recovery" && wait.pod ? wait.pod.uid : (wait.node ?? "");
  const asDrain = (fix: string): Timeout => ({
    subject,
    ms: drainTimeoutMs,
    fix: `${fix}, or raise rollout.drainTimeout`,
  });
  const briefly = (fix: string): Timeout => ({
    subject,
    ms: Math.min(drainTimeoutMs, MISCONFIGURATION_TIMEOUT),
    fix,
  });
  switch (wait.for) {
    case "boot":
      if (wait.until !== undefined) return undefined;
      return {
        subject,
        ms: joinTimeoutMs,
        fix: "mend or replace that node, or raise rollout.joinTimeout",
        blame: wait.blame,
      };
    case "launch": {
      const { group, refusal, progress } = wait;
      if (progress === undefined) return undefined;
      if (!refusal)
        return {
          subject: group,
          progress,
          ms: joinTimeoutMs,
          fix: "look at the group's activity, or raise rollout.joinTimeout",
        };
      const fix = "free some capacity, or set rollout.onNoCapacity: drain-first or rollout.maxSurge: 0";
      return { subject: group, progress, ms: Math.min(joinTimeoutMs, REFUSAL_TIMEOUT), fix };
    }
    case "recovery": {
      const { workload, progress, blame } = wait;
      const optOut = wait.loose ? ` annotate it ${POD_MOVES}: evict if two cannot be Ready at once,` : "";
      const fix = `see why its pods do not start,${optOut} or raise rollout.recoveryTimeout`;
      return progress === undefined
        ? undefined
        : { subject: workload, progress, blame, ms: recoveryTimeoutOf(settings), fix };
    }
    case "soak":
      return {
        subject,
        ms: 2 * settings.soakMs + recoveryTimeoutOf(settings),
        fix: "see what keeps failing on them",
        blame: "revision",
      };
    case "check": {
      const fix = "that holds no revision: mend the check or its source, or take it out of rollout.checks";
      const { progress } = wait;
      return progress === undefined ? undefined : { subject, progress, ms: checkTimeoutOf(settings), fix };
    }
    case "upgrade":
      return {
        subject,
        progress: wait.revision,
        ms: joinTimeoutMs + RESTORE_ALLOWANCE,
        fix: "look at the node's kubelet and at rollout.inPlace.image, or raise rollout.joinTimeout",
        blame: wait.blame,
      };
    case "volume":
      return {
        subject,
        progress: wait.volume,
        ms: settings.volumeTimeoutMs,
        fix: "look at its CSI driver, or raise rollout.volumeTimeout",
      };
    case "balancer":
      return wait.registered ? asDrain("shorten the deregistration delay") : undefined;
    case "termination":
    case "power-off":
      return {
        ...asDrain("see what holds it in the cloud"),
        ms: Math.max(
          drainTimeoutMs,
          LEAST_TERMINATION_TIMEOUT + ("managed" in wait && wait.managed ? SERVICE_HOOK : 0),
        ),
      };
    case "consent":
      return briefly(`move it yourself, or set rollout.${wait.setting}: delete`);
    case "one-budget":
      return briefly("narrow their selectors");
    case "returning": {
      const timeout = wait.toleratesCordon
        ? asDrain(`stop its pods tolerating ${UNSCHEDULABLE_TAINT}, loosen their budget`)
        : briefly("remove nodeName from its pod template");
      return { ...timeout, subject: `${wait.node} ${wait.pod.workload}` };
    }
    case "exit":
      return asDrain("see why it does not exit");
    case "readiness":
      return { subject, ms: drainTimeoutMs + 2 * MINUTE, fix: "see why its node keeps going down" };
    case "protected":
      return asDrain("remove that mark");
    case "unmanaged-job":
      return asDrain("delete it, set rollout.unmanagedPods: delete");
    case "destination":
      return asDrain("add a node in that zone, or raise rollout.maxSurge");
    case "preemption":
      return asDrain("add a node, raise rollout.maxSurge");
    case "eviction":
      return asDrain("see why the eviction is refused");
    case "handover":
      if (wait.recovering || wait.stage === "release") return undefined;
      return {
        subject,
        progress: wait.progress,
        ms: recoveryTimeoutOf(settings),
        fix: "see why its Deployment's pods are not all Ready, or raise rollout.recoveryTimeout",
      };
    case "handover-refused":
      return briefly(`allow that patch, or annotate its Deployment with ${POD_MOVES}: evict`);
    case "unhealthy-app": {
      const fix = `mend the app, set unhealthyPodEvictionPolicy: AlwaysAllow on ${wait.budget}, set rollout.unhealthyPods: delete`;
      return { ...asDrain(fix), progress: wait.progress };
    }
    case "budget":
    case "implied-budget":
      return wait.recovering ? undefined : { ...asDrain(budgetFix(wait)), progress: wait.progress };
    case "capacity":
      return {
        subject,
        progress: wait.progress,
        ms: joinTimeoutMs,
        fix: "see that the pool's other nodes are Ready and not cordoned, or raise rollout.maxSurge",
      };
    case "cluster-slot":
      return {
        subject,
        progress: `${wait.nodes.join()} ${wait.pods}`,
        ms: 2 * drainTimeoutMs,
        fix: "finish or abort that rollout, or raise rollout.maxClusterDrains",
      };
    case "cluster-health":
      return { subject, ms: joinTimeoutMs, fix: "mend those nodes, or raise rollout.maxUnreadyNodes" };
    case "control-plane":
      return { subject, ms: joinTimeoutMs, fix: "mend it, or annotate its node with noderoll/replace" };
    case "etcd-backup":
      return {
        subject,
        ms: ETCD_BACKUP_TIMEOUT,
        fix: "see that etcd is healthy, and that NODEROLL_SNAPSHOT_DIR has room",
      };
    case "autoscaler":
      return { subject: wait.name, ms: SERVICE_TIMEOUT, fix: "see what the service is busy with" };
    case "call":
      return { subject: wait.call, ms: OUTAGE_TIMEOUT, fix: "run it again when that has passed" };
    case "resume":
      return { subject, ms: settings.pauseTimeoutMs, fix: "" };
    case "hook":
    case "job":
    case "webhook":
    case "node-down":
    case "binding":
    case "canary":
    case "last-replica":
    case "out-of-service":
    case "etcd-orphan":
      return undefined;
  }
}

export function timeoutOf(wait: Wait, { spec, goal }: Pick<PlanInput, "spec" | "goal">): Timeout | undefined {
  const timeout = usualTimeout(wait, spec.settings);
  if (!goal.givesBack?.finishesDrains || NOT_STUCK.includes(wait.for) || (!timeout && wait.for !== "hook"))
    return timeout;
  return {
    subject: wait.node ?? "",
    fix: "",
    ...timeout,
    ms: Math.min(timeout?.ms ?? Infinity, ABORT_TIMEOUT),
  };
}

/** Each pause is its own, and a pod exits only once. */
export const NEVER_ADDS_UP: readonly string[] = ["resume", "exit"];

/** For the other kinds: whether a wait that is gone gets the whole of its time if it comes back. Otherwise its times add up. */
export function startsAfresh(kind: string, subject: string, { snapshot }: PlanInput): boolean {
  // A pod that has been Ready since is down by another blip.
  return kind === "readiness" && (snapshot.cluster.pods.get(subject)?.ready ?? false);
}
