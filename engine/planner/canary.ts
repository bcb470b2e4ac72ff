// How far the new revision is trusted. First one node must come up on it. Then the pods of one drained
// node must run on it, through the soak. In blue-green, the soak comes after every node has been drained.
import { isFollowed } from "../pods/classify";
import { isBroken } from "./member";
import type { Member } from "./member";
import { loadOf } from "./order";
import type { Pass } from "./pass";
import type { Recovery } from "./recovery";

export interface Trust {
  /** Some node has passed the proof on this revision. */
  readonly proven: boolean;
  /** How many outdated nodes may be on their way out at once. */
  readonly width: number;
  /** Drained nodes are kept, so that going back needs no boot. */
  readonly keepsDrained: boolean;
}

/** Pods may never choose the new nodes, as when those have a new taint, so the search for proof must end. */
const MOST_CANARIES = 3;

function isDrained(pass: Pass, { node }: Member): boolean {
  return !node || loadOf(node, pass.course, pass.world).pods === 0;
}

function isWorkingOutdated(member: Member): boolean {
  return member.reason === "outdated" && !isBroken(member);
}

/** Whether the node has, or had until its drain, a workload whose recovery will tell of the revision. */
function hasWorkload({ world: { state, run } }: Pass, node: string): boolean {
  if (run.inconclusive?.includes(node)) return false;
  return (
    state.podsByNode.get(node).some((pod) => isFollowed(pod, state)) ||
    Object.values(run.displaced).some((it) => it.node === node)
  );
}

function canaryOf(pass: Pass): string | undefined {
  const { world, roster } = pass;
  // A drain that began under an earlier target, or whose start was never stored, stands in.
  const named = world.run.canary ?? roster.inFlight.find(isWorkingOutdated)?.name;
  if (named === undefined || hasWorkload(pass, named)) return named;
  // A node with no workload proves nothing, so it is the canary only where no other has one.
  const isBetter = (member: Member): boolean => isWorkingOutdated(member) && hasWorkload(pass, member.name);
  return roster.inFlight.find(isBetter)?.name ?? (roster.queued.some(isBetter) ? undefined : named);
}

/** Whether each workload of the canary has shown that it runs on the revision, or needs not. */
function carriesLoad(pass: Pass, canary: string, { short }: Recovery): boolean {
  const { state, run } = pass.world;
  const member = pass.roster.inFlight.find(({ name }) => name === canary);
  const moved = Object.keys(run.displaced);
  if (member && moved.length === 0) return isDrained(pass, member);
  const current = new Set(pass.roster.members.filter((it) => it.current).map(({ name }) => name));
  return moved.every((workload) => {
    const pods = state.podsByWorkload.get(workload).filter((pod) => pod.deletionAt === undefined);
    if (pods.some((pod) => pod.ready && current.has(pod.node ?? ""))) return true;
    return !short.has(workload) && !(member && pods.some((pod) => pod.node === canary));
  });
}

/** No moved pod runs on the revision: they found room elsewhere, or are no longer wanted. Another node may do better. */
function deservesRetrial({ course, world, roster }: Pass): boolean {
  const { state, run } = world;
  if ((run.inconclusive?.length ?? 0) + 1 >= MOST_CANARIES) return false;
  const current = new Set(roster.members.filter((it) => it.current).map(({ name }) => name));
  const hasLanded = (workload: string): boolean =>
    state.podsByWorkload.get(workload).some((pod) => pod.ready && current.has(pod.node ?? ""));
  return (
    !Object.keys(run.displaced).some(hasLanded) &&
    roster.queued.some((it) => isWorkingOutdated(it) && it.node && loadOf(it.node, course, world).suitsCanary)
  );
}

