import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describeVerdict, Referee } from "../../sandbox/referee";
import { budget, daemonSet, deployment, ROOT, statefulSet, until, useSandbox } from "../support/sandbox";

describe("the referee", () => {
  const sandbox = useSandbox({ bootSeconds: 0.05 });
  afterEach(() => sandbox.reset());

  const patchNode = (name, patch) => sandbox.api.patch(`/api/v1/nodes/${name}`, patch);
  const deletePod = ({ metadata }) => sandbox.api.delete(`/api/v1/namespaces/default/pods/${metadata.name}`);

  async function terminate(node, shrink) {
    const { group, id } = (await sandbox.cloud.listInstances()).find((instance) => instance.node === node);
    await sandbox.cloud.terminate(group, id, { shrink });
  }

  it("finds no fault with a careful replacement", async () => {
    const { groups, nodes } = await sandbox.addPool("workers", 1);
    await sandbox.apply(
      deployment("web", { replicas: 2 }),
      budget("web", { minAvailable: "50%" }),
      daemonSet("agent"),
    );
    const pods = await sandbox.untilReady("web", 2);
    await sandbox.untilReady("agent", 1);

    const referee = await Referee.start(sandbox.dir);
    await sandbox.cloud.updateGroup(groups[0].id, { max: 2, desired: 2 });
    await sandbox.untilNodes(2);
    await sandbox.cordon(nodes[0]);
    for (const pod of pods) {
      await deletePod(pod);
      await sandbox.untilReady("web", 2);
    }
    await terminate(nodes[0], true);
    await sandbox.api.delete(`/api/v1/nodes/${nodes[0]}`);
    const verdict = await referee.finish();

    assert.deepEqual(verdict.violations, []);
    assert.deepEqual(verdict.pools.workers, {
      nodesReplaced: 1,
      nodesAdded: 1,
      nodesRemoved: 1,
      nodesUpgradedInPlace: 0,
      peakInstances: 2,
      fewestAvailableNodes: 1,
    });
    const web = { replicas: 2, fewestReady: 1, floor: 1, budget: "default/web", moves: 2, mostMoves: 1 };
    assert.deepEqual(verdict.workloads, [{ workload: "Deployment/default/web", mostLive: 2, ...web }]);
    assert.equal(verdict.movesPerPod, 1);
    assert.match(describeVerdict(verdict).join("\n"), /fewest Ready replicas of web +1 of 2/);
  });

  it("reports broken budgets, real, shared and implied, and pods that move twice", async () => {
    await sandbox.addPool("workers", 1);
    const [one, two] = ["one", "two"].map((name) => deployment(name, { replicas: 2 }));
    for (const { spec } of [one, two]) Object.assign(spec.template.metadata.labels, { tier: "shared" });
    const shared = {
      ...budget("shared", {}),
      spec: { maxUnavailable: 1, selector: { matchLabels: { tier: "shared" } } },
    };
    await sandbox.apply(one, two, shared, deployment("web", { replicas: 4 }));
    const victims = [
      (await sandbox.untilReady("one", 2))[0],
      (await sandbox.untilReady("two", 2))[0],
      ...(await sandbox.untilReady("web", 4)).slice(0, 2),
    ];

    const referee = await Referee.start(sandbox.dir);
    const [{ metadata: node }] = await sandbox.nodes();
    await sandbox.cordon(node.name);
    await Promise.all(victims.map(deletePod));
    await patchNode(node.name, { spec: { unschedulable: false } });
    for (const pod of await sandbox.untilReady("one", 2)) {
      await deletePod(pod);
      await sandbox.untilReady("one", 2);
    }
    const verdict = await referee.finish();

    assert.equal(verdict.violations.length, 2);
    assert.match(
      verdict.violations[0],
      /one and Deployment\/default\/two fell to 2 Ready of 4; budget default\/shared requires 3/,
    );
    assert.match(verdict.violations[1], /web fell to 2 Ready of 4; the implied budget requires 3/);
    assert.deepEqual(
      verdict.workloads.map(({ mostMoves }) => mostMoves),
      [2, 1, 1],
    );
    assert.equal(verdict.fewestAvailableNodes, 0);
  });

  it("reports pods and volumes on a terminated instance, and excuses a reclaimed one", async () => {
    const { nodes } = await sandbox.addPool("workers", 2);
    const on = (node) => ({ podSpec: { nodeSelector: { "kubernetes.io/hostname": node } } });
    await sandbox.apply(
      statefulSet("db", { volume: true, ...on(nodes[0]) }),
      deployment("web", on(nodes[1])),
    );
    await Promise.all([sandbox.untilReady("db", 1), sandbox.untilReady("web", 1)]);

    const referee = await Referee.start(sandbox.dir);
    await terminate(nodes[0], true);
    await sandbox.cloud.fault({ kind: "reclaim", node: nodes[1] });
    await until("a replacement", async () =>
      (await sandbox.cloud.listInstances()).some(({ node }) => !nodes.includes(node)),
    );
    const { casualties, violations, peakInstances } = await referee.finish();

    assert.equal(violations.length, 1);
    assert.match(violations[0], /was terminated with pod default\/db-0, volume pvc-\S+ on it/);
    assert.deepEqual(
      casualties.filter(({ excused }) => excused).map(({ node }) => node),
      [nodes[1]],
    );
    assert.equal(peakInstances, 2);
  });

  it("reports marks left behind, but not those that were there before", async () => {
    const { nodes } = await sandbox.addPool("workers", 2);
    await patchNode(nodes[0], { spec: { unschedulable: true } });
    const referee = await Referee.start(sandbox.dir);
    await patchNode(nodes[1], {
      metadata: { annotations: { "noderoll/draining": "{}" } },
      spec: { taints: [{ key: "noderoll/outdated", effect: "PreferNoSchedule" }] },
    });
    assert.deepEqual((await referee.finish()).violations, [
      `node ${nodes[1]} has the taint noderoll/outdated`,
      `node ${nodes[1]} has the annotation noderoll/draining`,
    ]);
  });

  it("shares no code with the engine or the drivers", () => {
    const files = ["referee", "kube"].flatMap((dir) =>
      readdirSync(join(ROOT, "sandbox", dir)).map((name) => join(dir, name)),
    );
    for (const file of [...files, "wait.ts"]) {
      const imports = readFileSync(join(ROOT, "sandbox", file), "utf8").matchAll(/from "(\.\.\/[^"]*)"/g);
      for (const [, path] of imports) assert.match(path, /^\.\.\/(kube\/|wait$)/, file);
    }
  });
});
