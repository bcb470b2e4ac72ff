// One machine of the pool, judged: does it work, and should it leave?
import { matches } from "../domain/matching";
import type { Node } from "../domain/objects";
import { controlPlaneGap } from "../checks/control-plane";
import { holdsLocalVolume } from "../pods/volumes";
import { AUTOSCALER_DELETING_TAINT, DO_NOT_DISRUPT, REPLACE, REVISION_LABEL } from "../domain/marks";
import type { Group, Instance } from "../ports/cloud";
import type { Reason } from "../domain/progress";
import { MINUTE } from "../domain/settings";
import { hookKey } from "./hooks";
import { drainMarkOf, isSealed } from "./node-marks";
import type { DrainMark } from "./node-marks";
import { proofGap, tupleMismatch } from "./proof";
import { machineKey } from "./world";
import type { Course, World } from "./world";

export interface Member {
  readonly group: Group;
  readonly instance: Instance;
  readonly node?: Node;
  readonly name: string;
  readonly revision?: string;
  /** On the release's revision. */
  readonly current: boolean;
  /** Launched since this rollout began. */
  readonly fresh: boolean;
  readonly mark?: DrainMark;
  /** Why it cannot be relied on, as the rest of a sentence that begins with its name. */
  readonly gap?: string;
  /** It lacks only the afterJoin hook. */
  readonly awaitsHook: boolean;
  /** It has passed the whole proof, so it vouches for its revision. */
  readonly proven: boolean;
  /** It was down before the rollout began, so its absence is not our doing. */
  readonly excused: boolean;
  /** When its standing changes by time alone. */
  readonly changesAt?: number;
  /** Why it leaves. */
  reason?: Reason;
  /** Why it stays although it should leave. */
  skipped?: string;
}

/** Allows for a cloud's or an API server's clock being behind ours. */
const CLOCK_SKEW = MINUTE;

type Standing = Pick<Member, "gap" | "awaitsHook" | "proven" | "changesAt">;

function prove(
  node: Node,
  group: Group,
  instance: Instance,
  fresh: boolean,
  course: Course,
  world: World,
): Standing {
  const { settings } = course.spec;
  const { memory, now } = world;
  if (node.health === "ready" && memory.proven.has(node.uid)) return { awaitsHook: false, proven: true };
  const cordoned = node.unschedulable && !drainMarkOf(node) ? "is cordoned" : undefined;
  const gap =
    proofGap(node, group, course, world) ??
    (world.controlPlane &&
      controlPlaneGap(node, course.release.tuple, world.controlPlane.report, world.state)) ??
    cordoned;
  if (gap) return { gap, awaitsHook: false, proven: false };
  if (!fresh) return { awaitsHook: false, proven: true };
  const admittedAt = node.healthSince + settings.loadBalancerDelayMs;
  if (instance.balancer === "joining" || (settings.loadBalancerDelayMs > 0 && now < admittedAt)) {
    const changesAt = admittedAt > now ? admittedAt : undefined;
    return { gap: "is not yet in its load balancers", awaitsHook: false, proven: false, changesAt };
  }
  const awaitsHook = !!settings.hooks.afterJoin && !memory.hooksPassed.has(hookKey("afterJoin", node));
  return {
    gap: awaitsHook ? "has not passed the afterJoin hook" : undefined,
    awaitsHook,
    proven: !awaitsHook,
  };
}

function standingOf(
  {
    group,
    instance,
    node,
    current,
    fresh,
  }: Pick<Member, "group" | "instance" | "node" | "current" | "fresh">,
  course: Course,
  world: World,
): Standing {
  const unproven = { awaitsHook: false, proven: false };
  if (!node)
    return {
      ...unproven,
      gap: `has not joined the cluster${instance.detail ? ` (${instance.detail})` : ""}`,
    };
  if (node.taints.some(({ key }) => key === AUTOSCALER_DELETING_TAINT)) {
    return { ...unproven, gap: "is being removed by cluster-autoscaler" };
  }
  const standing = current ? prove(node, group, instance, fresh, course, world) : unproven;
  if (node.health !== "ready") return { gap: "is not Ready", ...standing };
  // A node that was in service before the rollout counts as capacity without the whole proof.
  const veteran = !fresh && (world.established || node.createdAt < world.run.startedAt - CLOCK_SKEW);
  return veteran ? { ...standing, gap: undefined } : standing;
}

/** Since when it has been expected to come up. */
function awaitedSince({ instance, node, fresh }: Member, { memory }: World): number {
  if (node && memory.proven.has(node.uid)) return node.healthSince;
  // An earlier run may have proven it, and what it lacks now be no more than an agent that is restarting.
  const launchedAt = fresh && node?.health === "ready" ? undefined : instance.launchedAt;
  return memory.appeared.get(machineKey(instance)) ?? Math.min(launchedAt ?? Infinity, memory.startedAt);
}