/** Returns whether the soak is over. It starts again whenever `healthy` lapses. */
function soak({ course, world: { run, now }, sheet }: Pass, healthy: boolean): boolean {
  const { soakMs, recoveryTimeoutMs, drainTimeoutMs } = course.spec.settings;
  if (soakMs === 0) return healthy;
  const since = healthy ? (run.soakingSince ?? now) : undefined;
  if (since !== undefined && now >= since + soakMs) return true;
  if (since !== run.soakingSince) sheet.run = { ...sheet.run, soakingSince: since, soaked: true };
  if (since !== undefined) sheet.wake(since + soakMs);
  if (since === undefined && !run.soaked) return false;
  sheet.wait({
    key: "soak",
    on: "gate",
    what: "the new nodes and their pods to stay healthy through the soak",
    limit: {
      ms: 2 * soakMs + (recoveryTimeoutMs ?? drainTimeoutMs),
      fix: "see what keeps failing on them",
      blame: "revision",
    },
  });
  return false;
}

export function assessTrust(pass: Pass, recovery: Recovery): Trust {
  const { course, world, roster, sheet, limits } = pass;
  const { settings } = course.spec;
  const proven = roster.members.some((member) => member.proven && !member.reason);
  const outdated = (member: Member): boolean => member.reason === "outdated";
  const upgrading =
    course.replaces === "all" && (roster.queued.some(outdated) || roster.inFlight.some(outdated));
  if (!upgrading) return { proven, width: proven ? Infinity : 1, keepsDrained: false };
  const replaced = roster.members.filter((member) => member.current && !member.gap).length;
  // Each node that is done lets one more go at once: 1, 2, 4, and so on.
  const blueGreen = settings.strategy === "blue-green";
  // Blue-green keeps its drained nodes, so they are done and still take up their places.
  const kept = blueGreen && settings.waves ? roster.inFlight.filter((it) => isDrained(pass, it)).length : 0;
  const done = (world.run.replaced ?? 0) + kept;
  const width = settings.waves ? kept + Math.max(1, Math.min(replaced, done + 1)) : Infinity;
  if (world.run.trusted && proven) return { proven, width, keepsDrained: false };

  const canary = canaryOf(pass);
  if (canary !== world.run.canary) sheet.run = { ...sheet.run, canary };
  // The canary is chosen before it is cordoned, and the cordon may be put off or fail.
  const untried = roster.members.some(
    (it) => it.name === canary && !it.current && !roster.inFlight.includes(it),
  );
  const recovered = proven && canary !== undefined && !untried && carriesLoad(pass, canary, recovery);
  const loaded = recovered && !deservesRetrial(pass);
  if (recovered && !loaded) {
    sheet.run = {
      ...sheet.run,
      canary: undefined,
      inconclusive: [...(world.run.inconclusive ?? []), canary],
    };
    sheet.wake(world.now);
  }
  const settled = (): boolean =>
    recovery.short.size === 0 &&
    roster.inFlight.every((member) => isDrained(pass, member)) &&
    roster.members.every(({ gap, reason, excused }) => !gap || reason || excused);
  const healthy = blueGreen
    ? loaded && roster.queued.length === 0 && settled()
    : loaded && (settings.soakMs === 0 || settled());
  if (soak(pass, healthy)) {
    sheet.run = { ...sheet.run, trusted: true, soakingSince: undefined };
    return { proven, width, keepsDrained: false };
  }
  // One node has had its turn. Until it has shown its worth no other gets one, even after it has gone.
  const canaryGone = canary !== undefined && !roster.inFlight.some(({ name }) => name === canary);
  // In a pool that shrinks without a surge, it may have gone with no new node in its place.
  const unreplaced =
    !roster.members.some(({ current }) => current) && roster.groups.every((it) => it.unlaunched === 0);
  const retry = unreplaced || untried;
  if (blueGreen && loaded) return { proven, width, keepsDrained: true };
  const keepsDrained = limits.unavailable === 0 && (blueGreen || canary !== undefined);
  const passedOver = roster.inFlight.filter(
    (it) => keepsDrained && it.name !== canary && isWorkingOutdated(it) && !hasWorkload(pass, it.name),
  );
  return { proven, width: canaryGone && !retry ? 0 : 1 + passedOver.length, keepsDrained };
}
