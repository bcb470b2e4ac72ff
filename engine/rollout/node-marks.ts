// The marks that a pool's nodes carry while its rollout lasts, or while its revision is held.
import type { Decision, NodeEdit } from "../domain/decisions";
import { AFTER_JOIN, FAILED_TAINT, OUTDATED_TAINT, POOL_LABEL, REVISION_LABEL } from "../domain/marks";
import { isMarkedTerminating } from "../domain/records/drain-mark";
import { isFailure } from "../domain/records/journal";
import { isLeaving } from "../machines/machine";
import type { JoinedMachine } from "../machines/machine";
import {
  labelRevision,
  returnToService,
  setAnnotation,
  setScaleDownDisabled,
  setTaint,
} from "../machines/marks";
import { hasFinished, upgradePodOn } from "../pods/classify";
import type { PlanContext } from "./context";

/** `active`: nodes are leaving. `suspended`: they will be again, as after a pause. `settled`: none is left to. */
type Activity = "active" | "suspended" | "settled";

/** Pods move once if they also avoid the outdated nodes of the pools that roll later. */
function taintOtherPools(
  steers: boolean,
  { spec, goal, inventory, snapshot: { cluster } }: PlanContext,
): NodeEdit[] {
  const later = steers && goal.replaces === "all" ? (spec.laterPools ?? []) : [];
  const outdated = new Set(
    later.flatMap(({ name, revision }) =>
      cluster.nodesByPool.get(name).filter((node) => node.labels[REVISION_LABEL] !== revision),
    ),
  );
  const isOwn = (name: string): boolean =>
    !!inventory.byName(name) || inventory.terminating.some(({ node }) => node?.name === name);
  const stale = cluster.nodesByTainter
    .get(spec.name)
    .filter((node) => !outdated.has(node) && !isMarkedTerminating(node) && !isOwn(node.name));
  return [
    ...[...outdated].flatMap((node) => setTaint(node, OUTDATED_TAINT, spec.name, true)),
    ...stale.flatMap((node) => setTaint(node, OUTDATED_TAINT, spec.name, false)),
  ];
}

/** The annotation lets a later run know whether the node has passed its hook. */
function afterJoinState(
  { node, phase, watched }: JoinedMachine,
  activity: Activity,
  { spec }: PlanContext,
): string | undefined {
  const state = node.annotations[AFTER_JOIN];
  if (!spec.settings.hooks.afterJoin) return undefined;
  if (watched && phase.name === "Verifying" && !phase.again) return state ?? "pending";
  const hasPassed = state === "passed" || (state === "pending" && watched && phase.name === "InService");
  return hasPassed ? (activity === "settled" ? undefined : "passed") : state;
}

function marksOf(
  machine: JoinedMachine,
  activity: Activity,
  steers: boolean,
  context: PlanContext,
): readonly Decision[] {
  const { spec, goal, limits, strategy, snapshot } = context;
  const { node, mark, revision, phase } = machine;
  const pool = spec.name;
  const leaves = isLeaving(machine);
  const decisions: Decision[] = mark && !leaves ? returnToService(machine) : [];

  // An earlier pool's rollout taints this one's nodes too, and may be running beside a repair.
  const isForeign =
    goal.replaces === "none" &&
    (node.taints.find(({ key }) => key === OUTDATED_TAINT)?.value ?? pool) !== pool;
  if (!isForeign && !(leaves && (mark || (steers && activity === "suspended"))))
    decisions.push(...setTaint(node, OUTDATED_TAINT, pool, steers && leaves));
  if (!leaves || !mark) {
    const hasFailed = goal.hold !== undefined && isFailure(goal.hold) && revision === goal.hold.revision;
    if (hasFailed || !leaves) decisions.push(...setTaint(node, FAILED_TAINT, pool, hasFailed));
  }

  // New nodes look idle to an autoscaler before pods move, and kept ones after.
  const looksIdle = leaves
    ? strategy.sideBySide && mark
    : machine.isNew && machine.current && node.health === "ready" && limits.surge > 0;
  if (activity === "settled" || goal.givesBack) decisions.push(...setScaleDownDisabled(node, pool, false));
  else if (looksIdle && activity === "active") decisions.push(...setScaleDownDisabled(node, pool, true));

  if (mark) return decisions;
  decisions.push(...setAnnotation(node, AFTER_JOIN, afterJoinState(machine, activity, context)));
  const isVerified = machine.current && phase.name === "InService" && !machine.notReady;
  if (isVerified && revision && !(POOL_LABEL in node.labels && REVISION_LABEL in node.labels))
    decisions.push(...labelRevision(node, pool, revision));
  const upgrade = upgradePodOn(node, snapshot.cluster);
  // One that has not started must not do so later, on a node that is back in service.
  if (upgrade && (hasFinished(upgrade) || upgrade.phase === "Pending"))
    decisions.push({ kind: "delete-pod", pod: upgrade });
  return decisions;
}

export function markNodes(settled: boolean, context: PlanContext): Decision[] {
  const { goal, status, inventory, limits, snapshot } = context;
  const { inFlight, queued } = inventory;
  const isActive = inFlight.length > 0 || (queued.length > 0 && goal.admits === "all");
  const activity = settled ? "settled" : isActive ? "active" : "suspended";
  // Until a new node works, the taint would only push pods towards nodes that may fail.
  const steers =
    !settled &&
    (inventory.proven > 0 || status.run.purpose === "retire") &&
    queued.length + inFlight.length > 0;
  const decisions: Decision[] = steers && !isActive ? [] : taintOtherPools(steers, context);
  const inputs = [activity, steers, limits.surge > 0];
  for (const machine of inventory.machines) {
    if (!machine.node) continue;
    const marks = snapshot.cluster.memo.get("marks", machine, inputs, () =>
      marksOf(machine as JoinedMachine, activity, steers, context),
    );
    for (const decision of marks) decisions.push(decision);
  }
  return decisions;
}
