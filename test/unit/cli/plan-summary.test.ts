import assert from "node:assert/strict";
import { planDocument, planJson } from "../../../cli/plan/document";
import { planMarkdown } from "../../../cli/plan/markdown";
import { planText } from "../../../cli/plan/text";
import { plain } from "../../../cli/terminal";
import { createHost } from "../../../drivers/host";
import { FINDING_CODES } from "../../../engine/domain/finding-codes";
import type { Finding } from "../../../engine/domain/findings";
import { plainText } from "../../../engine/domain/words";
import { nodeLines, previewLines, shortPlan } from "../../../engine/report/plan-text";
import type { PlannedWorkload, PoolPlan } from "../../../engine/report/pool-plan";
import { busyStack, LONE } from "./busy-stack";
import { blockedPlan, finding, NEW, OLD, samplePlan, times } from "./samples";

const documentOf = (...pools: PoolPlan[]) => planDocument({ pools, removedPools: [] });
const previewOf = (...pools: PoolPlan[]) => previewLines(pools).join("\n");
const warning = (code: string, changes: Partial<Finding> = {}) =>
  finding({ code, severity: "warning", ...changes });
const down = (changes: Partial<PlannedWorkload> = {}): PlannedWorkload => ({
  workload: "Deployment/shop/cart",
  ...{ replicas: 1, podsMoved: 1, fewestReady: 0 },
  ...changes,
});

function isGreen(...pools: PoolPlan[]) {
  const document = documentOf(...pools);
  const signs = [
    planText(document, (style, text) => `<${style}>${text}`).includes("<green>"),
    planMarkdown(document).includes("✅"),
    previewOf(...pools).includes("Ready to roll"),
  ];
  assert.equal(new Set(signs).size, 1, "the forms disagree");
  return signs[0];
}

