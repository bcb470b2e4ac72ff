// Runs the stacks' updates in ring order.
import pLimit from "p-limit";
import { SECOND } from "../../engine/domain/settings";
import type { Clock } from "../../engine/ports/clock";
import { type Member, positionOf } from "./members";
import type { StackResult, Turn } from "./results";

export interface Schedule {
  readonly parallel: number;
  /** A stack whose wait ends by this time is run again then, before those that follow it. */
  readonly waitUntil: number;
  readonly clock: Clock;
  readonly stopping: AbortSignal;
  update(member: Member): Promise<Turn>;
  log(member: Member, line: string): void;
}

const INTERRUPTED: Turn = { result: "skipped", reason: "the run was interrupted", pools: [] };

function pause(clock: Clock, ms: number, stopping: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => (cancel(), stopping.removeEventListener("abort", end), resolve());
    const cancel = clock.after(ms, end);
    stopping.addEventListener("abort", end);
  });
}

/** `members` come ring by ring. */
export function inRingOrder(members: readonly Member[], schedule: Schedule): Promise<StackResult[]> {
  const { clock, stopping, waitUntil } = schedule;
  const limit = pLimit(schedule.parallel);
  const update = (member: Member): Promise<Turn | undefined> =>
    limit(() => (stopping.aborted ? undefined : schedule.update(member)));

  const turnOf = async (member: Member, earlier: readonly StackResult[]): Promise<Turn> => {
    const failed = earlier.filter(({ result }) => result === "failed").map(({ stack }) => stack);
    if (failed.length > 0) return { result: "skipped", reason: `${failed.join(" and ")} failed`, pools: [] };
    let turn = (await update(member)) ?? INTERRUPTED;
    while (turn.until && !stopping.aborted) {
      const at = Math.max(Date.parse(turn.until), clock.now() + SECOND);
      if (at > waitUntil) break;
      schedule.log(member, `waiting until ${turn.until}`);
      await pause(clock, at - clock.now(), stopping);
      turn = (await update(member)) ?? turn;
    }
    return turn;
  };

  const results = new Map<string, Promise<StackResult>>();
  for (const member of members) {
    const earlier = Promise.all(member.after.flatMap((stack) => results.get(stack) ?? []));
    results.set(
      member.stack,
      earlier.then(async (done) => ({ ...positionOf(member), ...(await turnOf(member, done)) })),
    );
  }
  return Promise.all(results.values());
}
