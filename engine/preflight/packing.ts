// Sets up the scheduling simulation with the cluster as a rollout would leave it.
import type { ClusterState } from "../domain/cluster-state";
import { DRAINING, UNSCHEDULABLE_TAINT } from "../domain/marks";
import type { Budget, Node, Pod } from "../domain/objects";
import { isUnmanaged, onlyHoldsRoom, staysOnNode } from "../pods/classify";
import type { Preempted } from "../pods/preemption";
import { SchedulerCache } from "../scheduling/cache";
import { FirstFit } from "../scheduling/first-fit";
import type { Unschedulable } from "../scheduling/first-fit";
import { priorityOf } from "../scheduling/node-info";
import type { NodeInfo } from "../scheduling/node-info";
import { Preemption, isPlaceholder, mayPreempt } from "../scheduling/preemption";
import { isLive } from "./budget-terms";
import { nodesOf, staysInPlace } from "./context";
import type { Context } from "./context";
import { localClaimsOf } from "./losses";
import { asRecreated, hasPlacedReplacement, movesOf, podsOf } from "./moves";
import type { Move } from "./moves";
import { newNodesOf } from "./new-nodes";
import type { NewNode } from "./new-nodes";

/** Nodes that go and come, and the pods that then need a node. */
export interface NodeChange {
  readonly pods: readonly Pod[];
  readonly removed: ReadonlySet<string>;
  readonly added: readonly NewNode[];
}

export interface Outcome {
  readonly unschedulable: readonly Unschedulable[];
  /** Pods that were not to move. */
  readonly preempted: readonly Preempted[];
}

interface Applied {
  readonly change: NodeChange;
  readonly outcome: Outcome;
  readonly undo: () => void;
}

/** Beyond this many in one change, pods are left unschedulable: the search costs too much. */
const MOST_PREEMPTIONS = 5000;

/** With each pod as it will come back. The others are not coming back, are back, need not run, or have a finding of their own. */
export function returningOf(context: Context, moves: readonly Move[]): Move[] {
  const { state } = context;
  return moves
    .filter(
      ({ pod }) =>
        !isUnmanaged(pod, state) &&
        !onlyHoldsRoom(pod, state) &&
        localClaimsOf(pod, context).length === 0 &&
        !hasPlacedReplacement(pod, state),
    )
    .map((move) => {
      const pod = asRecreated(move.pod, state);
      return pod === move.pod ? move : { ...move, pod };
    });
}

/** All that a pool's rollout does, in one step. */
export function changeOf(context: Context, returning: readonly Move[]): NodeChange {
  const removed = new Set(
    context.leavers.filter((leaver) => !staysInPlace(leaver, context)).map(({ node }) => node.name),
  );
  const pods = podsOf(returning).filter(({ node = "" }) => removed.has(node));
  return { pods, removed, added: newNodesOf(context) };
}

/** Of two changes by one pool. A trial may leave out pods whose findings are ignored. */
function isSame(a: NodeChange, b: NodeChange): boolean {
  return a.added === b.added && a.removed.size === b.removed.size && a.pods.length === b.pods.length;
}

function uncordoned(node: Node): Node {
  const taints = node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT);
  return { ...node, unschedulable: false, taints };
}

/** Each pool numbers its new nodes from 1. */
function renamed(node: Node, name: string): Node {
  const labels = Object.entries(node.labels).map(([key, it]) => [key, it === node.name ? name : it] as const);
  return { ...node, name, labels: Object.fromEntries(labels) };
}

/** A cluster's nodes and pods, on which changes are tried. */
export class Packing {
  private readonly cache = new SchedulerCache();
  /** The nodes that take pods, in the order to try them. */
  private candidates: NodeInfo[] = [];
  /** The UIDs of the pods that earlier changes have moved. */
  private readonly moved = new Set<string>();
  private joined = 0;
  /** The pools that have had their turn, and last the one whose turn it is. */
  private readonly pools: Context[] = [];
  /** The nodes that those pools drain. */
  private readonly leaving = new Set<string>();
  /** It is undone only before another, since the next pool most often starts from just that change. */
  private trial?: Applied;

