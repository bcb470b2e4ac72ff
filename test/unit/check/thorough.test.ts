import assert from "node:assert/strict";
import { largeCapture } from "../../../bench/check/large-capture";
import { planCapture } from "../../../engine/capture/plan";
import { findPools } from "../../../engine/capture/pools";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";

/** Each node keeps its DaemonSets' pods and little else, so that it is quick to play. */
function planOf(thorough?: boolean) {
  const full = largeCapture({ nodes: 120, pools: 2 });
  const nodes = full.tables.nodes.map((it) => ({ ...it, volumeHandles: [] }));
  const pods = full.tables.pods.filter(({ workload }) => workload?.startsWith("DaemonSet/"));
  const capture = {
    ...full,
    tables: { ...full.tables, nodes, pods, workloads: [], budgets: [], attachments: [] },
  };
  const settings = { ...DEFAULT_SETTINGS, maxSurge: 1 };
  return planCapture(capture, { pools: findPools(capture.tables.nodes), settings }, { thorough });
}

const fixesOf = (plans) =>
  plans.flatMap(({ findings }) =>
    findings.filter(({ code }) => code === "dry-run-partial").map(({ fix }) => fix),
  );

describe("check, on a rollout that is too long for its allowance,", () => {
  it("names --thorough, which plays it whole", async () => {
    assert.match(fixesOf(await planOf())[0], /noderoll check --thorough/);
    assert.deepEqual(fixesOf(await planOf(true)), []);
  });
});
