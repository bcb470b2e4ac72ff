// Every system and hazard of the corpus, on nodes that other tools made: live, from a snapshot, and as `plan` sees them.
import assert from "node:assert/strict";
import { join } from "node:path";
import { bootForeignNodes, MANAGERS } from "../../bench/check/foreign-nodes";
import { type HazardName, HAZARDS, SYSTEMS } from "../../bench/corpus";
import { Random } from "../../bench/corpus/random";
import type { System } from "../../bench/corpus/system";
import { SandboxApi } from "../../bench/truth/sandbox/api";
import { serveWebhooks, type WebhookServer } from "../../bench/truth/sandbox/webhook-server";
import { install } from "../../bench/truth/trial";
import type { CheckDocument } from "../../cli/check/document";
import { type QuestionOptions, readInquiry } from "../../cli/check/question";
import { openCluster } from "../../drivers";
import { captureCluster } from "../../drivers/kubernetes/capture";
import { stackOf } from "../../engine/capture/plan";
import type { Cluster } from "../../engine/ports/cluster";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { planStack } from "../../engine/simulation/forecast";
import { timeless } from "../support/corpus";
import { NEW, OLD } from "../support/releases";
import { until, useSandbox } from "../support/sandbox";

const SHARED = { tier: "shared" };
const POOLS = [
  { name: "system", manager: "eks", size: 6, kubelet: OLD.kubelet, labels: SHARED },
  { name: "general", manager: "karpenter", size: 3, kubelet: OLD.kubelet, labels: SHARED },
  { name: "tight", manager: "gke", size: 3, kubelet: OLD.kubelet },
] as const;

const BLOCKERS = [
  "missing-reference",
  "pod-security",
  "budget-overlap",
  "do-not-disrupt",
  "budget-never-met",
];

const QUESTIONS = {
  "as it is": {},
  "with --kubelet": { kubelet: NEW.kubelet },
  "with --handover": { handover: true },
  "past its blockers": { set: [`ignore=${BLOCKERS.join()}`] },
  "with both, and no surge": { kubelet: NEW.kubelet, handover: true, maxSurge: "0", maxUnavailable: "1" },
} satisfies Record<string, QuestionOptions>;

type Asked = keyof typeof QUESTIONS;

/** A check replaces each node by its like. It removes no pool and shrinks no machine, so two harm nothing. */
const SIGNS: Record<HazardName, { namespace: string; code: string; asked?: Asked }> = {
  closedBudget: { namespace: "legacy", code: "budget-never-met" },
  overlappingBudgets: { namespace: "overlap", code: "budget-overlap" },
  markedPod: { namespace: "marked", code: "do-not-disrupt" },
  handLabel: { namespace: "indexing", code: "label-may-be-missing" },
  deletedServiceAccount: { namespace: "exports", code: "missing-reference" },
  stricterPodSecurity: { namespace: "builds", code: "pod-security" },
  tightWithPriorities: { namespace: "tight", code: "preempts-", asked: "with both, and no surge" },
  selectorForRemovedPool: { namespace: "pinned", code: "no-budget" },
  smallerMachines: { namespace: "rendering", code: "single-replica" },
};

/** The hazards come first, since some need most of a node. */
function corpus(): Map<string, System> {
  const systems = Object.entries({ ...HAZARDS, ...SYSTEMS }).map(([name, make]) => {
    const { name: pool, manager, size } = POOLS[name === "tightWithPriorities" ? 2 : 1];
    const site = { pool, poolLabel: MANAGERS[manager].label, nodes: size };
    // With this seed, the tight pool has no node that is half empty.
    const random = new Random(`1${name}`);
    const system = make({
      ...site,
      random,
      platform: { nodeSelector: SHARED },
      apps: { nodeSelector: SHARED },
    });
    return [name, { ...system, manifests: system.manifests.map(timeless) }] as const;
  });
  return new Map(systems);
}

function flagsOf(options: QuestionOptions): string[] {
  return Object.entries(options).flatMap(([key, value]) => [
    `--${key.replace(/[A-Z]/g, (it) => `-${it.toLowerCase()}`)}`,
    ...(value === true ? [] : [String(value)]),
  ]);
}

