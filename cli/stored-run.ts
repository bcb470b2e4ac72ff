import { openEnvironment } from "../drivers";
import { runRollout } from "../engine";
import { UserError } from "../engine/domain/errors";
import type { Summary } from "../engine/domain/progress";
import type { Journal } from "../engine/domain/records/journal";
import type { PoolSpec } from "../engine/domain/spec";
import type { ControlOptions } from "./results";
import {
  checksToFinish,
  guardedHost,
  type HookOptions,
  refuseStoredAddress,
  requireHookChoice,
} from "./stored-spec";
import type { Target } from "./targets";
import { say } from "./terminal";

export interface RunOptions extends ControlOptions, HookOptions {}

const STOP_SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** A signal has ended the run; no other should start. */
export class Interrupted extends UserError {}

type Purpose = "repair" | "undo";

export function runnableSpec(
  pool: string,
  journal: Journal | undefined,
  options: HookOptions,
  purpose: Purpose = "undo",
): PoolSpec {
  if (!journal) throw new UserError(`pool ${pool} has no record in the cluster yet; run \`pulumi up\``);
  refuseStoredAddress(journal.spec);
  requireHookChoice(journal.spec, options, purpose === "repair" ? checksToFinish(journal) : []);
  return journal.spec;
}

/** Drives the pool from this process. A first signal stops it in good order, and a second one at once. */
export async function runStored(
  { ref, stack }: Target,
  spec: PoolSpec,
  purpose: Purpose,
  options: HookOptions,
): Promise<Summary> {
  let stopReason: string | undefined;
  const stop = (signal: string): void => {
    stopReason = `noderoll received ${signal}`;
  };
  const env = await openEnvironment(ref, spec, { stack, log: say, stopReason: () => stopReason });
  for (const signal of STOP_SIGNALS) process.once(signal, stop);
  try {
    const summary = await runRollout(
      spec,
      { ...env, host: guardedHost(env.host, spec, options) },
      { purpose },
    );
    if (stopReason === undefined) return summary;
  } catch (error) {
    if (stopReason === undefined) throw error;
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
    await env.cluster.close();
  }
  throw new Interrupted(
    `pool ${spec.name}: stopped because ${stopReason}; run the command again to carry on`,
  );
}
