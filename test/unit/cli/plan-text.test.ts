import assert from "node:assert/strict";
import { formatDuration } from "../../../engine/domain/words";
import { nodeLines, shortPlan } from "../../../engine/report/plan-text";
import { blockedPlan, finding, NEW, OLD, samplePlan, times } from "./samples";

describe("one pool's plan in words", () => {
  it("says what changes, and whether anything goes down", () => {
    assert.deepEqual(shortPlan(samplePlan()), [
      "pool workers: upgrade 3 nodes, about 4m 30s",
      "  change     kubelet 1.33.4 -> 1.34.3, kube-proxy 1.33.4 -> 1.34.3",
      "  workloads  12 pods of 2 workloads to move; none goes down",
    ]);
  });

  it("is short for 500 nodes, with the blocker before any warning", () => {
    const warnings = times(30, (index) => finding({ severity: "warning", code: `minor-${index}` }));
    const plan = samplePlan({ findings: [...warnings, finding()], remaining: ["left"] }, 500, 2000);
    const lines = shortPlan({ ...plan, workloads: plan.workloads.map((it) => ({ ...it, fewestReady: 0 })) });
    assert.ok(lines.length <= 16, `${lines.length} lines`);
    assert.match(
      lines.find((line) => /blocker|warning/.test(line))!,
      /blocker budget-never-met/,
    );
    assert.equal(nodeLines(plan).length, 500);
  });

  it("never folds away a workload that goes down", () => {
    const { workloads } = samplePlan({}, 3, 50);
    const lone = { workload: "StatefulSet/shop/zdb", replicas: 1, podsMoved: 1, fewestReady: 0 };
    const text = shortPlan(samplePlan({ workloads: [...workloads, lone] })).join("\n");
    assert.match(text, /1 will be DOWN/);
    assert.match(text, /StatefulSet\/shop\/zdb +DOWN to 0 of 1 Ready/);
  });

  it("does not promise that a pod with no controller comes back", () => {
    const plan = samplePlan({
      workloads: [{ workload: "Pod/shop/debug", replicas: 1, podsMoved: 1, fewestReady: 0 }],
    });
    assert.match(shortPlan(plan).join("\n"), /to move; 1 will be DOWN for good\n/);
  });

  it("speaks of a resize only where the size changes", () => {
    const title = (after: number) =>
      shortPlan(samplePlan({ change: "resize", nodes: [], size: { before: 4, after, peak: after } }))[0]!;
    assert.match(title(4), /: replace no node,/);
    assert.match(title(6), /: resize from 4 to 6 nodes,/);
  });

  it("does not say that it cannot replace no node", () => {
    const size = { before: 4, after: 4, peak: 4 };
    const [title] = shortPlan(samplePlan({ verdict: "blocked", change: "resize", nodes: [], size }));
    assert.match(title!, /: BLOCKED$/);
  });

  it("shows a downgrade as one", () => {
    const ends = { from: { revision: "b", tuple: NEW }, to: { revision: "a", tuple: OLD } };
    const [title, version] = shortPlan(samplePlan({ change: "downgrade", ...ends }));
    assert.match(title!, /downgrade 3 nodes/i);
    assert.match(version!, /kubelet 1.34.3 -> 1.33.4/);
  });

  it("gives a blocked plan no duration, and its fix", () => {
    const text = shortPlan(blockedPlan()).join("\n");
    assert.match(text, /^pool workers: BLOCKED/);
    assert.match(text, /fix: raise its/);
    assert.doesNotMatch(text, /about/);
  });

  it("says why a held pool is left alone", () => {
    const plan = samplePlan({ verdict: "held", reason: "rollout.hold is set" });
    assert.equal(shortPlan(plan).at(-1), "  why        rollout.hold is set");
  });

  it("writes durations with two units at most", () => {
    const durations = [-5, 420, 9_990, 59_600, 125_000, 3_599_900, 5_430_000, 100 * 3_600_000];
    assert.deepEqual(durations.map(formatDuration), [
      "0s",
      "0.4s",
      "10s",
      "1m",
      "2m 5s",
      "1h",
      "1h 31m",
      "100h",
    ]);
  });
});
