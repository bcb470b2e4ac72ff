import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { NodePool, type NodePoolArgs, NodeRollout, RolloutGate } from "../../components";
import { sandboxGroups, sandboxMachines } from "../../components/sandbox";
import { isSameChange } from "../../engine/domain/change-id";

const resources = new Map<string, pulumi.runtime.MockResourceArgs["inputs"]>();
const decisions = new Map<string, object>();

const common = { cluster: { context: "test" }, version: { kubelet: "1.34.3" } };

function pool(name: string, args: Partial<NodePoolArgs> = {}) {
  return new NodePool(name, {
    ...common,
    size: 2,
    machines: sandboxMachines({ zones: ["a", "b"] }),
    ...args,
  });
}

function valueOf<Value>(output: pulumi.Output<Value>) {
  return new Promise<Value>((resolve) => output.apply(resolve));
}

describe("the components", () => {
  const selected = process.env.NODEROLL_SANDBOX;
  before(async () => {
    process.env.NODEROLL_SANDBOX = "/sandbox";
    await pulumi.runtime.setMocks({
      call: () => ({}),
      newResource({ type, name, inputs }) {
        const kind = type.split(":").at(-1);
        resources.set(`${kind} ${name}`, inputs);
        const decision = { owner: inputs.spec?.owner, ...decisions.get(name) };
        return { id: `${kind}-${name}`, state: { decision, summary: { outcome: "complete" } } };
      },
    });
  });
  after(() => (selected ? (process.env.NODEROLL_SANDBOX = selected) : delete process.env.NODEROLL_SANDBOX));
  beforeEach(() => [resources, decisions].forEach((map) => map.clear()));

  it("make the gate first and the rollout last, with every guard before it", async () => {
    await valueOf(pool("web").summary);
    const kinds = [...resources.keys()].map((key) => key.split(" ")[0]);
    assert.deepEqual(kinds.slice(0, 3), ["NodePool", "Gate", "SandboxTemplate"]);
    assert.deepEqual(kinds.slice(3).sort(), ["Guard", "Guard", "Rollout", "SandboxGroup", "SandboxGroup"]);
    assert.equal(kinds.at(-1), "Rollout");
  });

  it("use the sandbox whose kubeconfig is named, and spell a selected one as it was selected", () => {
    const root = mkdtempSync(join(tmpdir(), "noderoll-"));
    const [own, link] = [join(root, "own"), join(root, "link")];
    const dirFor = (kubeconfig: string) => sandboxMachines({ kubeconfig }).cloud.dir;
    try {
      mkdirSync(own);
      symlinkSync(own, link);
      assert.equal(dirFor(join(own, "kubeconfig")), "/sandbox");
      writeFileSync(join(own, ".noderoll-sandbox"), "");
      assert.deepEqual([dirFor(join(own, "kubeconfig")), dirFor(join(own, "other"))], [own, "/sandbox"]);
      process.env.NODEROLL_SANDBOX = link;
      assert.equal(dirFor(join(own, "kubeconfig")), link);
    } finally {
      process.env.NODEROLL_SANDBOX = "/sandbox";
      rmSync(root, { recursive: true });
    }
  });

  it("refuse a pool whose name and zone give another's resource name", async () => {
    await valueOf(pool("x-y", { machines: sandboxMachines({ zones: ["z"] }) }).summary);
    assert.throws(() => pool("x", { machines: sandboxMachines({ zones: ["y-z"] }) }), /resource name x-y-z/);
  });

  it("keep only a short stub in state, which loads the provider by the package's name", async () => {
    await valueOf(pool("web").summary);
    const { __provider: stub } = resources.get("Guard web-a");
    assert.ok(stub.length < 300);
    assert.match(stub, /"noderoll\/provider"\)\.Guard/);
  });

  it("stamp nodes with the pool and revision, and keep the revision out of the guards", async () => {
    const web = pool("web", { labels: { tier: "front" } });
    const [revision] = await Promise.all([valueOf(web.revision), valueOf(web.summary)]);
    const { labels } = resources.get("SandboxTemplate web").content;
    assert.deepEqual(labels, { tier: "front", "noderoll/pool": "web", "noderoll/revision": revision });
    assert.ok(!JSON.stringify(resources.get("Guard web-a")).includes(revision));
  });

  it("give one revision to pools that differ only in name, size, settings or in being Outputs", async () => {
    const other = pool("b", {
      size: 9,
      rollout: { soak: "1m" },
      version: { kubelet: pulumi.output("v1.34.3") },
      machines: { ...sandboxMachines(), definition: pulumi.secret({}) },
    });
    const first = pool("a");
    await Promise.all([valueOf(first.summary), valueOf(other.summary)]);
    assert.equal(await valueOf(other.revision), await valueOf(first.revision));
    assert.equal(await pulumi.isSecret(other.revision), false);
  });

  it("leave a group on its live template when the gate says so, and still tell the rollout the target", async () => {
    decisions.set("web", { keep: { a: "live" } });
    await valueOf(pool("web").summary);
    assert.equal(resources.get("SandboxGroup web-a").template, "live");
    assert.equal(resources.get("Rollout web").spec.groups[0].template, "SandboxTemplate-web");
  });

  it("tell a pool of those after it, up to a pause", async () => {
    const a = pool("a");
    const b = pool("b", { after: a, rollout: { pauseAfter: true } });
    const c = pool("c", { after: b });
    await valueOf(pool("d", { after: c }).summary);
    const later = (name: string) => resources.get(`Rollout ${name}`).spec.laterPools.map((it) => it.name);
    assert.deepEqual(["a", "b", "c", "d"].map(later), [["b"], [], ["d"], []]);
    assert.deepEqual(
      resources.get("Gate d").earlier.map((it) => it.name),
      ["a", "b", "c"],
    );
  });

  it("do not tell a pool of later ones in another cluster", async () => {
    const context = pulumi.output("test");
    const a = pool("a", { cluster: { context } });
    const b = pool("b", { after: a, cluster: { context: "other" } });
    await valueOf(pool("c", { after: b, cluster: { context } }).summary);
    const later = (name: string) => resources.get(`Rollout ${name}`).spec.laterPools.map((it) => it.name);
    assert.deepEqual(["a", "b"].map(later), [["c"], []]);
    assert.deepEqual(
      resources.get("Gate c").earlier.map((it) => it.cluster.context),
      ["test", "other"],
    );
  });

  describe("give a change an id", () => {
    /** Runs a program of two pools afresh. */
    async function idOf(second: Partial<NodePoolArgs> = {}) {
      await pulumi.runtime.runInPulumiStack(async () => {
        await valueOf(pool("b", { after: pool("a"), ...second }).summary);
      });
      const [first, last] = ["a", "b"].map((name) => resources.get(`Rollout ${name}`).__change);
      assert.equal(first, last);
      return first;
    }

    it("that lasts from run to run, until any pool's revision changes", async () => {
      const id = await idOf();
      assert.equal(await idOf({ size: 5, rollout: { hold: true } }), id);
      assert.notEqual(await idOf({ labels: { tier: "edge" } }), id);
    });

    it("that joins only upgrades over several runs, where an Output hides a revision", async () => {
      const machines = { ...sandboxMachines(), definition: { disk: pulumi.output(1) } };
      const [one, two] = [await idOf({ machines }), await idOf({ machines })];
      const joins = (changesTuple: boolean) =>
        isSameChange({ id: one, changesTuple }, { id: two, changesTuple });
      assert.deepEqual([joins(true), joins(false)], [true, false]);
    });

    it("that joins no two runs, where an Output hides a version", async () => {
      const version = { kubelet: pulumi.output("1.34.3") };
      const [one, two] = [await idOf({ version }), await idOf({ version })];
      assert.ok(!isSameChange({ id: one, changesTuple: true }, { id: two, changesTuple: true }));
    });
  });

  it("do not deadlock on a later pool whose version comes from an earlier one", async () => {
    const a = pool("a");
    await valueOf(pool("b", { after: a, version: { kubelet: a.summary.apply(() => "1.34.3") } }).summary);
    assert.deepEqual(resources.get("Rollout a").spec.laterPools, []);
  });

  it("upgrade selected nodes in place, with no template, group or guard", async () => {
    await valueOf(new NodePool("metal", { ...common, nodeSelector: "rack=7" }).summary);
    assert.deepEqual([...resources.keys()], ["NodePool metal", "Gate metal", "Rollout metal"]);
    const { cloud, settings } = resources.get("Rollout metal").spec;
    assert.deepEqual([cloud.kind, settings.strategy], ["machines", "in-place"]);
  });

  it("adopt groups with no guard, so that removing the component drains nothing", async () => {
    const args = { ...common, groups: sandboxGroups([{ id: "g1" }]) };
    new RolloutGate("ahead", args);
    await valueOf(new NodeRollout("old", args).summary);
    assert.deepEqual(
      [...resources.keys()].filter((key) => key.endsWith(" old")),
      ["NodeRollout old", "Gate old", "Rollout old"],
    );
    assert.deepEqual(resources.get("Rollout old").spec.size, { kind: "adopted" });
    assert.equal(resources.get("Gate ahead").beforeTemplate, true);
  });

  it("report all wrong arguments at once, with no stack trace, before making anything", () => {
    const wrong = { size: -1, version: { kubelet: "1.34" }, rollout: { soke: "1m" }, after: "a", sise: 1 };
    assert.throws(
      () => pool("Web", wrong as never),
      (error: Error) => {
        const keys = error.message
          .split("\n")
          .slice(1)
          .map((line) => line.trim().split(":")[0]);
        assert.deepEqual(keys, ["name", "version.kubelet", "after", "size", "rollout.soke", "sise"]);
        return pulumi.RunError.isInstance(error);
      },
    );
    assert.equal(resources.size, 0);
  });
});
