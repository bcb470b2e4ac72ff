import assert from "node:assert/strict";
import { HANDOVER, HOSTNAME_LABEL, POD_MOVES } from "../../../engine/domain/marks";
import { selectorOf } from "../../../engine/domain/matching";
import type { Permission } from "../../../engine/ports/cluster";
import { assertFindings, diffOf, findingsOf, NOW, table } from "./support";
import type { AppCase, Case } from "./support";

const settings = { podMoves: "handover" } as const;
const LONE: AppCase = { on: ["n1"], budgets: [{ minAvailable: 1 }] };
const BARE: AppCase = { on: ["n1"], budgets: [] };
const SHUT: AppCase = { budgets: [{ maxUnavailable: 0 }] };
const NEVER = ["blocker budget-never-met", "warning single-replica"];
const NO_SURGE = { maxSurge: 0, maxUnavailable: 1 };
const FULL_QUOTA: Case["cluster"] = {
  checkRecreation: async () => ({
    refusals: [],
    gaps: [],
    ofExtraPod: { code: "quota-refuses", message: "full" },
  }),
};
const choosing = (value: string) => ({ annotations: { [POD_MOVES]: value } });
const denying = (...resources: string[]): Case["cluster"] => ({
  denied: async (asked: readonly Permission[]) =>
    asked.filter(({ verb, resource }) => !["list", "watch"].includes(verb) && resources.includes(resource)),
});
/** It takes so much of the 4000m of n2 and n3, which stay. */
const filler = (cpu: number): AppCase => ({ name: "filler", on: ["n2", "n3"], requests: { cpu } });
const ONE_LEAVES: Case["nodes"] = [{}, { fate: "stays" }, { fate: "stays" }];

describe("preflight, for budgets under handover", () => {
  table([
    ["passes a lone replica that must stay up", { settings, apps: [LONE] }, []],
    ["passes maxUnavailable 0", { settings, apps: [SHUT] }, []],
    ["passes by a Deployment's annotation", { apps: [{ ...SHUT, owner: choosing("handover") }] }, []],
    [
      "passes maxUnavailable 0 by scale-up",
      { settings: { singleReplica: "scale-up" }, apps: [{ ...SHUT, on: ["n1"] }] },
      [],
    ],
    ["has no word of an implied budget", { settings, apps: [{ budgets: [] }] }, []],
    [
      "blocks a minimum above the replicas",
      { settings, apps: [{ budgets: [{ minAvailable: 3 }] }] },
      ["blocker budget-never-met"],
    ],
    [
      "blocks a StatefulSet",
      { settings, apps: [{ ...LONE, kind: "StatefulSet" }] },
      NEVER,
      /no handover, since it is not of a Deployment/,
    ],
    [
      "blocks a pod that opts out",
      { settings, apps: [{ ...LONE, pod: choosing("evict") }] },
      NEVER,
      /pod-moves: evict/,
    ],
    [
      "blocks under a full quota",
      { settings, apps: [LONE], cluster: FULL_QUOTA },
      NEVER,
      /since a ResourceQuota.*or make room for one more pod/,
    ],
    ["only evicts under a full quota where it may", { settings, apps: [{}], cluster: FULL_QUOTA }, []],
    [
      "passes a budget that one failing replica uses up",
      {
        settings,
        nodes: ONE_LEAVES,
        apps: [{ on: ["n2", "n1", "n3"], unready: 1, pod: { problem: "CrashLoopBackOff" } }],
      },
      [],
    ],
    [
      "blocks a budget that two failing replicas overdraw",
      {
        settings,
        nodes: ONE_LEAVES,
        apps: [{ on: ["n2", "n3", "n1"], unready: 2, pod: { problem: "CrashLoopBackOff" } }],
      },
      ["blocker budget-exhausted"],
    ],
  ]);
});

