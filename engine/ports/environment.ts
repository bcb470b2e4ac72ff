import type { HookCall } from "../domain/actions";
import type { Probe } from "../domain/check-probe";
import type { Notice } from "../domain/progress";
import type { CheckCall, Reading } from "../domain/readings";
import type { Hook, Notifications, RolloutCheck } from "../domain/settings";
import type { Clock } from "./clock";
import type { Cloud } from "./cloud";
import type { Cluster } from "./cluster";

export type { HookCall } from "../domain/actions";

/** The process that the engine runs in. */
export interface Host {
  /** Names this run in the Lease and in errors: `user@host pid 123`. */
  readonly identity: string;
  /** The name of the pod or node that this process may be running on. */
  readonly hostname: string;
  /** One short line for whoever watches. */
  log(line: string): void;
  /** Why the run must stop at once, such as the death of the Pulumi engine that started it. */
  stopReason(): string | undefined;
  /** One attempt, ended after `timeoutMs`. Throws with the hook's own output unless it passes. */
  runHook(hook: Hook, call: HookCall, timeoutMs: number, signal?: AbortSignal): Promise<void>;
  /**
   * One reading, ended after `timeoutMs` or by the signal. An error counts as unknown, with its message as the
   * cause. Absent: every reading is unknown.
   */
  readCheck?(check: RolloutCheck, call: CheckCall, timeoutMs: number, signal?: AbortSignal): Promise<Reading>;
  /** For preflight: one reading, unless that would run a command. */
  probeCheck?(check: RolloutCheck, call: CheckCall): Promise<Probe>;
  /** Never throws: a notification that fails is logged, and the rollout goes on. */
  notify(notice: Notice): Promise<void>;
  /** Why the hook could not even start in this process. It runs nothing. */
  hookProblem?(hook: Hook): string | undefined;
  /** Why this process could send no notification. It sends nothing. */
  notifyProblem?(notifications: Notifications): string | undefined;
}

export interface Environment {
  readonly cluster: Cluster;
  readonly cloud: Cloud;
  readonly clock: Clock;
  readonly host: Host;
  /** Equal for all connections of this process to one cluster. Absent: they share `cluster`. */
  readonly clusterId?: string;
}
