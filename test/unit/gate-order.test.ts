import assert from "node:assert/strict";
import {
  controlPlaneWait,
  foreseenServerVersion,
  heldVersionFindings,
  sharedRingWait,
  waitingBehind,
} from "../../providers/gate/order";
import { MANAGED_CONTROL_PLANE } from "../../engine/domain/progress";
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
  const upgrade = {
    verdict: "ready",
    change: "upgrade",
    from: { revision: "old", tuple: OLD },
    to: { revision: "new", tuple: NEW },
  };
  const revert = { ...upgrade, change: "downgrade", from: upgrade.to, to: upgrade.from };
  const held = { outcome: "held" };
  const journal = (completed: string, release: string, previous?: string) => ({
    completed,
    release: { revision: release },
    previous: previous && { revision: previous },
  });

  it("waits for a managed control plane that stays behind its kubelet", () => {
    const behind = (outcome: string, controlPlaneVersion: string) =>
      controlPlaneWait(gate([{ name: MANAGED_CONTROL_PLANE, outcome }], { controlPlaneVersion }))?.reason;
    for (const outcome of ["waiting", "held"]) {
      assert.equal(behind(outcome, "1.33"), "the control plane goes first, and stays on 1.33 for now");
      assert.equal(behind(outcome, "1.34.1-gke.100"), undefined);
    }
    assert.equal(behind("complete", "1.33"), undefined, "that is a mistake in the config, and a blocker");
  });

  it("shares the wait of one that follows a cluster, and is still resized", () => {
    const ring = { reason: "cluster staging is held", until: 5 };
    const inputs = gate([{ outcome: "incomplete", standstill: { outcome: "incomplete", ring } }]);
    const resize = { ...upgrade, change: "resize", from: upgrade.to };
    assert.deepEqual(sharedRingWait(inputs, upgrade as never), {
      reason: "pool first goes first, and cluster staging is held",
      until: 5,
    });
    assert.equal(sharedRingWait(inputs, resize as never), undefined);
    assert.equal(waitingBehind(inputs, resize as never), undefined);
  });

  const cases: [string, object, object, string | undefined, object?][] = [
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
    ["makes no other upgrade either", { ...held, tuple: tuple("1.34.1") }, upgrade, "held"],
    [
      "takes no new bootstrap on the same versions",
      held,
      { ...upgrade, change: "replace", from: { revision: "old", tuple: NEW } },
      "held",
    ],
    ["takes no new template while it is empty", held, { ...upgrade, change: "create" }, "held"],
    [
      "takes no new template while `only` spares every node",
      held,
      { ...upgrade, change: "resize" },
      "held",
      journal("old", "old"),
    ],
    ["is still created", held, { ...upgrade, change: "create", from: undefined }, undefined],
    ["is still resized", held, { ...upgrade, change: "resize", from: undefined }, undefined],
    [
      "is still repaired, also with outdated nodes left",
      held,
      { ...upgrade, change: "repair" },
      undefined,
      journal("old", "new", "old"),
    ],
    ["still reverts an unfinished upgrade", held, revert, undefined, journal("old", "new", "old")],
    ["still reverts a finished upgrade", held, revert, undefined, journal("new", "new", "old")],
    [
      "does not redo a reverted upgrade that has now failed there",
      held,
      upgrade,
      "held",
      journal("old", "old", "new"),
    ],
    ["goes on after one that its config holds", { outcome: "held", heldInConfig: true }, upgrade, undefined],
  ];
  for (const [behaviour, earlier, plan, outcome, own] of cases) {
    it(behaviour, () =>
      assert.equal(waitingBehind(gate([earlier]), plan as never, own as never)?.outcome, outcome),
    );
  }
});

describe("a new pool behind a held one", () => {
  const create = { change: "create", to: { revision: "new", tuple: NEW } };
  const codes = (earlier: object) =>
    heldVersionFindings(gate([earlier]), create as never).map(({ code }) => code);

  it("is refused the held versions, also in a preview", () => {
    assert.deepEqual(codes({ outcome: "held" }), ["held-version"]);
    assert.deepEqual(codes({ outcome: UNKNOWN, standstill: { outcome: "held" } }), ["held-version"]);
  });

  it("is created on other versions, or where the hold is the config's", () => {
    const earlier = [{}, { outcome: "held", tuple: OLD }, { outcome: "held", heldInConfig: true }];
    assert.deepEqual(earlier.flatMap(codes), []);
  });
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
