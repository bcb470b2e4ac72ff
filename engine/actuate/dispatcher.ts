// Runs a pass's actions. Cluster writes are quick, and are awaited so that the next pass sees them. Cloud
// calls go on in the background. A failure is not retried here: the planner asks again, or not.
import pLimit from "p-limit";
import { actionKey } from "../domain/actions";
import { ConflictError, messageOf, StoppedError, TransientError, UserError } from "../domain/errors";
import { qualifiedName } from "../domain/objects";
import { SECOND } from "../domain/settings";
import type { Environment } from "../ports/environment";
import { backoff } from "../ports/retry";
import type { Write } from "./effects";

const PARALLEL_WRITES = 16;
/** The rest of a budget's evictions are left to the next pass, or the last would rest on a plan that is seconds old. */
const LONGEST_QUEUE = 8;
const MOST_REPEATS = 5;
/** Kubelets and controllers write to the same objects, so losing a race or two is not worth a word. */
const ROUTINE_CONFLICTS = 2;
/** A service switches its autoscaler in an operation of its own, which no read shows at once. */
const SWITCH_REST = 60 * SECOND;
const IN_BACKGROUND: readonly Write["kind"][] = ["back-up-etcd", "remove-member", "serve", "autoscale"];

interface Backoff {
  readonly attempts: number;
  /** Times in a row that it has worked, and been asked for again. */
  readonly repeats?: number;
  readonly retryAt: number;
  /** Absent after a call that worked, and whose effect a read may not show yet; and after a routine conflict. */
  readonly message?: string;
}

/** Writes that go one after the other, each with its `actionKey`. */
type Queue = [string, Write][];

export interface Writer {
  /** Called for each write that is about to be made, before anything is awaited. */
  prepare(action: Write): void;
  carryOut(action: Write): Promise<void>;
}

/**
 * Evictions under one budget would race for its status, and the API server retries each loser only after 500 ms.
 * Those that have failed queue by themselves, and risk that race, so that neither they nor the rest take every place.
 */
function queueOf(key: string, action: Write, known: Backoff | undefined): string {
  if (action.kind !== "evict" || !action.budget) return key;
  return `${known?.attempts ? "retry" : "evict"} under ${qualifiedName(action.budget)}`;
}

export class Dispatcher {
  private readonly running = new Map<string, Promise<void>>();
  private backoffs = new Map<string, Backoff>();
  private readonly limit = pLimit(PARALLEL_WRITES);
  private fatal?: { error: unknown };

  constructor(
    private readonly env: Pick<Environment, "clock" | "cloud">,
    private readonly writer: Writer,
    private readonly onChange: () => void,
  ) {}

  /** Whether a call to the cloud is under way. */
  get busy(): boolean {
    return this.running.size > 0;
  }

  /** By `actionKey`: why a call keeps failing. */
  get failingCalls(): Map<string, string> {
    return new Map(
      [...this.backoffs].flatMap(([key, { message }]) => (message === undefined ? [] : [[key, message]])),
    );
  }

  async settle(): Promise<void> {
    await Promise.all(this.running.values());
  }

  /** Gives, once, why an action failed that no retry can help. Throws if the run may not even tidy up. */
  takeFatal(): string | undefined {
    const { fatal } = this;
    this.fatal = undefined;
    if (!fatal) return undefined;
    if (fatal.error instanceof UserError && !(fatal.error instanceof StoppedError))
      return fatal.error.message;
    throw fatal.error;
  }

  /** Returns when the next action that was put off is due; now, if anything was written. */
  async dispatch(actions: readonly Write[]): Promise<number> {
    const { clock } = this.env;
    const queues = new Map<string, Queue>();
    const before = this.backoffs;
    this.backoffs = new Map();
    let due = Infinity;
    // Of the evictions that are tried again, the one that has been due longest goes first.
    const dueAt = (it: Write): number => {
      const known = it.kind === "evict" ? before.get(actionKey(it)) : undefined;
      return known?.attempts ? known.retryAt : 0;
    };
    for (const action of actions.toSorted((a, b) => dueAt(a) - dueAt(b))) {
      const key = actionKey(action);
      const known = before.get(key);
      if (known) this.backoffs.set(key, known);
      if (this.running.has(key)) continue;
      if (known && known.retryAt > clock.now()) {
        due = Math.min(due, known.retryAt);
        continue;
      }
      const name = queueOf(key, action, known);
      const queue = queues.get(name) ?? [];
      if (queue.length >= LONGEST_QUEUE) continue;
      this.writer.prepare(action);
      if ("set" in action || IN_BACKGROUND.includes(action.kind)) this.start(key, action);
      else if (queue.push([key, action]) === 1) queues.set(name, queue);
    }
    // Nodes first: the taints must be there before an evicted pod's replacement is scheduled.
    for (const nodes of [true, false]) {
      const batch = [...queues.values()].filter(([first]) => (first?.[1].kind === "patch-node") === nodes);
      await Promise.all(batch.map((queue) => this.attemptInTurn(queue)));
    }
    return queues.size > 0 ? clock.now() : due;
  }

  /** After a failure the rest go together, so that their timeouts do not add up. */
  private async attemptInTurn(queue: Queue): Promise<void> {
    const send = ([key, action]: [string, Write]): Promise<void> =>
      this.limit(() => this.attempt(key, action));
    for (const [index, write] of queue.entries()) {
      await send(write);
      if (this.backoffs.get(write[0])?.attempts)
        return void (await Promise.all(queue.slice(index + 1).map(send)));
    }
  }

  /** A write that is asked for pass after pass is being undone, by a webhook or a finalizer, and must not spin. */
  private repetition(key: string): Backoff {
    const repeats = (this.backoffs.get(key)?.repeats ?? 0) + 1;
    if (repeats < MOST_REPEATS) return { attempts: 0, repeats, retryAt: 0 };
    const retryAt = this.env.clock.now() + backoff(repeats - MOST_REPEATS);
    return { attempts: 0, repeats, retryAt, message: "it is accepted, and has no effect" };
  }

  private start(key: string, action: Write): void {
    const work = this.attempt(key, action).then(() => {
      this.running.delete(key);
      this.onChange();
    });
    this.running.set(key, work);
  }

  private async attempt(key: string, action: Write): Promise<void> {
    const { clock, cloud } = this.env;
    try {
      await this.writer.carryOut(action);
      // The snapshot shows these only once a read does, so they would be asked for again meanwhile.
      const isOfPod = ["upgrade", "check-upgrade", "delete-pod"].includes(action.kind);
      const isUnseen = isOfPod || ["point", "bound", "serve", "autoscale"].includes(action.kind);
      const rest = isOfPod ? SECOND : Math.max(cloud.staleMs, action.kind === "autoscale" ? SWITCH_REST : 0);
      if (isUnseen && rest > 0) this.backoffs.set(key, { attempts: 0, retryAt: clock.now() + rest });
      else if ("set" in action || action.kind === "serve") this.backoffs.delete(key);
      else this.backoffs.set(key, this.repetition(key));
    } catch (error) {
      if (!(error instanceof TransientError)) this.fatal ??= { error };
      const attempts = (this.backoffs.get(key)?.attempts ?? 0) + 1;
      const isConflict = error instanceof ConflictError;
      const retryAt = clock.now() + (isConflict ? backoff(attempts - 1) / 5 : backoff(attempts));
      const message = isConflict && attempts <= ROUTINE_CONFLICTS ? undefined : messageOf(error);
      this.backoffs.set(key, { attempts, retryAt, message });
    }
  }
}