describe("preflight, for a handover's room", () => {
  const tight = (lone: AppCase, ...others: AppCase[]): Case => ({
    settings,
    diff: NO_SURGE,
    nodes: ONE_LEAVES,
    apps: [{ ...LONE, ...lone }, filler(3000), ...others],
  });
  const other = (cpu: number): AppCase => ({
    name: "other",
    on: ["n1", "n1"],
    requests: { cpu },
    budgets: [{ maxUnavailable: 2 }],
  });
  const spread = [
    {
      topologyKey: HOSTNAME_LABEL,
      selector: selectorOf({ app: "web" }),
      maxSkew: 1,
      minDomains: 1,
      honoursTaints: false,
      honoursAffinity: true,
    },
  ];
  const spreadOver = (each: number): AppCase => ({
    ...SHUT,
    spread,
    on: ["n1", "n2", "n3"].flatMap((it) => Array(each).fill(it)),
  });
  const SHORT = ["blocker budget-never-met", "warning no-spare-room", "warning single-replica"];
  table([
    ["passes with no surge where the other nodes have room", tight({ requests: { cpu: 1000 } }), []],
    [
      "blocks where they have none",
      tight({ requests: { cpu: 1500 } }),
      SHORT,
      /since its replacement may find no room/,
    ],
    ["passes the same with a surge", { ...tight({ requests: { cpu: 1500 } }), diff: {} }, []],
    [
      "blocks where other pods may take the room first",
      tight({ requests: { cpu: 1000 } }, other(900)),
      SHORT,
    ],
    [
      "passes beside pods that fit nowhere anyway",
      tight({ requests: { cpu: 500 } }, other(1500)),
      ["warning no-spare-room"],
    ],
    ["passes a spread that the loose pod keeps even", { settings, apps: [spreadOver(2)] }, []],
    [
      "blocks a spread that keeps the last replacement out",
      { settings, apps: [spreadOver(3)] },
      ["blocker budget-never-met", "warning spread-counts-drained-node"],
    ],
    [
      "blocks where a shrink leaves no room",
      {
        ...tight({ requests: { cpu: 1500 } }),
        diff: {},
        nodes: [{ fate: "surplus" }, { fate: "stays" }, { fate: "stays" }],
      },
      ["blocker budget-never-met", "blocker pods-fit-nowhere", "warning single-replica"],
    ],
  ]);

  it("takes a loose pod's replacement for the room and quota that it needs", async () => {
    const given = tight(
      { on: ["n1", "n2"], replicas: 1, requests: { cpu: 1000 } },
      { name: "rest", on: ["n3"], requests: { cpu: 1000 } },
      { ...LONE, name: "next" },
    );
    const { state } = diffOf(given);
    const handover = { format: 1, pool: "workers", hash: "v1", since: NOW } as const;
    state.pods.set({ ...state.pods.get("web-0")!, handover, labels: { app: "web", [HANDOVER]: "workers" } });
    assertFindings(
      await findingsOf({ ...given, diff: { ...NO_SURGE, state }, cluster: FULL_QUOTA }),
      ["warning loose-pods"],
      [/shop\/web-0.*noderoll repair/],
    );
  });
});

describe("preflight's advice for a lone replica", () => {
  for (const [name, given, expected] of [
    ["that either setting helps", { apps: [LONE] }, ["handover", "scale-up"]],
    ["with Recreate", { apps: [{ ...LONE, owner: { recreates: true } }] }, []],
    ["with a maxSurge of 0", { apps: [{ ...LONE, owner: { maxSurge: 0 } }] }, ["scale-up"]],
    [
      "with a maxSurge of 0, under handover",
      { settings, apps: [{ ...LONE, owner: { maxSurge: 0 } }] },
      ["scale-up"],
    ],
    ["whose autoscaler allows one", { apps: [{ ...LONE, maxReplicas: 1 }] }, ["handover"]],
    ["with a volume", { apps: [{ ...LONE, volume: "zonal" }] }, []],
    ["under a full quota", { apps: [LONE], cluster: FULL_QUOTA }, []],
    [
      "with no room",
      { diff: NO_SURGE, nodes: ONE_LEAVES, apps: [{ ...LONE, requests: { cpu: 1500 } }, filler(3000)] },
      [],
    ],
  ] as [string, Case, string[]][]) {
    it(`${name} is ${expected.join(" or ") || "no setting"}, and works`, async () => {
      const findings = await findingsOf(given);
      for (const code of ["budget-never-met", "single-replica"])
        assert.deepEqual(
          findings.find((it) => it.code === code)!.fix.match(/handover|scale-up/g) ?? [],
          expected,
        );
      for (const value of expected) {
        const set = value === "handover" ? settings : ({ singleReplica: "scale-up" } as const);
        assertFindings(await findingsOf({ ...given, settings: { ...given.settings, ...set } }), [], []);
      }
    });
  }
});

