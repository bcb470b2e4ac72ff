// Nodes that drain at the same time wait for each other where their pods share a budget. So the queue is cut once
// into rounds of the window's width, and nodes trade rounds until no budget has more pods in one than it lets go.
import { zoneOf } from "../domain/snapshot";
import type { Status } from "../domain/status";
import { widthOf } from "../machines/machine";
import { roomOf } from "../pods/budget-room";
import { budgetsOn } from "../pods/load";
import type { PlanContext } from "./context";
import { inOrder, placesOf } from "./order";

/** These two keep the search linear in the pool's pods. What it leaves over only costs time. */
const PARTNERS = 16;
const SWEEPS = 4;
/** Multiples of it spread evenly over a list of any length. */
const GOLDEN_RATIO = 0.618034;

interface Demand {
  /** How many of its pods one round may have. */
  room: number;
  pods: number;
  readonly byRound: Map<number, number>;
}

interface Entry {
  readonly key: string;
  readonly demands: readonly (readonly [Demand, number])[];
  /** The nodes that it may trade with: only their names set their order. */
  readonly peers: Entry[];
  round: number;
}

function excessOf({ room, byRound }: Demand, round: number): number {
  return Math.max(0, (byRound.get(round) ?? 0) - room);
}

/** Adds the node's pods to its round, or takes them out. Returns the change in the sum of the squared excesses. */
function count({ demands, round }: Entry, sign: 1 | -1): number {
  let change = 0;
  for (const [demand, pods] of demands) {
    change -= excessOf(demand, round) ** 2;
    demand.byRound.set(round, (demand.byRound.get(round) ?? 0) + sign * pods);
    change += excessOf(demand, round) ** 2;
  }
  return change;
}

function trade(a: Entry, b: Entry): number {
  const change = count(a, -1) + count(b, -1);
  [a.round, b.round] = [b.round, a.round];
  return change + count(a, 1) + count(b, 1);
}

/** Makes the first trade that helps, if the node is in a crowded round. */
function improve(entry: Entry, seed: number): boolean {
  const { demands, peers, round } = entry;
  if (!demands.some(([demand]) => excessOf(demand, round) > 0)) return false;
  for (let attempt = 0; attempt < PARTNERS; attempt++) {
    const share = ((seed * PARTNERS + attempt) * GOLDEN_RATIO) % 1;
    const partner = peers[Math.floor(share * peers.length)];
    if (!partner || partner.round === round) continue;
    if (trade(entry, partner) < 0) return true;
    trade(entry, partner);
  }
  return false;
}

function entriesOf(width: number, context: PlanContext): Entry[] {
  const { queued } = context.inventory;
  const { cluster } = context.snapshot;
  const places = placesOf(queued, context);
  const [demands, classes] = [new Map<string, Demand>(), new Map<string, Entry[]>()];
  const entries = [...inOrder(queued, context)].map((machine, index): Entry => {
    const { tier, grace } = places.get(machine.key) ?? {};
    const name = `${machine.set} ${zoneOf(machine)} ${tier} ${grace}`;
    const peers = classes.get(name) ?? [];
    const own = [...budgetsOn(machine.node, cluster)].map(([key, pods]) => {
      const demand = demands.get(key) ?? { room: roomOf(key, cluster).whole, pods: 0, byRound: new Map() };
      demands.set(key, demand);
      demand.pods += pods;
      return [demand, pods] as const;
    });
    const entry = { key: machine.key, demands: own, peers, round: Math.floor(index / width) };
    classes.set(name, peers);
    peers.push(entry);
    count(entry, 1);
    return entry;
  });
  // Where a budget is too tight for any order, the best is an even share for each round.
  for (const demand of demands.values())
    demand.room = Math.max(demand.room, Math.ceil((demand.pods * width) / queued.size));
  return entries;
}

export function withRounds(context: PlanContext): Status {
  const { status, inventory, limits } = context;
  const width = widthOf(limits);
  if (status.rounds || width < 2 || inventory.queued.size <= width) return status;
  const entries = entriesOf(width, context);
  let trades = 0;
  for (let sweep = 0, before = -1; sweep < SWEEPS && trades > before; sweep++) {
    before = trades;
    entries.forEach((entry, index) => (trades += Number(improve(entry, sweep * entries.length + index))));
  }
  const rounds = trades > 0 ? entries.map(({ key, round }) => [key, round] as const) : [];
  return { ...status, rounds: Object.fromEntries(rounds) };
}
