// Gets a stack's update past another that has the stack, where that is safe.
import { isDeepStrictEqual } from "node:util";
import { MINUTE, SECOND } from "../../engine/domain/settings";
import { type Clock, sleep } from "../../engine/ports/clock";
import { describeLock, isInFolder, type Lock, type Locks, locksIn } from "./locks";
import type { Update } from "./workspace";

/** Long enough for an orphaned `pulumi` to end and its Leases to lapse. A rollout is not waited for. */
const PATIENCE = MINUTE;
const LOOK_EVERY = SECOND;
/** Where only another `pulumi up` can tell whether the stack is free. */
const RETRY_EVERY = 10 * SECOND;

export interface Contest {
  /** As `pulumi --stack` takes it. */
  readonly name: string;
  readonly locks: Pick<Locks, "livenessOf" | "release">;
  readonly clock: Clock;
  readonly stopping: AbortSignal;
  up(): Promise<Update>;
  /** Who holds a Lease of one of the stack's pools. It throws if the cluster cannot tell. */
  leaseHolder(): Promise<string | undefined>;
  log(line: string): void;
}

export type Contested =
  | Exclude<Update, { kind: "conflict" }>
  /** A live update has the stack. */
  | { readonly kind: "busy"; readonly message: string };

export async function upWhenFree(contest: Contest): Promise<Contested> {
  const { name, locks, clock, stopping, log } = contest;
  let deadline: number | undefined;
  /** Dead locks beside which the last round found no Lease. */
  let cleared: readonly Lock[] | undefined;
  for (;;) {
    const update = await contest.up();
    if (update.kind !== "conflict") return update;
    const held = locksIn(update.message);
    const by = held.map(describeLock).join(" and ") || "another update";
    if (deadline === undefined) log(`the stack is locked by ${by}`);
    deadline ??= clock.now() + PATIENCE;

    const isCleared = isDeepStrictEqual(held, cleared);
    cleared = undefined;
    const holder = isCleared ? undefined : await contest.leaseHolder();
    const states = held.map((lock) => locks.livenessOf(lock));
    const areDead = held.length > 0 && states.every((state) => state === "dead");
    const isOver = clock.now() >= deadline || stopping.aborted;
    if (areDead && !holder && !stopping.aborted && clock.now() < deadline + PATIENCE) {
      if (isCleared || held.every(isInFolder)) {
        log(`releasing the lock of ${by}: that process has ended, and no pool's Lease is held`);
        await locks.release(held);
      } else {
        // `pulumi cancel` deletes any lock, and the Leases may have taken long to read. So Pulumi is asked again first.
        cleared = held;
      }
    } else if (isOver && (holder || states.includes("alive") || stopping.aborted)) {
      const driving = holder ? `; ${holder} is driving a pool` : "";
      return { kind: "busy", message: `it is locked by ${by}${driving}` };
    } else if (isOver) {
      return {
        kind: "failed",
        message: `it is locked by ${by}, and nothing here shows whether that still runs\nfix: once it has ended, run \`pulumi cancel --stack ${name}\``,
      };
    } else {
      const retryAt = clock.now() + (areDead ? RETRY_EVERY / 3 : RETRY_EVERY);
      const isUnchanged = (): boolean => held.every((lock, at) => locks.livenessOf(lock) === states[at]);
      while (clock.now() < retryAt && isUnchanged() && !stopping.aborted) await sleep(clock, LOOK_EVERY);
    }
    if (stopping.aborted) return { kind: "busy", message: `it was locked by ${by}` };
  }
}
