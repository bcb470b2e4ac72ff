// Which nodes leave first.
import type { Node, Pod } from "../domain/objects";
import { classify, isFollowed } from "../pods/classify";
import { localDataOn } from "../pods/volumes";
import { isBroken } from "./member";
import type { Member } from "./member";
import type { Course, World } from "./world";

/** Lower tiers go first. The two trial tiers exist only while a run lacks a canary. */
export const Tier = {
  broken: 0,
  urgent: 1,
  trial: 2,
  slowTrial: 3,
  ordinary: 4,
  slow: 5,
  blocked: 6,
  ownNode: 7,
} as const;

export interface Load {
  /** Pods that a drain would move. */
  readonly pods: number;
  readonly tier: number;
  /** It has a workload whose recovery would tell of the revision, and no pod that asks to be left alone. */
  readonly suitsCanary: boolean;
  /** The longest grace period past the default: its owner expects that pod to be slow to stop. */
  readonly longGrace: number;
  /** How many of those pods each budget, real or implied, covers. */
  readonly budgets: ReadonlyMap<string, number>;
  /** With no pod, it is data that the node holds for nobody who runs. */
  readonly blocker?: { readonly pod?: Pod; readonly loss: string; readonly setting: string };
}

const DEFAULT_GRACE_SECONDS = 30;

const loads = new WeakMap<readonly Pod[], { settings: object; load: Load }>();

export function loadOf(node: Node, course: Course, world: World): Load {
  const load = loadOfPods(node, course, world);
  const { localVolumes, strategy } = course.spec.settings;
  if (load.blocker || localVolumes !== "block" || strategy === "in-place") return load;
  const [data] = localDataOn(node, world.state);
  if (!data) return load;
  const blocker = { loss: `holds the data of volume ${data.volume.name}`, setting: "localVolumes" };
  return { ...load, tier: Tier.blocked, suitsCanary: false, blocker };
}

function loadOfPods(node: Node, { spec: { settings } }: Course, { state, now }: World): Load {
  const pods = state.podsByNode.get(node.name);
  const known = loads.get(pods);
  if (known?.settings === settings) return known.load;
  const budgets = new Map<string, number>();
  let count = 0;
  let slow = false;
  let followed = false;
  let guarded = false;
  let longGrace = 0;
  let blocker: Load["blocker"];
  for (const pod of pods) {
    const treatment = classify(pod, state, settings, now);
    if (treatment.kind === "stay") continue;
    count++;
    if (pod.gracePeriodSeconds > DEFAULT_GRACE_SECONDS)
      longGrace = Math.max(longGrace, pod.gracePeriodSeconds);
    if (treatment.kind === "block") blocker ??= { pod, ...treatment };
    slow ||= treatment.kind !== "evict";
    followed ||= isFollowed(pod, state);
    guarded ||= treatment.kind === "protected";
    const budget = state.budgetKeysOf(pod)[0] ?? pod.workload;
    if (budget && pod.deletionAt === undefined) budgets.set(budget, (budgets.get(budget) ?? 0) + 1);
  }
  const load = {
    pods: count,
    longGrace,
    tier: blocker ? Tier.blocked : slow ? Tier.slow : Tier.ordinary,
    suitsCanary: followed && !guarded && !blocker,
    budgets,
    blocker,
  };
  loads.set(pods, { settings, load });
  return load;
}

function isWantedAsCanary(load: Load, course: Course, { run, state }: World): boolean {
  if (course.replaces !== "all" || run.trusted || run.canary !== undefined || !load.suitsCanary) return false;
  return [...load.budgets.keys()].every((key) => state.budgets.get(key)?.disruptionsAllowed !== 0);
}

export function tierOf(member: Member, course: Course, world: World): number {
  const { node } = member;
  if (!node || isBroken(member) || member.gap) return Tier.broken;
  if (node.name === world.memory.baseline.ownNode) return Tier.ownNode;
  const load = loadOf(node, course, world);
  const wanted = isWantedAsCanary(load, course, world);
  if (load.tier !== Tier.ordinary) return wanted ? Tier.slowTrial : load.tier;
  const goingBack = course.phase === "rolling-back";
  const failsPods =
    (goingBack || world.memory.baseline.inherits) &&
    world.state.podsByNode
      .get(node.name)
      .some(({ ready, workload }) => !ready && (goingBack || world.run.displaced[workload ?? ""]?.inherited));
  if (failsPods || node.unschedulable || member.reason === "requested") return Tier.urgent;
  return wanted ? Tier.trial : Tier.ordinary;
}

/** Broken nodes first, and those that would wait or block last. Within a tier, long drains start early, so that the others overlap them; then zones take turns. */
export function inOrder(members: readonly Member[], course: Course, world: World): Member[] {
  const turns = new Map<string, number>();
  return members
    .map((member) => ({
      member,
      tier: tierOf(member, course, world),
      turn: 0,
      grace: member.node ? loadOf(member.node, course, world).longGrace : 0,
    }))
    .sort((a, b) => a.tier - b.tier || (a.member.name < b.member.name ? -1 : 1))
    .map((entry) => {
      const { zone } = entry.member.instance;
      entry.turn = turns.get(zone) ?? 0;
      turns.set(zone, entry.turn + 1);
      return entry;
    })
    .sort((a, b) => a.tier - b.tier || b.grace - a.grace || a.turn - b.turn)
    .map(({ member }) => member);
}
