import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { specOf } from "../../../components/spec";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";
import { ROOT } from "../../support/root";

const tuple = { kubelet: "1.34.3", kubeProxy: "1.34.3" };
const common = { name: "web", owner: "web-1", role: "worker", tuple } as const;
const cloud = { kind: "sandbox" };
const made = { ...common, size: 2, machines: { cloud, zones: ["a", "b"], definition: {} } };

describe("a pool's spec", () => {
  it("has a group for each zone, and the revision that release 0.1.0 gave", () => {
    assert.deepEqual(specOf(made), {
      ...common,
      cloud,
      size: { kind: "fixed", size: 2 },
      groups: [{ zone: "a" }, { zone: "b" }],
      labels: {},
      taints: [],
      settings: DEFAULT_SETTINGS,
      revision: "0d10d108585f",
      machine: "3f0a99256bee",
    });
  });

  it("changes its revision with what makes a machine, and with nothing else", () => {
    const revisionWith = (change: object) => specOf({ ...made, ...change }).revision;
    const same = [
      {},
      { name: "other" },
      { size: 9 },
      { rollout: { soak: 1000 } },
      { machines: { ...made.machines, zones: ["c"] } },
    ];
    const others = [
      {},
      { tuple: { ...tuple, image: "b" } },
      { role: "control-plane" },
      { labels: { tier: "edge" } },
      { taints: [{ key: "gpu", effect: "NoSchedule" }] },
      { machines: { ...made.machines, definition: { disk: 200 } } },
    ];
    assert.equal(new Set(same.map(revisionWith)).size, 1);
    assert.equal(new Set(others.map(revisionWith)).size, others.length);
  });

  it("leaves an autoscaled size between its bounds", () => {
    const { size } = specOf({ ...made, size: undefined, minSize: 0, maxSize: 5 });
    assert.deepEqual(size, { kind: "range", min: 0, max: 5 });
  });

  it("upgrades selected nodes in place", () => {
    const nodeSelector = [{ key: "rack", operator: "Exists" }] as const;
    const spec = specOf({ ...common, nodeSelector });
    assert.deepEqual(
      [spec.cloud, spec.groups, spec.nodeSelector, spec.settings.strategy, spec.revision],
      [{ kind: "machines" }, [], nodeSelector, "in-place", specOf(made).revision],
    );
  });

  it("leaves an adopted group's revision, size and labels to its owner", () => {
    const groups = [{ id: "g1", template: "t1" }];
    assert.deepEqual(specOf({ ...common, existing: { cloud, groups } }), {
      ...common,
      cloud,
      groups,
      size: { kind: "adopted" },
      settings: DEFAULT_SETTINGS,
    });
  });

  it("is built without Pulumi", () => {
    const listing = 'require("./dist/components/spec"); console.log(Object.keys(require.cache).join())';
    assert.doesNotMatch(
      execFileSync(process.execPath, ["-e", listing], { cwd: ROOT, encoding: "utf8" }),
      /@pulumi/,
    );
  });
});
