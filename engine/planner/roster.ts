// The pool's machines, each matched with its Node and sorted into those that stay and those that leave.
import type { Node } from "../domain/objects";
import { upgradePodOn } from "./in-place";
import { TERMINATING } from "../domain/marks";
import type { Group, Instance } from "../ports/cloud";
import type { Ledger } from "../domain/records/journal";
import { countOf } from "../domain/settings";
import { limitsOf } from "./limits";
import { exemption, isBroken, isOutdated, isPrecious, judge, upgradesInPlace } from "./member";
import type { Member } from "./member";
import { isSealed } from "./node-marks";
import { loadOf } from "./order";
import { machineKey } from "./world";
import type { Course, World } from "./world";

export interface GroupRoster {
  readonly group: Group;
  readonly ledger: Ledger;
  readonly members: readonly Member[];
  readonly terminating: readonly { readonly instance: Instance; readonly node?: Node }[];
  /** Launches that the cloud owes us. */
  readonly unlaunched: number;
}

export interface Roster {
  readonly groups: readonly GroupRoster[];
  readonly members: readonly Member[];
  /** Leaving and cordoned, longest first. */
  readonly inFlight: readonly Member[];
  /** Leaving, with a Node, and not yet touched. */
  readonly queued: readonly Member[];
  /** UIDs of the Nodes that belong to an instance. */
  readonly matched: ReadonlySet<string>;
  /** The size without surge. */
  readonly size: number;
}

const nodeIndexes = new WeakMap<object, { generation: number; nodes: Map<string, Node> }>();

function nodesByInstance({ state, instanceIdOf }: World): Map<string, Node> {
  const known = nodeIndexes.get(instanceIdOf);
  if (known?.generation === state.nodes.generation) return known.nodes;
  const nodes = new Map<string, Node>();
  for (const node of state.nodes.values()) {
    const id = instanceIdOf(node.providerId ?? node.name);
    if (id !== undefined && node.createdAt >= (nodes.get(id)?.createdAt ?? 0)) nodes.set(id, node);
  }
  nodeIndexes.set(instanceIdOf, { generation: state.nodes.generation, nodes });
  return nodes;
}

/** A Node sealed for an earlier machine of the same name is not this machine's. */
function nodeOf(instance: Instance, nodes: Map<string, Node>): Node | undefined {
  const node = nodes.get(instance.id);
  const sealedFor = node?.annotations[TERMINATING];
  const inherited =
    sealedFor?.includes("#") && instance.state !== "terminating" && sealedFor !== machineKey(instance);
  return inherited ? undefined : node;
}

/** Many nodes down at once is more likely the network than the nodes, and replacing them would add harm. */
function stopRepairOfOutage(members: readonly Member[], size: number, course: Course, world: World): void {
  const down = members.filter(
    (member) => isBroken(member) && !member.fresh && (member.node ?? member.reason),
  );
  const most = Math.max(1, countOf(course.spec.settings.repairMaxUnhealthy, size, "up"));
  if (down.length <= most || !world.established) return;
  for (const member of down) {
    if (member.mark || (member.reason !== "unhealthy" && member.reason !== "never-joined")) continue;
    member.reason = isOutdated(member, course) ? "outdated" : undefined;
    if (member.reason) continue;
    member.skipped = `${down.length} of ${size} nodes are down, more than rollout.repairMaxUnhealthy allows`;
  }
}

function chooseSurplus({ members, ledger }: GroupRoster, course: Course, world: World): void {
  const staying = members.filter((member) => !member.reason || upgradesInPlace(member, course));
  const excess = staying.length - ledger.base;
  if (excess <= 0) return;
  const { givesBack } = course;
  const begun = (member: Member): boolean => member.mark?.reason === "surplus";
  const pods = ({ node }: Member): number => (node ? loadOf(node, course, world).pods : 0);
  const candidates = staying.filter((member) => {
    // While the size is in doubt, the extra machines may be an autoscaler's.
    if (ledger.doubt && !begun(member)) return false;
    if (!givesBack || givesBack.movesPods) return true;
    return givesBack.revision !== undefined && member.revision === givesBack.revision && pods(member) === 0;
  });
  const rank = (member: Member): number[] => [
    begun(member) ? 0 : 1,
    !isBroken(member) && isPrecious(member, course, world) ? 1 : 0,
    member.node ? 1 : 0,
    member.gap ? 0 : 1,
    (givesBack ? member.revision === givesBack.revision : !member.current) ? 0 : 1,
    member.node ? loadOf(member.node, course, world).tier : 0,
    pods(member),
  ];
  const ranked = candidates.map((member) => ({ member, rank: rank(member) }));
  ranked.sort((a, b) => a.rank.map((value, i) => value - (b.rank[i] ?? 0)).find(Boolean) ?? 0);
  // A stop must not leave fewer nodes in service than the size, as it would beside one that is down or cordoned.
  const inService = (member: Member): boolean =>
    !member.gap && (begun(member) || !member.node?.unschedulable);
  let spare = givesBack ? staying.filter(inService).length - ledger.base : Infinity;
  for (const { member } of ranked.slice(0, excess)) {
    if (inService(member) && spare-- <= 0) break;
    // No working node can be spared in its place, so the pool stays larger until it is back or given up.
    const kept =
      isBroken(member) && !course.retiring.groups.has(member.group.id) && exemption(member, course, world);
    if (kept) {
      member.skipped = kept;
      continue;
    }
    member.reason = "surplus";
    member.skipped = undefined;
  }
}

