import assert from "node:assert/strict";
import type { Probe } from "../../../engine/domain/check-probe";
import type { CheckCall } from "../../../engine/domain/readings";
import type { RolloutCheck } from "../../../engine/domain/settings";
import type { Environment } from "../../../engine/ports/environment";
import { contextOf } from "../../../engine/preflight/context";
import { checkFindings } from "../../../engine/preflight/rollout-checks";
import { type Case, diffOf } from "./support";

const CHECK: RolloutCheck = {
  name: "errors",
  source: { kind: "any" },
  max: 1,
  intervalMs: 1,
  failures: 3,
  timeoutMs: 1,
};
const REJECTED: Probe = { kind: "rejected", cause: "parse\nerror" };
const reads = (...numbers: number[]): Probe => ({
  kind: "read",
  reading: { kind: "values", values: numbers.map((value) => ({ value })) },
});

async function tried(probe: Probe, readOnly: boolean, given: Case = {}, check = CHECK) {
  const calls: CheckCall[] = [];
  const host = { probeCheck: async (_: unknown, call: CheckCall) => (calls.push(call), probe) };
  const context = contextOf(diffOf({ ...given, settings: { checks: [check] } }));
  const findings = await checkFindings(context, { host } as unknown as Environment, readOnly);
  return {
    calls,
    text: findings.map(({ severity, code, message }) => `${severity} ${code}: ${message}`).join("\n"),
  };
}

describe("preflight: checks", () => {
  const rows: [Probe, inPreview: string, inRun?: string][] = [
    [reads(1), ""],
    [{ kind: "not-run" }, ""],
    [REJECTED, "blocker check-rejected: check errors can never pass: parse error"],
    [reads(2), "warning check-failing: check errors fails now: 2 (max 1)"],
    [
      reads(),
      "warning check-unknown: check errors is unknown here: no data",
      "warning check-unknown: check errors is unknown: no data",
    ],
    [
      { kind: "cannot-run", cause: "T is not set" },
      "warning check-cannot-run: check errors cannot run here: T is not set",
      "blocker check-cannot-run: check errors cannot run: T is not set",
    ],
  ];
  for (const [probe, inPreview, inRun = inPreview] of rows) {
    it(`tells of ${JSON.stringify(probe)}`, async () => {
      assert.deepEqual(
        [(await tried(probe, true)).text, (await tried(probe, false)).text],
        [inPreview, inRun],
      );
    });
  }

  it("reads once, with today's nodes for new ones that do not exist yet", async () => {
    const { calls, text } = await tried(reads(), true, {}, { ...CHECK, needs: ["newNodes"] });
    const nodes = ["n1", "n2", "n3"];
    assert.deepEqual(calls, [{ pool: "workers", revision: "new", oldNodes: nodes, newNodes: nodes }]);
    assert.match(text, /with today's nodes as the new ones: no data$/);
  });

  it("reads nothing for a shrink, a repair, or a return to what the pool last ran", async () => {
    const cases: Case[] = [
      { nodes: [{ fate: "stays" }, { fate: "surplus" }] },
      { nodes: [{ fate: "stays" }, { fate: "unhealthy" }] },
      { journal: { completed: "new" } },
    ];
    for (const given of cases) assert.deepEqual(await tried(REJECTED, false, given), { calls: [], text: "" });
  });
});
