import type { Pod, Workload } from "../../../../engine/domain/objects";
import { MINUTE, SECOND } from "../../../../engine/domain/settings";
import { TO_HAND_OVER } from "../../../../engine/ports/cluster";
import type { Call } from "../calls";
import type { Run } from "../run";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import {
  canPlainlyBeHandedOver,
  deploymentOf,
  extraPodsOf,
  harmOfHandover,
  isAvailable,
  isLoose,
  wantsHandover,
} from "./handover-facts";
import type { Operation } from "./operation";
import type { Report } from "./rules";

/** A run that has seen a Deployment with too many pods has this long to mend it. */
const MENDING_MS = MINUTE;

/** What has happened to one Deployment. */
interface History {
  /** While it has loose pods: the UIDs of those that were available before, or have replaced a pod already. */
  counted?: Set<string>;
  /** Pods that were available and are no longer. */
  lost: { uid: string; at: number }[];
  /** Each count that it has had before its present one. */
  scales: { replicas: number; until: number }[];
  releasedAt: number;
  /** Since when its loose pods have put it over its `maxSurge`. */
  overSince?: number;
}

/** The rules of handover: who may be made loose, how many, for how long, and when a loose pod may leave. */
export class Handovers {
  /** By workload key. */
  private readonly histories = new Map<string, History>();
  /** By pod UID: each time that it was made loose. */
  private readonly loosenings = new Map<string, { operation: Operation; at: number }[]>();
  /** Breaches, if nothing else happened during that run. */
  private readonly unlessDisturbed: { run: Run; charge: Parameters<Report> }[] = [];
  /** When the server last failed each run's call to undo a handover. */
  private readonly failedAt = new Map<Run, number>();

  constructor(private readonly sim: Simulation) {
    const { state, clock } = sim;
    state.pods.subscribe((before, after) => this.podChanged(before, after));
    state.workloads.subscribe((before, after) => {
      if (!before || !after) return;
      const key = state.workloads.keyOf(after);
      const history = this.of(key);
      if (before.replicas !== after.replicas)
        history.scales.push({ replicas: before.replicas, until: clock.now() });
      if (before.releasing || after.releasing) history.releasedAt = clock.now();
      if (history.counted) this.reviewSurge(key);
    });
  }

  hasLoosePod(key: string): boolean {
    return this.histories.get(key)?.counted !== undefined;
  }

  /** Whether a pod that it made loose is still there. */
  hasGivenUp(operation: Operation): boolean {
    return [...this.sim.state.pods.values()].some(
      (pod) => facts.isActive(pod) && this.loosenings.get(pod.uid)?.some((it) => it.operation === operation),
    );
  }

  /** Whether its Deployment loses nothing by its leaving: it is loose and has a replacement, or none is wanted. */
  isReplaced(pod: Pod): boolean {
    const deployment = deploymentOf(this.sim, pod);
    if (!deployment) return false;
    const key = pod.workload!;
    if (!pod.handover) return this.scalesOf(key).includes(0);
    const others = this.availableOf(key, deployment).filter((uid) => uid !== pod.uid);
    return others.length >= Math.min(...this.scalesOf(key)) || this.replacementOf(pod) !== undefined;
  }

  /** Returns what to do if the call takes effect. */
  judge(call: Call, operation: Operation, report: Report): (() => void) | undefined {
    const { method, args } = call;
    const { pods, workloads } = this.sim.state;
    if (method === "scaleWorkload" && args[1] > args[0].replicas)
      this.judgeRaise(workloads.keyOf(args[0]), operation, report);
    if (method === "setMinReplicas" && args[1] > args[0].minReplicas)
      this.judgeRaise(args[0].workload, operation, report);
    if (method === "takeBack") this.judgeTakeBack(args[0], operation, report);
    if (method !== "handOver" && method !== "evict" && method !== "deletePod") return undefined;
    const pod = pods.get(args[0].uid);
    if (!pod || !facts.isActive(pod)) return undefined;
    if (method === "handOver") return pod.handover ? undefined : this.judgeHandover(pod, operation, report);
    return pod.handover ? this.judgeExit(pod, report) : this.judgeEviction(pod, operation);
  }

  takeBackFailed(run: Run): void {
    this.failedAt.set(run, this.sim.clock.now());
  }

  /** However it ends, unless it has lost the cluster, its Lease or its Pulumi engine. */
  judgeEnd(operation: Operation): void {
    const { referee, cluster, faults } = this.sim;
    const { run, pool } = operation;
    const hasRival = referee.operations.some((it) => it.pool === pool && !it.endedAt);
    const recently = referee.seenUpTo() - MINUTE;
    const isCutOff =
      faults.blackouts.some(({ until }) => until >= recently) || (this.failedAt.get(run) ?? 0) >= recently;
    const isStopped = run.stopReason !== undefined || referee.leases.wasOusted(run);
    if (hasRival || isCutOff || isStopped || cluster.forbids(TO_HAND_OVER)) return;
    // One that fails before it has the Lease may change nothing.
    if (operation.leasedAt === undefined && run.hindered) return;
    this.judgeLeftovers(({ handover }) => handover?.pool === pool.name);
  }

