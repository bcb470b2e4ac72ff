// What is kept from pass to pass is never out of date.
import assert from "node:assert/strict";
import { firstStatus } from "../../engine/controller/first-status";
import { actionKey } from "../../engine/domain/actions";
import { machineKey } from "../../engine/domain/cloud";
import { Collection } from "../../engine/domain/collection";
import { HOSTNAME_LABEL } from "../../engine/domain/marks";
import { selectorOf } from "../../engine/domain/matching";
import { Memo } from "../../engine/domain/memo";
import type { NodeTerms, Pod } from "../../engine/domain/objects";
import { HOUR } from "../../engine/domain/settings";
import { withChanges } from "../../engine/domain/sharded-map";
import type { Snapshot } from "../../engine/domain/snapshot";
import type { Status } from "../../engine/domain/status";
import { Observer } from "../../engine/observe/observer";
import { resolvePool } from "../../engine/observe/pool";
import { inOrder } from "../../engine/rollout/order";
import { contextOf, plan } from "../../engine/rollout/plan";
import type { Planner } from "../../engine/rollout/plan";
import { simulate } from "./support";
import type { Rollouts, Up } from "./support";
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

function copyOf<T>(collection: Collection<T>): Collection<T> {
  return Collection.empty<T>().with(collection.keys().map((key) => [key, collection.get(key)]));
}

function withoutCaches(snapshot: Snapshot): Snapshot {
  return {
    ...snapshot,
    machines: copyOf(snapshot.machines),
    otherNodes: copyOf(snapshot.otherNodes),
    cluster: Object.create(snapshot.cluster, { memo: { value: new Memo() } }),
  };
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

const FIRST = "workers-a-1";

/** Changes the cluster in place, or returns what it changes of the planner's inputs. */
type Change = (
  snapshot: Snapshot,
  status: Status,
) => { snapshot?: Partial<Snapshot>; status?: Partial<Status> } | undefined;

const alterPod =
  (workload: string, change: Partial<Pod>, node = FIRST): Change =>
  ({ cluster }) => {
    const pod = cluster.podsByNode.get(node).find((it) => it.workload?.endsWith(workload));
    cluster.pods.set({ ...pod!, ...change });
  };
const protectFor = (value: string) =>
  alterPod("web", { annotations: { "karpenter.sh/do-not-disrupt": value } });
const twoDaysLater: Change = ({ now }) => ({ snapshot: { now: now + 48 * HOUR } });
const addLocalVolume =
  (node = FIRST): Change =>
  ({ cluster }) => {
    const nodeTerms = [selectorOf({ [HOSTNAME_LABEL]: node })];
    cluster.volumes.set({ name: "disk", local: true, shared: false, nodeTerms });
    cluster.claims.set({ namespace: "default", name: "data", volume: "disk" });
  };
const retargetAgent =
  (nodeTerms?: NodeTerms): Change =>
  ({ cluster: { daemonSets } }) => {
    const [agent] = daemonSets.values();
    daemonSets.set({ ...agent, placement: { ...agent.placement, nodeTerms } });
  };
const moveAgentOff: Change = (snapshot, status) => {
  retargetAgent([selectorOf({ nowhere: "true" })])(snapshot, status);
  alterPod("agent", { node: "workers-a-2" })(snapshot, status);
};
const loseCordonAnswer =
  (name: string): Change =>
  ({ cluster }) => ({
    snapshot: { unansweredCordons: new Map([[name, cluster.nodes.get(name)!.resourceVersion]]) },
  });
const protectTwo: Change = (snapshot, status) => {
  protectFor("24h")(snapshot, status);
  alterPod(
    "web",
    { annotations: { "karpenter.sh/do-not-disrupt": "720h" } },
    "workers-a-3",
  )(snapshot, status);
};
/** The mark of a cordon that got no answer stays, but no longer matches its Node. */
const outdateCordon: Change = () => ({
  snapshot: { unansweredCordons: new Map([["workers-a-3", "earlier"]]) },
});
const recordAsUpgraded: Change = ({ machines }, status) => ({
  status: {
    machines: withChanges(status.machines, [
      [machines.first!.key, { phase: { name: "InService" }, upgraded: true }],
    ]),
  },
});

describe("a pass notices, for a node that has not changed itself,", () => {
  const [upgrade, shrink] = [{ image: "b" }, { size: 2 }];
  const CASES: Record<string, [up: Up, change: Change, prepare?: Change]> = {
    "a pod that comes to be protected, in an upgrade": [upgrade, protectFor("true")],
    "a pod that comes to be protected, in a shrink": [shrink, protectFor("true")],
    "a protection that ends, in an upgrade": [upgrade, twoDaysLater, protectFor("24h")],
    "a protection that ends, in a shrink": [shrink, twoDaysLater, protectFor("24h")],
    "a local volume that appears, in an upgrade": [upgrade, addLocalVolume()],
    "a local volume that appears, in a shrink": [shrink, addLocalVolume()],
    "a cordon that got no answer": [upgrade, loseCordonAnswer("workers-a-3")],
    "an unanswered cordon that no longer counts": [upgrade, outdateCordon, loseCordonAnswer("workers-a-3")],
    "the earlier of two protections that end": [upgrade, twoDaysLater, protectTwo],
    "an agent that stops being Ready": [{}, alterPod("agent", { ready: false })],
    "a DaemonSet that comes to want it": [{}, retargetAgent(), moveAgentOff],
    "a change of its entry in the status": [{}, recordAsUpgraded],
  };

  async function assertNoticed(sim: Rollouts, change: Change, prepare?: Change): Promise<void> {
    const { error } = await sim.run(async (env) => {
      const pool = await resolvePool(sim.pool().spec(), env);
      const observer = new Observer(env, pool);
      const first = firstStatus(pool, env, { purpose: "declared" });
      const preparation = prepare?.(observer.snapshot(), first);
      const before = { ...first, ...preparation?.status };
      const earlier = essenceOf(pool.spec, { ...observer.snapshot(), ...preparation?.snapshot }, before);
      const changed = change(observer.snapshot(), before);
      const snapshot = { ...observer.snapshot(), ...changed?.snapshot };
      const status = { ...before, ...changed?.status };
      const fresh = essenceOf(pool.spec, withoutCaches(snapshot), status);
      assert.notEqual(fresh, earlier);
      assert.equal(essenceOf(pool.spec, snapshot, status), fresh);
    });
    assert.equal(error, undefined);
  }

  const workloads = [
    { name: "web", replicas: 3 },
    { name: "agent", kind: "DaemonSet" },
  ];
  for (const [name, [up, change, prepare]] of Object.entries(CASES)) {
    it(name, async () => {
      const sim = simulate({ workloads });
      sim.pool().declare(up);
      await assertNoticed(sim, change, prepare);
    });
  }

  it("a local volume that appears, in a rollback", async () => {
    const sim = simulate({ workloads });
    await sim.up(upgrade);
    const [{ name }] = sim.cluster.state.nodes.values();
    const { revision } = sim.pool().spec();
    const hold = { revision, reason: "a test", at: 0, failed: false, undo: "rollback" } as const;
    await assertNoticed(sim, addLocalVolume(name), () => ({
      status: { completed: "a", phase: { name: "RollingBack", hold } },
    }));
  });
});
