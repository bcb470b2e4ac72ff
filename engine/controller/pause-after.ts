import type { Environment } from "../ports/environment";
import type { Summary } from "../domain/progress";
import { standingRequest } from "../observe/observer";
import type { Request } from "../domain/records/pool-record";
import type { HeldLease } from "./lease";
import { Wakeup } from "./wakeup";

/** Keeps a finished pool's run alive, and so the pools after it untouched, until an operator answers. */
export async function awaitResume(
  env: Environment,
  lease: HeldLease,
  { pool, revision }: Summary,
  deadline: () => Promise<number>,
): Promise<Request | undefined> {
  const { cluster, clock, host } = env;
  const standing = (): Request | undefined => standingRequest(env, pool);
  if (!standing()?.after) return undefined;
  const startedAt = clock.now();
  const until = await deadline();
  const what = "`noderoll resume` (rollout.pauseAfter)";
  host.log(`${pool}: paused; waiting for ${what}`);
  lease.publish(
    () => ({
      pool,
      revision,
      phase: "paused",
      startedAt,
      done: 0,
      total: 0,
      nodes: [],
      waits: [{ on: "gate", what }],
    }),
    true,
  );
  const wakeup = new Wakeup(clock);
  const stop = cluster.state.records.subscribe(wakeup.ring);
  lease.onChange = wakeup.ring;
  try {
    while (standing()?.kind === "pause" && clock.now() < until) {
      lease.check();
      wakeup.reset();
      await wakeup.until(until, 0);
    }
    return standing();
  } finally {
    stop();
  }
}
