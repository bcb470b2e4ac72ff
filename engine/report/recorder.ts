// What a run has done, kept as it happens: for progress, the summary, the report and the next forecast.
import type { Collection } from "../domain/collection";
import type { PlanInput } from "../domain/goal";
import { qualifiedName } from "../domain/objects";
import type { Pod } from "../domain/objects";
import type { History, NodeHistory, Reason, Step, WaitReport, WorkloadHistory } from "../domain/progress";
import type { Journal } from "../domain/records/journal";
import { SECOND } from "../domain/settings";
import { lookUp } from "../domain/sharded-map";
import type { Snapshot } from "../domain/snapshot";
import type { MachinePhase } from "../domain/status";
import type { Wait } from "../domain/waits";
import { isLeaving, reasonOf } from "../machines/machine";
import type { Machine } from "../machines/machine";
import { impliedBudget } from "../pods/classify";
import { workloadHealth } from "../pods/workloads";
import type { Environment } from "../ports/environment";
import type { Plan } from "../rollout/plan";
import { describeWait } from "../rollout/wait-text";

/** Past this many samples of a workload's Ready count, only new lows are kept. */
const MOST_SAMPLES = 400;
const MOST_SLOW_STOPS = 20;

type Mutable<T> = { -readonly [K in keyof T]: T[K] };

interface Track {
  name: string;
  readonly zone: string;
  reason?: Reason;
  readonly steps: [number, Step][];
}

function median(values: number[]): number | undefined {
  return values.sort((a, b) => a - b)[values.length >> 1];
}

const LEAVING_STEPS: Record<MachinePhase["name"], Step> = {
  Provisioning: "terminating",
  Verifying: "queued",
  InService: "queued",
  Draining: "draining",
  Detaching: "detaching",
  Standby: "standby",
  Upgrading: "upgrading",
  Terminating: "terminating",
};

function stepOf(machine: Machine): Step {
  const { phase, disposition } = machine;
  if (isLeaving(machine)) return LEAVING_STEPS[phase.name];
  if (disposition.name === "Skip") return "skipped";
  return phase.name === "Provisioning" ? "launching" : phase.name === "Verifying" ? "proving" : "current";
}

export class Recorder {
  added = 0;
  removed = 0;
  upgradedInPlace = 0;
  podsEvicted = 0;
  podsHandedOver = 0;
  peakInstances = 0;
  /** A node should have left, and might not. */
  hasSkipped = false;
  /** Nodes on their way in or out, by `machineKey`. */
  readonly moving = new Map<string, Track>();
  /** Why nodes have left, or are to. */
  readonly reasons = new Set<Reason>();
  private readonly tracks = new Map<string, Track>();
  private readonly workloads = new Map<string, Mutable<WorkloadHistory> & { ready: [number, number][] }>();
  private readonly waitedMs: Partial<Record<WaitReport["on"], number>> = {};
  private readonly budgetWaitedMs: Record<string, number> = {};
  private readonly samples = {
    upgradeMs: [] as number[],
    bootMs: [] as number[],
    terminateMs: [] as number[],
    podStopMs: [] as number[],
  };
  /** By workload. */
  private readonly quickestStops = new Map<string, number>();
  private readonly evictedAt = new Map<string, number>();
  private last?: { at: number; waits: readonly Wait[] };

  /** As of the last pass. */
  private machines?: Collection<Machine>;
  /** The keys of those that have dropped out of `machines`, and are not known to be gone. */
  private readonly unlisted = new Set<string>();
  /** Workloads whose pods have changed since the last pass. */
  private readonly changed = new Set<string>();
  readonly startedAt: number;

  constructor(private readonly env: Environment) {
    this.startedAt = env.clock.now();
  }

  /** Returns a function that stops it. */
  follow(): () => void {
    return this.env.cluster.state.pods.subscribe((before, after) => {
      const workload = (after ?? before)?.workload;
      if (workload && this.workloads.has(workload)) this.changed.add(workload);
      if (before && !after) this.podGone(before);
    });
  }

  get done(): number {
    return this.removed + this.upgradedInPlace;
  }

  get hasHistory(): boolean {
    return this.done > 0 || this.podsEvicted > 0 || this.reasons.size > 0;
  }

