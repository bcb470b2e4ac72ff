// One read-only pass of the planner over a situation.
import { kubeProxyStep } from "../rollout/kube-proxy";
import { plan } from "../planner";
import { limitsOf, shareOf } from "../planner/limits";
import type { Member } from "../planner/member";
import { inOrder } from "../planner/order";
import type { Environment } from "../ports/environment";
import type { Machine, PoolDiff } from "../domain/pool-diff";
import { forwardCourse, homeRelease, undoCourse } from "./courses";
import type { Purpose } from "./lease";
import { Observer } from "./observer";
import type { Situation } from "./situation";

function machineOf({ group, instance, node }: Member): Machine {
  return { group: group.id, instance, node };
}

/** Why the pool is left alone. A repair does no harm to a held revision, so only the config's hold stops it. */
function whyHeld({ spec, journal: { hold }, request }: Situation, purpose: Purpose): string | undefined {
  if (purpose === "retire") return undefined;
  if (spec.settings.hold) return "rollout.hold is set";
  if (purpose === "repair" && request?.kind === "pause") return `it is paused by ${request.by}`;
  if (!hold || (purpose === "repair" && !hold.undo)) return undefined;
  return `revision ${hold.revision} was given up: ${hold.reason}. \`noderoll resume\`, or another revision, lifts the hold`;
}

/** Groups that launch a held revision, as they do again after `pulumi up --refresh`. */
export function strayTemplates(situation: Situation): [group: string, template: string][] {
  const { templates } = homeRelease(situation);
  return situation.groups.flatMap(({ id, template }) => {
    const home = templates[id];
    const strays = home && template.id !== home && template.revision === situation.journal.hold?.revision;
    return strays ? [[id, home]] : [];
  });
}

/** An abort, a rollback or a wind-down that is asked for or unfinished. */
export function hasUndoPending({ journal, request }: Situation): boolean {
  return journal.hold?.undo !== undefined || (request !== undefined && request.kind !== "pause");
}

export function look(situation: Situation, env: Environment, purpose: Purpose): PoolDiff {
  const { spec, journal, groups, stored, request } = situation;
  const { hold, release, previous, run, completed } = journal;
  const world = new Observer(env, situation).world();
  const course = hold?.undo ? undoCourse(situation, hold) : forwardCourse(situation, purpose);
  const { roster, done, sheet } = plan(course, world);
  const held = whyHeld(situation, purpose);
  const sizes = spec.groups.map(({ id }, index) => {
    const { size } = spec;
    const declared =
      size.kind === "adopted"
        ? 0
        : shareOf(size.kind === "fixed" ? size.size : size.min, index, spec.groups.length);
    return world.ledgers.get(id ?? "")?.base ?? declared;
  });
  const size = sizes.reduce((sum, it) => sum + it, 0);
  const limits = limitsOf(spec, size);
  const leaving = roster.members
    .filter(({ reason, node }) => reason && !node)
    .concat(roster.inFlight, inOrder(roster.queued, course, world));
  const skipped = roster.members.flatMap((member) =>
    member.skipped ? { ...machineOf(member), why: member.skipped } : [],
  );

  // Machines that an autoscaler is bringing up are none of our business.
  const idle = spec.size.kind === "fixed" ? done : leaving.length === 0 && sheet.actions.length === 0;
  const unfinished = !idle || run !== undefined || spec.groups.some(({ id }) => !world.ledgers.has(id ?? ""));
  const unrecorded =
    purpose === "declared" &&
    ((completed !== release.revision && skipped.length === 0) || request?.after === true);
  let needsRun = unfinished || unrecorded || (purpose === "declared" && !!kubeProxyStep(spec, world.state));
  if (held) needsRun = !spec.settings.hold && hold !== undefined && strayTemplates(situation).length > 0;
  if (purpose === "undo") needsRun = false;
  if (purpose !== "retire" && hasUndoPending(situation)) needsRun = true;
  return {
    spec,
    state: world.state,
    now: world.now,
    journal: stored,
    groups,
    target: release,
    previous:
      completed === release.revision && !roster.members.some(({ current }) => !current)
        ? undefined
        : (previous ?? stored?.release),
    machines: roster.members.map(machineOf),
    departures: leaving.flatMap((member) =>
      member.reason ? { ...machineOf(member), reason: member.reason } : [],
    ),
    skipped,
    sizes,
    maxSurge: limits.surge,
    maxUnavailable: limits.unavailable,
    held,
    needsRun,
  };
}
