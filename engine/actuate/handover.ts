// The two writes of a handover. Until one is answered, its pod counts as loose.
import type { Action } from "../domain/actions";
import { ConflictError } from "../domain/errors";
import { recordEvent } from "./actuation";
import type { Actuation } from "./actuation";

export async function handOver(run: Actuation, { pod, mark }: Action & { kind: "hand-over" }): Promise<void> {
  const { evictions } = run.observer.peers;
  const refusal = await run.env.cluster.handOver(pod, mark).catch((error: unknown) => {
    if (error instanceof ConflictError) evictions.handoverAnswered(pod);
    throw error;
  });
  evictions.handoverAnswered(pod, refusal);
  if (refusal !== undefined) return;
  const message = `noderoll is starting its replacement, to drain node ${pod.node} of pool ${run.spec.name}`;
  recordEvent(run, pod, "HandingOver", message);
}

export async function takeBack(run: Actuation, { pod }: Action & { kind: "take-back" }): Promise<void> {
  await run.env.cluster.takeBack(pod);
  run.observer.peers.evictions.handoverAnswered(pod);
  recordEvent(run, pod, "TakenBack", "noderoll has returned it to its ReplicaSet");
}
