import type { z } from "zod";
import { UserError } from "../../engine/domain/errors";
import type { CheckCall, Reading } from "../../engine/domain/readings";
import type { RolloutCheck } from "../../engine/domain/settings";
import type { CloudRef } from "../../engine/domain/spec";
import type { Cluster, Permission } from "../../engine/ports/cluster";

/** What a pool's checks are read through. It is one object for all of a run's readings. */
export interface PoolAccess {
  readonly cluster: Pick<Cluster, "callService">;
  readonly cloud: CloudRef;
  /** The environment variables in which the pool's settings say that credentials are. */
  readonly secretVariables?: readonly string[];
}

export interface ReadContext extends CheckCall {
  readonly name: string;
  readonly access: PoolAccess;
  /** The old nodes, and those that were old at an earlier reading and have gone since. */
  readonly replacedNodes: ReadonlySet<string>;
  readonly timeoutMs: number;
  /** Ends the reading, at the latest after `timeoutMs`. */
  readonly signal: AbortSignal;
}

/** The check itself is wrong, whoever reads it. Preflight blocks on it, and in a rollout it is unknown. */
export class Rejection extends UserError {
  constructor(
    message: string,
    /** What a rollout makes of the rest of the answer, where that tells more than "unknown". */
    readonly reading?: Reading,
  ) {
    super(message);
  }
}

/** A source of `rollout.checks`. Its name in `registry.ts` is its key in the config. */
export interface CheckSource<Config, Written = unknown> {
  /** Its output is stored, and is parsed again before it is used, so it must accept that too. */
  readonly schema: z.ZodType<Config, Written>;
  /** For the config reference. */
  readonly description: string;
  /** It answers with values, so a check needs `min` or `max`. */
  readonly givesValues?: true;
  /** A reading may change something, so preflight makes none. */
  readonly hasEffects?: true;
  /** What a reading would run, or whose credentials it would send where. Nothing, if it does neither. */
  trustNeeded(config: Config): string | undefined;
  /** Why a reading could not even start in this process. It sends and runs nothing. */
  problem?(config: Config): string | undefined;
  needs?(config: Config): RolloutCheck["needs"];
  /** Those of the cluster. */
  permissions?(config: Config): Permission[];
  /** A `UserError` is an unknown reading, with its message as the cause. */
  read(config: Config, context: ReadContext): Promise<Reading>;
}

/** Infers the source's types from its schema. */
export function checkSource<Config, Written>(
  source: { schema: z.ZodType<Config, Written> } & NoInfer<Omit<CheckSource<Config>, "schema">>,
): CheckSource<Config, Written> {
  return source;
}
