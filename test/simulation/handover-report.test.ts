import assert from "node:assert/strict";
import { readHistory } from "../../engine";
import { simulate } from "./support";

describe("the summary and the report of a handover", () => {
  it("count a loose pod as Ready, and tell its move from an eviction", async () => {
    const sim = simulate({
      workloads: [
        { name: "web", replicas: 3 },
        { name: "db", kind: "StatefulSet" },
      ],
    });
    const { summary, log } = await sim.converge({ image: "b", settings: { podMoves: "handover" } });
    assert.deepEqual([summary?.podsEvicted, summary?.podsHandedOver], [4, 3]);
    assert.match(log.at(-1)!, /4 pods moved: 3 handed over and 1 evicted/);
    const { workloads, podsHandedOver } = (await readHistory(sim.cluster, "workers"))!;
    assert.equal(podsHandedOver, 3);
    assert.deepEqual(
      workloads.map(({ workload, fewestReady, handedOver }) => [workload, fewestReady, handedOver]).sort(),
      [
        ["Deployment/default/web", 3, 3],
        ["StatefulSet/default/db", 0, undefined],
      ],
    );
  });
});