  judgeLeftovers(concerns: (pod: Pod) => boolean = () => true): void {
    const { state, referee } = this.sim;
    for (const pod of state.pods.values())
      if (isLoose(pod) && concerns(pod)) referee.report("left-loose", `${pod.name} is left loose`);
  }

  /** For a run during which nothing else has happened. */
  judgeUndisturbed(run: Run): void {
    for (const it of this.unlessDisturbed) if (it.run === run) this.sim.referee.report(...it.charge);
  }

  private judgeHandover(pod: Pod, operation: Operation, report: Report): () => void {
    const { sim } = this;
    const { run, spec, pool } = operation;
    const deployment = deploymentOf(sim, pod);
    const key = pod.workload ?? "";
    const harm = deployment ? harmOfHandover(sim, pod) : "belongs to no Deployment";
    if (harm) report("wrong-handover", `${pod.name} ${harm}, and is made loose`);
    if (deployment?.recreates) report("runs-twice", `${pod.name} is made loose, and ${key} is Recreate`);
    if (deployment && !this.scalesOf(key).some((it) => wantsHandover(pod, deployment, it, spec.settings)))
      report("wrong-handover", `${pod.name} is to be evicted, and is made loose`);
    if (deployment) this.judgeSurge(pod, deployment, run, report);

    const earlier = this.loosenings.get(pod.uid) ?? [];
    return () => {
      this.loosenings.set(pod.uid, [...earlier, { operation, at: sim.clock.now() }]);
      sim.referee.workloads.madeLoose(pod, operation);
      if (earlier.some((it) => it.operation === operation))
        this.unlessDisturbed.push({ run, charge: ["moved-twice", `${pod.name} is made loose twice`] });
      // Without a surge, or a place of its own on the new nodes, a replacement has only old nodes to go to.
      const hadBetterPlace =
        !facts.mayLackSurge(spec) &&
        operation.purpose === "declared" &&
        !sim.referee.capacity.account(pool).reshaped &&
        pod.placement.antiAffinity.length === 0;
      const isAlone = sim.referee.operations.every(
        (it) => it.run !== run || it.pool === pool || it.changes === 0,
      );
      if (hadBetterPlace && isAlone && pod.createdAt > operation.startedAt)
        this.unlessDisturbed.push({ run, charge: ["moved-twice", `${pod.name} has moved once already`] });
    };
  }

  /** Another process's latest handovers, and the pods of a release that has just begun, cannot be known. */
  private judgeSurge(pod: Pod, deployment: Workload, run: Run, report: Report): void {
    const { state, referee } = this.sim;
    const key = pod.workload!;
    const seenUpTo = referee.seenUpTo();
    const pods = state.podsByWorkload.get(key).filter(facts.isActive);
    const isKnown = ({ uid }: Pod) => {
      const last = this.loosenings.get(uid)?.at(-1);
      return !last || last.operation.run === run || last.at < seenUpTo;
    };
    const most = Math.max(...this.scalesOf(key));
    const released = pods.filter((it) => !it.handover && it.createdAt < seenUpTo).length - most;
    const extra = 1 + pods.filter((it) => it.handover && isKnown(it)).length + Math.max(0, released);
    const allowed = extraPodsOf(deployment, most);
    if (extra > allowed)
      report("over-surge", `handing ${pod.name} over gives ${key} ${extra} extra pods, over its ${allowed}`);
  }

  /** What an earlier run has left loose is anybody's to take back, in any pool. */
  private judgeTakeBack({ uid, name }: Pod, { run, startedAt }: Operation, report: Report): void {
    const last = this.loosenings.get(uid)?.at(-1);
    const isInHand = last && last.at > startedAt && last.operation.run !== run && !last.operation.endedAt;
    if (
      isInHand &&
      !this.sim.referee.leases.wasOusted(last.operation.run) &&
      !this.sim.referee.leases.wasOusted(run)
    )
      report("foreign-mark", `${name} is taken back while ${last.operation.run.name} hands it over`);
  }

  private judgeExit(pod: Pod, report: Report): (() => void) | undefined {
    const { sim } = this;
    if (!deploymentOf(sim, pod) || !sim.referee.workloads.isKnownUp(pod)) return undefined;
    if (!this.isReplaced(pod))
      report("not-replaced", `${pod.name} is loose, and is evicted before a replacement is available`);
    const replacement = this.replacementOf(pod);
    return () => void (replacement && this.of(pod.workload!).counted?.add(replacement));
  }

  private judgeEviction(pod: Pod, operation: Operation): (() => void) | undefined {
    const { workloads } = this.sim.referee;
    if (!workloads.isKnownUp(pod) || !this.isOwedHandover(pod, operation)) return undefined;
    if (workloads.missingOf(pod.workload!) < 0) return undefined;
    const what = `${pod.name} could be handed over, and its eviction leaves ${pod.workload} short`;
    return () => void this.unlessDisturbed.push({ run: operation.run, charge: ["not-handed-over", what] });
  }

