// Reads `rollout.checks`. Nothing here knows a source by name.
import { problemsIn } from "../../engine/config/problems";
import type { Probe } from "../../engine/domain/check-probe";
import { UserError } from "../../engine/domain/errors";
import type { CheckCall, Reading } from "../../engine/domain/readings";
import type { RolloutCheck } from "../../engine/domain/settings";
import { formatDuration } from "../../engine/domain/words";
import { LONGEST_TIMER } from "../../engine/ports/clock";
import type { Permission } from "../../engine/ports/cluster";
import type { Host } from "../../engine/ports/environment";
import * as registry from "./registry";
import { type CheckSource, type PoolAccess, Rejection } from "./source";

export type { CheckSource } from "./source";
export type Sources = typeof registry;

export const SOURCES: ReadonlyMap<string, CheckSource<unknown>> = new Map(Object.entries(registry));

/** A stored check may be a later noderoll's, or have been edited in the cluster. */
function sourceOf({ source: { kind, config } }: RolloutCheck): [CheckSource<unknown>, unknown] {
  const source = SOURCES.get(kind);
  const parsed = source?.schema.safeParse(config);
  if (source && parsed?.success) return [source, parsed.data];
  const [problem] = problemsIn(parsed?.error);
  const cause = problem ? `${[kind, ...problem.path].join(".")} ${problem.message}` : `${kind} is no source`;
  throw new UserError(`this noderoll cannot read the stored check: ${cause}`);
}

/** What reading the check would run, or which credentials it would send. One that cannot be read does neither. */
export function trustNeededFor({ source: { kind, config } }: RolloutCheck): string | undefined {
  const source = SOURCES.get(kind);
  const parsed = source?.schema.safeParse(config);
  return parsed?.success ? source?.trustNeeded(parsed.data) : undefined;
}

/** What reading these checks needs of the cluster. */
export function checkPermissions(checks: readonly RolloutCheck[] = []): Permission[] {
  return checks.map(sourceOf).flatMap(([source, config]) => source.permissions?.(config) ?? []);
}

/** Every setting that names a credential's variable ends in `Env`. */
export function secretVariablesIn(settings: unknown): string[] {
  if (typeof settings !== "object" || settings === null) return [];
  return Object.entries(settings).flatMap(([key, value]) =>
    key.endsWith("Env") && typeof value === "string" ? value : secretVariablesIn(value),
  );
}

/** Not every step of a reading heeds its signal: an SDK's search for credentials does not. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export function checkReader(access: PoolAccess): Required<Pick<Host, "readCheck" | "probeCheck">> {
  const everOld = new Set<string>();

  async function read(
    check: RolloutCheck,
    call: CheckCall,
    timeoutMs: number,
    stop?: AbortSignal,
  ): Promise<Reading> {
    const [source, config] = sourceOf(check);
    const problem = source.problem?.(config);
    if (problem) throw new UserError(problem);
    for (const node of call.oldNodes) everOld.add(node);
    const replacedNodes = new Set(everOld);
    // In place, a node keeps its name.
    for (const node of call.newNodes) replacedNodes.delete(node);

    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), Math.min(timeoutMs, LONGEST_TIMER));
    const signal = stop ? AbortSignal.any([deadline.signal, stop]) : deadline.signal;
    const context = { ...call, name: check.name, access, replacedNodes, timeoutMs, signal };
    try {
      return await unlessAborted(source.read(config, context), signal);
    } catch (error) {
      if (!signal.aborted) throw error;
      throw new UserError(stop?.aborted ? "cancelled" : `no answer within ${formatDuration(timeoutMs)}`);
    } finally {
      clearTimeout(timer);
    }
  }

  function unknown(error: unknown): Reading {
    if (!(error instanceof UserError)) throw error;
    return (error instanceof Rejection && error.reading) || { kind: "unknown", cause: error.message };
  }

  return {
    readCheck: (...call) => read(...call).catch(unknown),
    async probeCheck(check, call): Promise<Probe> {
      try {
        const [source, config] = sourceOf(check);
        const problem = source.problem?.(config);
        if (problem) return { kind: "cannot-run", cause: problem };
        if (source.hasEffects) return { kind: "not-run" };
        return { kind: "read", reading: await read(check, call, check.timeoutMs) };
      } catch (error) {
        if (error instanceof Rejection) return { kind: "rejected", cause: error.message };
        return { kind: "read", reading: unknown(error) };
      }
    },
  };
}
