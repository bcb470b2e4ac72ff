// What is kept from pass to pass is never out of date.
import assert from "node:assert/strict";
import { firstStatus } from "../../engine/controller/first-status";
import { actionKey } from "../../engine/domain/actions";
import { machineKey } from "../../engine/domain/cloud";
import { Memo } from "../../engine/domain/memo";
import type { Pod } from "../../engine/domain/objects";
import { withChanges } from "../../engine/domain/sharded-map";
import type { Snapshot } from "../../engine/domain/snapshot";
import type { Status } from "../../engine/domain/status";
import { Observer } from "../../engine/observe/observer";
import { resolvePool } from "../../engine/observe/pool";
import { inOrder } from "../../engine/rollout/order";
import { contextOf, plan } from "../../engine/rollout/plan";
import type { Planner } from "../../engine/rollout/plan";
import { simulate } from "./support";
import type { Up } from "./support";
import { playSeed } from "./support/soak/play";

const SEEDS = 12;

function essenceOf(...inputs: Parameters<Planner>): string {
  const { actions, waits, status, wakeAt, inventory } = plan(...inputs);
  const machines = inventory.machines
    .toArray()
    .map((it) => [it.key, it.phase, it.health, it.disposition, it.serving, it.notReady, it.recorded]);
  const calls = actions.map((it) => [actionKey(it), "change" in it ? it.change : it.kind === "grow" && it]);
  const context = contextOf(...inputs);
  const order = [...inOrder(context.inventory.queued, context)].map(({ name }) => name);
  return JSON.stringify([calls, waits, status, wakeAt, machines, order], undefined, 1);
}

function withoutCaches(snapshot: Snapshot): Snapshot {
  return { ...snapshot, cluster: Object.create(snapshot.cluster, { memo: { value: new Memo() } }) };
}

function assertUpToDate({ cluster, sets, machines, otherNodes }: Snapshot): void {
  const listed = sets.flatMap(({ groups }) => groups.flatMap(({ instances }) => instances));
  assert.deepEqual(
    new Map(machines.toArray().map(({ key, instance }) => [key, instance.state])),
    new Map(listed.map((instance) => [machineKey(instance), instance.state])),
  );
  const own = machines.toArray().flatMap(({ node }) => node ?? []);
  for (const node of [...own, ...otherNodes]) assert.equal(node, cluster.nodes.get(node.name));
  for (const { node } of machines) assert.equal(otherNodes.get(node?.name ?? ""), undefined);
  const unseen = [...cluster.nodes.values()].filter(
    (node) => !own.includes(node) && !otherNodes.get(node.name),
  );
  // A machine that joins just as it is being terminated is taken to have no Node.
  for (const { providerId } of unseen) assert.ok(listed.some(({ id }) => providerId?.endsWith(id)));
}

describe("the caches, in random stacks", () => {
  it(`give each pass what a fresh look gives (seeds 1 to ${SEEDS})`, async () => {
    let passes = 0;
    const planner: Planner = (spec, snapshot, status) => {
      passes++;
      assertUpToDate(snapshot);
      assert.equal(essenceOf(spec, snapshot, status), essenceOf(spec, withoutCaches(snapshot), status));
      return plan(spec, snapshot, status);
    };
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { failure } = await playSeed(seed, { planner });
      if (failure) throw new Error(`seed ${seed}`, { cause: failure.error });
    }
    assert.ok(passes > 1000);
  });
});

type Change = (snapshot: Snapshot, status: Status) => Status;

const alterPod =
  (workload: string, change: Partial<Pod>): Change =>
  ({ cluster }, status) => {
    const pod = cluster.podsByNode.get("workers-a-1").find((it) => it.workload?.endsWith(workload));
    cluster.pods.set({ ...pod!, ...change });
    return status;
  };
const protect = alterPod("web", { annotations: { "karpenter.sh/do-not-disrupt": "true" } });
const recordAsUpgraded: Change = ({ machines }, status) => ({
  ...status,
  machines: withChanges(status.machines, [
    [machines.first!.key, { phase: { name: "InService" }, upgraded: true }],
  ]),
});

describe("a pass notices, on a node that has not changed itself,", () => {
  const CASES: Record<string, [Up, Change]> = {
    "a pod that comes to be protected, in the order of an upgrade": [{ image: "b" }, protect],
    "a pod that comes to be protected, in the choice of a shrink": [{ size: 2 }, protect],
    "an agent that stops being Ready": [{}, alterPod("agent", { ready: false })],
    "a change of its entry in the status": [{}, recordAsUpgraded],
  };
  for (const [name, [up, change]] of Object.entries(CASES)) {
    it(name, async () => {
      const workloads = [
        { name: "web", replicas: 3 },
        { name: "agent", kind: "DaemonSet" as const },
      ];
      const sim = simulate({ workloads });
      sim.pool().declare(up);
      const { error } = await sim.run(async (env) => {
        const pool = await resolvePool(sim.pool().spec(), env);
        const observer = new Observer(env, pool);
        const first = firstStatus(pool, env, { purpose: "declared" });
        const before = essenceOf(pool.spec, observer.snapshot(), first);
        const status = change(observer.snapshot(), first);
        const fresh = essenceOf(pool.spec, withoutCaches(observer.snapshot()), status);
        assert.notEqual(fresh, before);
        assert.equal(essenceOf(pool.spec, observer.snapshot(), status), fresh);
      });
      assert.equal(error, undefined);
    });
  }
});
