import { UserError } from "../../engine/domain/errors";
import type { HookCall } from "../../engine/ports/environment";
import type { Hook } from "../../engine/domain/settings";
import { runCommand } from "../command";
import { excerpt } from "../excerpt";
import { postJson } from "./post";

export async function runHook(
  hook: Hook,
  call: HookCall,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<void> {
  if ("command" in hook) {
    const env = {
      NODEROLL_HOOK: call.hook,
      NODEROLL_POOL: call.pool,
      NODEROLL_NODE: call.node,
      NODEROLL_INSTANCE: call.instance,
      NODEROLL_REVISION: call.revision,
    };
    const { failure, stdout, stderr } = await runCommand(hook.command, env, timeoutMs, signal);
    // The end of each, so that a flood on one does not hide the other.
    const output = `${excerpt(stdout)} ${excerpt(stderr)}`.trim();
    if (failure) throw new UserError(`${hook.command[0]} ${failure}${output && `: ${output}`}`);
    return;
  }

  const token = hook.tokenEnv && process.env[hook.tokenEnv]?.trim();
  if (hook.tokenEnv && !token) {
    throw new UserError(`${hook.tokenEnv} is not set; rollout.hooks.${call.hook}.tokenEnv names it`);
  }
  const failure = await postJson(hook.url, call, { timeoutMs, token, signal });
  if (failure) throw new UserError(`${URL.parse(hook.url)?.host ?? "its url"} ${failure}`);
}
