// Adds the rules of a control plane to a pool's strategy. Without facts, as in a forecast, only the limits apply.
import { PASS, pending } from "../checks/check";
import type { Check } from "../checks/check";
import { isOutOfEtcd, isSound, quorumObjection, troublesOf } from "../checks/control-plane";
import type { Trouble } from "../checks/control-plane";
import type { Collection } from "../domain/collection";
import type { ControlPlaneFacts } from "../domain/control-plane";
import type { Decision } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import { MINUTE, SECOND } from "../domain/settings";
import { reasonOf } from "../machines/machine";
import type { Inventory, JoinedMachine, Machine } from "../machines/machine";
import type { Clearance, Strategy } from "./strategy";

/** A machine may join etcd before its Node registers, and one lost probe proves nothing. */
const ORPHAN_DELAY = 10 * SECOND;
/** The same for a member that has been announced, while a machine is still booting and may be about to run it. */
const JOINER_DELAY = 5 * MINUTE;

function troublesIn({ snapshot: { controlPlane, cluster } }: PlanInput): Trouble[] {
  return controlPlane ? troublesOf(controlPlane.report, cluster) : [];
}

/** It leaves because it is broken, or because a person said so, and not merely because it is outdated. */
function isRepair(machine: Machine, troubles: readonly Trouble[]): boolean {
  const reason = reasonOf(machine);
  if (reason === "unhealthy" || reason === "never-joined" || reason === "requested") return true;
  const isDispensable =
    reason !== undefined && (machine.isNew || reason === "surplus" || machine.health.name === "Dead");
  return isDispensable && troubles.some(({ node }) => node === machine.name);
}

function isArriving({ sets, arriving }: Inventory): boolean {
  return arriving.length > 0 || sets.some(({ unlaunched }) => unlaunched > 0);
}

function checkCanSpare(machine: Machine, input: PlanInput): Check {
  const facts = input.snapshot.controlPlane;
  if (!facts) return PASS;
  const troubles = troublesIn(input);
  // Once its drain has begun, a node's own failure is no reason to keep it.
  const relevant = isRepair(machine, troubles)
    ? []
    : troubles.filter(({ node }) => !machine.mark || node !== machine.name);
  const cause = relevant[0]?.text ?? quorumObjection(machine.name, facts);
  return cause === undefined ? PASS : pending({ for: "control-plane", node: machine.name, cause });
}

/** etcd admits no new member while one is down, so such a node must go before its replacement can come. */
function leavesFirst(machine: Machine, input: PlanInput): boolean {
  const facts = input.snapshot.controlPlane;
  return !!facts && isRepair(machine, troublesIn(input)) && isOutOfEtcd(machine.name, facts.report);
}

/** A backup of etcd comes before any newer API server writes. */
function backUp(
  { report: { etcd }, hasBackup }: ControlPlaneFacts,
  next: readonly Machine[],
  { goal }: PlanInput,
): Decision[] {
  if (!etcd || hasBackup || goal.givesBack || next.length === 0) return [];
  const from = etcd.members.find(isSound);
  return [
    ...(from ? [{ kind: "back-up-etcd", from } as const] : []),
    { for: "etcd-backup", problem: etcd.problem },
  ];
}

/** Removes members that are down and have no Node, as after a lost instance. */
function removeOrphans(
  { report, failingSince }: ControlPlaneFacts,
  inventory: Inventory,
  { snapshot }: PlanInput,
): Decision[] {
  const members = report.etcd?.members ?? [];
  if (!members.some(isSound)) return [];
  return members
    .filter(({ name, problem }) => problem && !snapshot.cluster.nodes.get(name))
    .flatMap((member): Decision[] => {
      const mayBeJoining = (member.learner || !member.name) && isArriving(inventory);
      const until =
        (failingSince.get(member.id) ?? snapshot.now) + (mayBeJoining ? JOINER_DELAY : ORPHAN_DELAY);
      const wait = { for: "etcd-orphan", member: member.name || member.id } as const;
      return snapshot.now < until ? [{ ...wait, until }] : [wait, { kind: "remove-member", member }];
    });
}

/** What keeps another member from joining. An upgrade needs the whole control plane healthy; a repair only etcd. */
function obstacleToLaunch(
  { machines }: Inventory,
  next: readonly Machine[],
  input: PlanInput,
): Trouble | undefined {
  const troubles = troublesIn(input);
  const repaired = machines
    .toArray()
    .filter((machine) => isRepair(machine, troubles))
    .map(({ name }) => name);
  const upgrades = next.length > 0 && !next.some(({ name }) => repaired.includes(name));
  return troubles.find(({ inEtcd, node }) => inEtcd || (upgrades && !repaired.includes(node ?? "")));
}

function clear(inventory: Inventory, candidates: Collection<JoinedMachine>, input: PlanInput): Clearance {
  const next = candidates.toArray();
  const facts = input.snapshot.controlPlane;
  if (!facts) return { decisions: [], drains: true, launches: Infinity, busy: false };
  const backup = backUp(facts, next, input);
  const orphans = removeOrphans(facts, inventory, input);
  const isFree = backup.length === 0 && !isArriving(inventory);
  const obstacle = isFree ? obstacleToLaunch(inventory, next, input) : undefined;
  const wantsLaunch = next.length > 0 || inventory.sets.some(({ set, size }) => set.ledger.expected < size);
  const isBlocked = obstacle && wantsLaunch && inventory.inFlight.length === 0;
  return {
    decisions: [
      ...backup,
      ...orphans,
      ...(isBlocked ? [{ for: "control-plane", cause: obstacle.text } as const] : []),
    ],
    drains: backup.length === 0,
    launches: isFree && !obstacle ? 1 : 0,
    busy: orphans.length > 0,
  };
}

export function forControlPlane(strategy: Strategy): Strategy {
  return { ...strategy, mostAtOnce: 1, neverDrainsFirst: true, clear, checkCanSpare, leavesFirst };
}
