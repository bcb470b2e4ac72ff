// Which queued nodes are cordoned now: the sliding window.
import type { Node } from "../domain/objects";
import { canSpare, leavesFirst } from "../control-plane/planning";
import { blockedWait } from "../drain/waits";
import type { Trust } from "./canary";
import { clusterSlotWait, drainsInCluster, unreadyClusterWait } from "./gates";
import { holdsData, isBroken } from "./member";
import type { Member } from "./member";
import { inOrder, loadOf, Tier, tierOf } from "./order";
import type { Load } from "./order";
import type { Pass } from "./pass";
import type { Recovery } from "./recovery";

/** How many of the next nodes are compared for the one that competes least for budgets. */
const LOOKAHEAD = 8;

interface Choice {
  readonly member: Member;
  readonly cost: readonly number[];
}

/** Counts working nodes against the size, per group and for the pool, as nodes are taken out. */
class Cover {
  private readonly spare = new Map<string, number>();
  private readonly zones = new Map<string, number>();
  private total = 0;
  private brokenQueued = 0;
  /** Zones with a node that is on its way out or in. */
  private readonly changing = new Set<string>();
  /** The surge is used up, and no machine is on its way in. */
  private readonly full: boolean;

  constructor(private readonly pass: Pass) {
    for (const { group, ledger, members } of pass.roster.groups) {
      // A node that was down already is not held against us, unless it is about to be repaired.
      const standing = members.filter(
        ({ mark, gap, excused, reason, changesAt }) => !mark && (!gap || (excused && !reason && !changesAt)),
      );
      this.spare.set(group.id, standing.length - ledger.base);
      this.total += standing.length - ledger.base;
      for (const { instance } of standing) this.zones.set(instance.zone, this.standingIn(instance.zone) + 1);
    }
    const { roster, limits } = pass;
    this.brokenQueued = roster.queued.filter(({ gap }) => gap).length;
    const arriving = roster.members.filter(({ fresh, gap, reason }) => fresh && gap && !reason);
    for (const { instance } of [...roster.inFlight, ...arriving]) this.changing.add(instance.zone);
    this.full = arriving.length === 0 && roster.members.length >= limits.size + limits.surge;
  }

  get exhausted(): boolean {
    return this.total + this.brokenQueued + this.pass.limits.unavailable < 1 && this.brokenQueued === 0;
  }

  standingIn(zone: string): number {
    return this.zones.get(zone) ?? 0;
  }

  /** In a group that spans zones: the node can go and leave its zone no smaller than it began. */
  sparesZone({ gap, instance: { zone } }: Member): boolean {
    return !!gap || this.standingIn(zone) > (this.pass.world.run.zoneSizes?.[zone] ?? Infinity);
  }

  allows({ gap, group, instance, fresh, reason }: Member): boolean {
    const { unavailable } = this.pass.limits;
    // Taking out a node that does not work costs no capacity. One that once served waits for its
    // replacement all the same, so that its pods have somewhere to go, unless none can come before it goes.
    if (gap)
      return fresh || this.full || reason === "surplus" || this.total + this.brokenQueued - 1 >= -unavailable;
    if (this.total - 1 < -unavailable) return false;
    if ((this.spare.get(group.id) ?? 0) >= 1) return true;
    // Pods that are tied to a zone need one node there.
    if (this.standingIn(instance.zone) <= 1 && this.changing.has(instance.zone)) return false;
    const missing = [...this.spare.values()].reduce((sum, spare) => sum + Math.max(0, -spare), 0);
    return missing < unavailable;
  }

  take({ gap, group, instance }: Member): void {
    if (gap) {
      this.brokenQueued--;
      return;
    }
    this.total--;
    this.changing.add(instance.zone);
    this.spare.set(group.id, (this.spare.get(group.id) ?? 0) - 1);
    this.zones.set(instance.zone, this.standingIn(instance.zone) - 1);
  }
}

