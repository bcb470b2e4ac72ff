// Carries out one of the planner's actions, and notes in memory what the caches do not show yet.
import { qualifiedName } from "../domain/objects";
import type { Node, Pod } from "../domain/objects";
import { staysOnNode } from "../pods/classify";
import { ConflictError, TransientError } from "../domain/errors";
import { DRAINING, SCALED_UP } from "../domain/marks";
import type { Action, GroupAction, Termination } from "../planner/decision";
import { hookKey } from "../planner/hooks";
import { isSealed } from "../planner/node-marks";
import { machineKey } from "../planner/world";
import type { Environment } from "../ports/environment";
import type { Bounds } from "../ports/cloud";
import { SECOND } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { HeldLease } from "./lease";
import type { Observer } from "./observer";
import type { Scribe } from "./scribe";

/** A budget's status follows an eviction within moments. If it has not by now, we ask again. */
const BUDGET_LAG = 10 * SECOND;

export interface Stage {
  readonly env: Environment;
  readonly spec: PoolSpec;
  readonly observer: Observer;
  readonly lease: HeldLease;
  readonly scribe: Scribe;
  evicted(pod: Pod): void;
}

function tell({ env }: Stage, about: Node | Pod, reason: string, message: string): void {
  const identity =
    "namespace" in about
      ? ({ kind: "Pod", namespace: about.namespace } as const)
      : ({ kind: "Node" } as const);
  env.cluster.recordEvent({ about: { ...identity, name: about.name, uid: about.uid }, reason, message });
}

function noteEviction(stage: Stage, pod: Pod, budget: string | undefined): void {
  const { evicted, evictions } = stage.observer.memory;
  evicted.add(pod.uid);
  for (const key of [pod.workload, budget]) {
    if (key) evictions.set(key, { count: (evictions.get(key)?.count ?? 0) + 1, at: stage.env.clock.now() });
  }
  stage.evicted(pod);
}

async function evict(stage: Stage, { pod, budget }: Action & { kind: "evict" }): Promise<void> {
  const { env, observer, spec } = stage;
  const { spent, returns, evicted, evictions } = observer.memory;
  const key = budget && qualifiedName(budget);
  const spend = (count: number): void => {
    if (!key) return;
    const { resourceVersion } = budget;
    const before = spent.get(key);
    const earlier =
      before?.resourceVersion === resourceVersion && before.until > env.clock.now() ? before.count : 0;
    spent.set(key, { resourceVersion, count: earlier + count, until: env.clock.now() + BUDGET_LAG });
  };
  // The time is noted first, since the eviction may go through and its answer be lost.
  const { workload } = pod;
  if (workload) evictions.set(workload, { count: evictions.get(workload)?.count ?? 0, at: env.clock.now() });
  const neighbours = env.cluster.state.podsByNode.get(pod.node ?? "");
  const answer = await env.cluster.evict(pod);
  if (answer.kind === "refused") throw new TransientError(answer.message);
  if (answer.kind === "budget-exhausted") {
    if (!key) throw new TransientError("a budget that we do not know of yet has no room");
    return spend(Infinity);
  }
  if (answer.kind === "gone") return void evicted.add(pod.uid);
  if (pod.ready) spend(1);
  returns.noteEviction(pod, neighbours);
  noteEviction(stage, pod, key);
  tell(stage, pod, "Evicted", `noderoll evicted it to drain node ${pod.node} of pool ${spec.name}`);
}

/** The cache may be behind, and terminating cannot be undone: so the server is asked once more. */
async function confirmDrained({ env: { cluster } }: Stage, { node, knownPods }: Termination): Promise<void> {
  if (!node) return;
  const pods = await cluster.listPodsOn(node.name);
  const unknown = pods.find((pod) => !knownPods.has(pod.uid) && !staysOnNode(pod, cluster.state));
  if (unknown) throw new ConflictError(`pod ${qualifiedName(unknown)} has just arrived on ${node.name}`);
}

/** A batch can be slow, and a machine that has come up meanwhile may have pods. It is drained like any other. */
function confirmNotJoined({ env: { cluster, cloud } }: Stage, { instance }: Termination): void {
  for (const node of cluster.state.nodes.values()) {
    if (
      cloud.instanceIdOf(node.providerId ?? node.name) === instance.id &&
      node.health === "ready" &&
      !isSealed(node)
    )
      throw new ConflictError(`instance ${instance.id} has just joined as ${node.name}`);
  }
}

/**
 * Changes a group's desired size. The intent is stored first, so that after a crash the next run can tell
 * this change from an autoscaler's.
 */