function gistOf({ pool, verdict, findings }: PoolPlan) {
  const lines = findings.map(
    ({ severity, code, objects }) => `${severity} ${code} ${objects.toSorted().join(" ")}`,
  );
  return { pool, verdict, findings: lines.sort() };
}

describe("noderoll check on the whole corpus", function () {
  this.timeout(300_000);
  const sandbox = useSandbox();
  const live = new Map<string, CheckDocument>();
  let watcher: Cluster, view: Cluster, webhooks: WebhookServer, snapshot: string;

  async function check(...args: string[]): Promise<CheckDocument> {
    const { code, stdout, stderr } = await sandbox.run("noderoll", ["check", "--format", "json", ...args]);
    assert.ok(code === 0 || code === 2, stderr);
    // A busy machine may miss that deadline in one reading and not in another.
    return JSON.parse(
      stdout.replaceAll(", requests to removed APIs (the API server's metrics did not come)", ""),
    );
  }

  before(async () => {
    await bootForeignNodes(await sandbox.kubelets(), POOLS);
    await sandbox.untilNodes(12);
    watcher = await openCluster({ kubeconfig: sandbox.kubeconfig });
    await watcher.sync();
    webhooks = await serveWebhooks(watcher.state);
    const api = new SandboxApi({ api: sandbox.api, view: watcher }, webhooks);
    const settle = async (condition: () => boolean) => void (await until("the corpus", condition, 120_000));
    await install({ api, settle }, { systems: corpus() });
    // A plan lists the cluster afresh, and which of several like pods it names follows that list's order.
    view = await openCluster({ kubeconfig: sandbox.kubeconfig });
    await view.sync();
    snapshot = join(sandbox.dir, "corpus.json");
    const { code, stderr } = await sandbox.run("noderoll", ["snapshot", "--output", snapshot]);
    assert.equal(code, 0, stderr);
    for (const [asked, options] of Object.entries(QUESTIONS))
      live.set(asked, await check(...flagsOf(options)));
  });
  after(async () => {
    webhooks?.close();
    await watcher?.close();
    await view?.close();
  });

  it("finds each hazard, and every system's workloads", () => {
    const missed = Object.entries(SIGNS).filter(
      ([, { namespace, code, asked = "as it is" }]) =>
        !live
          .get(asked)!
          .findings.some(
            (it) =>
              it.code.startsWith(code) && it.objects.some((object) => object.includes(`/${namespace}/`)),
          ),
    );
    assert.deepEqual(missed, []);
    const played = live.get("past its blockers")!;
    assert.deepEqual(
      [played.verdict, played.stalls.length > 0],
      ["ready", true],
      "its dry runs are compared too",
    );
    const { pools, foundPools } = live.get("as it is")!;
    const planned = new Set(pools.flatMap(({ workloads }) => workloads.map(({ workload }) => workload)));
    assert.deepEqual(
      [...view.state.workloads.keys()].filter((it) => !planned.has(it)),
      [],
    );
    assert.deepEqual(
      foundPools.map(({ manager }) => manager),
      ["karpenter", "eks", "gke"],
    );
  });

  for (const [asked, options] of Object.entries(QUESTIONS)) {
    it(`gives the same document from a snapshot, ${asked}`, async () => {
      const offline = await check("--snapshot", snapshot, ...flagsOf(options));
      assert.deepEqual({ ...offline, takenAt: "" }, { ...live.get(asked), takenAt: "" });
    });

    it(`finds what a plan does through the driver, with nothing redacted, ${asked}`, async () => {
      const { capture, question } = await readInquiry(options, (_, readiness) =>
        captureCluster({ kubeconfig: sandbox.kubeconfig }, { readiness }),
      );
      const pools = stackOf(capture, question).map((it) => ({ ...it, env: { ...it.env, cluster: view } }));
      const plans = await planStack(pools, { readOnly: true });
      assert.deepEqual(live.get(asked)!.pools.map(gistOf), plans.map(gistOf));
    });
  }
});