/** The queued nodes that the course and the settings let leave at present. */
export function eligible({ course, roster }: Pass): readonly Member[] {
  if (course.admits === "none") return [];
  if (course.admits === "broken") return roster.queued.filter(isBroken);
  if (!course.spec.settings.oneZoneAtATime) return roster.queued;
  const zoneOf = (members: readonly Member[]): string | undefined =>
    members
      .filter((member) => !isBroken(member))
      .map(({ instance }) => instance.zone)
      .sort()[0];
  // Blue-green keeps drained nodes, which must not hold their zone's turn for ever.
  const busy = course.spec.settings.strategy === "blue-green" ? undefined : zoneOf(roster.inFlight);
  // Extra machines hold the surge, so their zone cannot wait for another's turn.
  const overfull = roster.groups.filter(({ members, ledger }) => members.length > ledger.base);
  const zone =
    busy ??
    zoneOf(roster.queued.filter(({ reason }) => reason === "surplus")) ??
    zoneOf(roster.queued.filter((it) => overfull.some(({ group }) => group === it.group))) ??
    zoneOf(roster.queued);
  return roster.queued.filter((member) => isBroken(member) || member.instance.zone === zone);
}

/** Lower is better. The first difference decides. */
function cost(
  pass: Pass,
  member: Member,
  cover: Cover,
  busy: ReadonlyMap<string, number>,
  canary: boolean,
): number[] {
  const { course, world } = pass;
  if (!member.node) return [];
  const { budgets, longGrace } = loadOf(member.node, course, world);
  let contention = 0;
  let closed = 0;
  for (const [key, count] of budgets) {
    contention += Math.min(count, busy.get(key) ?? 0);
    const shut = world.state.budgets.get(key)?.disruptionsAllowed === 0 && !world.memory.evictions.has(key);
    if (shut) closed = 1;
  }
  const { zone } = member.instance;
  return [
    tierOf(member, course, world),
    closed,
    // The zone that has gained most is where a replacement has landed.
    (world.run.zoneSizes?.[zone] ?? 0) - cover.standingIn(zone),
    canary ? longGrace : -longGrace,
    contention,
  ];
}

function cheaper(a: readonly number[], b: readonly number[]): boolean {
  return (a.map((value, i) => value - (b[i] ?? 0)).find(Boolean) ?? 0) < 0;
}

/** The cheapest of the first few that may go. Those that may not are dropped, since they will not later either. */
function cheapestOf(
  queue: Set<Member>,
  mayGo: (member: Member) => boolean,
  costOf: (member: Member) => number[],
): Choice | undefined {
  let best: Choice | undefined;
  let compared = 0;
  for (const member of queue) {
    if (!mayGo(member)) queue.delete(member);
    else {
      const price = costOf(member);
      if (!best || cheaper(price, best.cost)) best = { member, cost: price };
      if (++compared === LOOKAHEAD) break;
    }
  }
  return best;
}

function openSlots(pass: Pass, taken: number): number {
  const { limits, roster, course, world, sheet } = pass;
  const slots = Math.max(limits.surge, limits.unavailable) - taken;
  const most = course.spec.settings.maxClusterDrains;
  if (most === undefined || slots <= 0) return slots;
  const drains = drainsInCluster(world.state);
  if (drains.length >= most && roster.inFlight.length === 0) sheet.wait(clusterSlotWait(course, drains));
  return Math.min(slots, most - drains.length);
}

/** How many outdated nodes the trust in the revision lets go now. */
function outdatedSlots(pass: Pass, trust: Trust, recovery: Recovery): number {
  const { roster, limits, course } = pass;
  const newcomers = roster.members.some(
    ({ current, gap, reason, excused }) => current && gap && !reason && !excused,
  );
  const launching =
    newcomers || roster.groups.some(({ unlaunched, group }) => unlaunched > 0 && !group.launchError);
  if (!trust.proven && (limits.unavailable === 0 || launching)) return 0;
  if (course.spec.settings.strategy === "blue-green" && course.replaces === "all") {
    const green = roster.members.filter(({ reason, gap, excused }) => !reason && (!gap || excused));
    if (green.length < roster.size && limits.unavailable === 0) return 0;
  }
  return trust.width - roster.inFlight.filter(({ reason }) => reason === "outdated").length - recovery.owing;
}

