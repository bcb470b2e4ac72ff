import assert from "node:assert/strict";
import { ZONE_LABEL } from "../../../engine/domain/marks";
import { selectorOf } from "../../../engine/domain/matching";
import type { Recreation, Refusal } from "../../../engine/domain/recreation";
import type { Environment } from "../../../engine/ports/environment";
import { contextOf } from "../../../engine/preflight/context";
import { movesOf } from "../../../engine/preflight/moves";
import { askRecreation, MOST_WORKLOADS, recreationFindings } from "../../../engine/preflight/recreation";
import { Ways } from "../../../engine/preflight/ways";
import { diffOf, type Case } from "./support";

const DENIED: Refusal = { code: "admission-denies", message: "no owner label" };

async function check(given: Case, answer: (pods) => Partial<Recreation>, msEach = 0) {
  const asked: string[] = [];
  const checkRecreation = async (pods) => {
    asked.push(pods[0].workload);
    return { refusals: [], gaps: [], ...answer(pods) };
  };
  const env = { cluster: { checkRecreation }, clock: { now: () => asked.length * msEach } };
  const context = contextOf(diffOf(given));
  const moves = movesOf(context);
  const answers = await askRecreation(context, moves, env as unknown as Environment);
  const circumstances = { mayPatchPods: true, overQuota: new Set<string>(), lacksRoom: () => false };
  const ways = new Ways(context.state, context.spec.settings, circumstances);
  const findings = recreationFindings(context, moves, answers, ways);
  return { findings, asked, kinds: findings.map(({ severity, code }) => `${severity} ${code}`) };
}

describe("preflight, for pods that could not be created again", () => {
  it("asks once for each workload, and gives one blocker for each cause", async () => {
    const apps = [{ name: "a" }, { name: "b" }, { name: "c" }, { name: "bare", kind: "Pod" }];
    const { findings, asked, kinds } = await check({ apps }, ([{ workload }]) => ({
      refusals: [workload.endsWith("c") ? { code: "pod-security", message: "hostPath" } : DENIED],
    }));
    assert.deepEqual([asked.length, kinds], [3, ["blocker admission-denies", "blocker pod-security"]]);
    assert.match(findings[0]!.message, /Deployment shop\/a, Deployment shop\/b \(no owner label\)/);
    assert.deepEqual(findings[0]!.objects, ["Deployment/shop/a", "Deployment/shop/b"]);
  });

  for (const [name, given] of Object.entries<Case>({
    "that are not Ready": { apps: [{ unready: 2 }] },
    "of a Job": { apps: [{ kind: "Job" }] },
    "on a broken node": { nodes: [{ fate: "unhealthy", health: "unreachable" }], apps: [{ on: ["n1"] }] },
  })) {
    it(`only warns of pods ${name}`, async () => {
      assert.deepEqual((await check(given, () => ({ refusals: [DENIED] }))).kinds, [
        "warning admission-denies",
      ]);
    });
  }

  const agent = { name: "agent", kind: "DaemonSet", budgets: [] };
  for (const [name, given, expected] of [
    ["that new nodes wait for", {}, ["blocker admission-denies"]],
    ["in a repair", { nodes: [{ fate: "unhealthy" }, { fate: "stays" }] }, []],
    ["in growth", { nodes: [{ fate: "stays" }, { fate: "stays" }], sizes: { a: 3 } }, []],
    ["in an upgrade in place", { settings: { strategy: "in-place" } }, []],
    ["that is broken already", { apps: [{ ...agent, unready: 2 }] }, []],
    ["of other nodes", { apps: [{ ...agent, nodeTerms: [[{ key: "gpu", operator: "Exists" }]] }] }, []],
  ] as [string, Case, string[]][]) {
    it(`${expected.length > 0 ? "blocks on" : "passes"} a DaemonSet ${name}`, async () => {
      const { kinds } = await check({ apps: [agent], ...given }, () => ({ refusals: [DENIED] }));
      assert.deepEqual(kinds, expected);
    });
  }

  const scaleUp = { singleReplica: "scale-up" } as const;
  const fourNodes = [{}, {}, {}, { fate: "stays" }];
  for (const [name, given, blocks] of [
    ["a lone replica with scale-up", { apps: [{ on: ["n1"] }], settings: scaleUp }, true],
    ["a lone replica without", { apps: [{ on: ["n1"] }] }, false],
    ["two replicas with scale-up", { apps: [{}], settings: scaleUp }, false],
    ["a DaemonSet with a surge", { apps: [agent] }, true],
    ["a DaemonSet without", { apps: [agent], diff: { maxSurge: 0 } }, false],
    [
      "a DaemonSet whose surge is up",
      {
        nodes: fourNodes,
        sizes: { a: 3 },
        apps: [{ ...agent, on: ["n1", "n2", "n3", "n4"] }],
        diff: { maxSurge: 1 },
      },
      false,
    ],
    [
      "a DaemonSet that the surge node lacks",
      {
        nodes: fourNodes,
        sizes: { a: 3 },
        apps: [{ ...agent, on: ["n1", "n2", "n3"] }],
        diff: { maxSurge: 1 },
      },
      true,
    ],
    ...[
      ["n1", "n2", "n3"],
      ["n1", "n2"],
    ].map((on) => [
      `a DaemonSet of one zone, with ${on.length} of the 3 pods of its surge`,
      {
        nodes: [{}, {}, { fate: "stays" }, { zone: "b" }, { zone: "b" }],
        sizes: { a: 2, b: 2 },
        apps: [{ ...agent, on, nodeTerms: [selectorOf({ [ZONE_LABEL]: "a" })] }],
        diff: { maxSurge: 1 },
      },
      on.length < 3,
    ]),
    [
      "a DaemonSet that the last successor lacks",
      { nodes: [{}, { fate: "stays" }], sizes: { a: 1 }, apps: [{ ...agent, on: ["n1"] }] },
      true,
    ],
  ] as [string, Case, boolean][]) {
    it(`${blocks ? "blocks" : "passes"} ${name}, under a full quota`, async () => {
      const { kinds } = await check(given, () => ({
        ofExtraPod: { code: "quota-refuses", message: "full" },
      }));
      assert.deepEqual(kinds, blocks ? ["blocker quota-refuses"] : []);
    });
  }

  it("lists gaps and passing failures in one warning", async () => {
    const { findings, kinds } = await check({ apps: [{ name: "a" }, { name: "b" }] }, () => ({
      refusals: [{ code: "webhook-unavailable", message: "deadline exceeded", mayPass: true }],
      gaps: [{ what: "Secrets", needs: "list secrets" }],
    }));
    assert.deepEqual(kinds, ["warning recreation-unchecked"]);
    assert.match(
      `${findings[0]!.message}; ${findings[0]!.fix}`,
      /2 workloads.*Secrets.*deadline.*may list secrets$/,
    );
  });

  it("stops at its limits of number and time, and lists the rest", async () => {
    const apps = Array.from({ length: MOST_WORKLOADS + 3 }, (_, at) => ({ name: `app${at}` }));
    const many = await check({ apps }, () => ({}));
    assert.deepEqual([many.asked.length, many.findings[0]!.objects.length], [MOST_WORKLOADS, 3]);
    const slow = await check({ apps }, () => ({}), 1000);
    assert.deepEqual([slow.asked.length, slow.kinds], [20, ["warning recreation-unchecked"]]);
  });
});
