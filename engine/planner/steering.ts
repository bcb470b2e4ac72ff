// The marks that a pool's nodes carry for as long as its rollout lasts, and no longer.
import { hasFinished } from "../pods/classify";
import { POOL_LABEL, REVISION_LABEL } from "../domain/marks";
import { returnToService, upgradePodOn } from "./in-place";
import { isSealed, steeringTaintOf } from "./node-marks";
import type { Pass } from "./pass";

function steerOtherPools({ course, world: { state }, roster, marks }: Pass, steering: boolean): void {
  const later = steering && course.replaces === "all" ? (course.spec.laterPools ?? []) : [];
  const outdated = new Set(
    later.flatMap(({ name, revision }) =>
      state.nodesByPool.get(name).filter((node) => node.labels[REVISION_LABEL] !== revision),
    ),
  );
  for (const node of outdated) marks.steer(node, true);
  for (const node of state.nodesBySteerer.get(course.spec.name)) {
    if (!roster.matched.has(node.uid) && !outdated.has(node) && !isSealed(node)) marks.steer(node, false);
  }
}

export function markNodes(pass: Pass, { proven, settled }: { proven: boolean; settled: boolean }): void {
  const { course, world, roster, marks, sheet, limits } = pass;
  const active =
    !settled && (roster.inFlight.length > 0 || (roster.queued.length > 0 && course.admits === "all"));
  // Until a new node works, steering would only push pods towards nodes that may fail.
  const steering =
    !settled && (proven || course.retiring.only) && roster.queued.length + roster.inFlight.length > 0;
  const keepsSteering = steering && !active;
  const pool = course.spec.name;
  const blueGreen = course.spec.settings.strategy === "blue-green";
  for (const member of roster.members) {
    const { node, reason, mark } = member;
    if (!node) continue;
    if (mark && !reason) returnToService(pass, member, node);
    const leavesAlone = reason && (mark || keepsSteering);
    // The rollout of an earlier pool taints this one's nodes too, and may be running beside a repair.
    const foreign = course.replaces === "none" && (steeringTaintOf(node)?.value ?? pool) !== pool;
    if (!leavesAlone && !foreign) marks.steer(node, steering && !!reason);
    // New nodes look idle to an autoscaler before pods move, and blue ones after.
    const idle =
      (member.fresh && member.current && node.health === "ready" && limits.surge > 0) ||
      (blueGreen && !!reason);
    if (settled || course.givesBack) marks.shield(node, false);
    else if (idle && active && (!reason || mark)) marks.shield(node, true);
    if (member.proven && member.revision && !(POOL_LABEL in node.labels && REVISION_LABEL in node.labels)) {
      marks.stamp(node, member.revision);
    }
    const upgrade =
      mark || course.spec.settings.strategy !== "in-place" ? undefined : upgradePodOn(node, world);
    if (upgrade && hasFinished(upgrade))
      sheet.act({ kind: "delete-pod", pod: upgrade, why: "its upgrade is over" });
  }
  if (!keepsSteering) steerOtherPools(pass, steering);
}