  /** A node has been on its way in or out. */
  get hasWork(): boolean {
    return this.added > 0 || this.moving.size > 0 || this.hasHistory;
  }

  /** Returns whether any node's step has changed. */
  observe({ inventory, status, actions, waits }: Plan, snapshot: Snapshot): boolean {
    const { now } = snapshot;
    this.shareOutWaiting(now, waits);
    for (const action of actions)
      if ("pod" in action && action.pod.workload && !this.workloads.has(action.pod.workload))
        this.changed.add(action.pod.workload);
    for (const workload of this.changed) this.sample(workload, { snapshot, status });
    this.changed.clear();

    let changed = false;
    const { machines } = inventory;
    const news: Machine[] = [];
    for (const { key, after } of machines.changesSince(this.machines)) {
      if (after) news.push(after);
      if (after) this.unlisted.delete(key);
      else this.unlisted.add(key);
    }
    this.machines = machines;
    for (const machine of news.sort((a, b) => (a.key < b.key ? -1 : 1))) {
      const { key, name, instance, isNew, disposition } = machine;
      if (!this.tracks.has(key) && !isNew && disposition.name === "Keep") continue;
      const track = this.tracks.get(key) ?? { name, zone: instance.zone, steps: [] };
      this.tracks.set(key, Object.assign(track, { name, reason: reasonOf(machine) ?? track.reason }));
      if (track.reason) this.reasons.add(track.reason);
      if (this.advance(key, track, stepOf(machine), now)) changed = true;
    }
    const present = new Set<string>();
    for (const { key } of inventory.terminating) {
      const track = this.tracks.get(key);
      if (track && this.advance(key, track, "terminating", now)) changed = true;
      present.add(key);
    }
    // A machine is gone only once its Node is.
    const lingering = new Set(snapshot.orphanNodes.map(({ node }) => node.name));
    for (const key of this.unlisted) {
      const track = this.moving.get(key);
      if (!track || present.has(key) || lingering.has(track.name)) continue;
      if (this.advance(key, track, "gone", now)) changed = true;
      this.unlisted.delete(key);
    }
    this.peakInstances = Math.max(this.peakInstances, machines.size + inventory.terminating.length);
    return changed;
  }

  evicted({ uid, workload, handover }: Pod): void {
    const now = this.env.clock.now();
    if (workload) this.changed.add(workload);
    this.podsEvicted++;
    if (handover) this.podsHandedOver++;
    this.evictedAt.set(uid, now);
    const history = this.workloads.get(workload ?? "");
    if (history) history.evicted++;
    if (history && handover) history.handedOver = (history.handedOver ?? 0) + 1;
  }

  private podGone({ uid, workload, node = "" }: Pod): void {
    const now = this.env.clock.now();
    const at = this.evictedAt.get(uid);
    if (at === undefined) return;
    this.evictedAt.delete(uid);
    // On a node that is down, it went when the machine did.
    if (this.env.cluster.state.nodes.get(node)?.health !== "ready") return;
    this.samples.podStopMs.push(now - at);
    if (workload)
      this.quickestStops.set(workload, Math.min(this.quickestStops.get(workload) ?? Infinity, now - at));
  }

  private sample(workload: string, view: Pick<PlanInput, "snapshot" | "status">): void {
    const baseline = lookUp(view.status.workloads, workload);
    if (!baseline) return;
    const { tolerated } = baseline;
    const { replicas, ready: owned, loose } = workloadHealth(workload, view, baseline);
    // A loose pod serves until it is evicted.
    const ready = owned + loose.filter((pod) => pod.ready).length;
    const { now } = view.snapshot;
    let history = this.workloads.get(workload);
    if (!history) {
      const [pod] = this.env.cluster.state.podsByWorkload.get(workload);
      const [budget] = pod ? this.env.cluster.state.budgetsOf(pod) : [];
      const floor = Math.max(
        0,
        replicas -
          (budget ? budget.expectedPods - budget.desiredHealthy : tolerated + impliedBudget(replicas)),
      );
      history = {
        workload,
        replicas,
        floor,
        budget: budget && qualifiedName(budget),
        evicted: 0,
        fewestReady: ready,
        ready: [[0, ready]],
      };
      this.workloads.set(workload, history);
    }
    const room = history.ready.length < MOST_SAMPLES || ready < history.fewestReady;
    if (history.ready.at(-1)?.[1] !== ready)
      history.ready.splice(room ? Infinity : -1, 1, [now - this.startedAt, ready]);
    history.fewestReady = Math.min(history.fewestReady, ready);
  }

