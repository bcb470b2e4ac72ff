import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compare, type Observed, type PoolRun } from "../../../cli/rehearse/comparison";
import { withControlPlaneFirst } from "../../../cli/rehearse/control-plane";
import { rehearsalPage } from "../../../cli/rehearse/page";
import { describeTime, rehearsedSettings } from "../../../cli/rehearse/settings";
import { differencesIn, isFinished, type Rehearsal } from "../../../cli/rehearse/summary";
import { rehearsalText } from "../../../cli/rehearse/text";
import { sourceNames } from "../../../cli/rehearse/trial";
import { checkWritable } from "../../../cli/report/output";
import { plain } from "../../../cli/terminal";
import { planCapture } from "../../../engine/capture/plan";
import { DEFAULT_SETTINGS, HOUR, MINUTE } from "../../../engine/domain/settings";
import type { PlannedWorkload, PoolPlan } from "../../../engine/report/pool-plan";
import type { WorkloadVerdict } from "../../../sandbox/referee/verdict";
import { ask, CONTROL_PLANE, eks } from "../check/clusters";
import type { Case } from "../preflight/support";
import { blockedPlan, finding, sampleHistory, samplePlan, times } from "./samples";

const WEB = "Deployment/shop/web-0";
const COMPLETE: PoolRun = { pool: "workers", result: "complete", nodesReplaced: 3 };
const FAILED: PoolRun = {
  pool: "workers",
  result: "failed",
  nodesReplaced: 1,
  message: "waited 30s for budget shop/web-0",
};

function planOf(web: Partial<PlannedWorkload> = {}, changes: Partial<PoolPlan> = {}) {
  const workloads = [{ workload: WEB, replicas: 6, podsMoved: 6, fewestReady: 5, ...web }];
  return samplePlan({ workloads, ...changes });
}

function seen(changes: Partial<WorkloadVerdict> = {}): WorkloadVerdict {
  const counts = { replicas: 6, fewestReady: 5, mostLive: 6, floor: 5, moves: 6, mostMoves: 1 };
  return { workload: WEB, ...counts, ...changes };
}

/** By default, just what `planOf` says. */
function observed({
  runs = [COMPLETE],

  leftPending = [],
  lost = [],
  ...verdict
}: Partial<Omit<Observed, "verdict"> & Observed["verdict"]> = {}): Observed {
  return { runs, leftPending, lost, verdict: { workloads: [seen()], violations: [], gaps: 0, ...verdict } };
}

function differences(plans: PoolPlan[], what: Observed) {
  return differencesIn(compare(plans, what)).map((it) => Object.values(it).join(" | "));
}

function rehearsal(plans: PoolPlan[], what: Observed, objects = ["Widget/shop/a"]): Rehearsal {
  const notReproduced = [{ what: "operators", objects }];
  const time = describeTime(DEFAULT_SETTINGS);
  return { plans, trial: { runs: what.runs, ...compare(plans, what), notReproduced, time } };
}

