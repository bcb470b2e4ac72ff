// How much a dry run plays. It counts work and not seconds, so that the same cluster always gives the same plan.
import type { Stage } from "./stage";

/** How much of a long rollout is played through; the rest is extrapolated. */
export interface WorkLimits {
  /** For one pool. */
  readonly workLimit?: number;
  /** For all pools together, apart from the smallest. A plan that gates a rollout has none. */
  readonly totalWorkLimit?: number;
}

export interface Progress {
  readonly turns: number;
  readonly podsMoved: number;
}

/** A turn of the clock counts one for each machine, and a moved pod `WORK_PER_MOVE`. It comes to a few seconds. */
const WORK_LIMIT = 300_000;
const WORK_PER_MOVE = 20;
/** Against the total, a turn counts no less than this. */
const WORK_PER_TURN = 20;
/** For each pod of the cluster: to copy it into a world, and to look at it when a pool starts. */
const WORK_PER_POD = { copy: 1, start: 0.5 };
/** A pool may go this far past its limit to see two turns of its window, from which the rest follows well. */
const OVERRUN = 4;
/** With fewer, a large pool is cut short in its canary, whose pace says nothing of the rest. */
const FEWEST_TURNS = 600;
/** The nodes and pods of the pools that the total does not bind, all together. */
const MOST_EXEMPT = 400;
/** Copying a cluster into a model is most of a large plan's cost, so above this it is not done twice. */
const MOST_PODS_TO_REPLAY = 20_000;

function weightOf({ diff: { departures, state } }: Stage): number {
  return departures.reduce((sum, it) => sum + 1 + state.podsByNode.get(it.node?.name ?? "").length, 1);
}

/** All but the smallest. Even a tiny pool takes a while to start in a large cluster. */
function largeAmong(stages: readonly Stage[]): Stage[] {
  let sum = 0;
  return stages
    .toSorted((a, b) => weightOf(a) - weightOf(b))
    .filter((it) => (sum += weightOf(it) + it.diff.state.pods.size / 2000) > MOST_EXEMPT);
}

/** The work that a dry run may do, over all its rounds. */
export class Allowance {
  private spent = 0;
  private hasStartedLarge = false;
  private readonly perPool: number;
  private readonly total: number;
  /** Of the pools that the total binds: a part of it by size, so that the first do not take it all. */
  private readonly shares: ReadonlyMap<Stage, number>;

  constructor(
    private readonly stages: readonly Stage[],
    { workLimit = WORK_LIMIT, totalWorkLimit = Infinity }: WorkLimits,
  ) {
    [this.perPool, this.total] = [workLimit, totalWorkLimit];
    const large = totalWorkLimit < Infinity ? largeAmong(stages) : [];
    const weight = stages.reduce((sum, it) => sum + weightOf(it), 0);
    this.shares = new Map(large.map((it) => [it, (totalWorkLimit * weightOf(it)) / weight]));
  }

  /** Whether all may be played a second time, with other settings. */
  get allowsReplay(): boolean {
    const isSmall = this.stages.every(({ diff }) => diff.state.pods.size <= MOST_PODS_TO_REPLAY);
    return isSmall && 2 * this.spent <= this.total;
  }

  binds(stage: Stage): boolean {
    return this.shares.has(stage);
  }

  /** One large pool is played in any case, for the others to be timed by. */
  admits(stage: Stage): boolean {
    return !this.binds(stage) || this.spent < this.total || !this.hasStartedLarge;
  }

  copy({ diff }: Stage): void {
    this.spent += diff.state.pods.size * WORK_PER_POD.copy;
  }

  /** Returns what counts the pool's work as it goes, and tells whether it must be cut short. */
  start(stage: Stage): (progress: Progress, hasSeenEnough: boolean) => boolean {
    const { machines, state } = stage.diff;
    const share = this.shares.get(stage);
    this.hasStartedLarge ||= share !== undefined;
    this.spent += state.pods.size * WORK_PER_POD.start;
    const overrun = Math.max(OVERRUN * this.total, FEWEST_TURNS * machines.length);
    let counted = 0;
    return ({ turns, podsMoved }, hasSeenEnough) => {
      const workAt = (perTurn: number): number => turns * perTurn + podsMoved * WORK_PER_MOVE;
      const cost = workAt(Math.max(WORK_PER_TURN, machines.length));
      this.spent += cost - counted;
      counted = cost;
      if (share !== undefined && cost > (hasSeenEnough ? share : overrun)) return true;
      return workAt(machines.length) > this.perPool * (hasSeenEnough ? 1 : OVERRUN);
    };
  }
}
