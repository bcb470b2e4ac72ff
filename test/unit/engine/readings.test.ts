import assert from "node:assert/strict";
import type { CheckHistory } from "../../../engine/domain/progress";
import { baselineIn, baselineOf, judge } from "../../../engine/domain/readings";
import { fittingChecks, thinned } from "../../../engine/domain/records/check-history";
import { MOST_CHECKS } from "../../../engine/domain/settings";

const check = { name: "it", source: { kind: "any" }, intervalMs: 1, failures: 1, timeoutMs: 1 };

describe("judging a reading", () => {
  const rows: [limits: object, values: number[], outcome: string, text: string, value?: number][] = [
    [{ max: 1 }, [1], "pass", "1 (max 1)", 1],
    [{ min: 0, max: 1 }, [0.5, 0.1], "pass", "0.1 (min 0, max 1)", 0.1],
    [{ min: 0 }, [-1, 5, -3], "fail", "-3, -1 (min 0)", -3],
    [{ max: 1 }, [1.00000001], "fail", "1.00000001 (max 1)", 1.00000001],
    [{ max: 1 }, [Infinity], "fail", "Infinity (max 1)"],
    [{ min: 1 }, [Infinity], "pass", "Infinity (min 1)"],
    [{ max: 1 }, [], "unknown", "no data"],
    [{ max: 1 }, [0, NaN], "unknown", "NaN"],
    [{ max: 1 }, [2, NaN], "fail", "2 (max 1)", 2],
  ];
  for (const [limits, values, ...wanted] of rows) {
    it(`gives ${wanted[0]} for [${values.join()}] against ${JSON.stringify(limits)}`, () => {
      const reading = { kind: "values", values: values.map((value) => ({ value })) } as const;
      assert.deepEqual(Object.values(judge({ ...check, ...limits }, reading)), wanted);
    });
  }

  it("counts only what the baseline lacks", () => {
    const reading = { kind: "firing", firing: ["A", "B"] } as const;
    assert.equal(judge(check, reading).outcome, "pass");
    assert.equal(judge(check, { kind: "firing", firing: [], excused: ["B"] }, []).outcome, "pass");
    assert.equal(
      judge(check, reading, baselineIn({ kind: "firing", firing: ["A", "C"], excused: ["B"] })).outcome,
      "pass",
    );
    assert.deepEqual(judge(check, reading, baselineOf(["A"])), {
      outcome: "fail",
      text: "newly firing: B",
      value: 1,
    });
  });

  it("makes one short, plain line of a source's words", () => {
    const { text } = judge(check, { kind: "unknown", cause: `\x1b[2Jone\ntwo${"!".repeat(9000)}` });
    assert.match(text, /^ \[2Jone two!{300,400}\.\.\.$/);
  });
});

describe("a check's stored readings", () => {
  const readings: CheckHistory["readings"] = Array.from({ length: 400 }, (_, at) => [
    at * 30_000,
    at === 123 ? "fail" : "pass",
    1 / 3,
  ]);

  it("keep a lone failure, and the latest, when they are thinned", () => {
    const kept = thinned(readings, 10);
    assert.deepEqual(
      [kept.length, kept.filter(([, outcome]) => outcome === "fail"), kept.at(-1)],
      [10, [readings[123]], readings[399]],
    );
  });

  it("fit the Lease's limit with every check in it, whatever their words", () => {
    const text = "€".repeat(400);
    const checks = Array.from({ length: MOST_CHECKS }, () => ({
      name: "n".repeat(63),
      text,
      trouble: text,
      readings,
    }));
    const kept = fittingChecks(checks, 32_000);
    assert.ok(Buffer.byteLength(JSON.stringify(kept)) <= 32_100);
    assert.deepEqual([kept.length, kept[0]!.readings.length > 10], [MOST_CHECKS, true]);
  });
});