describe("preflight, for the permission to patch pods", () => {
  const scaleUp = { singleReplica: "scale-up" } as const;
  const annotated = [{ ...BARE, owner: choosing("handover") }];
  const [old, readOnly] = [denying("pods"), denying("pods", "pods/eviction")];
  const options = { readOnly: true };
  table([
    [
      "blocks podMoves: handover",
      { settings, apps: [{}], cluster: old },
      ["blocker missing-permissions"],
      /patch pods/,
    ],
    ["does not ask it of eviction", { apps: [{}], cluster: old }, []],
    [
      "lets scale-up go on",
      { settings: scaleUp, apps: [LONE], cluster: old },
      ["warning handover-denied"],
      /shop\/web will be scaled up/,
    ],
    [
      "foresees the eviction of an annotated pod",
      { apps: annotated, cluster: old },
      ["warning single-replica", "warning handover-denied"],
      /will be evicted/,
    ],
    [
      "foresees it in a preview with the rollout's role",
      { apps: annotated, cluster: old, options },
      ["warning single-replica", "warning handover-denied"],
    ],
    [
      "says there that the run will be blocked",
      { settings, apps: [{}], cluster: old, options },
      ["warning handover-denied"],
      /is blocked/,
    ],
    ["passes a read-only preview", { settings, apps: [LONE], cluster: readOnly, options }, []],
    [
      "passes one where scale-up needs none",
      { settings: scaleUp, apps: [LONE], cluster: readOnly, options },
      [],
    ],
    [
      "is not checked there for an annotation",
      { apps: annotated, cluster: readOnly, options },
      ["warning handover-unchecked"],
    ],
    [
      "nor for a budget that only a handover passes",
      { settings: scaleUp, apps: [{ ...SHUT, on: ["n1"] }], cluster: readOnly, options },
      ["warning handover-unchecked"],
    ],
  ]);
});

describe("preflight, for the rest of a handover", () => {
  const failClosedWebhooks = async () => [
    { name: "policy", namespace: "shop", backends: selectorOf({ app: "web" }) },
  ];
  table([
    ["keeps a webhook's only backend", { settings, apps: [BARE], cluster: { failClosedWebhooks } }, []],
    [
      "names a mistyped annotation",
      { apps: [{ owner: choosing("hand-over") }] },
      ["warning unknown-pod-moves"],
      /Deployment shop\/web is "hand-over"/,
    ],
    ["takes one in capitals", { apps: [{ ...LONE, pod: choosing(" Handover") }] }, []],
  ]);

  const cluster = {
    checkRecreation: async () => ({ refusals: [], gaps: [] }),
    checkHandover: async () => "labels are fixed",
  };
  const scaleUp = { singleReplica: "scale-up" } as const;
  table([
    [
      "blocks on a policy that denies the patch",
      { settings, apps: [{}], cluster },
      ["blocker handover-refused"],
      /web \(labels are fixed\).*pod-moves: evict/,
    ],
    [
      "passes it for a workload that opts out",
      { settings, apps: [{ owner: choosing("evict") }], cluster },
      [],
    ],
    ["passes it where the count is raised instead", { settings: scaleUp, apps: [LONE], cluster }, []],
    [
      "blocks where a raised count would not do",
      { settings: scaleUp, apps: [{ ...SHUT, on: ["n1"] }], cluster },
      ["blocker budget-never-met"],
      /a policy denies/,
    ],
    [
      "tries no patch in a read-only preview",
      {
        settings,
        apps: [{}],
        cluster: { ...cluster, ...denying("pods", "pods/eviction") },
        options: { readOnly: true },
      },
      [],
    ],
  ]);

  it("finds no obstacle to the loose pods of a Deployment that was scaled to 0", async () => {
    const { state } = diffOf({ apps: [{ replicas: 0, budgets: [{ minAvailable: 5 }] }] });
    const handover = { format: 1, pool: "workers", hash: "v1", since: NOW } as const;
    for (const pod of [...state.pods.values()]) state.pods.set({ ...pod, handover, labels: { app: "web" } });
    assertFindings(await findingsOf({ settings, diff: { state } }), ["warning loose-pods"], []);
  });

  it("lists Services that it may not read as not checked, only where a pod is handed over", async () => {
    const { state } = diffOf({ apps: [{}] });
    state.hashUsersUnread = ["services"];
    assertFindings(
      await findingsOf({ settings, diff: { state } }),
      ["warning handover-unchecked"],
      [/`list` on services/],
    );
    assertFindings(await findingsOf({ diff: { state } }), [], []);
  });
});
