// Runs a pass's actions. Cluster writes are quick, and are awaited so that the next pass sees them. Cloud
// calls and hooks go on in the background. A failure is not retried here: the planner asks again, or not.
import pLimit from "p-limit";
import { ConflictError, messageOf, TransientError } from "../domain/errors";
import type { Action, TimedWait } from "../planner/decision";
import { hookKey } from "../planner/hooks";
import { SECOND } from "../domain/settings";
import { carryOut } from "./effects";
import type { Stage } from "./effects";
import { backoff, OUTAGE_PATIENCE } from "./retry";

const PARALLEL_WRITES = 16;
const MOST_REPEATS = 5;
/** Kubelets and controllers write to the same objects, so losing a race or two is not worth a word. */
const ROUTINE_CONFLICTS = 2;
const IN_BACKGROUND: readonly Action["kind"][] = ["hook", "snapshot", "remove-member"];

interface Setback {
  readonly attempts: number;
  /** Times in a row that it has worked, and been asked for again. */
  readonly repeats?: number;
  readonly retryAt: number;
  /** Absent after a call that worked, and whose effect a read may not show yet; and after a routine conflict. */
  readonly message?: string;
}

/** Actions with the same key never overlap. An eviction's and a hook's are also the keys of their waits. */
function keyOf(action: Action): string {
  switch (action.kind) {
    case "evict":
    case "delete-pod":
      return `${action.kind} ${action.pod.uid}`;
    case "mark":
    case "delete-node":
    case "upgrade":
      return `${action.kind} ${action.node.name}`;
    case "scale":
      return `scale ${action.workload.namespace}/${action.workload.name}`;
    case "scale-floor":
      return `scale autoscaler ${action.autoscaler.namespace}/${action.autoscaler.name}`;
    case "hook":
      return hookKey(action.call.hook, action.node);
    case "snapshot":
      return "snapshot";
    case "remove-member":
      return `remove etcd member ${action.member.id}`;
    case "serve":
      return `${action.serving ? "register" : "deregister"} ${action.instance.id}`;
    default:
      return `group ${action.group}`;
  }
}

export class Dispatcher {
  private readonly running = new Map<string, Promise<void>>();
  private setbacks = new Map<string, Setback>();
  private readonly limit = pLimit(PARALLEL_WRITES);
  private fatal?: { error: unknown };

  constructor(
    private readonly stage: Stage,
    private readonly onChange: () => void,
  ) {}

  /** Whether a call to the cloud is under way. A hook that is no longer wanted is not waited for. */
  get busy(): boolean {
    return [...this.running.keys()].some((key) => !key.startsWith("hook "));
  }

  async settle(): Promise<void> {
    await Promise.all([...this.running].flatMap(([key, work]) => (key.startsWith("hook ") ? [] : work)));
  }

  /** Throws, once, the error of an action that no retry can help. */
  check(): void {
    const { fatal } = this;
    this.fatal = undefined;
    if (fatal) throw fatal.error;
  }

  /** The planner's waits in the words of the calls that failed, and a wait for each other call that keeps failing. */
  explain(actions: readonly Action[], waits: readonly TimedWait[]): readonly TimedWait[] {
    if (this.setbacks.size === 0) return waits;
    const explained = new Map(waits.map((wait) => [wait.key, wait]));
    for (const action of actions) {
      const key = keyOf(action);
      const message = this.setbacks.get(key)?.message;
      if (message === undefined) continue;
      const wait = explained.get(key) ?? {
        key,
        on: "group" in action ? "cloud" : "gate",
        what: `a call to go through (${key})`,
        limit: { ms: OUTAGE_PATIENCE, fix: "run it again when that has passed" },
      };
      explained.set(key, { ...wait, what: `${wait.what}: ${message}` });
    }
    return [...explained.values()];
  }

  /** Returns when the next action that was put off is due; now, if anything was written. */
  async dispatch(actions: readonly Action[]): Promise<number> {
    const { clock } = this.stage.env;
    const setbacks = new Map<string, Setback>();
    const quick: [string, Action][] = [];
    const before = this.setbacks;
    this.setbacks = setbacks;
    let due = Infinity;
    for (const action of actions) {
      const key = keyOf(action);
      const setback = before.get(key);
      if (setback) setbacks.set(key, setback);
      if (this.running.has(key)) continue;
      if (setback && setback.retryAt > clock.now()) due = Math.min(due, setback.retryAt);
      else if ("group" in action || IN_BACKGROUND.includes(action.kind)) this.start(key, action);
      else quick.push([key, action]);
    }
    // Marks first: the taints must be there before an evicted pod's replacement is scheduled.
    for (const marks of [true, false]) {
      const batch = quick.filter(([, { kind }]) => (kind === "mark") === marks);
      await Promise.all(batch.map(([key, action]) => this.limit(() => this.attempt(key, action))));
    }
    return quick.length > 0 ? clock.now() : due;
  }

  /** A write that is asked for pass after pass is being undone, by a webhook or a finalizer, and must not spin. */
  private repetition(key: string): Setback {
    const repeats = (this.setbacks.get(key)?.repeats ?? 0) + 1;
    if (repeats < MOST_REPEATS) return { attempts: 0, repeats, retryAt: 0 };
    const retryAt = this.stage.env.clock.now() + backoff(repeats - MOST_REPEATS);
    return { attempts: 0, repeats, retryAt, message: "it is accepted, and has no effect" };
  }

  private start(key: string, action: Action): void {
    const work = this.attempt(key, action).then(() => {
      this.running.delete(key);
      this.onChange();
    });
    this.running.set(key, work);
  }

  private async attempt(key: string, action: Action): Promise<void> {
    const { clock, cloud } = this.stage.env;
    try {
      await carryOut(this.stage, action);
      // Nothing in memory shows these, so they would be asked for again until a read does.
      const unseen = ["point", "bound", "serve", "upgrade", "delete-pod"].includes(action.kind);
      const rest = action.kind === "upgrade" || action.kind === "delete-pod" ? SECOND : cloud.staleMs;
      if (unseen && rest > 0) this.setbacks.set(key, { attempts: 0, retryAt: clock.now() + rest });
      else if ("group" in action) this.setbacks.delete(key);
      else this.setbacks.set(key, this.repetition(key));
    } catch (error) {
      if (!(error instanceof TransientError)) this.fatal ??= { error };
      const attempts = (this.setbacks.get(key)?.attempts ?? 0) + 1;
      const delay =
        error instanceof ConflictError
          ? backoff(attempts - 1) / 5
          : backoff(attempts + (action.kind === "hook" ? 3 : 0));
      const isRoutine = error instanceof ConflictError && attempts <= ROUTINE_CONFLICTS;
      const message = isRoutine ? undefined : messageOf(error);
      this.setbacks.set(key, { attempts, retryAt: clock.now() + delay, message });
    }
  }
}
