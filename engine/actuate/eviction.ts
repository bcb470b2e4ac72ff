// Evicts a pod, unless its replacement would be refused.
import type { Action } from "../domain/actions";
import { ConflictError, TransientError } from "../domain/errors";
import type { Node, Pod } from "../domain/objects";
import { mayFinish, staysOnNode } from "../pods/classify";
import { isIgnoredFor } from "../pods/ignore";
import { recordEvent } from "./actuation";
import type { Actuation } from "./actuation";

/**
 * A pod that is not Ready, or whose node is down, serves nobody, so nothing is gained by keeping it.
 * One that runs once has had its time, and a loose one has its replacement.
 */
function isWorthKeeping({ env: { cluster } }: Actuation, pod: Pod): boolean {
  return (
    pod.ready &&
    !!pod.workload &&
    !pod.handover &&
    !mayFinish(pod) &&
    cluster.state.nodes.get(pod.node ?? "")?.health === "ready"
  );
}

/** Starts the checks for a node that has just been cordoned, so that its evictions seldom wait for them. */
export function checkAhead(run: Actuation, node: Node): void {
  const { cluster } = run.env;
  if (!cluster.checkRecreation) return;
  for (const pod of cluster.state.podsByNode.get(node.name))
    if (isWorthKeeping(run, pod) && !staysOnNode(pod, cluster.state)) run.observer.recreation.refusalsOf(pod);
}

/**
 * It never waits for a check, since the room that the planner found in the budget could be gone by then.
 * It fails the attempt as a lost race does, and the planner decides again within moments.
 */
function objectionTo(run: Actuation, pod: Pod): Error | undefined {
  const { recreation } = run.observer;
  // An eviction that got no answer may have happened, so it must go on counting against the budget.
  if (!isWorthKeeping(run, pod) || recreation.unanswered.has(pod.uid)) return undefined;
  const refusals = recreation.refusalsOf(pod);
  if (!refusals) return new ConflictError("it is not known yet whether it could be created again");
  const refusal = refusals.find(({ code }) => !isIgnoredFor(code, pod, run.spec, run.env.cluster.state));
  return refusal && new TransientError(`it could not be created again (${refusal.code}): ${refusal.message}`);
}

export async function evict(run: Actuation, { pod, budget }: Action & { kind: "evict" }): Promise<void> {
  const {
    env: { cluster, clock },
    observer: { peers, recreation },
    spec,
  } = run;
  const { evictions } = peers;
  const neighbours = cluster.state.podsByNode.get(pod.node ?? "");
  const objection = objectionTo(run, pod);
  if (objection) {
    evictions.withdrawn(pod);
    peers.notify();
    throw objection;
  }
  recreation.unanswered.add(pod.uid);
  const answer = await cluster.evict(pod);
  recreation.unanswered.delete(pod.uid);
  if (answer.kind === "refused" || answer.kind === "budget-exhausted") {
    evictions.withdrawn(pod);
    peers.notify();
    if (answer.kind === "refused") throw new TransientError(answer.message);
    if (!budget) throw new TransientError("a budget that we do not know of yet has no room");
    return evictions.refusedBy(budget, clock.now());
  }
  evictions.accepted(pod, budget, answer.kind === "accepted", clock.now());
  if (answer.kind === "gone") return;
  evictions.returns.noteEviction(pod, neighbours);
  run.onEvicted(pod);
  recordEvent(run, pod, "Evicted", `noderoll evicted it to drain node ${pod.node} of pool ${spec.name}`);
}