  timings(known: Journal["timings"]): Journal["timings"] {
    const { bootMs, terminateMs, podStopMs, upgradeMs } = this.samples;
    const usualStop = median(podStopMs) ?? known?.podStopMs;
    const slowStops = [...new Map([...Object.entries(known?.slowStopsMs ?? {}), ...this.quickestStops])]
      .filter(([, ms]) => ms > 2 * (usualStop ?? 0) + SECOND)
      .sort(([, a], [, b]) => b - a)
      .slice(0, MOST_SLOW_STOPS);
    return {
      ...(slowStops.length > 0 && { slowStopsMs: Object.fromEntries(slowStops) }),
      bootMs: median(bootMs) ?? known?.bootMs,
      terminateMs: median(terminateMs) ?? known?.terminateMs,
      podStopMs: usualStop,
      upgradeMs: median(upgradeMs) ?? known?.upgradeMs,
    };
  }

  history(
    heading: Pick<History, "pool" | "from" | "to" | "revision" | "result" | "message">,
    now: number,
  ): History {
    const { startedAt, peakInstances, podsEvicted, waitedMs, budgetWaitedMs } = this;
    const nodes: NodeHistory[] = [...this.tracks.values()];
    // The closest to their floor come first, since the last may be dropped for size.
    const workloads = [...this.workloads.values()]
      .filter(({ evicted }) => evicted > 0)
      .sort((a, b) => a.fewestReady - a.floor - (b.fewestReady - b.floor) || b.evicted - a.evicted);
    return {
      ...heading,
      startedAt,
      durationMs: now - startedAt,
      peakInstances,
      podsEvicted,
      ...(this.podsHandedOver > 0 && { podsHandedOver: this.podsHandedOver }),
      nodes,
      workloads,
      waitedMs,
      budgetWaitedMs,
    };
  }

  private advance(key: string, track: Track, step: Step, now: number): boolean {
    const [since = 0, before] = track.steps.at(-1) ?? [];
    if (before === step || before === "gone") return false;
    const offset = now - this.startedAt;
    track.steps.push([offset, step]);
    if (["current", "queued", "skipped", "gone"].includes(step)) this.moving.delete(key);
    else this.moving.set(key, track);
    if (step === "skipped") this.hasSkipped = true;
    const [first] = track.steps;
    if (step === "current" && !track.reason && before) this.added++;
    if (step === "current" && !track.reason && first?.[1] === "launching" && before)
      this.samples.bootMs.push(offset - first[0]);
    if (step === "gone" && before === "terminating") this.samples.terminateMs.push(offset - since);
    if ((step === "current" || step === "proving") && before === "upgrading") {
      this.upgradedInPlace++;
      this.samples.upgradeMs.push(offset - since);
    }
    if (step === "gone" && track.reason) this.removed++;
    return true;
  }

  /** A node waits for one thing at a time as far as the clock is concerned, and for a budget before a pod. */
  private shareOutWaiting(now: number, waits: readonly Wait[]): void {
    const { last } = this;
    this.last = { at: now, waits };
    if (!last || now === last.at) return;
    const byNode = new Map<string | undefined, Wait>();
    for (const wait of last.waits)
      if (!byNode.has(wait.node) || "budget" in wait) byNode.set(wait.node, wait);
    const counted = [...byNode.values()]
      .map(describeWait)
      .filter(({ node, on }) => node !== undefined || on !== "workload" || byNode.size === 1);
    const share = (now - last.at) / counted.length;
    for (const { on, budget } of counted) {
      this.waitedMs[on] = Math.round(((this.waitedMs[on] ?? 0) + share) * 10) / 10;
      if (budget)
        this.budgetWaitedMs[budget] = Math.round(((this.budgetWaitedMs[budget] ?? 0) + share) * 10) / 10;
    }
  }
}
