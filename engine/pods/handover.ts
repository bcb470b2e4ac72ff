// Handover: a pod is made loose so that its ReplicaSet replaces it, and is evicted only once that has worked.
import type { Action } from "../domain/actions";
import type { Decision } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import type { HandoverMark, Pod, Workload } from "../domain/objects";
import { SECOND } from "../domain/settings";
import { lookUp } from "../domain/sharded-map";
import type { Status } from "../domain/status";
import type { HandoverStage, Wait } from "../domain/waits";
import { templateOf } from "./classify";
import { lackOfRoom } from "./handover-room";
import type { Outlook } from "./handover-room";
import { asksForHandover, maxSurgeOf, mustStayUp, wayOf } from "./handover-rules";
import { startTimeoutOf, workloadHealth } from "./workloads";
import type { WorkloadHealth } from "./workloads";

/** A mark names no more pods than this. Any others are waited for like replacements. */
const MOST_NAMED = 50;

/** What one pass has left to hand out for a Deployment. */
interface Allowance {
  readonly workload: Workload;
  readonly health: WorkloadHealth;
  /** More pods that may be made loose. */
  surge: number;
  /** Loose pods beyond its `maxSurge`, which shrinks with its replicas. */
  excess: number;
  /** Loose pods that may leave. */
  replaced: number;
  /** Loose pods that were taken back for want of room. */
  givenUp: number;
  /** When the next of its pods, loose or not, has been Ready for its `minReadySeconds`. */
  readonly availableAt?: number;
}

function allowanceOf(key: string, workload: Workload, input: PlanInput): Allowance {
  const { snapshot, status, goal } = input;
  const known = lookUp(status.workloads, key);
  const health = workloadHealth(key, input, known);
  const { replicas, ready, unready, loose, unreplaced, short } = health;
  const pods = snapshot.cluster.podsByWorkload.get(key).filter(({ deletionAt }) => deletionAt === undefined);
  const minReadyMs = (workload.minReadySeconds ?? 0) * SECOND;
  const availableAt = (minReadyMs > 0 ? pods : [])
    .flatMap((it) => (it.ready ? (it.readyAt ?? -Infinity) + minReadyMs : []))
    .filter((at) => at > snapshot.now)
    .sort((a, b) => a - b);
  // Pods that fail on the nodes that are being replaced may only come back after this one has gone.
  const missing = goal.direction === "back" || known?.inherited ? unreplaced : short;
  const unanswered = pods.filter((it) => it.handover && snapshot.evictions.stateOf(it) === "sent").length;
  const extra = loose.length + unanswered + Math.max(0, ready + unready.length - replicas);
  return {
    workload,
    health,
    surge: maxSurgeOf(workload) - extra,
    excess: loose.length - maxSurgeOf(workload),
    replaced: loose.length - missing - availableAt.length,
    givenUp: 0,
    availableAt: availableAt[0],
  };
}

/** All of a workload's loose pods share one account of the pods that are no replacements. */
function markOf(pod: Pod, { loose, newest }: WorkloadHealth, input: PlanInput): HandoverMark {
  const before = loose.find(({ handover }) => handover)?.handover?.before ?? {
    newest,
    tied: input.snapshot.cluster.podsByWorkload
      .get(pod.workload ?? "")
      .filter(({ createdAt }) => createdAt === newest)
      .sort((a, b) => Number(a.ready) - Number(b.ready))
      .slice(0, MOST_NAMED)
      .map(({ uid }) => uid),
  };
  return { format: 1, pool: input.spec.name, hash: templateOf(pod) ?? "", since: input.snapshot.now, before };
}

/** Plans the handovers of one pass, which share each Deployment's `maxSurge`. */
export class Handovers {
  private readonly allowances = new Map<string, Allowance>();
  /** The loose pods that a drain is working on. */
  private readonly inHand = new Set<string>();

  constructor(
    private readonly input: PlanInput,
    /** Workloads whose recovery is waited for. */
    private readonly awaited: ReadonlyMap<string, unknown>,
    private readonly outlook: Outlook,
  ) {}

  /** For a pod that is not loose. Nothing if it leaves some other way. `objection` is asked last, as it takes room. */
  begin(pod: Pod, cordonedAt: number, objection: () => Wait | undefined): Decision[] | undefined {
    const { spec, snapshot, status } = this.input;
    const { cluster, evictions, now } = snapshot;
    const way = wayOf(pod, cluster, spec.settings, status.run.mayPatchPods);
    if (way.kind !== "handover" && way.obstacle?.code !== "release") return undefined;
    const allowance = this.allowanceFor(pod);
    if (!allowance || evictions.stateOf(pod) || hadNoRoom(pod, status)) return undefined;
    if (way.kind !== "handover") {
      // A release that is getting on replaces the pod by itself.
      const stalledAt = allowance.health.newest + startTimeoutOf(spec.settings);
      const until = Math.min(stalledAt, cordonedAt + spec.settings.drainTimeoutMs / 2);
      return now < until ? [this.wait(pod, "release", until)] : undefined;
    }
    const refusal = evictions.handoverRefusalOf(pod);
    if (refusal !== undefined) {
      const hasOtherWay =
        mustStayUp(pod, cluster, spec.settings) || !asksForHandover(pod, cluster, spec.settings);
      return hasOtherWay ? undefined : [{ for: "handover-refused", node: pod.node ?? "", pod, refusal }];
    }
    if (allowance.surge <= 0) return this.awaitSurge(pod, allowance);
    const wait = objection();
    if (wait) return [wait];
    allowance.surge--;
    return this.handOver(pod, allowance);
  }