describe("a stack's headline", () => {
  it("gives the verdict, the cluster, the time and the change", () => {
    const plan = samplePlan({ clusterName: "prod" });
    assert.deepEqual(previewLines([plan]), [
      "Ready to roll. 3 nodes to drain in 1 pool of cluster prod, in about 4m 30s. Every workload keeps a Ready replica.",
      "change: kubelet 1.33.4 -> 1.34.3, kube-proxy 1.33.4 -> 1.34.3",
      "pool workers: upgrade 3 nodes, about 4m 30s",
    ]);
    assert.ok(isGreen(plan));
  });

  it("names the field that changed, and never only two hashes", () => {
    const plan = samplePlan({ change: "replace", to: { revision: "bbbb", tuple: OLD } });
    const changes = [{ field: "instanceTypes", from: "m6i.large", to: "m7i.large" }, { field: "bootstrap" }];
    assert.equal(
      previewLines([{ ...plan, changes }])[1],
      "change: instanceTypes m6i.large -> m7i.large, bootstrap",
    );
    assert.match(previewLines([plan])[1]!, /^change: the machine's settings/);
  });

  it("names only the size in a shrink", () => {
    const plan = samplePlan({ change: "resize", from: undefined, size: { before: 2, after: 1, peak: 2 } });
    assert.equal(previewLines([plan])[1], "change: size 2 -> 1 node");
  });

  it("says when any member of the tuple goes back", () => {
    const plan = samplePlan({
      from: { revision: "a", tuple: { ...OLD, runtime: "containerd://2.1.4" } },
      to: { revision: "b", tuple: { ...NEW, runtime: "containerd://1.7.27" } },
    });
    assert.match(
      previewOf(plan),
      /^.*DOWNGRADE of pool workers.*\nDOWNGRADE: .*2.1.4 -> containerd:\/\/1.7.27/,
    );
    assert.ok(!isGreen(plan));
  });

  it("is not green over downtime or a lost pod, ignored or not, and leaves the JSON's verdict", () => {
    const findings = [warning("single-replica", { ignored: { severity: "warning" } })];
    const outage = samplePlan({ workloads: [down({ downSeconds: 25 })], findings });
    const loss = samplePlan({ workloads: [down({ workload: "Pod/shop/debug" })] });
    assert.deepEqual([isGreen(outage), isGreen(loss), documentOf(outage).verdict], [false, false, "ready"]);
    assert.match(previewOf(outage), /goes down, for about 25s\.\n.*\ndown: shop\/cart 25s\n/);
    assert.match(previewOf(loss), /\ndeleted for good: Pod\/shop\/debug\n/);
    assert.deepEqual(documentOf(loss).downtime, [
      { workload: "Pod/shop/debug", lost: true, pools: ["workers"] },
    ]);
  });

  const stalls: Record<string, Partial<PoolPlan>> = {
    "a dry run stalls": { stall: "gave up after 30m", seconds: undefined },
    "a blocker that stalls is ignored": {
      findings: [warning("budget-never-met", { ignored: { severity: "blocker" } })],
    },
    "a pod that cannot be created again is ignored": {
      findings: [warning("pod-security", { ignored: { severity: "blocker" } })],
    },
    "an older plan has only the warning": { findings: [warning("may-stall")], seconds: undefined },
  };
  for (const [name, changes] of Object.entries(stalls)) {
    it(`says that the rollout will stop where ${name}`, () => {
      const pools = [samplePlan({ pool: "first" }), samplePlan(changes)];
      const [headline, cause] = previewLines(pools);
      assert.equal(headline, "The rollout will stop. It cannot finish pool workers.");
      assert.match(cause!, /^stops: in pool workers.*(gave up|allows no disruption)/);
      assert.doesNotMatch(shortPlan(pools[1]!)[0]!, /about/);
      assert.deepEqual([isGreen(...pools), documentOf(...pools).stalls.length], [false, 1]);
    });
  }

  it("stays green where what is ignored stalls nothing", () => {
    const findings = [warning("moving-image", { ignored: { severity: "blocker" } })];
    assert.ok(isGreen(samplePlan({ findings })));
  });

  it("times pools that roll side by side, and those that follow", () => {
    const pools = [{ startSeconds: 0, seconds: 600 }, { startSeconds: 0, seconds: 60 }, { seconds: 30 }];
    assert.equal(documentOf(...pools.map((it) => samplePlan(it))).seconds, 630);
  });

  it("sums a workload over the pools of a cluster, and not over clusters", () => {
    const pool = (name: string, cluster: string, workload: PlannedWorkload) =>
      samplePlan({ pool: name, cluster, clusterName: cluster, workloads: [workload] });
    const { downtime } = documentOf(
      pool("a", "eu", down({ downSeconds: 10 })),
      pool("b", "eu", down({ fewestReady: 1 })),
      pool("c", "eu", down({ downSeconds: 15 })),
      pool("a", "us", down({ downSeconds: 5 })),
      pool("b", "us", down()),
    );
    assert.deepEqual(downtime, [
      { workload: "Deployment/shop/cart", cluster: "us", pools: ["a@us", "b@us"] },
      { workload: "Deployment/shop/cart", cluster: "eu", seconds: 25, pools: ["a@eu", "c@eu"] },
    ]);
  });

  it("shows moves between pools", () => {
    const moves = [{ pods: 1 }, { to: "system", pods: 12 }];
    assert.match(
      previewOf(samplePlan({ moves })),
      /moves 12 pods to pool system, 1 pod to nodes of no pool$/,
    );
  });

  it("counts a removed pool like any other, and lists one without a plan as not checked", () => {
    const removal = blockedPlan({ pool: "old", removed: true });
    const document = planDocument({ pools: [samplePlan(), removal], removedPools: ["old", "older"] });
    assert.deepEqual(
      [document.verdict, document.pools, document.removals],
      ["blocked", [samplePlan()], [removal]],
    );
    assert.deepEqual(
      document.notChecked.flatMap(({ pools }) => pools),
      ["older"],
    );
    assert.match(
      planText(document, plain),
      /cannot drain and remove 3 nodes\nnot checked not-planned: pool older/,
    );
    assert.match(planText(planDocument({ pools: [], removedPools: ["old"] }), plain), /^Not fully planned/);
  });

  it("is not green while a check fails", () => {
    const message = "check errors fails now: 2 (max 1)";
    const failing: Finding = {
      code: "check-failing",
      severity: "warning",
      message,
      fix: "mend",
      objects: [],
    };
    const document = planDocument({ pools: [samplePlan({ findings: [failing] })], removedPools: [] });
    assert.match(
      planText(document, plain),
      /^The rollout will stop\.[^]*in pool workers: check errors fails now/,
    );
    assert.deepEqual(document.stalls, [{ pool: "workers", reason: message, fix: "mend" }]);
  });

  it("is not green while no maintenance window is open", () => {
    const closed: Finding = { code: "window-closed", severity: "warning", message: "", fix: "", objects: [] };
    const document = planDocument({ pools: [samplePlan({ findings: [closed] })], removedPools: [] });
    assert.match(planText(document, plain), /^Waits for a window\..* open now for pool workers\./);
  });
});

describe("a stack's findings", () => {
  const inPools = (...findings: Finding[][]) =>
    findings.map((it, index) => samplePlan({ pool: `p${index}`, findings: it }));
  const scratch = (...names: string[]) =>
    warning("empty-dir", { message: names.join(), objects: names.map((it) => `Deployment/shop/${it}`) });

  it("are one for each cause, with each pool's gravest objects first and its order kept", () => {
    const { findings } = documentOf(
      ...inPools([scratch("a", "b", "c")], [scratch("c")], [scratch("db", "d")]),
    );
    assert.equal(findings.length, 1);
    assert.deepEqual(
      findings[0]!.objects.map((it) => it.split("/")[2]),
      ["a", "db", "b", "c", "d"],
    );
    assert.deepEqual(findings[0]!.pools, ["p0", "p1", "p2"]);
  });

  it("keep in sight every loss that a pool's message names", () => {
    const loss = (prefix: string, named: number) => {
      const names = times(12, (index) => `${prefix}${index}`);
      return [
        {
          ...scratch(...names),
          message: names
            .slice(0, named)
            .map((it) => `shop/${it}`)
            .join(),
        },
      ];
    };
    const text = previewOf(...inPools(loss("a", 3), loss("b", 3), loss("db", 10)));
    assert.equal(text.match(/shop\/db\d/g)?.length, 10);
  });

  it("put a StatefulSet's data before that of another pool's Deployment", () => {
    const database = warning("empty-dir", { objects: ["StatefulSet/shop/pg"] });
    const { findings } = documentOf(...inPools([scratch("a", "b")], [database]));
    assert.equal(findings[0]!.objects[0], "StatefulSet/shop/pg");
  });

  it("say a blocker's cause once, and list every object in the full part", () => {
    const blocker = (pool: string) => [
      finding({
        code: "empty-dir",
        message: `the data of Deployment shop/${pool}0 (work) and 9 more would be lost`,
        objects: times(10, (index) => `Deployment/shop/${pool}${index}`),
      }),
    ];
    const text = planText(documentOf(...inPools(blocker("a"), blocker("b"), blocker("c"))), plain);
    const [top = "", full = ""] = text.split("\n\n");
    assert.deepEqual([top.match(/lost/g)?.length, full.match(/lost/g)?.length], [1, 1]);
    assert.equal(full.match(/shop\/[abc]\d/g)?.length, 30);
    assert.match(full, /shop\/b0 \(work\)/);
    assert.doesNotMatch(full, /\d more/);
  });

  it("lose no object where pools disagree on the order", () => {
    const { findings } = documentOf(...inPools([scratch("a", "b")], [scratch("b", "a", "c")]));
    assert.equal(findings[0]!.objects.length, 3);
  });

  it("keep two causes of one code apart", () => {
    const causes = [finding({ fix: "raise the quota" }), finding({ fix: "create the account" })];
    const { findings } = documentOf(...inPools(causes, causes.slice(1)));
    assert.deepEqual(
      findings.map(({ pools }) => pools),
      [["p0"], ["p0", "p1"]],
    );
  });

  it("keep each pool's fix, and say its common part once", () => {
    const fixes = ["scale up", "scale up, or restart a", "scale up, or restart b"];
    const { findings } = documentOf(...inPools(...fixes.map((fix) => [finding({ fix })])));
    assert.deepEqual(
      findings.map(({ fix }) => fix),
      ["scale up, or restart a; or restart b"],
    );
  });

  it("come by harm, with what is not checked apart and what is ignored only counted", () => {
    const ignored = warning("local-volumes", { ignored: { severity: "warning" } });
    const codes = ["webhooks-unchecked", "no-budget", "long-grace-period", "unmanaged-pods"];
    const pools = inPools([ignored, ...codes.map((code) => warning(code))]);
    assert.deepEqual(previewOf(...pools).match(/^(warning|not checked|ignored)[^:]*/gm), [
      "warning unmanaged-pods",
      "warning long-grace-period",
      "warning no-budget",
      "not checked webhooks-unchecked",
      "ignored",
    ]);
    assert.doesNotMatch(planText(documentOf(...pools), plain), /local-volumes/);
    assert.equal(documentOf(...pools).findings.at(-1)!.code, "local-volumes");
  });

  it("leave the preview short for any stack, with a blocker next to the headline", () => {
    const every = Object.keys(FINDING_CODES).map((code) => warning(code));
    const workloads = times(500, (index) => down({ workload: `Deployment/shop/app-${index}` }));
    const pools = times(100, (index) =>
      samplePlan({ pool: `p${index}`, findings: every, workloads, changes: [{ field: `labels.l${index}` }] }),
    );
    const lines = previewLines([...pools, blockedPlan()]);
    assert.ok(lines.length <= 25, `${lines.length} lines`);
    assert.deepEqual(lines.slice(1, 3), [
      "blocker budget-never-met: budget shop/db allows no disruption (pool workers)",
      "  fix: raise its `maxUnavailable`",
    ]);
  });

  it("are all in the terminal, after a top that names every outage", () => {
    const [top = "", ...details] = planText(documentOf(...busyStack()), plain).split("\n\n");
    for (const name of LONE) assert.ok(top.includes(name.replace("Deployment/", "")), name);
    for (const { fix } of busyStack()[0]!.findings) assert.ok([top, ...details].join().includes(fix), fix);
    assert.match(details.join(), /storefront-0 +at least 2 of 3 Ready +3 moves/);
  });
});

describe("users' text", () => {
  const typed = "a<{%fg 2%}>b\u202ec\u200bd\x1b[2Je\u{e0041}\u009b\nReady to roll";
  const ACTIVE = /<\{%|[^\P{Cc}\n]|\p{Cf}/u;

  it("is spelt out once, with its newlines, accents and emoji kept", () => {
    const shown = "a<{ %fg 2%}>b\\u202ec\\u200bd [2Je\\udb40\\udc41 \nReady to roll";
    assert.deepEqual([typed, shown, "é 日本 ⚠️"].map(plainText), [shown, shown, "é 日本 ⚠️"]);
  });

  it("stays text in every form of a plan, and in the log", () => {
    const plan = samplePlan({
      ...{ pool: typed, clusterName: typed, stall: typed, remaining: [typed] },
      changes: [{ field: typed, from: typed }],
      nodes: [{ name: typed, zone: typed, reason: "outdated", pods: 1 }],
      workloads: [down({ workload: typed, budget: typed })],
      findings: [warning(typed, { message: typed, fix: typed, objects: [typed] })],
    });
    const document = documentOf(plan);
    const forms = [previewOf(plan), ...shortPlan(plan), ...nodeLines(plan), planText(document, plain)];
    for (const text of [...forms, planMarkdown(document), planJson(document)]) {
      assert.doesNotMatch(text, ACTIVE);
      assert.doesNotMatch(text, /^Ready/m);
    }
    assert.equal(JSON.parse(planJson(document)).pools[0].pool, typed);
    const logged: string[] = [];
    createHost(undefined, { log: (line) => logged.push(line) }).log(typed);
    assert.deepEqual(logged, [plainText(typed)]);
  });
});
