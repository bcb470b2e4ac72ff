// What a run does about handovers before its loop, or in place of one.
import type { RolloutSettings } from "../domain/settings";
import { counted } from "../domain/words";
import { choiceOf } from "../pods/handover-rules";
import { TO_HAND_OVER } from "../ports/cluster";
import type { Environment } from "../ports/environment";
import { withRetries } from "../ports/retry";
import type { HeldLease } from "./lease";

/** It is asked only where a handover is wanted. */
export async function mayPatchPods(
  { podMoves, singleReplica }: RolloutSettings,
  { cluster, clock }: Environment,
): Promise<boolean | undefined> {
  const { state } = cluster;
  const isWanted =
    podMoves === "handover" ||
    singleReplica === "scale-up" ||
    [...state.pods.values()].some((pod) => choiceOf(pod, state) === "handover");
  if (!isWanted) return undefined;
  return (await withRetries(clock, () => cluster.denied([TO_HAND_OVER]))).length === 0;
}

/** For a pool that is held or blocked, so that no drain will finish what a killed run left. */
export async function takeBackAll(pool: string, env: Environment, lease: HeldLease): Promise<void> {
  const { cluster, clock, host } = env;
  const pods = [...cluster.state.loosePodsByPool.get(pool)];
  for (const pod of pods) {
    lease.fence();
    await withRetries(clock, () => cluster.takeBack(pod));
  }
  if (pods.length > 0)
    host.log(`${pool}: returned ${counted(pods.length, "loose pod")} to their ReplicaSets`);
}