async function resize(
  stage: Stage,
  group: string,
  change: { to: number; bounds?: Bounds; check?(): Promise<unknown> },
  call: () => Promise<void>,
): Promise<void> {
  const { env, observer, lease, spec } = stage;
  const { ledgers } = observer.cloud;
  const before = ledgers.get(group);
  if (!before) return;
  const doubt = (): { from: number; since: number } => ({ from: before.expected, since: env.clock.now() });
  const own = observer.cloud.groups.find(({ id }) => id === group)?.bounds?.max;
  const raises =
    spec.size.kind === "adopted" && change.bounds && own !== undefined && change.bounds.max > own;
  const max =
    raises && change.bounds
      ? { own: before.max?.raised === own ? before.max.own : own, raised: change.bounds.max }
      : before.max;
  const intent = { ...before, expected: change.to, max, doubt: doubt() };
  ledgers.set(group, intent);
  try {
    const [[live]] = await Promise.all([
      env.cloud.describe([group]),
      change.check?.(),
      spec.size.kind === "fixed" || stage.scribe.save(),
    ]);
    if (live?.desired !== before.expected)
      throw new ConflictError(`the size of group ${group} has just changed`);
    lease.fence();
  } catch (error) {
    ledgers.set(group, before);
    throw error;
  }
  try {
    await call();
  } finally {
    ledgers.set(group, { ...intent, doubt: doubt() });
  }
}

function terminate(stage: Stage, { group, machines }: GroupAction & { kind: "terminate" }): Promise<void> {
  const { env, observer, lease, spec } = stage;
  const to =
    (observer.cloud.ledgers.get(group)?.expected ?? 0) - machines.filter(({ shrink }) => shrink).length;
  const check = (): Promise<unknown> =>
    Promise.all(
      machines.map(async (machine) => {
        await confirmDrained(stage, machine);
        await observer.controlPlane?.release(machine.node, () => lease.fence());
      }),
    );
  const { doomed } = observer.memory;
  const nodeless = machines.filter(({ node }) => !node).map(({ instance }) => machineKey(instance));
  for (const key of nodeless) doomed.add(key);
  return resize(stage, group, { to, check }, async () => {
    for (const machine of machines) {
      const { instance, node, shrink } = machine;
      lease.fence();
      if (!node) confirmNotJoined(stage, machine);
      await env.cloud.terminate(group, instance.id, { shrink });
      observer.memory.terminated.add(machineKey(instance));
      if (node)
        tell(
          stage,
          node,
          "Terminating",
          `noderoll drained it, and is terminating instance ${instance.id} of pool ${spec.name}`,
        );
    }
  }).finally(() => nodeless.forEach((key) => doomed.delete(key)));
}

function orderGroup(stage: Stage, action: GroupAction): Promise<void> {
  const { cloud } = stage.env;
  const { group } = action;
  switch (action.kind) {
    case "point":
      return cloud.pointAt(group, action.template);
    case "bound":
      return cloud.setBounds(group, action.bounds);
    case "grow":
      return resize(stage, group, { to: action.desired, bounds: action.bounds }, () =>
        cloud.grow(group, action.desired, action.bounds, action.vacancies),
      );
    case "cancel-launches":
      return resize(stage, group, { to: action.desired }, async () =>
        cloud.cancelLaunches?.(group, action.desired),
      );
    case "terminate":
      return terminate(stage, action);
  }
}

export async function carryOut(stage: Stage, action: Action): Promise<void> {
  const { env, observer, spec } = stage;
  const { cluster, cloud, host } = env;
  const raiser = (raise: boolean): Record<string, string | null> => ({
    [SCALED_UP]: raise ? spec.name : null,
  });
  stage.lease.fence();
  switch (action.kind) {
    case "mark": {
      await cluster.patchNode(action.node, action.change);
      const mark = action.change.annotations?.[DRAINING];
      if (mark !== undefined) observer.memory.returns.forget(action.node.name);
      if (mark)
        tell(stage, action.node, "Draining", `noderoll is draining it for pool ${spec.name}: ${action.why}`);
      if (mark === null)
        tell(stage, action.node, "BackInService", `noderoll has returned it to pool ${spec.name}`);
      return;
    }
    case "evict":
      return evict(stage, action);
    case "delete-pod":
      await cluster.deletePod(action.pod);
      return action.pod.workload
        ? noteEviction(stage, action.pod, undefined)
        : void observer.memory.evicted.add(action.pod.uid);
    case "delete-node":
      observer.memory.returns.forget(action.node.name);
      return cluster.deleteNode(action.node);
    case "upgrade":
      await cluster.startUpgrade(action.node, action.order);
      return tell(stage, action.node, "Upgrading", `noderoll is upgrading it in place ${action.why}`);
    case "scale":
      return cluster.scaleWorkload(action.workload, action.replicas, raiser(action.raise));
    case "scale-floor":
      return cluster.setMinReplicas(action.autoscaler, action.min, raiser(action.raise));
    case "hook":
      try {
        await host.runHook(action.hook, action.call, action.hook.timeoutMs);
      } catch (error) {
        // A hook may be a check that has not come true yet; its wait has the deadline.
        throw new TransientError(error instanceof Error ? error.message : String(error));
      }
      return void observer.memory.hooksPassed.add(hookKey(action.call.hook, action.node));
    case "snapshot":
      return observer.controlPlane?.saveSnapshot(action.from);
    case "remove-member":
      return observer.controlPlane?.removeOrphan(action.member, () => stage.lease.fence());
    case "serve":
      await cloud.setServing(action.group, action.instance.id, action.serving);
      return observer.cloud.refresh();
    default:
      return observer.cloud.writing(action.group, () => orderGroup(stage, action));
  }
}