  private constructor(
    private readonly state: ClusterState,
    draining: ReadonlySet<Node>,
    pools: readonly Context[],
  ) {
    for (const node of state.nodes.values()) {
      const takesPods = node.health === "ready" && (!node.unschedulable || draining.has(node));
      const pods = state.podsByNode.get(node.name).filter(isLive);
      const info = this.cache.addNode(takesPods ? uncordoned(node) : node, pods);
      if (takesPods) this.candidates.push(info);
    }
    for (const pool of pools) this.enlist(pool);
    if (pools.length > 1) this.putLeavingLast();
    for (const pool of pools.slice(0, -1)) this.keep(pool);
  }

  /** The cluster at this pool's turn. The next pool may carry on with it, so it must not be kept over a wait. */
  static before(context: Context): Packing {
    const { state, earlier, memo, estimate, sharedBy = 1 } = context;
    const pools = [...earlier, context];
    // A drain that an earlier run began ends with that node, or its replacement, in service.
    const draining = new Set(
      pools.flatMap(({ machines }) => nodesOf(machines)).filter((it) => DRAINING in it.annotations),
    );
    const packing = memo.get(
      `packing ${estimate}`,
      state,
      [state.generation, sharedBy > 1 || pools.length, ...draining],
      () => new Packing(state, draining, pools),
      (known) => known.pools.every(({ departures }, index) => departures === pools[index]?.departures),
    );
    for (const pool of pools.slice(packing.pools.length)) packing.turnTo(pool);
    return packing;
  }

  mayPreempt(pod: Pod): boolean {
    return mayPreempt(pod, this.cache.lowestPriority);
  }

  /** What would become of the pods. No later trial sees the change. */
  tryOut(change: NodeChange): Outcome {
    this.trial?.undo();
    this.trial = this.apply(change);
    return this.trial.outcome;
  }

  /** The same, while their nodes are away. */
  tryWithout(removed: ReadonlySet<string>, pods: readonly Pod[]): Outcome {
    return this.tryOut({ pods, removed, added: [] });
  }

  private enlist(pool: Context): void {
    this.pools.push(pool);
    for (const { node } of pool.leavers) this.leaving.add(node.name);
  }

  /** So that a pod moves twice only if it must. Returns the nodes that stay. */
  private putLeavingLast(): NodeInfo[] {
    const stays = ({ node }: NodeInfo): boolean => !this.leaving.has(node.name);
    const staying = this.candidates.filter(stays);
    this.candidates = [...staying, ...this.candidates.filter((it) => !stays(it))];
    return staying;
  }

  /** The earlier pools were packed before this one was known, so their pods leave its nodes where they can. */
  private turnTo(pool: Context): void {
    this.keep(this.pools.at(-1) as Context);
    this.enlist(pool);
    const firstFit = new FirstFit(this.state, this.cache, this.putLeavingLast());
    for (const info of this.infosOf(pool.leavers.map(({ node }) => node.name))) {
      const guests = this.movedTo(info);
      for (const pod of guests) this.cache.removePod(info, pod);
      for (const { pod } of firstFit.bindAll(guests)) this.cache.addPod(info, pod);
    }
  }

  private keep(pool: Context): void {
    const change = changeOf(pool, returningOf(pool, movesOf(pool)));
    const { trial } = this;
    const { preempted } = trial && isSame(trial.change, change) ? trial.outcome : this.tryOut(change);
    this.trial = undefined;
    for (const { pod } of preempted) this.moved.add(pod.uid);
    for (const pod of change.pods) this.moved.add(pod.uid);
  }

