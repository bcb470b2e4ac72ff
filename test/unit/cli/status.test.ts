import assert from "node:assert/strict";
import { explainedStatusOf, resumableStatusOf, type RunStatus } from "../../../cli/follow";
import { Screen } from "../../../cli/status/screen";
import { statusLines } from "../../../cli/status/text";
import { poolStatus, targetStatus } from "../../../cli/status/view";
import { plain } from "../../../cli/terminal";
import { sendRequest } from "../../../engine";
import type { Node } from "../../../engine/domain/objects";
import type { Progress } from "../../../engine/domain/progress";
import type { Journal } from "../../../engine/domain/records/journal";
import { simulate } from "../../simulation/support";
import { ERROR_RATE, NO_DATA } from "../../simulation/support/checks";
import { times } from "./samples";

const NOW = 600_000;

function node(name: string, revision: "old" | "new", changes: Partial<Node> = {}) {
  const labels = { "noderoll/pool": "workers", "noderoll/revision": revision };
  const kubeletVersion = revision === "old" ? "v1.33.4" : "v1.34.3";
  return {
    name,
    labels,
    annotations: {},
    kubeletVersion,
    health: "ready",
    unschedulable: false,
    ...changes,
  } as Node;
}

function journal(changes: Partial<Journal> = {}) {
  return { spec: {}, release: { revision: "new" }, ...changes } as Journal;
}

const progress: Progress = {
  pool: "workers",
  revision: "new",
  phase: "rolling",
  startedAt: 0,
  done: 1,
  total: 3,
  leftMs: 1_200_000,
  nodes: [
    { name: "n2", step: "draining", since: NOW - 42_000 },
    { name: "i-5", step: "launching", since: NOW - 5000 },
  ],
  waits: [
    { node: "n2", on: "budget", what: "budget shop/web to allow evicting web-1" },
    { node: "n2", on: "pod", what: "pod shop/db-0 to stop" },
  ],
};
const NODES = [node("n2", "old", { unschedulable: true }), node("n3", "old"), node("n4", "new")];

function textOf(status: RunStatus, nodes = NODES, access = {}) {
  return statusLines(poolStatus("workers", status, nodes), NOW, plain, access).join("\n");
}