describe("a rehearsal beside its plan", () => {
  it("finds no difference where it went as planned, or kept more Ready than the plan promised", () => {
    assert.deepEqual(differences([planOf()], observed()), []);
    assert.deepEqual(differences([planOf()], observed({ workloads: [seen({ fewestReady: 6 })] })), []);
    assert.deepEqual(
      compare([planOf()], observed()).figures.map(({ name }) => name),
      ["outcome", "nodes replaced", "violations", "pods left Pending", "fewest Ready", "pods moved"],
    );
  });

  it("tells of a workload that fared worse or better, the worse first", () => {
    assert.deepEqual(differences([planOf()], observed({ workloads: [seen({ fewestReady: 0, moves: 2 })] })), [
      `${WEB} | fewest Ready | at least 5 of 6 | 0 of 6, down | worse`,
      `${WEB} | pods moved | 6 | 2 | better`,
    ]);
    assert.deepEqual(
      differences([planOf({ fewestReady: 0 })], observed({ workloads: [seen({ moves: 10 })] })),
      [`${WEB} | pods moved | 6 | 10 | worse`, `${WEB} | fewest Ready | 0 of 6, down | 5 of 6 | better`],
    );
  });

  it("takes two pods moved, or a quarter of those planned, for chance", () => {
    const differs = (podsMoved: number, moves: number) =>
      differences([planOf({ podsMoved })], observed({ workloads: [seen({ moves })] })).length > 0;
    assert.deepEqual(
      [0, 2, 4, 5].map((moves) => differs(2, moves)),
      [false, false, false, true],
    );
    assert.deepEqual(
      [29, 30, 50, 51].map((moves) => differs(40, moves)),
      [true, false, false, true],
    );
  });

  it("tells of a workload that the plan never named, of Pending pods, and of the referee's violations", () => {
    const workloads = [
      seen(),
      seen({ workload: "Deployment/a/b", moves: 2 }),
      seen({ workload: "idle", moves: 0 }),
    ];
    const leftPending = [{ workload: WEB, pods: 1 }];
    assert.deepEqual(
      differences([planOf()], observed({ workloads, leftPending, violations: ["a cordon"] })),
      [
        "the referee | violations | none | a cordon | worse",
        `${WEB} | pods left Pending | 0 | 1 | worse`,
        "Deployment/a/b | pods moved | 0 | 2 | worse",
      ],
    );
    const findings = [finding({ code: "headroom-lost", severity: "warning", objects: [WEB] })];
    assert.deepEqual(differences([planOf({}, { findings })], observed({ leftPending })), []);
  });

  it("counts a stop as worse, and nothing that it left undone as better", () => {
    const stopped = observed({ runs: [FAILED], workloads: [seen({ moves: 2 })] });
    const plans = [planOf({ fewestReady: 0 }), planOf({}, { pool: "later" })];
    assert.deepEqual(differences(plans, stopped), [
      "pool workers | outcome | complete | stops | worse",
      "pool workers | nodes replaced | 3 | 1 | worse",
    ]);
    assert.deepEqual(compare(plans, stopped).notCompared[0]?.objects, ["pool later"]);
  });

  it("agrees with a plan that foresaw the stop, and says that it compared no cause", () => {
    const plans = [planOf({}, { stall: "waited 30m", outcome: undefined })];
    const stopped = observed({ runs: [FAILED] });
    assert.deepEqual(differences(plans, stopped), []);
    assert.match(compare(plans, stopped).notCompared[0]?.what ?? "", /plan says that it stops, and why/);
  });

  it("does not pass a rollout that the plan has stop, unless the scheduler has shown the plan wrong", () => {
    const ignoring = (code: string) => [
      planOf(
        {},
        {
          findings: [
            finding({ code, message: "why", severity: "warning", ignored: { severity: "blocker" } }),
          ],
        },
      ),
    ];
    for (const plans of [[planOf({}, { stall: "why" })], ignoring("long-grace-period")]) {
      assert.deepEqual(differences(plans, observed()), []);
      const passed = rehearsal(plans, observed());
      assert.equal(isFinished(passed), false);
      for (const said of [rehearsalText(passed, plain), rehearsalPage(passed)]) {
        assert.match(
          said,
          /plan says that the rollout stops.*ot compared.*did not come.*pool workers \(why\)/s,
        );
        assert.doesNotMatch(said, /better|no difference/);
      }
    }
    const placed = ignoring("spread-counts-drained-node");
    assert.deepEqual(differences(placed, observed()), ["pool workers | outcome | stops | complete | better"]);
    assert.equal(isFinished(rehearsal(placed, observed())), true);
  });

  it("sums the pools, and takes the rollout's own record where the referee follows no such workload", () => {
    const workload = "Widget.example.com/shop/a";
    const plans = ["a", "b"].map((pool) => planOf({ workload }, { pool }));
    const runs = [5, 4].map((fewestReady, index) => {
      const workloads = [{ workload, replicas: 6, floor: 5, evicted: 6, fewestReady, ready: [] }];
      return { ...COMPLETE, pool: `${index}`, history: sampleHistory({ workloads }) };
    });
    assert.deepEqual(differences(plans, observed({ runs, workloads: [] })), [
      `${workload} | fewest Ready | at least 5 of 6 | 4 of 6 | worse`,
    ]);
  });

  it("lists what nobody measured as not compared", () => {
    const { figures, notCompared } = compare([planOf()], observed({ workloads: [], gaps: 1 }));
    assert.ok(figures.every(({ subject }) => subject !== WEB));
    assert.deepEqual(
      notCompared.map(({ objects }) => objects),
      [[WEB], ["every workload"]],
    );
  });
});