  /** For a loose pod. Nothing if it may leave now. `isWanted`: its drain has no reason of its own to hold it. */
  carryOn(pod: Pod, isWanted: boolean): Decision[] | undefined {
    const { spec, snapshot } = this.input;
    const { cluster, evictions } = snapshot;
    const unanswered = evictions.unansweredHandovers.get(pod.uid)?.write;
    const allowance = this.allowanceFor(pod);
    const goesOn =
      isWanted && unanswered !== "take-back" && wayOf(pod, cluster, spec.settings).kind === "handover";
    const isExcess = allowance && !evictions.stateOf(pod) && allowance.excess-- > 0;
    if (!goesOn || !allowance || isExcess) return [this.wait(pod, "take-back")];
    if (!pod.handover) return this.handOver(pod, allowance);
    this.inHand.add(pod.uid);
    // One whose eviction got no answer is counted as gone already.
    if (evictions.stateOf(pod) || allowance.replaced-- > 0) return undefined;
    const { workload, health } = allowance;
    const lack = lackOfRoom(pod, workload, health, this.outlook, this.input);
    if (lack?.until !== undefined || !lack || allowance.givenUp >= lack.pods)
      return [this.wait(pod, "replacement", lack?.until ?? allowance.availableAt)];
    allowance.givenUp++;
    const message = `${pod.workload} has no room for one more pod, so it is evicted: ${lack.why}`;
    return [
      { kind: "take-back", pod, noRoomFor: lack.lasts ? pod.workload : pod.uid },
      { kind: "warn", message },
      this.wait(pod, "take-back"),
    ];
  }

  /** Undoes every handover of the pool that no drain is working on, whatever has become of its drain. */
  takeBackOthers(): Action[] {
    return loosePodsOf(this.input.spec.name, this.input.snapshot)
      .filter(({ uid }) => !this.inHand.has(uid))
      .map((pod) => ({ kind: "take-back", pod }));
  }

  /** A killed run of another pool may have left pods loose, and that pool's next run may come only after this one. */
  private awaitSurge(pod: Pod, { health }: Allowance): Decision[] {
    const { spec, snapshot, status } = this.input;
    const abandoned: Pod[] = [];
    let until: number | undefined;
    for (const other of health.loose) {
      const { pool = spec.name, since = Infinity } = other.handover ?? {};
      if (pool === spec.name || since >= status.run.startedAt || this.inHand.has(other.uid)) continue;
      // Its run may be alive, and gets as long as a pod may take to start.
      const abandonedAt = since + startTimeoutOf(spec.settings);
      if (snapshot.now < abandonedAt) until = Math.min(until ?? Infinity, abandonedAt);
      else abandoned.push(other);
    }
    for (const { uid } of abandoned) this.inHand.add(uid);
    return [
      ...abandoned.map((it): Action => ({ kind: "take-back", pod: it })),
      this.wait(pod, "surge", until),
    ];
  }

  private handOver(pod: Pod, { health }: Allowance): Decision[] {
    this.inHand.add(pod.uid);
    return [{ kind: "hand-over", pod, mark: markOf(pod, health, this.input) }, this.wait(pod, "replacement")];
  }

  private allowanceFor({ workload: key = "" }: Pod): Allowance | undefined {
    const workload = this.input.snapshot.cluster.workloads.get(key);
    if (workload && !this.allowances.has(key))
      this.allowances.set(key, allowanceOf(key, workload, this.input));
    return this.allowances.get(key);
  }

  private wait(pod: Pod, stage: HandoverStage, until?: number): Wait {
    const workload = pod.workload ?? "";
    const progress = this.input.snapshot.evictions.of(workload)?.count ?? 0;
    const recovering = this.awaited.has(workload);
    return { for: "handover", node: pod.node ?? "", pod, stage, progress, recovering, until };
  }
}

/** Those that are loose, or may be since a write got no answer, and that are not on their way out. */
function loosePodsOf(pool: string, snapshot: PlanInput["snapshot"]): Pod[] {
  const { cluster, evictions } = snapshot;
  const unseen = [...evictions.unansweredHandovers].flatMap(([uid, it]) => {
    const pod = it.pool === pool ? cluster.pods.get(uid) : undefined;
    return pod && !pod.handover && pod.deletionAt === undefined ? pod : [];
  });
  return [...cluster.loosePodsByPool.get(pool), ...unseen].filter(
    (pod) => evictions.stateOf(pod) !== "accepted",
  );
}

function hadNoRoom({ uid, workload = "" }: Pod, { noRoom = [] }: Status): boolean {
  return noRoom.includes(uid) || noRoom.includes(workload);
}

/** Remembers what these actions give up, so that it is evicted and not tried again. */
export function withNoRoom(actions: readonly Action[], status: Status, { snapshot }: PlanInput): Status {
  const added = actions.flatMap((it) => (it.kind === "take-back" && it.noRoomFor) || []);
  if (added.length === 0) return status;
  const { pods, workloads } = snapshot.cluster;
  const kept = (status.noRoom ?? []).filter((key) => pods.get(key) ?? workloads.get(key));
  return { ...status, noRoom: [...new Set([...kept, ...added])] };
}