describe("status", () => {
  it("shows progress, time left, each node's step and what it waits for", () => {
    const stranger = node("other", "old", { labels: {} });
    assert.deepEqual(
      textOf({ journal: journal(), holder: "ci@runner", progress }, [...NODES, stranger]).split("\n"),
      [
        "pool workers: rolling",
        "  [##########--------------------] 1 of 3 nodes, about 20m left",
        "  run by ci@runner, for 10m",
        "  2 nodes  2 Ready  kubelet v1.33.4  revision old",
        "  1 node   1 Ready  kubelet v1.34.3  revision new (target)",
        "",
        "  NODE  STATUS          KUBELET  STEP       FOR  WAITING FOR",
        "  i-5   -               -        launching  5s",
        "  n2    Ready,cordoned  v1.33.4  draining   42s  budget shop/web to allow evicting web-1",
        "                                                 pod shop/db-0 to stop",
        "  n3    Ready           v1.33.4  outdated",
        "  n4    Ready           v1.34.3  current",
      ],
    );
  });

  it("says what to do next when no run is live", () => {
    const run = { revision: "new", startedAt: 0, displaced: {} };
    const hold = { revision: "new", reason: "the canary never joined", at: 0 };
    assert.match(
      textOf({ journal: journal({ run }) }),
      /interrupted\n[^]*`pulumi cancel --yes --stack STACK`/,
    );
    assert.match(
      textOf({ journal: journal({ hold }) }),
      /held\n.*10m: the canary never joined\n.*`noderoll resume --pool workers`/,
    );
    assert.match(textOf({ journal: journal({ run }), request: "pause" }), /paused\n.*\n.*`noderoll resume /);
    assert.match(
      textOf({ journal: journal({ run }), request: "abort" }),
      /`noderoll abort --pool workers` carries it out/,
    );
    assert.match(textOf({ journal: journal(), failure: "no quota" }), /partial\n.*failed: no quota/);
    assert.match(textOf({ journal: journal() }, [node("n4", "new")]), /idle\n/);
  });

  it("gives commands that work as they are printed, and no repair that could not finish", () => {
    const run = { revision: "new", startedAt: 0, displaced: {} };
    const killed = (settings: object) =>
      textOf({ journal: journal({ run, spec: { stack: "eu", settings } as never }) }, NODES, {
        context: "it's prod",
      });
    assert.match(killed({}), /`pulumi up --stack eu`[^]*`pulumi cancel --yes --stack eu`/);
    assert.ok(killed({}).includes("`noderoll repair --context 'it'\\''s prod' --pool workers`"));
    assert.match(killed({ follows: [{}] }), /`noderoll repair` does not finish it/);
    assert.doesNotMatch(killed({ follows: [{}] }), /noderoll repair -/);
  });

  it("shows each revision's image, and what a pool waits for", () => {
    const tuple = (image: string) => ({ kubelet: "1.34.3", kubeProxy: "1.34.3", image });
    const image = { name: "al2023-v2", createdAt: NOW - 3 * 86_400_000 };
    const known = journal({
      release: { revision: "new", templates: {}, tuple: tuple("ami-2"), image },
      previous: { revision: "old", templates: {}, tuple: tuple("ami-1") },
    });
    const queued = { format: 1, revision: "next", tuple: tuple("ami-3"), since: 0 } as const;
    assert.match(
      textOf({ journal: known, queued }),
      /queued\n +image ami-2 -> ami-3 waits its turn[^]*revision old +image ami-1\n.*image al2023-v2, 3 days old/,
    );
    const live = [poolStatus("first", { holder: "ci" }, [])];
    const beside = statusLines(
      poolStatus("workers", { journal: known, queued }, NODES),
      NOW,
      plain,
      {},
      live,
    );
    assert.match(textOf({ journal: known, queued }), /pulumi cancel/);
    assert.doesNotMatch(beside.join(), /pulumi cancel/);
    const wait = { reason: "cluster staging bakes it", until: 86_400_000 };
    assert.match(
      textOf({ journal: known, queued: { ...queued, wait } }),
      /waiting\n.*waits: cluster staging bakes it, until 1970-01-02T00:00:00Z/,
    );
  });

  it("knows why the last run failed, until one succeeds", async () => {
    const sim = simulate({});
    const failure = async () => (await explainedStatusOf({ cluster: sim.cluster, pool: "workers" })).failure;
    sim.faults.quota(3);
    await sim.up({ image: "b" });
    assert.match(await failure(), /quota/i);
    sim.faults.clear();
    await sim.converge();
    assert.equal(await failure(), undefined);
  });

  it("calls the nodes of a revision that failed so, and offers the rollback first", () => {
    const status = { journal: journal({ hold: { revision: "new", reason: "api does not recover", at: 0 } }) };
    assert.match(
      textOf(status),
      /`noderoll rollback .*`noderoll resume [^]*revision new \(failed\)[^]*n2 .* previous\n.*n4 .* failed/,
    );
    const { hold, nodes } = poolStatus("workers", status, NODES);
    assert.deepEqual([hold!.failed, nodes.map(({ failed }) => failed)], [true, [undefined, undefined, true]]);
  });

  it("calls no node failed where an operator placed the hold", () => {
    const holds = [
      { reason: "aborted by kim" },
      { reason: "rolled back by kim" },
      { reason: "stopped", failed: false },
    ];
    for (const hold of holds)
      assert.doesNotMatch(
        textOf({ journal: journal({ hold: { revision: "new", at: 0, ...hold } }) }),
        /failed|noderoll rollback/,
      );
  });

  it("names a damaged record, and still shows that pool's live run", async () => {
    const sim = simulate({});
    const target = { cluster: sim.cluster, pool: "workers" };
    await sim.cluster.writeRecord("pool-workers", { journal: "{" });
    assert.match(
      textOf(await explainedStatusOf(target)),
      /^pool workers: unknown\n {2}error: .*pool-workers/,
    );
    await sim.cluster.writeLease({
      name: "noderoll-workers",
      holder: "ci",
      durationSeconds: 3600,
      renewedAt: Date.now(),
      annotations: {},
    });
    assert.match(
      textOf(await explainedStatusOf(target)),
      /^pool workers: rolling\n {2}run by ci\n {2}error: /,
    );
  });

  it("tells of a pause beside a damaged journal, and takes a damaged request for one", async () => {
    const { cluster } = simulate({});
    const pause = JSON.stringify({ format: 1, kind: "pause", by: "ci", at: 1 });
    for (const data of [
      { journal: "{", request: pause },
      { journal: null, request: "{" },
    ]) {
      await cluster.writeRecord("pool-workers", data);
      const { error, request } = await explainedStatusOf({ cluster, pool: "workers" });
      assert.deepEqual([typeof error, request], ["string", "pause"]);
    }
  });

  it("shows `resume` the hold behind a damaged lift, and afterwards does not call it held", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3, failsOn: "b" }] });
    const target = { cluster: sim.cluster, pool: "workers" };
    await sim.up({ image: "b", settings: { onFailure: "rollback" } });
    await sim.cluster.writeRecord("pool-workers", { lift: "{" });
    assert.match((await explainedStatusOf(target)).error!, /`noderoll resume` writes it anew/);
    const { error, journal } = await resumableStatusOf(target);
    assert.deepEqual([error, journal!.hold!.revision], [undefined, "b"]);

    await sendRequest(sim.cluster, "workers", "resume", "kim", sim.clock.now());
    const text = textOf(await explainedStatusOf(target));
    assert.match(text, /the last run failed: [^]*revision b is no longer held/);
    assert.doesNotMatch(text, /noderoll resume/);
  });

  it("does not show a killed run's progress as live", () => {
    assert.doesNotMatch(textOf({ journal: journal(), progress }), /draining|left|budget/);
  });

  it("shows the drain that an interrupted run left open", () => {
    const left = node("n2", "old", { unschedulable: true, annotations: { "noderoll/draining": "{}" } });
    assert.match(textOf({ journal: journal() }, [left]), /n2 +Ready,cordoned +v1.33.4 +draining/);
  });

  it("lists only the nodes that need attention in a large pool", () => {
    const nodes = [
      ...times(500, (index) => node(`n${index}`, "new")),
      node("sick", "new", { health: "unreachable" }),
    ];
    const text = textOf({ journal: journal() }, nodes);
    assert.match(text, /501 nodes +500 Ready[^]*sick +NotReady/);
    assert.ok(text.split("\n").length < 10);
  });

  it("keeps a live view within the terminal, and leaves all of it behind", () => {
    const writes: string[] = [];
    const screen = new Screen({ rows: 6, columns: 21, write: (text: string) => writes.push(text) } as never);
    screen.draw(["x".repeat(30), ...times(9, (index) => `line ${index}`)]);
    screen.close();
    assert.equal(writes[1]!.split("\n").length, 6);
    assert.match(writes[1]!, /7 more lines/);
    assert.match(writes[2]!, /\?1049l[^]*line 8\n$/);
  });
});

