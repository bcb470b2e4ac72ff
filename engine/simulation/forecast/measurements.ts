import { qualifiedName } from "../../domain/objects";
import type { Budget, Node } from "../../domain/objects";
import { DRAINING } from "../../domain/marks";
import type { PoolDiff } from "../../domain/pool-diff";
import type { Wait } from "../../domain/waits";
import { membersIn } from "./members";
import { PodMeasurements } from "./pod-measurements";
import type { PodObservations } from "./pod-measurements";
import type { Model } from "./seed";
import { sizeAfter } from "./stage";

export interface Passage {
  readonly startMs: number;
  endMs?: number;
}

/** What was seen of one pool. It does not keep the model in memory. */
export interface Observations extends Readonly<
  Pick<
    Measurements,
    | "passages"
    | "exhaustedMs"
    | "nodesDone"
    | "peak"
    | "podsMoved"
    | "elapsedMs"
    | "extraInstanceMs"
    | "heldBackMs"
  >
> {
  readonly pods: PodObservations;
}

/** A drain waits for leave to move a pod, and not for one that is on its way. */
function holdsBack(wait: Wait): boolean {
  return wait.for === "last-replica" || ("pod" in wait && wait.for !== "exit" && wait.for !== "recovery");
}

/** Takes notes while one pool rolls in a model. Times count from its start. */
export class Measurements {
  /** By node name, or by instance id where there is no node, in the order in which they begin to leave. */
  readonly passages = new Map<string, Passage>();
  private readonly pods: PodMeasurements;
  /** By budget: for how long it has had no room, up to the last time that it had some. */
  readonly exhaustedMs = new Map<string, number>();
  private readonly exhaustedSince = new Map<string, number>();
  nodesDone = 0;
  peak = 0;
  private readonly startedAt: number;
  private extra = { instances: 0, since: 0, instanceMs: 0 };
  private heldBack = { ms: 0, since: 0, share: 0 };
  private readonly ownNodes: ReadonlySet<string>;
  /** Instances beyond this number are extra. */
  private readonly size: number;
  /** Instances that leave with no Node. */
  private readonly nodeless: Set<string>;
  private readonly endings: (() => void)[];

  constructor(
    private readonly model: Model,
    diff: PoolDiff,
  ) {
    const { state, clock } = model.world;
    this.startedAt = clock.now();
    this.size = Math.max(diff.machines.length, sizeAfter(diff));
    this.ownNodes = new Set(diff.machines.flatMap(({ node }) => node?.name ?? []));
    this.nodeless = new Set(diff.departures.flatMap(({ node, instance }) => (node ? [] : instance.id)));
    const isLeaving = (node: string): boolean => this.passages.has(node);
    this.pods = new PodMeasurements(model, this.ownNodes, isLeaving, membersIn(diff.state));
    for (const node of state.drainingNodes) this.nodeChanged(undefined, node);
    this.cloudChanged();
    this.endings = [
      state.nodes.subscribe((before, after) => this.nodeChanged(before, after)),
      state.pods.subscribe((before, after) => this.pods.podChanged(before, after)),
      state.budgets.subscribe((_, after) => after && this.budgetChanged(after)),
      model.cloud.watch(() => this.cloudChanged()),
    ];
  }

  stop(): Observations {
    for (const end of this.endings) end();
    const { passages, exhaustedMs, nodesDone, peak, podsMoved, elapsedMs, extraInstanceMs, heldBackMs } =
      this;
    return {
      passages,
      exhaustedMs,
      nodesDone,
      peak,
      podsMoved,
      elapsedMs,
      extraInstanceMs,
      heldBackMs,
      pods: this.pods.stop(),
    };
  }

  get podsMoved(): number {
    return this.pods.moved;
  }

  get elapsedMs(): number {
    return this.model.world.clock.now() - this.startedAt;
  }

  get extraInstanceMs(): number {
    const { instances, since, instanceMs } = this.extra;
    return instanceMs + instances * (this.elapsedMs - since);
  }

  /** The time for which drains were held back, weighted by their share of the machines that were waited for. */
  get heldBackMs(): number {
    const { ms, since, share } = this.heldBack;
    return ms + share * (this.elapsedMs - since);
  }

  /** After each pass of the planner. */
  planned(waits: readonly Wait[]): void {
    const nodesIn = (some: readonly Wait[]): number => new Set(some.flatMap(({ node }) => node ?? [])).size;
    // A canary, a small wave or the last drain is all that moves, and so holds up the whole rollout.
    const share = nodesIn(waits.filter(holdsBack)) / Math.max(1, nodesIn(waits));
    this.heldBack = { ms: this.heldBackMs, since: this.elapsedMs, share };
  }

  private nodeChanged(before: Node | undefined, after: Node | undefined): void {
    const name = after?.name ?? before?.name ?? "";
    if (!this.ownNodes.has(name)) return;
    const passage = this.passages.get(name);
    const draining = after !== undefined && DRAINING in after.annotations;
    if (draining && !passage) this.passages.set(name, { startMs: this.elapsedMs });
    if (draining || !passage || passage.endMs !== undefined) return;
    passage.endMs = this.elapsedMs;
    this.nodesDone++;
  }

  private budgetChanged(budget: Budget): void {
    const key = qualifiedName(budget);
    const since = this.exhaustedSince.get(key);
    if (budget.disruptionsAllowed === 0) return void this.exhaustedSince.set(key, since ?? this.elapsedMs);
    if (since === undefined) return;
    this.exhaustedSince.delete(key);
    this.exhaustedMs.set(key, (this.exhaustedMs.get(key) ?? 0) + this.elapsedMs - since);
  }

  private cloudChanged(): void {
    const groups = [...this.model.cloud.groups.values()];
    const count = groups.reduce((sum, { instances }) => sum + instances.size, 0);
    const desired = groups.reduce((sum, group) => sum + group.desired, 0);
    this.peak = Math.max(this.peak, desired);
    const instances = Math.max(0, count - this.size);
    this.extra = { instances, since: this.elapsedMs, instanceMs: this.extraInstanceMs };
    for (const id of this.nodeless) {
      if (groups.some((group) => group.instances.has(id))) continue;
      this.nodeless.delete(id);
      this.passages.set(id, { startMs: this.elapsedMs, endMs: this.elapsedMs });
    }
  }
}