/** What is wrong with the machine itself, and from when on that counts. */
function defect(member: Member, course: Course, world: World): { reason: Reason; at: number } | undefined {
  const { node, fresh, current, gap } = member;
  const { settings } = course.spec;
  if (node && REPLACE in node.annotations) return { reason: "requested", at: 0 };
  if (node?.health === "ready" && current && tupleMismatch(node, course.release.tuple)) {
    return { reason: "drifted", at: 0 };
  }
  const hasServed = node && (!fresh || !current || world.memory.proven.has(node.uid));
  if (hasServed) {
    return node.health === "ready"
      ? undefined
      : { reason: "unhealthy", at: node.healthSince + settings.repairAfterMs };
  }
  if (!gap || member.awaitsHook) return undefined;
  return { reason: "never-joined", at: awaitedSince(member, world) + settings.joinTimeoutMs };
}

export function isOutdated({ current, revision }: Member, { replaces }: Course): boolean {
  return !current && (replaces === "all" || (replaces !== "none" && revision === replaces.revision));
}

export function isBroken({ node }: Member): boolean {
  return node?.health !== "ready";
}

export function upgradesInPlace({ reason, node }: Member, { spec }: Course): boolean {
  return spec.settings.strategy === "in-place" && !!node && (reason === "outdated" || reason === "drifted");
}

/** Why a machine that should leave is left alone. */
export function exemption(member: Member, course: Course, world: World): string | undefined {
  const { node, fresh, reason } = member;
  const { settings, nodeSelector } = course.spec;
  if (nodeSelector && !upgradesInPlace(member, course)) return "it belongs to no group that could replace it";
  if (!node || (fresh && reason !== "outdated")) return undefined;
  const { only } = settings;
  if (only && course.phase !== "rolling-back" && (reason === "outdated" || reason === "drifted")) {
    const chosen = only.names.includes(node.name) || only.selectors.some((it) => matches(it, node.labels));
    if (!chosen) return "rollout.only leaves it out";
  }
  if (node.annotations[DO_NOT_DISRUPT] === "true") return `it is annotated ${DO_NOT_DISRUPT}`;
  if (!isBroken(member)) return undefined;
  if (upgradesInPlace(member, course)) return "it is not Ready, so it cannot be upgraded in place";
  if (member.mark) return undefined;
  // A machine that is down may come back with its data; a terminated one never does.
  return holdsData(node, course, world)
    ? "it holds a node-local volume (rollout.localVolumes: delete gives that up)"
    : undefined;
}

export function holdsData(node: Node, { spec }: Course, { state }: World): boolean {
  return spec.settings.localVolumes === "block" && holdsLocalVolume(node, state);
}

/** A shrink takes any other machine first. */
export function isPrecious({ node }: Member, course: Course, world: World): boolean {
  return !!node && (node.annotations[DO_NOT_DISRUPT] === "true" || holdsData(node, course, world));
}

export function judge(
  group: Group,
  instance: Instance,
  node: Node | undefined,
  course: Course,
  world: World,
): Member {
  const { memory, run, now } = world;
  const revision = node?.labels[REVISION_LABEL] ?? instance.revision;
  const current = revision === course.release.revision;
  const resumed = run.startedAt < memory.startedAt;
  const fresh =
    memory.appeared.has(machineKey(instance)) ||
    (resumed && (instance.launchedAt ?? node?.createdAt ?? Infinity) >= run.startedAt - 1000);
  const standing = standingOf({ group, instance, node, current, fresh }, course, world);
  const member: Member & { changesAt?: number } = {
    group,
    instance,
    node,
    name: node?.name ?? instance.id,
    revision,
    current,
    fresh,
    mark: node && drainMarkOf(node),
    gap: standing.gap,
    awaitsHook: standing.awaitsHook,
    proven: standing.proven,
    changesAt: standing.changesAt,
    excused:
      !!node &&
      !fresh &&
      node.health !== "ready" &&
      node.healthSince <= memory.startedAt &&
      world.established,
    reason: undefined,
    skipped: undefined,
  };
  if (node && isSealed(node)) {
    member.reason = member.mark?.reason ?? "outdated";
    return member;
  }
  const found = defect(member, course, world);
  const mendable = course.repairs || ((fresh || !world.established) && !course.givesBack);
  if (found && found.at > now && mendable)
    member.changesAt = Math.min(found.at, member.changesAt ?? Infinity);
  if (found && found.at <= now && mendable) member.reason = found.reason;
  else if (isOutdated(member, course)) member.reason = "outdated";
  return member;
}