  private apply(change: NodeChange): Applied {
    const { pods, removed, added } = change;
    const { cache, candidates, joined } = this;
    const away = this.infosOf(removed);
    for (const info of away) cache.removeNode(info);
    const replacements = new Map<string, NodeInfo>();
    const fresh = added.map(({ node, like, isReplacement, agents }) => {
      const info = cache.addNode(renamed(node, `new node ${++this.joined}`), agents);
      if (isReplacement) replacements.set(like.name, info);
      return info;
    });
    this.candidates = [...fresh, ...candidates.filter(({ node }) => !removed.has(node.name))];
    const firstFit = new FirstFit(this.state, cache, this.candidates);
    // Today's packing is known to work, so it is kept wherever it can be; a tight cluster is no finding.
    const left = firstFit.bindToReplacements(this.unmoved(pods), ({ node = "" }) => replacements.get(node));
    const taken = new Map<Pod, NodeInfo>();
    const outcome = this.place([...left, ...away.flatMap((info) => this.movedTo(info))], firstFit, taken);
    const undo = (): void => {
      for (const [pod, info] of firstFit.bound) cache.removePod(info, pod);
      for (const [pod, info] of taken) cache.addPod(info, pod);
      for (const info of fresh) cache.removeNode(info);
      for (const info of away) cache.restoreNode(info);
      Object.assign(this, { candidates, joined });
    };
    return { change, outcome, undo };
  }

  /** `taken` gets the pods that are preempted, each with the node that it was on at first. */
  private place(pods: readonly Pod[], firstFit: FirstFit, taken: Map<Pod, NodeInfo>): Outcome {
    const { state } = this;
    const left = firstFit.bindAll(pods);
    if (!left.some(({ pod }) => this.mayPreempt(pod))) return { unschedulable: left, preempted: [] };

    const spent = new Map<Budget, number>();
    const preemption = new Preemption(state, this.cache, {
      allowed: (budget) => budget.disruptionsAllowed - (spent.get(budget) ?? 0),
      isUnstarted: (pod) => firstFit.bound.has(pod),
    });
    const preemptors = new Map<Pod, Pod>();
    const unschedulable: Unschedulable[] = [];
    let attempts = 0;
    // Victims join the queue, and may preempt in their turn.
    const queue = left.map(({ pod }) => pod).sort((a, b) => priorityOf(b) - priorityOf(a));
    for (const pod of queue) {
      const [failure] = firstFit.bindAll([pod]);
      if (!failure) continue;
      const mayTry = this.mayPreempt(pod) && attempts++ < MOST_PREEMPTIONS;
      const chosen = mayTry ? firstFit.preempt(pod, preemption) : undefined;
      if (!chosen) {
        unschedulable.push(failure);
        continue;
      }
      queue.push(...chosen.unstarted);
      for (const victim of chosen.victims.filter((it) => !chosen.unstarted.includes(it))) {
        taken.set(victim, chosen.info);
        preemptors.set(victim, preemptors.get(pod) ?? pod);
        for (const budget of state.budgetsOf(victim)) spent.set(budget, (spent.get(budget) ?? 0) + 1);
        if (!isUnmanaged(victim, state) && !staysOnNode(victim, state) && !isPlaceholder(victim, state))
          queue.push(victim);
      }
    }
    return {
      unschedulable: unschedulable.filter(({ pod }) => !preemptors.has(pod)),
      preempted: [...preemptors].map(([pod, by]) => ({ pod, by, findsRoom: firstFit.bound.has(pod) })),
    };
  }

  private infosOf(names: Iterable<string>): NodeInfo[] {
    return [...names].flatMap((name) => this.cache.get(name) ?? []);
  }

  private unmoved(pods: readonly Pod[]): readonly Pod[] {
    return this.moved.size === 0 ? pods : pods.filter((pod) => !this.moved.has(pod.uid));
  }

  /** The pods that an earlier change has moved to the node. */
  private movedTo({ node, pods }: NodeInfo): Pod[] {
    return pods.filter((pod) => this.moved.has(pod.uid)).map((pod) => ({ ...pod, node: node.name }));
  }
}
