import type { HookCall } from "../domain/actions";
import { failure } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import type { Node } from "../domain/objects";
import type { Blame } from "../domain/waits";
import { formatDuration } from "../domain/words";
import type { JoinedMachine } from "../machines/machine";
import { PASS, pending } from "./check";
import type { Check } from "./check";

/** `occasion` tells one drain or upgrade of the node from another, since each needs the hook anew. */
export function hookId(name: HookCall["hook"], node: Node, occasion: string | number): string {
  return `hook ${name} ${node.uid} ${occasion}`;
}

export function checkHook(
  name: HookCall["hook"],
  { node, instance }: JoinedMachine,
  occasion: string | number,
  { spec, snapshot, goal }: PlanInput,
  blame: Blame = "other",
): Check {
  const hook = spec.settings.hooks[name];
  if (!hook) return PASS;
  const id = hookId(name, node, occasion);
  const { state, output } = snapshot.hooks.get(id) ?? {};
  if (state === "passed") return PASS;
  if (state === "failed") {
    const message =
      `gave up after ${formatDuration(hook.timeoutMs)} of waiting for the ${name} hook to pass for ${node.name}` +
      `${output ? `: ${output}` : ""}; mend the hook, or raise rollout.hooks.${name}.timeout`;
    return { result: "fail", failure: failure(blame, message) };
  }
  const call = {
    hook: name,
    pool: spec.name,
    node: node.name,
    instance: instance.id,
    revision: goal.release.revision,
  };
  return pending({ kind: "hook", id, hook, call }, { for: "hook", node: node.name, hook: name, output });
}