  private judgeRaise(key: string, operation: Operation, report: Report): void {
    const { state } = this.sim;
    if (state.workloads.get(key)?.recreates) report("runs-twice", `${key} is Recreate, and is scaled up`);
    const pods = state.podsByWorkload.get(key).filter(facts.isActive);
    // After a handover that found no room, the count is all that is left to try.
    const isUntried = (pod: Pod) => !this.loosenings.has(pod.uid) && this.isOwedHandover(pod, operation);
    if (pods.some((pod) => pod.handover || isUntried(pod)))
      report("deployment-written", `${key} can be handed over, and is scaled up`);
  }

  private isOwedHandover(pod: Pod, { spec }: Operation): boolean {
    const { sim } = this;
    const deployment = deploymentOf(sim, pod);
    if (!deployment || deployment.releasing) return false;
    const key = pod.workload!;
    return (
      !sim.cluster.forbids(TO_HAND_OVER) &&
      !sim.faults.deployments.hasQuota(key) &&
      this.of(key).releasedAt < sim.referee.seenUpTo() &&
      this.scalesOf(key).every((it) => wantsHandover(pod, deployment, it, spec.settings)) &&
      canPlainlyBeHandedOver(sim, pod, deployment)
    );
  }

  /** The UID of an available pod that the Deployment did not have before, and that stands in for no other. */
  private replacementOf(pod: Pod): string | undefined {
    const key = pod.workload!;
    const { counted } = this.of(key);
    const available = this.availableOf(key, deploymentOf(this.sim, pod)!);
    return available.find((uid) => uid !== pod.uid && !counted?.has(uid));
  }

  /** UIDs, with those whose loss the run cannot have seen. */
  private availableOf(key: string, deployment: Workload): string[] {
    const { state, clock, referee } = this.sim;
    const seenUpTo = referee.seenUpTo();
    const present = state.podsByWorkload.get(key).filter((pod) => isAvailable(pod, deployment, clock.now()));
    const lost = this.of(key).lost.filter(({ at }) => at >= seenUpTo);
    return [...new Set([...present, ...lost].map(({ uid }) => uid))];
  }

  /** The run knows of its own evictions at once. */
  removed({ uid, workload = "" }: Pod): void {
    const history = this.histories.get(workload);
    if (history) history.lost = history.lost.filter((it) => it.uid !== uid);
  }

  /** Each count that the run may take the Deployment to have. */
  private scalesOf(key: string): number[] {
    const { state, referee } = this.sim;
    const seenUpTo = referee.seenUpTo();
    const unseen = this.of(key).scales.filter(({ until }) => until >= seenUpTo);
    return [state.workloads.get(key)?.replicas ?? 0, ...unseen.map(({ replicas }) => replicas)];
  }

  private podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const { state, clock } = this.sim;
    const pod = (before ?? after)!;
    if (!after?.handover && !this.hasLoosePod(pod.workload ?? "")) return;
    const deployment = deploymentOf(this.sim, pod);
    if (!deployment) return;
    const key = pod.workload!;
    const history = this.of(key);
    const pods = state.podsByWorkload.get(key);
    if (before && isAvailable(before, deployment, clock.now()) && !(after && facts.isUp(after)))
      history.lost.push({ uid: before.uid, at: clock.now() });
    history.counted ??= new Set(pods.filter(facts.isUp).map(({ uid }) => uid));
    if (!pods.some(isLoose)) history.counted = undefined;
    this.reviewSurge(key);
  }

  /** A scaling or a release can put a Deployment over its `maxSurge`. Its loose pods must not keep it there. */
  private reviewSurge(key: string): void {
    const { state, clock } = this.sim;
    const history = this.of(key);
    const deployment = state.workloads.get(key);
    const pods = state.podsByWorkload.get(key).filter(facts.isActive);
    const most = deployment ? deployment.replicas + extraPodsOf(deployment, deployment.replicas) : Infinity;
    if (pods.length <= most || !pods.some(isLoose)) return void (history.overSince = undefined);
    if (history.overSince !== undefined) return;
    const since = (history.overSince = clock.now());
    const check = () => {
      if (history.overSince !== since) return;
      const kept = state.podsByWorkload
        .get(key)
        .find((pod) => isLoose(pod) && this.couldHaveMended(pod, since));
      if (kept)
        this.sim.referee.report("over-surge", `${kept.name} stays loose, and ${key} has too many pods`);
      else clock.after(10 * SECOND, check);
    };
    clock.after(MENDING_MS, check);
  }

  private couldHaveMended({ handover }: Pod, since: number): boolean {
    const { referee, cluster } = this.sim;
    return (
      !cluster.forbids(TO_HAND_OVER) &&
      referee.operations.some(
        ({ pool, endedAt, leasedAt = Infinity, run }) =>
          pool.name === handover?.pool &&
          !endedAt &&
          referee.wasFree(run) &&
          Math.max(since, leasedAt) + MENDING_MS < referee.seenUpTo(),
      )
    );
  }

  private of(key: string): History {
    const history = this.histories.get(key) ?? { lost: [], scales: [], releasedAt: 0 };
    this.histories.set(key, history);
    return history;
  }
}
