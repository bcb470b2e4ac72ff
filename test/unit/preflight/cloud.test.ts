import assert from "node:assert/strict";
import type { Group } from "../../../engine/domain/cloud";
import type { PoolSpec } from "../../../engine/domain/spec";
import { diffOf, findingsOf } from "./support";

describe("preflight: what the cloud is asked", () => {
  it("tells it of an inferred group as of one that does not exist yet", async () => {
    const nodes = [{ zone: "a" }, { zone: "b" }];
    const [real, inferred] = diffOf({ nodes }).groups;
    const asked = [];
    await findingsOf({
      nodes,
      diff: { groups: [real, { ...inferred, inferred: true }] },
      cloud: {
        async preflight(spec: PoolSpec, groups: readonly Group[]) {
          asked.push({ declared: spec.groups.map(({ id }) => id), groups });
          return [];
        },
      },
    });
    assert.deepEqual(asked, [{ declared: ["a", undefined], groups: [real] }]);
  });
});
