import assert from "node:assert/strict";
import { foreseenServerVersion, waitingBehind } from "../../providers/gate/order";
import { useClusterRefs } from "../support/kubeconfigs";

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const tuple = (kubelet: string) => ({ kubelet, kubeProxy: kubelet });
const [OLD, NEW] = [tuple("1.33.4"), tuple("1.34.3")];

function gate(earlier: object[], rest = {}) {
  const pools = earlier.map((pool) => ({
    name: "first",
    cluster: UNKNOWN,
    tuple: NEW,
    outcome: "complete",
    ...pool,
  }));
  return { cluster: UNKNOWN, earlier: pools, spec: { tuple: NEW }, ...rest } as never;
}

describe("a pool behind others", () => {
  const upgrade = { verdict: "ready", from: { tuple: OLD }, to: { tuple: NEW } };
  const cases: [string, object, object, string | undefined][] = [
    ["goes on after a complete one", {}, upgrade, undefined],
    ["goes on after a partial one", { outcome: "partial" }, upgrade, undefined],
    ["waits for an incomplete one", { outcome: "incomplete" }, upgrade, "incomplete"],
    [
      "has nothing to wait for when it has nothing to do",
      { outcome: "incomplete" },
      { verdict: "no-change", to: {} },
      undefined,
    ],
    ["does not try an upgrade that is held there", { outcome: "held" }, upgrade, "held"],
    ["foresees that in a preview", { outcome: UNKNOWN, standstill: { outcome: "held" } }, upgrade, "held"],
    ["makes another upgrade", { outcome: "held", tuple: tuple("1.34.1") }, upgrade, undefined],
    ["is still resized", { outcome: "held" }, { ...upgrade, from: { tuple: NEW } }, undefined],
    ["goes on after one that its config holds", { outcome: "held", heldInConfig: true }, upgrade, undefined],
  ];
  for (const [behaviour, earlier, plan, outcome] of cases) {
    it(behaviour, () => assert.equal(waitingBehind(gate([earlier]), plan as never)?.outcome, outcome));
  }
});

describe("the control plane that a preview foresees", () => {
  it("is the oldest that the control-plane pools before it will have", () => {
    const earlier = [{ controlPlane: true }, { controlPlane: true, tuple: OLD }, { tuple: tuple("1.31.0") }];
    assert.equal(foreseenServerVersion(gate(earlier)), "1.33.4");
  });

  it("is the live one when no control-plane pool will roll", () => {
    assert.equal(
      foreseenServerVersion(gate([{}, { controlPlane: true, standstill: { outcome: "held" } }])),
      undefined,
    );
  });

  const { east, eastAgain, west } = useClusterRefs();
  it("is never that of another cluster", () => {
    const behind = (cluster: object) =>
      foreseenServerVersion(gate([{ controlPlane: true, cluster }], { cluster: east }));
    assert.deepEqual([behind(eastAgain), behind(west)], ["1.34.3", undefined]);
  });

  it("is a managed one's version, or the pool's own while that is unknown", () => {
    assert.equal(foreseenServerVersion(gate([], { controlPlaneVersion: "1.35" })), "1.35.0");
    assert.equal(foreseenServerVersion(gate([], { controlPlaneVersion: UNKNOWN })), "1.34.3");
  });
});
