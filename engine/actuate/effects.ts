// Carries out one of the planner's actions, and notes what the caches do not show yet.
import type { Action, KeyChanges, PatchNode } from "../domain/actions";
import { TransientError } from "../domain/errors";
import { SCALED_UP } from "../domain/marks";
import { recordEvent } from "./actuation";
import type { Actuation } from "./actuation";
import { changeGroups } from "./groups";

export type Write = Exclude<Action, { kind: "hook" }>;

async function evict(run: Actuation, { pod, budget }: Action & { kind: "evict" }): Promise<void> {
  const {
    env: { cluster, clock },
    observer: { peers },
    spec,
  } = run;
  const { evictions } = peers;
  const neighbours = cluster.state.podsByNode.get(pod.node ?? "");
  const answer = await cluster.evict(pod);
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

async function patchNode(run: Actuation, { node, change, drain }: PatchNode): Promise<void> {
  const { env, observer, spec } = run;
  await env.cluster.patchNode(node, change);
  if (!drain) return;
  observer.peers.evictions.returns.forget(node.name);
  if (drain.starts)
    recordEvent(
      run,
      node,
      "Draining",
      `noderoll is draining it for pool ${spec.name}: cordon (${drain.reason})`,
    );
  else recordEvent(run, node, "BackInService", `noderoll has returned it to pool ${spec.name}`);
}

export async function carryOut(run: Actuation, action: Write): Promise<void> {
  const {
    env: { cluster, cloud, clock },
    observer,
    spec,
  } = run;
  const raiser = (raise: boolean): KeyChanges => ({ [SCALED_UP]: raise ? spec.name : null });
  run.fence();
  switch (action.kind) {
    case "patch-node":
      return patchNode(run, action);
    case "evict":
      return evict(run, action);
    case "delete-pod":
      await cluster.deletePod(action.pod);
      observer.peers.evictions.accepted(action.pod, undefined, true, clock.now());
      return action.pod.workload ? run.onEvicted(action.pod) : undefined;
    case "delete-node":
      observer.peers.evictions.returns.forget(action.node.name);
      return cluster.deleteNode(action.node);
    case "upgrade":
      await cluster.startUpgrade(action.node, action.order);
      return recordEvent(
        run,
        action.node,
        "Upgrading",
        `noderoll is upgrading it in place to kubelet ${action.order.kubelet}`,
      );
    case "scale":
      return cluster.scaleWorkload(action.workload, action.replicas, raiser(action.raise));
    case "scale-floor":
      return cluster.setMinReplicas(action.autoscaler, action.min, raiser(action.raise));
    case "back-up-etcd":
      return run.etcd?.backUp(action.from);
    case "remove-member":
      return run.etcd?.removeOrphan(action.member);
    case "serve":
      await cloud.setServing(action.group, action.instance.id, action.serving);
      return observer.cloud.refresh();
    default:
      return observer.cloud.writing(action.set, () => changeGroups(run, action));
  }
}
