// Carries each machine's phase over to the next pass, and counts those that are done or have vanished.
import type { PlanInput } from "../domain/goal";
import { changedKeys, lookUp, withChanges } from "../domain/sharded-map";
import type { MachineStatus, Status } from "../domain/status";
import { isLeaving } from "../machines/machine";
import type { Inventory, Machine } from "../machines/machine";
import { isStarting } from "../machines/phase";

function statusOf(machine: Machine, now: number): MachineStatus | undefined {
  const { phase, mark, node, recorded: known } = machine;
  const upgraded = phase.name === "Upgrading" || (known?.upgraded ?? false);
  if (phase.name === "InService" && !upgraded && !machine.isNew) return undefined;
  const isOnItsWay = mark !== undefined || phase.name === "Terminating" || (!node && isLeaving(machine));
  const leavingSince = isOnItsWay ? (known?.leavingSince ?? now) : undefined;
  const kept = (isOnItsWay && (mark?.standby ?? known?.kept)) || undefined;
  const isSame =
    known?.phase === phase &&
    known.upgraded === upgraded &&
    known.leavingSince === leavingSince &&
    known.kept === kept;
  return isSame ? known : { phase, upgraded, leavingSince, kept };
}

/** The keys in the status whose machines have left the inventory. */
function missingFrom({ machines }: Inventory, { status, snapshot: { cluster } }: PlanInput): string[] {
  const recorded = status.machines;
  type Seen = { machines: Inventory["machines"]; recorded: typeof recorded; missing: string[] };
  return cluster.memo.update("missing machines", status.run, [], (last: Seen | undefined): Seen => {
    const gone = last
      ? machines.changesSince(last.machines).flatMap(({ key, after }) => (after ? [] : key))
      : [];
    const suspects = new Set([
      ...(last?.missing ?? []),
      ...gone,
      ...changedKeys(last?.recorded ?? {}, recorded),
    ]);
    return {
      machines,
      recorded,
      missing: [...suspects].filter((key) => lookUp(recorded, key) && !machines.get(key)),
    };
  }).missing;
}

export function withMachines(inventory: Inventory, input: PlanInput): Status {
  const { status, snapshot } = input;
  const { now } = snapshot;
  const changes: [string, MachineStatus | undefined][] = [];
  let { done, vanished, longestDepartureMs } = status;
  const finish = ({ leavingSince = now, kept }: MachineStatus): void => {
    done++;
    if (!kept) longestDepartureMs = Math.max(longestDepartureMs, now - leavingSince);
  };

  for (const machine of inventory.changing) {
    const known = machine.recorded;
    const next = statusOf(machine, now);
    if (next === known) continue;
    changes.push([machine.key, next]);
    if (known?.phase.name === "Upgrading" && !machine.mark && machine.current) finish(known);
    if (known && isStarting(known.phase) && machine.phase.name === "InService") vanished = 0;
  }

  let lostOne = false;
  for (const key of missingFrom(inventory, input)) {
    const known = lookUp(status.machines, key);
    if (!known || (known.leavingSince !== undefined && snapshot.machines.get(key)?.terminatedBy)) continue;
    changes.push([key, undefined]);
    if (known.leavingSince === undefined) lostOne ||= isStarting(known.phase);
    else if (known.phase.name !== "Provisioning") finish(known);
  }
  // Several that go at once, as in a scale-in, have one cause.
  if (lostOne) vanished++;
  if (changes.length === 0) return status;
  return { ...status, machines: withChanges(status.machines, changes), done, vanished, longestDepartureMs };
}