/** Past its new ceiling, and with no surge left over from another revision: its canary gets room of its own. */
export function isShrinking(members: readonly Member[], ceiling: number): boolean {
  return members.length > ceiling && members.every(({ revision }) => revision === members[0]?.revision);
}

function awaitsReplacement({ reason, node, fresh, current }: Member): boolean {
  return !!reason && reason !== "surplus" && !!node && !isSealed(node) && !(fresh && current);
}

/**
 * Outdated machines can fill the whole surge: after a shrink, or when the target changed in mid-rollout. No
 * node may be replaced before new ones are up, so as many of the extra ones as are in the way simply leave.
 */
function makeRoomForNew(groups: readonly GroupRoster[], size: number, course: Course, world: World): void {
  const { surge } = limitsOf(course.spec, size);
  if (surge === 0 || course.replaces === "none") return;
  const blueGreen = course.spec.settings.strategy === "blue-green" && course.replaces === "all";
  let [coming, room] = [0, size + surge];
  for (const { members, unlaunched } of groups) {
    coming += unlaunched;
    room -= unlaunched;
    for (const member of members) {
      // A new machine that failed is a failure to report, not something in the way.
      if (member.current && (!member.reason || member.fresh)) coming++;
      if (!member.reason || awaitsReplacement(member)) room--;
    }
  }
  const lacking = (blueGreen ? size : 1) - coming;
  if (lacking <= Math.max(0, room)) return;
  if (
    !blueGreen &&
    isShrinking(
      groups.flatMap(({ members }) => members),
      size + surge,
    )
  )
    return;
  const rank = ({ mark, gap, node }: Member): number => {
    if (mark?.reason === "surplus") return -3;
    if (gap || !node) return -2;
    const { tier, pods } = loadOf(node, course, world);
    return mark ? -1 : tier * 1000 + pods;
  };
  const extra = groups.flatMap(({ members, ledger }) =>
    members
      .filter(awaitsReplacement)
      .sort((a, b) => rank(a) - rank(b))
      .slice(
        0,
        Math.max(0, members.filter((it) => !it.reason || awaitsReplacement(it)).length - ledger.base),
      ),
  );
  for (const member of extra.sort((a, b) => rank(a) - rank(b)).slice(0, lacking - room))
    member.reason = "surplus";
}

function settleReason(member: Member, course: Course, world: World): void {
  const { node, mark } = member;
  if (node && isSealed(node)) return;
  // An upgrade that is running on the node is seen through, whatever the course is now, unless the node has died.
  const upgrade = node && mark && member.reason !== "unhealthy" && upgradePodOn(node, world);
  if (upgrade && (upgrade.phase !== "Failed" || member.reason)) {
    member.reason = "outdated";
  } else if (
    mark &&
    mark.reason !== "surplus" &&
    course.givesBack?.finishesDrains &&
    course.spec.settings.strategy !== "in-place"
  ) {
    member.reason = mark.reason;
  } else if (course.retiring.groups.has(member.group.id)) {
    member.reason = undefined;
  } else if (member.reason) {
    member.skipped = exemption(member, course, world);
    if (member.skipped) member.reason = undefined;
  }
}

export function takeRoster(course: Course, world: World): Roster {
  const nodes = nodesByInstance(world);
  const matched = new Set<string>();
  const groups = world.groups.map((group): GroupRoster => {
    const members: Member[] = [];
    const terminating = [];
    for (const instance of group.instances) {
      const node = nodeOf(instance, nodes);
      if (node) matched.add(node.uid);
      if (instance.state === "terminating" || world.memory.terminated.has(machineKey(instance))) {
        terminating.push({ instance, node });
      } else if (instance.state !== "parked") {
        const tooLate = world.memory.doomed.has(machineKey(instance));
        members.push(judge(group, instance, tooLate ? undefined : node, course, world));
      }
    }
    const ledger = world.ledgers.get(group.id) ?? { base: group.desired, expected: group.desired };
    return { group, ledger, members, terminating, unlaunched: Math.max(0, ledger.expected - members.length) };
  });
  const members = groups.flatMap((group) => group.members);
  const size = groups.reduce((sum, { ledger }) => sum + ledger.base, 0);
  stopRepairOfOutage(members, size, course, world);
  for (const member of members) settleReason(member, course, world);
  for (const group of groups) chooseSurplus(group, course, world);
  makeRoomForNew(groups, size, course, world);
  const leaving = members.filter(({ reason, node }) => reason && node);
  const begun = ({ mark, node }: Member): boolean => !!mark || (!!node && isSealed(node));
  const inFlight = leaving.filter(begun).sort((a, b) => (a.mark?.since ?? 0) - (b.mark?.since ?? 0));
  return { groups, members, inFlight, queued: leaving.filter((member) => !begun(member)), matched, size };
}
