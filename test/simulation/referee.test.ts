// The referee must be able to fail: each test plays a careless engine that breaks one invariant.
import assert from "node:assert/strict";
import type { Node } from "../../engine/domain/objects";
import { sleep } from "../../engine/ports/clock";
import type { NodeChange } from "../../engine/ports/cluster";
import type { Environment } from "../../engine/ports/environment";
import type { Summary } from "../../engine/domain/progress";
import { MINUTE } from "../../engine/domain/settings";
import { Simulation } from "./support/simulation";

const [FIRST, GROUP] = ["workers-a-1", "workers-a"];
const SEAL = { annotations: { "noderoll/terminating": FIRST } };

class Careless {
  constructor(
    readonly sim: Simulation,
    readonly env: Environment,
  ) {}

  async hold() {
    const name = "pool-workers";
    const lease = { ...(await this.env.cluster.readLease(name)), name, holder: "careless", annotations: {} };
    await this.env.cluster.writeLease({ ...lease, renewedAt: 0, durationSeconds: 15 });
  }

  patch(change: NodeChange, node: Node = this.sim.node(FIRST)) {
    return this.env.cluster.patchNode(node, change);
  }

  async surge(waitMs = 2 * MINUTE) {
    await this.env.cloud.grow(GROUP, 4, { min: 3, max: 5 });
    await sleep(this.env.clock, waitMs);
  }

  async drain(...pods: string[]) {
    await this.surge();
    await this.patch({ unschedulable: true, ...SEAL });
    for (const pod of pods) await this.env.cluster.evict(this.sim.pod(pod));
  }

  terminate() {
    return this.env.cloud.terminate(GROUP, FIRST, { shrink: true });
  }
}

function assertCaught(
  charge: RegExp,
  misdeed: (engine: Careless) => Promise<unknown>,
  { lease = true } = {},
) {
  const sim = new Simulation({
    workloads: [
      { name: "web", replicas: 2, on: [FIRST] },
      { name: "db", kind: "StatefulSet", volume: "zonal", on: [FIRST] },
    ],
  });
  sim.pool().declare({ image: "b", settings: { maxSurge: 1 } });
  sim.referee.capacity.declared(sim.pool());
  const run = sim.spawn(async (env) => {
    const engine = new Careless(sim, env);
    if (lease) await engine.hold();
    return (await misdeed(engine)) as Summary | undefined;
  });
  const judged = run.result.then(
    (result) => result.summary?.outcome && sim.referee.judgeEnd(sim.pool(), run, result),
  );
  return assert.rejects(sim.finish(judged), charge);
}

describe("the referee catches", () => {
  it("a surge past the limit", () =>
    assertCaught(/invariant 1: workers has 5/, ({ env }) => env.cloud.grow(GROUP, 5, { min: 3, max: 5 })));

  it("a cordon with no replacement, before any canary", () =>
    assertCaught(/invariant 1: taking .*\ninvariant 4/, (it) => it.patch({ unschedulable: true })));

  it("evictions past an implied budget", () =>
    assertCaught(/invariant 2: evicting web-1/, (it) => it.drain("web-0", "web-1")));

  it("a pod that is deleted instead of evicted", () =>
    assertCaught(/invariant 2: web-0 is deleted/, ({ env, sim }) => env.cluster.deletePod(sim.pod("web-0"))));

  it("a termination under a running pod and its volume", () =>
    assertCaught(/while web-0 runs on it[^]*while pv-data-db-0 is attached/, async (it) => {
      await it.drain("db-0");
      await it.terminate();
    }));

  it("an out-of-service taint on a machine that runs", () =>
    assertCaught(/invariant 3: .* out of service/, (it) =>
      it.patch({ taints: [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] }),
    ));

  it("the undoing of somebody else's cordon", () =>
    assertCaught(/invariant 5: .* not ours/, (it) => {
      it.sim.world.nodes.update(FIRST, { unschedulable: true });
      return it.patch({ unschedulable: false });
    }));

  it("a change without the Lease", () =>
    assertCaught(/invariant 6: .* without the Lease/, (it) => it.surge(0), { lease: false }));

  it("a termination of a node that is not marked", () =>
    assertCaught(/invariant 6: .* before it is marked/, (it) => it.surge().then(() => it.terminate())));

  it("the uncordoning of a marked node", () =>
    assertCaught(/invariant 6: .* loses its cordon/, (it) =>
      it.drain().then(() => it.patch({ unschedulable: false })),
    ));

  it("a claim to be complete with marks, outdated nodes, surge and missing replicas", () =>
    assertCaught(/keeps our cordon[^]*is outdated[^]*at a size of 4[^]*web is 1 short/, (it) =>
      it.drain("web-0").then(() => ({ outcome: "complete" })),
    ));

  it("a wait that says nothing", () =>
    assertCaught(/invariant 9: .* does not say/, (it) => it.surge(5 * MINUTE).then(() => it.hold())));

  it("a wait with no end", () => assertCaught(/invariant 9: deadlock/, () => new Promise(() => {})));
});
