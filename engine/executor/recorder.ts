// The story of a run, kept as it happens: for progress, the summary, the report and the next forecast.
import { qualifiedName } from "../domain/objects";
import type { Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import { impliedBudget } from "../pods/classify";
import type { Health } from "../drain/health";
import type { Decision } from "../planner";
import type { Member } from "../planner/member";
import { machineKey } from "../planner/world";
import type { History, NodeHistory, Reason, Step, Wait, WorkloadHistory } from "../domain/progress";
import type { Displacement, Journal } from "../domain/records/journal";
import { SECOND } from "../domain/settings";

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

function stepOf({ reason, skipped, node, gap, name }: Member, { sheet }: Decision): Step {
  if (reason) return sheet.steps.get(name) ?? (node ? "queued" : "terminating");
  if (skipped) return "skipped";
  return !node ? "launching" : gap ? "proving" : "current";
}

export class Recorder {
  added = 0;
  removed = 0;
  upgradedInPlace = 0;
  podsEvicted = 0;
  peakInstances = 0;
  /** The longest that a node has taken from its cordon to its end. */
  longestDepartureMs = 0;
  /** Nodes on their way in or out, by `machineKey`. */
  readonly moving = new Map<string, Track>();
  private readonly tracks = new Map<string, Track>();
  private readonly workloads = new Map<string, Mutable<WorkloadHistory> & { ready: [number, number][] }>();
  private readonly waitedMs: Partial<Record<Wait["on"], number>> = {};
  private readonly budgetWaitedMs: Record<string, number> = {};
  private readonly samples = {
    bootMs: [] as number[],
    terminateMs: [] as number[],
    podStopMs: [] as number[],
  };
  /** By workload. */
  private readonly quickestStops = new Map<string, number>();
  private readonly evictedAt = new Map<string, number>();
  private last?: { at: number; waits: readonly Wait[] };

  constructor(
    private readonly state: ClusterState,
    readonly startedAt: number,
  ) {}

  get done(): number {
    return this.removed + this.upgradedInPlace;
  }

  get hasStory(): boolean {
    return this.done > 0 || this.podsEvicted > 0 || [...this.tracks.values()].some(({ reason }) => reason);
  }

  /** Returns whether any node's step has changed. */
  observe(decision: Decision, waits: readonly Wait[], now: number): boolean {
    this.shareOutWaiting(now, waits);
    let changed = false;
    let instances = 0;
    const present = new Set<string>();
    for (const { members, terminating } of decision.roster.groups) {
      instances += members.length + terminating.length;
      for (const member of members) {
        if (!member.reason && !member.fresh && !member.skipped && this.tracks.size === 0) continue;
        const key = machineKey(member.instance);
        if (!member.reason && !member.fresh && !member.skipped && !this.tracks.has(key)) continue;
        const track = this.tracks.get(key) ?? { name: member.name, zone: member.instance.zone, steps: [] };
        this.tracks.set(key, track);
        track.name = member.name;
        track.reason = member.reason ?? track.reason;
        if (this.advance(key, track, stepOf(member, decision), now)) changed = true;
        if (this.moving.has(key)) present.add(key);
      }
      for (const { instance } of terminating) {
        const key = machineKey(instance);
        const track = this.tracks.get(key);
        if (track && this.advance(key, track, "terminating", now)) changed = true;
        present.add(key);
      }
    }
    for (const [key, track] of this.moving) {
      if (!present.has(key) && !decision.sheet.steps.has(track.name) && this.advance(key, track, "gone", now))
        changed = true;
    }
    this.peakInstances = Math.max(this.peakInstances, instances);
    return changed;
  }

  evicted({ uid, workload }: Pod, now: number): void {
    this.podsEvicted++;
    this.evictedAt.set(uid, now);
    const history = this.workloads.get(workload ?? "");
    if (history) history.evicted++;
  }

  podGone({ uid, workload, node = "" }: Pod, now: number): void {
    const at = this.evictedAt.get(uid);
    if (at === undefined) return;
    this.evictedAt.delete(uid);
    // On a node that is down, it went when the machine did.
    if (this.state.nodes.get(node)?.health !== "ready") return;
    this.samples.podStopMs.push(now - at);
    if (workload)
      this.quickestStops.set(workload, Math.min(this.quickestStops.get(workload) ?? Infinity, now - at));
  }

  health(workload: string, { replicas, ready }: Health, { tolerated }: Displacement, now: number): void {
    let history = this.workloads.get(workload);
    if (!history) {
      const [pod] = this.state.podsByWorkload.get(workload);
      const [budget] = pod ? this.state.budgetsOf(pod) : [];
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
    const { bootMs, terminateMs, podStopMs } = this.samples;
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
    const [first] = track.steps;
    if (step === "current" && !track.reason && before) this.added++;
    if (step === "current" && !track.reason && first?.[1] === "launching" && before)
      this.samples.bootMs.push(offset - first[0]);
    if (step === "gone" && before === "terminating") this.samples.terminateMs.push(offset - since);
    const upgraded = step === "current" && before === "upgrading";
    if (upgraded) this.upgradedInPlace++;
    if (step === "gone" && track.reason) this.removed++;
    const cordoned = track.steps.findLast(([, it]) => it === "draining")?.[0];
    if (
      (upgraded || step === "gone") &&
      cordoned !== undefined &&
      !track.steps.some(([, it]) => it === "standby")
    ) {
      this.longestDepartureMs = Math.max(this.longestDepartureMs, offset - cordoned);
    }
    return true;
  }

  /** A node waits for one thing at a time as far as the clock is concerned, and for a budget before a pod. */
  private shareOutWaiting(now: number, waits: readonly Wait[]): void {
    const { last } = this;
    this.last = { at: now, waits };
    if (!last || now === last.at) return;
    const byNode = new Map<string | undefined, Wait>();
    for (const wait of last.waits) if (!byNode.has(wait.node) || wait.budget) byNode.set(wait.node, wait);
    if (byNode.size > 1 && byNode.get(undefined)?.on === "workload") byNode.delete(undefined);
    const share = (now - last.at) / byNode.size;
    for (const { on, budget } of byNode.values()) {
      this.waitedMs[on] = Math.round(((this.waitedMs[on] ?? 0) + share) * 10) / 10;
      if (budget)
        this.budgetWaitedMs[budget] = Math.round(((this.budgetWaitedMs[budget] ?? 0) + share) * 10) / 10;
    }
  }
}
