// The queued nodes that may go in this pass, without a look at each of those that may not.
import type { Collection } from "../domain/collection";
import { zoneOf } from "../domain/snapshot";
import { isBeingUpgraded } from "../machines/machine";
import type { JoinedMachine } from "../machines/machine";
import type { PlanContext } from "./context";
import { inOrder } from "./order";

/** How many of the next nodes are compared for the one that competes least for budgets. */
const LOOKAHEAD = 8;

function keyOf({ key }: JoinedMachine): string {
  return key;
}

/** Whether a node in service may go depends only on these, so one of a kind answers for all. */
function kindOf(machine: JoinedMachine): string {
  return machine.serving ? `${machine.set} ${zoneOf(machine)} ${isBeingUpgraded(machine)}` : machine.key;
}

function compareRanks(a: readonly number[], b: readonly number[]): number {
  return a.map((value, index) => value - (b[index] ?? 0)).find((difference) => difference) ?? 0;
}

/** A node that `mayGo` refuses is dropped, since it will not go later in this pass either. */
export class Candidates {
  /** By zone and kind: one node of the kind, and how many have yet to come up. */
  private readonly kinds = new Map<string, Map<string, { sample: JoinedMachine; left: number }>>();
  private readonly kindOf: (machine: JoinedMachine) => string;
  private readonly rest: Iterator<JoinedMachine, undefined>;
  private front: JoinedMachine[] = [];

  constructor(
    machines: Collection<JoinedMachine>,
    private readonly mayGo: (machine: JoinedMachine) => boolean,
    context: PlanContext,
  ) {
    const { strategy } = context;
    // A strategy that is asked about each node may tell any two apart.
    this.kindOf = "checkCanSpare" in strategy || "leavesFirst" in strategy ? keyOf : kindOf;
    for (const { first: sample, size: left } of machines.groupBy(this.kindOf)) {
      if (!sample) continue;
      const kinds =
        this.kinds.get(zoneOf(sample)) ?? new Map<string, { sample: JoinedMachine; left: number }>();
      this.kinds.set(zoneOf(sample), kinds.set(this.kindOf(sample), { sample, left }));
    }
    this.rest = inOrder(machines, context, (zone) => this.isOpen(zone));
  }

  /** Of the first few that may go and are not `chosen`, the one with the lowest rank. The first difference decides. */
  best(
    chosen: ReadonlySet<JoinedMachine>,
    rankOf: (machine: JoinedMachine) => number[],
  ): JoinedMachine | undefined {
    const isLeft = (machine: JoinedMachine): boolean => !chosen.has(machine) && this.mayGo(machine);
    this.front = this.front.filter(isLeft);
    while (this.front.length < LOOKAHEAD) {
      const machine = this.rest.next().value;
      if (!machine) break;
      const kind = this.kinds.get(zoneOf(machine))?.get(this.kindOf(machine));
      if (kind) kind.left--;
      if (isLeft(machine)) this.front.push(machine);
    }
    return this.front
      .map((machine) => ({ machine, rank: rankOf(machine) }))
      .sort((a, b) => compareRanks(a.rank, b.rank))[0]?.machine;
  }

  private isOpen(zone: string): boolean {
    const kinds = this.kinds.get(zone);
    for (const [kind, { sample, left }] of kinds ?? []) {
      if (left > 0 && this.mayGo(sample)) return true;
      kinds?.delete(kind);
    }
    return false;
  }
}
