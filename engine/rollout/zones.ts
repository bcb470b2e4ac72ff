// Volumes cannot follow their pods to another zone, so a group that spans zones must end with as many nodes in
// each as it began with. noderoll's own groups have one zone each.
import type { Vacancies } from "../domain/cloud";
import type { PlanInput } from "../domain/goal";
import type { Status } from "../domain/status";
import { isTerminated } from "../machines/machine";
import type { Inventory, Machine, SetInventory } from "../machines/machine";
import type { PlanContext } from "./context";
import { eligible, inOrder, Tier, tierOf } from "./order";

function countByZone(machines: readonly Machine[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { instance } of machines) counts[instance.zone] = (counts[instance.zone] ?? 0) + 1;
  return counts;
}

/** Notes each zone's size at the start, since later the surge cannot be told from the other machines. */
export function withZoneSizes(
  { sets, machines, queued, size }: Inventory,
  { spec, status }: PlanInput,
): Status {
  if (status.zoneSizes || spec.size.kind !== "adopted" || queued.length === 0) return status;
  if (!sets.some((set) => Object.keys(countByZone(set.machines)).length > 1)) return status;
  // A surge that an earlier run has left is the newest machines.
  const byAge = machines.toSorted((a, b) => (a.instance.launchedAt ?? 0) - (b.instance.launchedAt ?? 0));
  return { ...status, zoneSizes: countByZone(byAge.slice(0, size)) };
}

/** The set's leaving nodes that have no replacement in their zone yet, in the order in which they go. */
function unreplacedIn({ machines }: SetInventory, context: PlanContext): Machine[] {
  const { spec, status, strategy, inventory } = context;
  const inTurn =
    spec.settings.oneZoneAtATime &&
    !strategy.sideBySide &&
    countByZone([...eligible(context), ...inventory.inFlight]);
  const staying = countByZone(inventory.machines.filter((machine) => !isTerminated(machine)));
  const next = machines.filter(
    (machine) => isTerminated(machine) && (!inTurn || machine.instance.zone in inTurn),
  );
  const queued = inOrder(
    next.filter(({ mark }) => !mark),
    context,
  );
  // The replacements that a zone has belong to the first of its nodes to go, so the count starts at the last.
  return [...next.filter(({ mark }) => mark), ...queued]
    .reverse()
    .filter(({ instance: { zone } }) => {
      staying[zone] = (staying[zone] ?? 0) + 1;
      return staying[zone] <= (status.zoneSizes?.[zone] ?? Infinity);
    })
    .reverse();
}

/** Where the set's next launches may land: beside the nodes that go next, or others that could go as soon. */
export function vacanciesIn(set: SetInventory, launches: number, context: PlanContext): Vacancies {
  const unreplaced = unreplacedIn(set, context);
  const tier = (machine: Machine): number => (machine.mark ? Tier.broken : tierOf(machine, context));
  const last = unreplaced[set.unlaunched + launches - 1];
  return countByZone(last ? unreplaced.filter((machine) => tier(machine) <= tier(last)) : unreplaced);
}
