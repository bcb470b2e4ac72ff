import assert from "node:assert/strict";
import { type MachineInputs, revisionOf } from "../../engine/domain/revision";

const full: MachineInputs = {
  tuple: { kubelet: "1.34.3", kubeProxy: "1.34.3", runtime: "containerd://2.1.4", image: "node-2026-12" },
  labels: { a: "1", b: "" },
  taints: [
    { key: "gpu", value: "yes", effect: "NoSchedule" },
    { key: "slow", effect: "NoExecute" },
  ],
  definition: { types: ["m7i.large", "m6i.large"], disk: { gib: 80, encrypted: true } },
};

describe("a revision", () => {
  // A change to these values would replace every node of every user.
  it("stays what it has always been", () => {
    assert.deepEqual(revisionOf(full), { revision: "498108b22a0b", machine: "e938b6a1879e" });
    assert.deepEqual(revisionOf({ tuple: { kubelet: "1.34.3" } }), {
      revision: "0d10d108585f",
      machine: "3f0a99256bee",
    });
  });

  it("ignores a leading v, the order of keys and taints, and defaults that are written out", () => {
    const respelt = revisionOf({
      tuple: { image: "node-2026-12", runtime: "containerd://v2.1.4", kubelet: "v1.34.3" },
      role: "worker",
      labels: { b: "", a: "1" },
      taints: [{ key: "slow", value: "", effect: "NoExecute" }, full.taints![0]],
      definition: {
        disk: { encrypted: true, gib: 80, iops: undefined },
        extra: {},
        none: [],
        types: ["m7i.large", "m6i.large"],
      },
    });
    assert.deepEqual(respelt, revisionOf(full));
  });

  const changes: [string, Partial<MachineInputs>, boolean][] = [
    ["kubelet", { tuple: { ...full.tuple, kubelet: "1.34.4" } }, false],
    ["kube-proxy", { tuple: { ...full.tuple, kubeProxy: "1.34.2" } }, false],
    ["runtime", { tuple: { ...full.tuple, runtime: "containerd://2.1.5" } }, true],
    ["image", { tuple: { ...full.tuple, image: "node-2027-01" } }, true],
    ["role", { role: "control-plane" }, true],
    ["labels", { labels: { a: "1" } }, true],
    ["taints", { taints: [] }, true],
    ["cloud's definition", { definition: { types: ["m7i.large"] } }, true],
  ];
  for (const [what, change, newMachine] of changes) {
    it(`changes with the ${what}, ${newMachine ? "and so does" : "unlike"} the machine`, () => {
      const [before, after] = [revisionOf(full), revisionOf({ ...full, ...change })];
      assert.notEqual(after.revision, before.revision);
      assert.equal(after.machine !== before.machine, newMachine);
    });
  }
});
