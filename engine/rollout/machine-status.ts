// Carries each machine's phase over to the next pass, and counts those that are done or have vanished.
import type { PlanInput } from "../domain/goal";
import { entriesOf, lookUp, withChanges } from "../domain/sharded-map";
import type { MachineStatus, Status } from "../domain/status";
import { isLeaving } from "../machines/machine";
import type { Inventory, Machine } from "../machines/machine";
import { isStarting } from "../machines/phase";

function statusOf(
  machine: Machine,
  known: MachineStatus | undefined,
  now: number,
): MachineStatus | undefined {
  const { phase, mark, node } = machine;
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

export function withMachines(
  inventory: Inventory,
  { status, snapshot: { now, cluster } }: PlanInput,
): Status {
  const changes: [string, MachineStatus | undefined][] = [];
  let { done, vanished, longestDepartureMs } = status;
  const finish = ({ leavingSince = now, kept }: MachineStatus): void => {
    done++;
    if (!kept) longestDepartureMs = Math.max(longestDepartureMs, now - leavingSince);
  };

  let found = 0;
  for (const machine of inventory.machines) {
    const known = lookUp(status.machines, machine.key);
    const next = statusOf(machine, known, now);
    if (known) found++;
    if (next === known) continue;
    changes.push([machine.key, next]);
    if (known?.phase.name === "Upgrading" && !machine.mark && machine.current) finish(known);
    if (known && isStarting(known.phase) && machine.phase.name === "InService") vanished = 0;
  }

  const entries = cluster.memo.get("machine entries", status.machines, [], () => entriesOf(status.machines));
  if (found < entries.length) {
    const present = new Set(inventory.machines.map(({ key }) => key));
    const terminating = new Set(inventory.terminating.map(({ key }) => key));
    let lostOne = false;
    for (const [key, known] of entries) {
      if (present.has(key) || (known.leavingSince !== undefined && terminating.has(key))) continue;
      changes.push([key, undefined]);
      if (known.leavingSince === undefined) lostOne ||= isStarting(known.phase);
      else if (known.phase.name !== "Provisioning") finish(known);
    }
    // Several that go at once, as in a scale-in, have one cause.
    if (lostOne) vanished++;
  }
  if (changes.length === 0) return status;
  return { ...status, machines: withChanges(status.machines, changes), done, vanished, longestDepartureMs };
}
