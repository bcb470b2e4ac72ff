// The planner's rules for a control-plane pool. Without facts, as for workers, none of them applies.
import type { TimedWait } from "../planner/decision";
import type { Member } from "../planner/member";
import type { Pass } from "../planner/pass";
import { MINUTE, SECOND } from "../domain/settings";
import { isOutOfEtcd, isSound, quorumObjection, troublesOf } from "../checks/control-plane";
import type { Trouble } from "../checks/control-plane";

/** A machine may join etcd before its Node registers, and one lost probe proves nothing. */
const ORPHAN_PATIENCE = 10 * SECOND;
/** The same for a member that has been announced, while a machine is still booting and may be about to run it. */
const JOINER_PATIENCE = 5 * MINUTE;
const SNAPSHOT_LIMIT = 15 * MINUTE;

function troublesIn({ world }: Pass): Trouble[] {
  return world.controlPlane ? troublesOf(world.controlPlane.report, world.state) : [];
}

function healthWait({ course }: Pass, cause: string, node?: string): TimedWait {
  const limit = {
    ms: course.spec.settings.joinTimeoutMs,
    fix: "mend it, or annotate its node with noderoll/replace",
  };
  return {
    key: `control plane ${node ?? ""}`,
    node,
    on: "gate",
    what: `a healthy control plane: ${cause}`,
    limit,
  };
}

/** It leaves because it is broken, or because a person said so, and not merely because it is outdated. */
function isMended({ name, reason, fresh }: Member, troubles: readonly Trouble[]): boolean {
  if (reason === "unhealthy" || reason === "never-joined" || reason === "requested") return true;
  return (
    (fresh || reason === "surplus") && reason !== undefined && troubles.some(({ node }) => node === name)
  );
}

function isArriving({ roster }: Pass): boolean {
  return (
    roster.groups.some(({ unlaunched }) => unlaunched > 0) ||
    roster.members.some(({ gap, reason, excused, skipped }) => gap && !reason && !excused && !skipped)
  );
}

function objectionTo(pass: Pass, member: Member): string | undefined {
  const facts = pass.world.controlPlane;
  if (!facts) return undefined;
  const troubles = troublesIn(pass);
  // Once its drain has begun, a node's own failure is no reason to keep it.
  const relevant = isMended(member, troubles)
    ? []
    : troubles.filter(({ node }) => !member.mark || node !== member.name);
  return relevant[0]?.text ?? quorumObjection(member.name, facts);
}

/** Whether the control plane can spare the node now. If not, the pass waits for that. */
export function canSpare(pass: Pass, member: Member): boolean {
  const objection = objectionTo(pass, member);
  if (objection) pass.sheet.wait(healthWait(pass, objection, member.name));
  return objection === undefined;
}

/** etcd admits no new member while one is down, so such a node must go before its replacement can come. */
export function leavesFirst(pass: Pass, member: Member): boolean {
  const facts = pass.world.controlPlane;
  return !!facts && isMended(member, troublesIn(pass)) && isOutOfEtcd(member.name, facts.report);
}

/** Asks for a snapshot, and returns true until there is one. It comes before any newer API server writes. */
function awaitsSnapshot(
  { world: { controlPlane }, course, sheet }: Pass,
  leaving: readonly Member[],
): boolean {
  if (!controlPlane?.report.etcd || controlPlane.hasSnapshot || course.givesBack || leaving.length === 0)
    return false;
  const from = controlPlane.report.etcd.members.find(isSound);
  if (from) sheet.act({ kind: "snapshot", from, why: "before the first replacement" });
  const limit = {
    ms: SNAPSHOT_LIMIT,
    fix: "see that etcd is healthy, and that NODEROLL_SNAPSHOT_DIR has room",
  };
  const problem = controlPlane.report.etcd.problem;
  sheet.wait({
    key: "snapshot",
    on: "gate",
    what: `a snapshot of etcd${problem ? `: ${problem}` : ""}`,
    limit,
  });
  return true;
}

/** Removes members that are down and have no Node, as after a lost instance. Returns whether any is left. */
function removeOrphans(pass: Pass): boolean {
  const { world, sheet } = pass;
  const members = world.controlPlane?.report.etcd?.members ?? [];
  const orphans = members.filter(({ name, problem }) => problem && !world.state.nodes.get(name));
  if (!members.some(isSound)) return false;
  for (const member of orphans) {
    const mayBeJoining = (member.learner || !member.name) && isArriving(pass);
    const since = world.controlPlane?.failingSince.get(member.id) ?? world.now;
    const dueAt = since + (mayBeJoining ? JOINER_PATIENCE : ORPHAN_PATIENCE);
    if (world.now < dueAt) sheet.wake(dueAt);
    else sheet.act({ kind: "remove-member", member, why: "it is down and has no node" });
    const what = `etcd member ${member.name || member.id}, which is down and has no node`;
    sheet.wait({ key: `orphan ${member.id}`, on: "gate", what });
  }
  return orphans.length > 0;
}

function mayLaunch(pass: Pass, leaving: readonly Member[]): boolean {
  const { roster, sheet } = pass;
  if (isArriving(pass)) return false;
  const troubles = troublesIn(pass);
  const mended = roster.members.filter((member) => isMended(member, troubles)).map(({ name }) => name);
  const upgrades = leaving.length > 0 && !leaving.some(({ name }) => mended.includes(name));
  const trouble = troubles.find(({ inEtcd, node }) => inEtcd || (upgrades && !mended.includes(node ?? "")));
  const wanted = leaving.length > 0 || roster.groups.some(({ ledger }) => ledger.expected < ledger.base);
  if (trouble && wanted && roster.inFlight.length === 0) sheet.wait(healthWait(pass, trouble.text));
  return trouble === undefined;
}

export interface Clearance {
  /** Whether a drain may begin. */
  readonly admits: boolean;
  /** How many machines may be launched in this pass. */
  readonly launches: number;
  /** The run is not over. */
  readonly busy: boolean;
}

/** `leaving`: the queued nodes that may leave at present. */
export function tendControlPlane(pass: Pass, leaving: readonly Member[]): Clearance {
  if (!pass.world.controlPlane) return { admits: true, launches: Infinity, busy: false };
  const admits = !awaitsSnapshot(pass, leaving);
  const busy = removeOrphans(pass);
  return { admits, launches: admits && mayLaunch(pass, leaving) ? 1 : 0, busy };
}