/** The pods of a node that is down are lost already, but its disk is not. Outside a group that must go, it is skipped instead. */
function blockerOf({ course, world }: Pass, member: Member, node: Node): Load["blocker"] {
  if (!isBroken(member)) return loadOf(node, course, world).blocker;
  return course.retiring.groups.has(member.group.id) && holdsData(node, course, world)
    ? { loss: "is down, and holds a node-local volume", setting: "localVolumes" }
    : undefined;
}

export function admit(pass: Pass, trust: Trust, recovery: Recovery): void {
  const { course, world, roster, sheet, marks } = pass;
  const cover = new Cover(pass);
  const waiting = cover.exhausted ? eligible(pass).filter((it) => leavesFirst(pass, it)) : eligible(pass);
  if (waiting.length === 0) return;
  let slots = openSlots(pass, roster.inFlight.length + recovery.owing);
  // The drains that fill the window may be waiting for pods that are stuck on a dead node.
  const rescuing = slots <= 0 && waiting.some(isBroken);
  if (rescuing) slots = openSlots(pass, roster.inFlight.filter(isBroken).length);
  let outdatedLeft = outdatedSlots(pass, trust, recovery);
  const unready = unreadyClusterWait(pass);
  if (unready) sheet.wait(unready);
  const cautious = rescuing || !!unready || (recovery.failing && course.phase !== "rolling-back");
  const mayGo = (member: Member): boolean =>
    (member.reason !== "outdated" || outdatedLeft > 0) &&
    (!cautious || isBroken(member)) &&
    (cover.allows(member) || leavesFirst(pass, member)) &&
    canSpare(pass, member);
  if (slots <= 0 || !waiting.some(mayGo)) return;

  const busy = new Map<string, number>();
  const occupy = ({ node }: Member): void => {
    for (const [key, count] of node ? loadOf(node, course, world).budgets : [])
      busy.set(key, (busy.get(key) ?? 0) + count);
  };
  roster.inFlight.forEach(occupy);
  const queue = new Set(inOrder(waiting, course, world));
  // Volumes cannot leave their zone, so a node whose replacement is up goes before any whose replacement is not.
  const covered = new Set(world.run.zoneSizes ? queue : []);
  for (; slots > 0; slots--) {
    const canary =
      course.replaces === "all" &&
      !world.run.trusted &&
      !roster.inFlight.some((it) => it.name === world.run.canary);
    const costOf = (member: Member): number[] => cost(pass, member, cover, busy, canary);
    const best =
      cheapestOf(covered, (it) => cover.sparesZone(it) && mayGo(it), costOf) ??
      cheapestOf(queue, mayGo, costOf);
    const node = best?.member.node;
    if (!best || !node) return;
    const { member } = best;
    const blocker = blockerOf(pass, member, node);
    if (blocker) return sheet.wait(blockedWait(pass, blocker, node));
    // Draining our own node ends this process, so everything else must be done by then.
    if (best.cost[0] === Tier.ownNode && (roster.inFlight.length > 0 || busy.size > 0)) return;
    marks.startDrain(node, member.reason ?? "outdated", world.now);
    if (member.reason === "outdated") {
      outdatedLeft--;
      // A dead node's pods were down already, so their fate says nothing of the revision.
      if (canary && !sheet.run?.canary && !isBroken(member))
        sheet.run = { ...sheet.run, canary: member.name };
    }
    queue.delete(member);
    covered.delete(member);
    cover.take(member);
    occupy(member);
  }
}