describe("what a rehearsal says", () => {
  const both = (it: Rehearsal) => [rehearsalText(it, plain), rehearsalPage(it)];

  it("has the ending, the differences, what was not reproduced and the factor, in print and on the page", () => {
    const history = sampleHistory({
      result: "failed",
      workloads: [],
      message: "`pulumi up` carries on from here",
    });
    const stopped = rehearsal([planOf()], observed({ runs: [{ ...FAILED, history }] }));
    assert.equal(isFinished(stopped), false);
    for (const said of both(stopped)) {
      assert.match(said, /rollout did not finish, with 2 differences from the plan/);
      assert.match(
        said,
        /workers: stopped, 1 node replaced, 4 pods moved: waited 30s for budget shop\/web-0/,
      );
      assert.match(said, /nodes replaced.*operators: Widget\/shop\/a/s);
      assert.match(said, /60 times faster.*no time here is a forecast.*drainTimeout: 30s for 30m/);
      assert.doesNotMatch(said, /pulumi up/);
    }
    assert.match(rehearsalPage(stopped), /class="timeline".*old-1/s);
  });

  it("names what went down, also where the plan said so", () => {
    const what = observed({
      workloads: [seen({ fewestReady: 0 }), seen({ workload: "broken", fewestReady: 0, moves: 0 })],
    });
    for (const said of both(rehearsal([planOf({ fewestReady: 0 })], what)))
      assert.match(said, /with no difference.*went down: Deployment\/shop\/web-0\n/s);
  });

  it("claims no comparison for a blocked plan, and says how to get past it", () => {
    assert.equal(isFinished({ plans: [blockedPlan()] }), false);
    for (const said of both({ plans: [blockedPlan()] })) {
      assert.match(said, /budget shop\/db allows no disruption/);
      assert.match(said, /othing was built or compared.*--set ignore=budget-never-met/);
      assert.doesNotMatch(said, /no difference/);
    }
  });

  it("has what it took for granted, also where the plan is blocked", () => {
    for (const one of [rehearsal([planOf()], observed()), { plans: [blockedPlan()] }])
      for (const said of both({ ...one, premise: "it is as if" })) assert.match(said, /t is as if/);
  });

  it("calls a pool that the sandbox renamed by its own name", () => {
    const named = sourceNames(
      [{ name: "web" }, { name: "web-apps-dec" }],
      [{ pool: "web" }, { pool: "Web_$&" }],
    );
    assert.equal(named("web-apps-dec: after web, web-apps-dec-1"), "Web_$&: after web, Web_$&-1");
  });

  it("prints a few lines however much differs, and keeps all of it on the page", () => {
    const workloads = times(300, (index) => seen({ workload: `Deployment/a/${index}` }));
    const [text = "", page = ""] = both(rehearsal([planOf()], observed({ workloads })));
    assert.ok(text.split("\n").length < 25, text);
    assert.match(text, /and 292 more, in the report/);
    assert.equal(page.match(/\(worse\)/g)?.length, 300);
  });

  it("keeps a snapshot's names as text", () => {
    const name = '<img src="x">\u001b[2J\nforged';
    const findings = [finding({ message: name, fix: name })];
    const runs = [{ ...FAILED, message: name, history: sampleHistory() }];
    const what = observed({ runs, workloads: [seen({ workload: name })], violations: [name] });
    const named = { pool: name, clusterName: name, findings };
    for (const one of [rehearsal([planOf({}, named)], what, [name]), { plans: [blockedPlan(named)] }]) {
      const [text = "", page = ""] = both(one);
      assert.match(text, /<img src="x"> \[2J forged/);
      assert.ok(!text.includes("\u001b") && !text.includes("\nforged"));
      assert.ok(page.includes("&#60;img") && !page.includes("<img"));
    }
  });
});

describe("rehearsing a kubelet that the control plane lacks", () => {
  async function planned(given: Case, kubelet: string, pool?: string[], set?: string[]) {
    const { capture, question } = await ask(given, { kubelet, pool, set });
    const first = withControlPlaneFirst(capture, question);
    const findings = (await planCapture(first?.capture ?? capture, question)).flatMap((it) => it.findings);
    return { ...first, blockers: findings.flatMap((it) => (it.severity === "blocker" ? it.code : [])) };
  }

  it("is as if the control plane had gone first, and says so", async () => {
    const { blockers, premise } = await planned({ servers: ["v1.33.4"] }, "1.34");
    assert.deepEqual(blockers, []);
    assert.match(premise ?? "", /upgraded to 1.34 first: it is at 1.33/);
    assert.equal((await planned({ servers: ["v1.34.0"] }, "1.34.3")).premise, undefined);
  });

  it("upgrades API servers that are static pods too", async () => {
    const labels = { component: "kube-apiserver" };
    const pod = { namespace: "kube-system", mirror: true, image: "k/kube-apiserver:v1.33.4", labels };
    const apps = [{ name: "kube-apiserver-n1", kind: "Pod", on: ["n1"], budgets: [], pod }];
    for (const served of ["v1.33.4", "v1.34.3"]) {
      const { blockers } = await planned({ servers: [served], nodes: [CONTROL_PLANE, {}, {}], apps }, "1.34");
      assert.deepEqual(blockers, []);
    }
  });

  it("says that a real rollout is blocked, unless it only replaces the control plane", async () => {
    const nodes = [CONTROL_PLANE, CONTROL_PLANE, CONTROL_PLANE, { labels: eks("web") }];
    const warns = async (pool: string[], set?: string[]) =>
      (await planned({ servers: ["v1.33.4"], nodes }, "1.34", pool, set)).premise?.includes("is blocked");
    assert.equal(await warns(["control-plane"]), false);
    assert.equal(await warns(["control-plane"], ["strategy=in-place"]), true);
    assert.equal(await warns(["control-plane", "web"]), true);
  });

  it("stays blocked by a skew that no upgrade of the control plane lifts", async () => {
    const results = [
      await planned({}, "1.30"),
      await planned({ servers: ["v1.33.4"], nodes: [{ kubeletVersion: "v1.30.1" }, {}] }, "1.34"),
      await planned({ servers: ["v1.32.1"], nodes: [CONTROL_PLANE, {}] }, "1.34", ["control-plane"]),
    ];
    assert.deepEqual(
      results.map(({ premise, blockers }) => premise ?? blockers.find((it) => /skew|skipped/.test(it))),
      ["version-skew", "version-skew", "minor-skipped"],
    );
  });
});

describe("a rehearsal's settings", () => {
  it("scale every wait, keep timeouts above the control plane's latency, and lengthen none", () => {
    const { drainTimeoutMs, joinTimeoutMs, volumeTimeoutMs, soakMs, jobWaitMs } = rehearsedSettings({
      ...DEFAULT_SETTINGS,
      ...{ drainTimeoutMs: 2 * HOUR, volumeTimeoutMs: 5000, soakMs: MINUTE },
    });
    assert.deepEqual(
      [drainTimeoutMs, joinTimeoutMs, volumeTimeoutMs, soakMs, jobWaitMs],
      [120_000, 30_000, 5000, 1000, 10_000],
    );
  });
});

describe("checking where a report will go", () => {
  it("refuses a path that cannot be written or is an input, and leaves one that can as it was", async () => {
    const dir = mkdtempSync(join(tmpdir(), "noderoll-"));
    try {
      const [earlier, fresh] = [join(dir, "earlier.html"), join(dir, "fresh.html")];
      writeFileSync(earlier, "kept");
      for (const file of [earlier, fresh]) await checkWritable(file);
      assert.deepEqual([readFileSync(earlier, "utf8"), existsSync(fresh)], ["kept", false]);
      for (const bad of [dir, join(dir, "missing", "a.html")])
        await assert.rejects(checkWritable(bad), /cannot write --output/);
      const link = join(dir, "link");
      symlinkSync(earlier, link);
      for (const same of [earlier, link])
        await assert.rejects(checkWritable(same, { "--snapshot": earlier }), /it is the file of --snapshot/);
      await checkWritable(fresh, { "--snapshot": join(dir, "missing") });
    } finally {
      rmSync(dir, { recursive: true });
    }
  });
});