describe("status of a simulated pool", () => {
  async function shown(sim) {
    const target = { pool: "workers", label: "workers", ref: {}, cluster: sim.cluster };
    const status = targetStatus(target, await explainedStatusOf(target));
    return { status, text: statusLines(status, sim.clock.now(), plain).join("\n") };
  }

  it("shows a live run's checks, with their text made harmless", () => {
    const readings = [
      [0, "pass", 0.001],
      [30_000, "unknown", null],
      [60_000, "fail", 0.3],
    ] as const;
    const checks = [
      { name: "error-rate", max: 0.01, text: "0.3 (max 0.01)\x1b[2J", readings },
      { name: "new-nodes", readings: [] },
    ];
    const live = { journal: journal(), holder: "ci", progress: { ...progress, checks } };
    assert.deepEqual(textOf(live).split("\n").slice(6, 9), [
      "  CHECK       READINGS (. pass, x fail, ? unknown)  LATEST",
      "  error-rate  .?x                                   fail: 0.3 (max 0.01) [2J",
      "  new-nodes                                         not read",
    ]);
    const [first] = poolStatus("workers", live, NODES).checks!;
    assert.deepEqual(first!.readings.at(-1), { at: "1970-01-01T00:01:00.000Z", outcome: "fail", value: 0.3 });
  });

  it("shows the checks of the run that held the revision, or that gave up", async () => {
    const sim = simulate({
      pools: [{ settings: { checks: [ERROR_RATE] } }],
      workloads: [{ name: "web", replicas: 3 }],
    });
    await sim.converge();
    sim.checks.answer(() => NO_DATA);
    await sim.up({ image: "b" });
    assert.match(
      (await shown(sim)).text,
      /the last run failed: gave up[^]*error-rate +\?{20,30} +unknown: no data/,
    );
    sim.checks.errorsOn("b");
    await sim.up();
    assert.match(
      (await shown(sim)).text,
      /: held[^]*CHECK \(LAST RUN\)[^]*error-rate +\.+xxx +fail: 0\.3 \(max 0\.01\)/,
    );
  });

  it("shows the loose pods of a run that was killed, and what to do", async () => {
    const sim = simulate({ workloads: [{ name: "web", on: ["workers-a-1"] }] });
    const run = sim.start({ image: "b", settings: { podMoves: "handover" } });
    sim.when(
      () => sim.pod("web-0").handover,
      () => run.crash(),
    );
    await sim.finish(run.result);
    const { status, text } = await shown(sim);
    assert.match(
      text,
      /interrupted[^]*1 loose pod, which .*: default\/web-0\n +`noderoll repair --pool workers` or `pulumi up`/,
    );
    assert.deepEqual(
      status.loosePods?.map(({ node, workload }) => [node, workload]),
      [["workers-a-1", "Deployment/default/web"]],
    );
    await sim.converge();
    assert.equal((await shown(sim)).status.loosePods, undefined);
  });
});
