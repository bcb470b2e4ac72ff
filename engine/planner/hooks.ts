import type { Node } from "../domain/objects";
import type { HookCall } from "../ports/environment";
import type { Blame } from "./decision";
import type { Member } from "./member";
import type { Pass } from "./pass";

export function hookKey(hook: HookCall["hook"], node: Node): string {
  return `hook ${hook} ${node.uid}`;
}

/** Whether the node is past this hook. If not, runs it: again and again, until it passes or its time is up. */
export function passHook(
  pass: Pass,
  name: HookCall["hook"],
  member: Member,
  node: Node,
  blame?: Blame,
): boolean {
  const { spec, release } = pass.course;
  const hook = spec.settings.hooks[name];
  const key = hookKey(name, node);
  if (!hook || pass.world.memory.hooksPassed.has(key)) return true;
  const call = {
    hook: name,
    pool: spec.name,
    node: node.name,
    instance: member.instance.id,
    revision: release.revision,
  };
  pass.sheet.act({ kind: "hook", hook, call, node, why: `${name} hook` });
  pass.sheet.wait({
    key,
    node: node.name,
    on: "hook",
    what: `the ${name} hook to pass for ${node.name}`,
    limit: { ms: hook.timeoutMs, fix: `mend the hook, or raise rollout.hooks.${name}.timeout`, blame },
  });
  return false;
}
