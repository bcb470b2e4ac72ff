// Machines on their way in: what they still lack, and when to give up on them.
import { formatDuration } from "../report/plan-text";
import { MINUTE } from "../domain/settings";
import { passHook } from "./hooks";
import type { Member } from "./member";
import type { Pass } from "./pass";
import { tupleMismatch } from "./proof";
import { machineKey } from "./world";

/** Once a revision has worked, a machine that fails is replaced, until this many have. */
const MOST_FAILED_MACHINES = 3;
/** A cloud retries a refused launch about once a minute, so its first refusal is not final. */
const LAUNCH_PATIENCE = 2 * MINUTE;

/** A machine of this rollout that did not come up, or did not stay up. */
export function hasFailed({ fresh, current, reason }: Member): boolean {
  return fresh && current && (reason === "never-joined" || reason === "drifted" || reason === "unhealthy");
}

function judgeFailure({ course, world, sheet }: Pass, member: Member, proven: boolean): void {
  const { failed } = world.memory;
  const count = failed.size + (failed.has(machineKey(member.instance)) ? 0 : 1);
  if (proven && count < MOST_FAILED_MACHINES) return;
  const mismatch = member.node?.health === "ready" && tupleMismatch(member.node, course.release.tuple);
  const late = `${member.gap} after ${formatDuration(course.spec.settings.joinTimeoutMs)}`;
  const machine = member.node
    ? `node ${member.name} (instance ${member.instance.id})`
    : `instance ${member.name}`;
  const fix = mismatch
    ? "make the image and the version tuple agree"
    : "read its boot log, or raise rollout.joinTimeout";
  const before = count > 1 ? `, as did ${count - 1} before it` : "";
  sheet.fail(proven ? "other" : "canary", `new ${machine} ${mismatch || late}${before}; ${fix}`);
}

/** Returns whether any machine is still awaited. */
export function awaitArrivals(pass: Pass, proven: boolean): boolean {
  const { course, world, roster, sheet } = pass;
  const { joinTimeoutMs, repairAfterMs } = course.spec.settings;
  if (course.givesBack?.movesPods === false) return false;
  const before = sheet.waits.length;
  for (const member of roster.members) {
    const { node, gap, name } = member;
    if (member.changesAt) sheet.wake(member.changesAt);
    if (hasFailed(member) && !member.mark) judgeFailure(pass, member, proven);
    if (!gap || member.reason || member.excused || member.skipped) continue;
    if (node && member.awaitsHook) {
      passHook(pass, "afterJoin", member, node, proven ? "other" : "canary");
      continue;
    }
    // Where it will be given up and replaced at a set time, that time is the deadline.
    const limit = {
      ms: Math.max(joinTimeoutMs, repairAfterMs),
      fix: "mend or replace that node, or raise rollout.joinTimeout",
    };
    const what = `${node ? "node" : "instance"} ${name}, which ${gap}`;
    sheet.wait({
      key: `boot ${machineKey(member.instance)}`,
      node: name,
      on: "boot",
      what,
      limit: member.changesAt ? undefined : limit,
    });
  }
  const idle = sheet.waits.length === before && roster.inFlight.length === 0;
  for (const { group, unlaunched } of roster.groups) {
    if (unlaunched === 0) continue;
    const refusal = group.launchError?.message;
    const fix = refusal
      ? "free some capacity, or set rollout.onNoCapacity: drain-first or rollout.maxSurge: 0"
      : "look at the group's activity, or raise rollout.joinTimeout";
    sheet.wait({
      key: `launch ${group.id} ${world.memory.terminated.size} ${world.memory.appeared.size} ${idle}`,
      on: "cloud",
      what: `group ${group.id} to launch ${unlaunched} more${refusal ? `: ${refusal}` : ""}`,
      limit: idle
        ? { ms: Math.min(joinTimeoutMs, refusal ? LAUNCH_PATIENCE : Infinity), fix, blame: "capacity" }
        : undefined,
    });
  }
  return sheet.waits.length > before;
}
