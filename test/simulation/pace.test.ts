import assert from "node:assert/strict";
import { simulate } from "./support";
import { callsOf, cordons, MINUTE, SECOND } from "./support/expect";

const web = { name: "web", replicas: 3 };
const timesOf = (result, method: string): number[] => callsOf(result, method).map(({ at }) => at);

describe("a cloud that is polled", () => {
  const polled = (timings) => simulate({ workloads: [web], pollMs: 5 * SECOND, timings });

  for (const [terminateMs, lateMs] of [
    [200, SECOND],
    [26 * SECOND, SECOND],
    [91 * SECOND, 3 * SECOND],
  ]) {
    it(`gets the next launch within ${lateMs} ms of a shutdown of ${terminateMs} ms`, async () => {
      const result = await polled({ terminateMs }).converge({ image: "b" });
      const [terminations, launches] = [timesOf(result, "terminate"), timesOf(result, "grow")];
      const delays = launches.slice(1).map((at, index) => at - terminations[index] - terminateMs);
      assert.equal(delays.length, 2);
      // The calls in between take 20 ms each.
      for (const delay of delays) assert.ok(delay > 0 && delay < lateMs + 250, `${delay} ms late`);
    });
  }

  it("is read within a second of a Node's arrival, even if that comes just after a read", async () => {
    const bootMs = 60_700;
    const result = await polled({ bootMs }).converge({ image: "b" });
    for (const joinedAt of timesOf(result, "grow").map((at) => at + bootMs)) {
      const [before, after] = [(at) => at > joinedAt - SECOND && at < joinedAt, (at) => at > joinedAt];
      const reads = timesOf(result, "describe");
      assert.ok(reads.some(before) && reads.find(after)! < joinedAt + SECOND, `${joinedAt}: ${reads.join()}`);
    }
  });

  it("is read at its usual rate while machines boot, and once a shutdown has dragged on", async () => {
    const result = await polled({ terminateMs: 5 * MINUTE }).converge({ image: "b" });
    const [[terminatedAt], [, launchedAt]] = [timesOf(result, "terminate"), timesOf(result, "grow")];
    const readsIn = (from: number) =>
      timesOf(result, "describe").filter((at) => at >= from && at < from + 50 * SECOND).length;
    assert.deepEqual([readsIn(terminatedAt + 3 * MINUTE), readsIn(launchedAt + 2 * SECOND)], [10, 10]);
  });
});

describe("the order of the drains", () => {
  const pools = [{ size: 8, settings: { maxSurge: 2 } }];
  const pair = (name: string, first: number, budget?) => ({
    name,
    replicas: 2,
    budget,
    on: [`workers-a-${first}`, `workers-a-${first + 1}`],
  });
  const pairs = (budget?) => [1, 3, 5, 7].map((first) => pair(`app${first}`, first, budget));
  const orderOf = async (workloads) =>
    cordons(await simulate({ pools, workloads }).converge({ image: "b" })).map(({ node }) => +node.slice(-1));

  for (const [kind, budget] of [
    ["a PodDisruptionBudget", { maxUnavailable: 1 }],
    ["an implied budget", undefined],
  ] as const) {
    it(`never has the two nodes of ${kind} side by side, up to the last round`, async () => {
      const order = await orderOf(pairs(budget));
      const apps = order.map((node) => Math.ceil(node / 2));
      assert.equal(new Set(order).size, 8);
      for (const round of [0, 2, 4, 6]) assert.notEqual(apps[round], apps[round + 1], order.join());
    });
  }

  it("is that of the names where every budget has room for a whole round", async () => {
    assert.deepEqual(await orderOf(pairs({ maxUnavailable: 2 })), [1, 2, 3, 4, 5, 6, 7, 8]);
  });

  it("passes over a node whose budget has no room just now", async () => {
    // Until the first new pod of `slow` is Ready, a drain of its other node could only wait.
    const slow = { name: "slow", replicas: 2, startMs: 4 * MINUTE, budget: { maxUnavailable: 1 } };
    const others = [1, 3, 5, 6, 7, 8].map((node) => `workers-a-${node}`);
    const order = await orderOf([
      { ...slow, on: ["workers-a-2", "workers-a-4"] },
      { name: "web", replicas: 6, on: others, budget: { maxUnavailable: 3 } },
    ]);
    assert.ok(order.indexOf(5) < order.indexOf(4), order.join());
  });
});

describe("the evictions from one node", () => {
  const onFirst = (name: string, replicas: number, budget?) => ({
    name,
    replicas,
    budget,
    cpu: 10,
    on: ["workers-a-1"],
  });
  const roomy = { maxUnavailable: "100%" };
  const evictionsIn = (result, app: string): number[] =>
    callsOf(result, "evict").flatMap(({ at, args }) => (args[0].labels.app === app ? at : []));
  const gapsOf = (times: number[]) => times.slice(1).map((at, index) => at - times[index]);

  it("go one by one under each budget, whose status they would race for, and budgets side by side", async () => {
    const workloads = [onFirst("cart", 4, roomy), onFirst("shop", 4, roomy), onFirst("free", 12)];
    const result = await simulate({ pools: [{ size: 1 }], workloads }).converge({ image: "b" });
    assert.deepEqual(gapsOf(evictionsIn(result, "cart")), [20, 20, 20]);
    assert.deepEqual(evictionsIn(result, "shop"), evictionsIn(result, "cart"));
    assert.deepEqual(gapsOf(evictionsIn(result, "free").slice(0, 3)), [0, 0]);
  });

  it("spare a pod that is marked while a long queue is worked off", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [onFirst("cart", 60, roomy)] });
    const last = [...sim.state.pods.values()].findLast(({ labels }) => labels.app === "cart")!;
    const annotations = { "karpenter.sh/do-not-disrupt": "true" };
    sim.when(
      () => [...sim.state.pods.values()].some(({ deletionAt }) => deletionAt),
      () => sim.state.pods.set({ ...last, annotations }),
    );
    const result = await sim.up({ image: "b" });
    assert.equal(evictionsIn(result, "cart").length, 59);
    assert.ok(sim.state.pods.get(last.uid));
  });
});
