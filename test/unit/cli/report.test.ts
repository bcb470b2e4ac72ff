import assert from "node:assert/strict";
import { type Browser, chromium, type Page } from "playwright-core";
import { reportPage } from "../../../cli/report/page";
import type { History } from "../../../engine/domain/progress";
import { withLastRun } from "../../../engine/report/rollouts";
import { joined } from "../../../engine/report/timeline";
import { needProgram } from "../../support/programs";
import { sampleHistory, times } from "./samples";

function reportOf(first: History, ...later: History[]) {
  const runs = [first, ...later];
  const [rollout] = runs.reduce((sofar, run) => withLastRun(sofar, run, undefined), []);
  const timeline = runs.reduce((sofar, run) => joined(sofar, run, first.startedAt), undefined);
  return { pool: first.pool, cluster: "prod-eu", stack: "prod", rollout, timeline };
}

describe("the report, in a browser", () => {
  let browser: Browser | undefined;
  let page: Page;
  const requests: string[] = [];
  const complaints: string[] = [];

  before(async function () {
    browser = await chromium.launch({ executablePath: needProgram(this, "chromium") });
    page = await browser.newPage({ offline: true });
    page.on("request", (request) => requests.push(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
  });
  after(() => browser?.close());
  afterEach(() => assert.deepEqual([...requests, ...complaints], []));

  const show = (...histories: History[]) => page.setContent(reportPage(histories.map((it) => reportOf(it))));
  const text = (selector: string) => page.locator(selector).innerText();

  /** Where one element lies within another, in whole percents. */
  async function place(inner: string, outer: string) {
    const a = (await page.locator(inner).first().boundingBox())!;
    const b = (await page.locator(outer).first().boundingBox())!;
    const share = (part: number, whole: number) => Math.round((100 * part) / whole);
    return {
      left: share(a.x - b.x, b.width),
      width: share(a.width, b.width),
      middle: share(a.y + a.height / 2 - b.y, b.height),
    };
  }

  it("draws each step where it happened, the floor at its height, and the waits to scale", async () => {
    await show(sampleHistory());
    assert.match(await text("header"), /Pool workers complete\s+kubelet 1.33.4 → 1.34.3/);
    const { left, width } = await place(".node .draining", ".node .track");
    assert.deepEqual([left, width], [50, 25]);
    assert.equal((await place(".floor", "svg")).middle, 25);
    assert.equal(await page.locator(".ready").getAttribute("d"), "M0 0H0V0H50V25H75V0H100");
    assert.equal((await place(".wait i", ".wait .track")).width, 50);
    assert.match(await text(".waits"), /booting\s+50s\s+50%\s+room in a budget\s+25s\s+25%\s+shop\/web/);
  });

  it("lays a rollout's runs end to end, and marks the gap between them", async () => {
    const first = sampleHistory({ result: "incomplete" });
    const nodes = [{ ...first.nodes[0], name: "old-2" }];
    const second = sampleHistory({ startedAt: first.startedAt + 7_300_000, nodes });
    await page.setContent(reportPage([reportOf(first, second)]));
    assert.match(await text("header"), /complete[^]*cluster prod-eu, stack prod/);
    assert.match(await text("dl"), /Time in runs\s+3m 20s\s+Nodes drained\s+2/);
    assert.match(await text(".runs"), /incomplete\s+2\. .* UTC\s+2h\s+1m 40s\s+complete/);
    assert.equal(await text(".gaps"), "2h later");
    assert.equal((await place(".gaps b", ".node .track")).left, 50);
    assert.equal((await place(".node:has-text('old-2') .draining", ".node .track")).left, 75);
    assert.equal(await page.locator(".replicas .gap").getAttribute("d"), "M50 0V100");
  });

  it("shows an old node that an abort has kept as old", async () => {
    const steps = [
      [0, "queued"],
      [50_000, "current"],
    ] as const;
    await show(sampleHistory({ nodes: [{ ...sampleHistory().nodes[0], steps }] }));
    assert.equal(await text(".timeline .legend"), "old, serving");
  });

  it("says so when a workload fell below its floor, and shows it first", async () => {
    const [web] = sampleHistory().workloads;
    const fallen = { ...web!, workload: "Deployment/shop/api", fewestReady: 1 };
    await show(sampleHistory({ result: "failed", workloads: [...times(30, () => web!), fallen] }));
    assert.match(
      await page.locator("figure").first().innerText(),
      /shop\/api\s+fewest 1 of 4 Ready, floor 3: below it/,
    );
    assert.match(await text("dl"), /within budget\s+30 of 31/);
  });

  it("draws a check's values against its limit, with a gap where it was unknown", async () => {
    const readings = [
      [0, "pass", 0.1],
      [25_000, "pass", 0.1],
      [50_000, "unknown", null],
      [75_000, "fail", 0.4],
    ] as const;
    const hostile = '"><img src=x>';
    const checks = [
      { name: "error-rate", max: 0.2, text: "0.4 (max 0.2)", readings },
      { name: hostile, text: hostile, trouble: `${hostile}!`, readings: [[0, "pass", null]] as const },
    ];
    await show(sampleHistory({ checks }));
    assert.equal(await page.locator(".checks .value").getAttribute("d"), "M0 75h0L25 75M75 0h0");
    assert.equal((await place(".checks .floor", ".checks svg")).middle, 50);
    const { left, width } = await place(".outcomes .unknown", ".outcomes");
    assert.deepEqual([left, width], [50, 25]);
    assert.match(await text(".checks"), /error-rate\s+fail: 0\.4 \(max 0\.2\)[^]*earlier: "><img src=x>!/);
    assert.equal(await page.locator("img").count(), 0);
  });

  it("tells handovers from evictions", async () => {
    const [web] = sampleHistory().workloads;
    const workloads = [{ ...web!, evicted: 4, handedOver: 3 }];
    await show(sampleHistory({ podsEvicted: 4, podsHandedOver: 3, workloads }));
    assert.match(await text("dl"), /Pods moved\s+4\s+Handed over\s+3/);
    assert.match(await text(".replicas"), /4 pods moved: 3 handed over and 1 evicted/);
  });

  it("keeps names and messages as text", async () => {
    const odd = `"><img src="http://127.0.0.1/x"></title><script>console.log(1)</script>`;
    const { nodes, workloads } = sampleHistory();
    await show(
      sampleHistory({
        pool: odd,
        result: "failed",
        message: odd,
        nodes: [{ ...nodes[0]!, name: odd }],
        workloads: [{ ...workloads[0]!, workload: odd, budget: odd }],
      }),
    );
    assert.equal(await text(".message"), odd);
    assert.equal(await page.locator("img, script").count(), 0);
  });

  it("copes with an empty rollout and with 1000 nodes, on a phone", async () => {
    await page.setViewportSize({ width: 390, height: 800 });
    const nodes = times(1000, (index) => ({
      ...sampleHistory().nodes[0]!,
      name: `${"long-".repeat(12)}${index}`,
    }));
    const empty = { durationMs: 0, nodes: [], workloads: [], waitedMs: {}, from: undefined, to: undefined };
    await show(sampleHistory({ nodes }), sampleHistory(empty));
    assert.equal(await page.locator(".node").count(), 1000);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390);
    assert.doesNotMatch(await page.content(), /NaN|undefined|Infinity/);
  });
});
