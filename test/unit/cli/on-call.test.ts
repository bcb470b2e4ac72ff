import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { addBumpCommand } from "../../../cli/bump/command";
import { addCheckCommand } from "../../../cli/check/command";
import { addOperatingCommands } from "../../../cli/commands";
import { addFleetCommand } from "../../../cli/fleet/command";
import { addHistoryCommand } from "../../../cli/history/command";
import { addRehearseCommand } from "../../../cli/rehearse/command";
import { rehearsalJson } from "../../../cli/rehearse/json";
import { addSandboxCommands } from "../../../cli/sandbox";
import { stackFileOf } from "../../../cli/stack-file";
import { verdictOn } from "../../../cli/status";
import { ChangeLog } from "../../../cli/status/changes";
import { Ending, QUEUED_SILENCE_MS } from "../../../cli/status/ending";
import { prometheusText } from "../../../cli/status/prometheus";
import { readStackStatus } from "../../../cli/status/read";
import { whyNotAtRest } from "../../../cli/status/rest";
import { POOL_STATES, type PoolStatus } from "../../../cli/status/view";
import { localUser } from "../../../drivers/host/user";
import { logControl, readControls, readStatus, sendRequest } from "../../../engine";
import { simulate } from "../../simulation/support";
import { runCli } from "../../support/cli";
import { MockServer } from "../kubernetes/mock-server";
import { blockedPlan } from "./samples";

function pool(name: string, state: PoolStatus["state"] = "idle", rest: Partial<PoolStatus> = {}): PoolStatus {
  const place = { cluster: "eu", stack: "prod" };
  return { pool: name, ...place, state, revision: "r", waits: [], nodes: [], revisions: [], ...rest };
}

const rolling = (name: string, done = 0) => pool(name, "rolling", { run: { by: "ci", done, total: 2 } });
const queued = (name: string, since = 0) =>
  pool(name, "queued", { queued: { revision: "next", since: new Date(since).toISOString() } });

describe("status --check", () => {
  it("passes only a pool that is idle, with nothing failed, asked or left over", () => {
    assert.deepEqual(
      POOL_STATES.filter((state) => !whyNotAtRest(pool("a", state))),
      ["idle"],
    );
    const loosePods = [{ pod: "a/b", since: "" }];
    for (const rest of [{ failure: "quota" }, { request: "abort" }, { revision: undefined }, { loosePods }])
      assert.ok(whyNotAtRest(pool("a", "idle", rest as never)), JSON.stringify(rest));
  });

  it("says why in one line", () => {
    const hold = { revision: "r", reason: "api does\nnot recover", since: "", failed: true };
    assert.equal(
      verdictOn({ pools: [pool("a"), pool("b", "held", { hold }), queued("c")] }),
      "not at rest: pool b (cluster eu, stack prod) is held: api does not recover (and 1 more pool)",
    );
  });

  it("compares the cluster with the stack's file, as people write it", async () => {
    const sim = simulate({});
    await sim.converge();
    const { kubelet, image, runtime } = (await readStatus(sim.cluster, "workers", 0)).journal!.release!
      .tuple!;
    const dir = mkdtempSync(join(tmpdir(), "noderoll-on-call-"));
    const why = async (version: object, name = "prod") => {
      const config = {
        "noderoll:cluster": { kubeconfig: join(dir, "none") },
        "noderoll:version": { kubelet: `v${kubelet}`, image, runtime },
        "noderoll:pools": [{ name: "workers", version }, { name: "gpu" }],
      };
      writeFileSync(join(dir, "Pulumi.prod.yaml"), JSON.stringify({ config }));
      const file = stackFileOf(name, join(dir, "below"));
      return file && (await readStackStatus(file, sim.cluster)).map(whyNotAtRest);
    };
    try {
      mkdirSync(join(dir, "below"));
      writeFileSync(join(dir, "Pulumi.yaml"), "name: nodes");
      assert.deepEqual(await why({}), [undefined, "is not in the cluster"]);
      assert.match((await why({ image: "next" }, "org/nodes/prod"))![0]!, /not deployed: image .*next$/);
      assert.equal(await why({}, "org/other/prod"), undefined);
      writeFileSync(join(dir, "Pulumi.prod.yaml"), "config: [");
      assert.throws(() => stackFileOf("prod", dir), /Pulumi.prod.yaml is not YAML/);
    } finally {
      rmSync(dir, { recursive: true });
    }
  });
});

describe("status --stack", () => {
  const server = new MockServer();
  before(() => server.start());
  after(() => server.stop());

  function status(stack: string, ...args: string[]) {
    return runCli(["status", "--stack", stack, ...args], { cwd: server.dir, env: { PATH: server.dir } });
  }

  it("judges a stack that was never deployed, and shows one whose file is broken", async () => {
    const cluster = { kubeconfig: server.writeKubeconfig() };
    const gate = { type: "pulumi-nodejs:dynamic/noderoll:Gate", outputs: { cluster, spec: { name: "web" } } };
    const state = JSON.stringify({ deployment: { resources: [gate] } });
    const files = {
      pulumi: `#!/bin/sh\n[ "$3" = --stack=new ] || echo '${state}'`,
      "Pulumi.yaml": "name: nodes",
      "Pulumi.new.yaml": JSON.stringify({
        config: { "noderoll:cluster": cluster, "noderoll:pools": [{ name: "web" }] },
      }),
      "Pulumi.broken.yaml": "config: [",
    };
    for (const [name, text] of Object.entries(files))
      writeFileSync(join(server.dir, name), text, { mode: 0o755 });
    const [checked, metrics, shown, judged] = await Promise.all([
      status("new", "--check"),
      status("new", "--format=prometheus"),
      status("broken"),
      status("broken", "--format=prometheus"),
    ]);
    assert.deepEqual([checked.code, shown.code, judged.code], [2, 0, 1], checked.stderr + shown.stderr);
    assert.match(metrics.stdout, /^noderoll_up\S+ 1$[^]*^noderoll_pool_at_rest\S+ 0$/m);
    assert.match(shown.stdout, /^pool web: /);
    assert.match(shown.stderr, /^warning: .*Pulumi.broken.yaml is not YAML/);
  });
});

describe("status --wait", () => {
  const START = 3_600_000;
  /** Whether it is over at each of these times since its start. */
  function overAt(frames: [number, PoolStatus[]][], renewals: Record<string, number> = {}, only?: string) {
    const ending = new Ending((it) => it.pool === (only ?? it.pool), Object.entries(renewals), START);
    return frames.map(([ms, pools]) => ending.isOver(pools, START + ms));
  }
  const gap = [pool("a"), queued("b")];

  it("goes on through the gap between two pools, and ends after the last", () => {
    const done = [pool("a"), pool("b")];
    assert.deepEqual(
      overAt([
        [0, [rolling("a"), queued("b")]],
        [60_000, gap],
        [61_000, [pool("a"), rolling("b")]],
        [63_000, done],
        [80_000, done],
      ]),
      [false, false, false, false, true],
    );
  });

  it("knows a gap that it starts in from a run that died in one", () => {
    assert.deepEqual(overAt([[0, gap]], { a: START - 30_000 }), [false]);
    assert.deepEqual(overAt([[0, [pool("a"), queued("b", START - 30_000)]]]), [false]);
    assert.deepEqual(overAt([[0, gap]], { a: START - QUEUED_SILENCE_MS }), [true]);
  });

  it("gives up on a silent run, although that run's clock was ahead", () => {
    const pools = [pool("a"), queued("b", 2 * START)];
    assert.deepEqual(
      overAt(
        [
          [1000, pools],
          [1000 + QUEUED_SILENCE_MS, pools],
        ],
        { a: 2 * START },
      ),
      [false, true],
    );
  });

  it("ends at once where this run has stopped at a pool, but not where an earlier one did", () => {
    const pools = [pool("a", "interrupted"), queued("b")];
    assert.deepEqual(overAt([[0, pools]], { a: START - 5000 }), [true]);
    assert.deepEqual(overAt([[0, [...pools, pool("c")]]], { a: 1000, c: START - 5000 }), [false]);
  });

  it("waits for a named pool behind one that is not named, and not for one after it", () => {
    const frames: [number, PoolStatus[]][] = [[START, [pool("z"), rolling("a"), queued("b")]]];
    assert.deepEqual([overAt(frames, {}, "b"), overAt(frames, {}, "z")], [[false], [true]]);
  });

  it("prints each change once, with its time", () => {
    const log = new ChangeLog();
    const node = { name: "n1", kubelet: "v1", ready: true, cordoned: false };
    const draining = { ...rolling("a"), nodes: [{ ...node, step: "draining" as const }] };
    const deleted = { ...rolling("a", 1), nodes: [{ ...draining.nodes[0]!, kubelet: undefined }] };
    const frames = [{ ...pool("a"), nodes: [node] }, draining, draining, deleted];
    assert.deepEqual(
      frames.flatMap((frame, second) => log.next([frame], undefined, second * 1000)),
      [
        "1970-01-01T00:00:00Z pool a (cluster eu, stack prod): idle",
        "1970-01-01T00:00:01Z pool a: rolling, 0 of 2 nodes",
        "1970-01-01T00:00:01Z pool a: run by ci",
        "1970-01-01T00:00:01Z pool a: node n1 is draining",
        "1970-01-01T00:00:03Z pool a: node n1 is gone",
        "1970-01-01T00:00:03Z pool a: rolling, 1 of 2 nodes",
      ],
    );
  });
});

describe("status as metrics", () => {
  it("escapes labels, and has each series once", () => {
    const odd = pool("a", "held", { cluster: 'x"\\\n} 1' });
    const lines = prometheusText([odd, pool("b"), pool("c")], [{ cluster: "lost" }]).split("\n");
    assert.deepEqual(
      lines.filter((line) => line.startsWith("noderoll_up")),
      [
        String.raw`noderoll_up{cluster="x\"\\\n} 1",stack="prod"} 1`,
        'noderoll_up{cluster="eu",stack="prod"} 1',
        'noderoll_up{cluster="lost"} 0',
      ],
    );
    const atRest = lines.filter((line) => line.startsWith("noderoll_pool_at_rest"));
    assert.deepEqual(
      atRest.map((line) => line.at(-1)),
      ["0", "1", "1"],
    );
  });

  it("has a metric for a cluster that cannot be opened", async () => {
    const place = ["--kubeconfig", "/nonexistent", "--context", "eu"];
    const { code, stdout, stderr } = await runCli(["status", "--format", "prometheus", ...place]);
    assert.equal(code, 1);
    assert.match(stdout, /^noderoll_up\{cluster="eu"\} 0$/m);
    assert.match(stderr, /\n {2}in cluster eu\n$/);
  });
});

describe("the log of controls", () => {
  it("keeps who, when and why, and the hold that a resume lifted", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3 }] });
    await sim.converge();
    await sim.up({ image: "b" });
    await sendRequest(sim.cluster, "workers", "rollback", "kim", sim.clock.now(), "INC-42");
    await sim.up();
    await sendRequest(sim.cluster, "workers", "resume", "lee", sim.clock.now() + 1);
    const [rollback, resume] = await readControls(sim.cluster, "workers");
    assert.deepEqual([rollback!.kind, rollback!.by, rollback!.reason], ["rollback", "kim", "INC-42"]);
    assert.match(resume!.lifted!.reason, /^rolled back by kim/);
  });

  it("stays small, loses no entry to a race, and drops routine repairs first", async () => {
    const { cluster } = simulate({});
    await cluster.writeRecord("pool-workers", { "control-0": "{" });
    const reason = "é".repeat(100_000);
    await Promise.all(["kim", "lee"].map((by) => sendRequest(cluster, "workers", "pause", by, 1, reason)));
    for (let at = 2; at < 200; at++)
      await logControl(cluster, "workers", { kind: "repair", by: "cron".repeat(100), at });
    const controls = await readControls(cluster, "workers");
    assert.deepEqual([controls[0]!.kind, controls[1]!.kind, controls.at(-1)!.at], ["pause", "pause", 199]);
    assert.ok(Buffer.byteLength(JSON.stringify(await cluster.readRecord("pool-workers"))) < 35_000);
  });

  it("does not stop a control when it cannot be written", async () => {
    const { cluster } = simulate({});
    const write = cluster.writeRecord.bind(cluster);
    cluster.writeRecord = (name, data) => (data.request ? write(name, data) : Promise.reject(Error("full")));
    assert.equal(await sendRequest(cluster, "workers", "pause", "kim", 1), "full");
    assert.equal((await readStatus(cluster, "workers", 1)).request, "pause");
  });

  it("names the person behind a CI job", () => {
    assert.match(localUser({ GITHUB_ACTOR: "kim" }), /^kim via \S+@\S+$/);
    assert.match(localUser({ GITHUB_ACTOR: "" }), /^\S+@\S+$/);
  });
});

describe("the commands that print data", () => {
  const PRINTS_NO_DATA = /^sandbox (up|env|down|fault)/;

  function program() {
    const root = new Command().exitOverride().configureOutput({ writeErr: () => undefined });
    const adders = [addOperatingCommands, addCheckCommand, addRehearseCommand, addSandboxCommands];
    for (const add of [...adders, addHistoryCommand, addFleetCommand, addBumpCommand]) add(root);
    return root;
  }

  function leaves(parent: Command, path: string[] = []): [string, Command][] {
    if (parent.commands.length === 0) return [[path.join(" "), parent]];
    return parent.commands.flatMap((it) => leaves(it, [...path, it.name()]));
  }

  /** The format that the command's action would be given. */
  function formatOf(path: string, ...flags: string[]) {
    const root = program();
    const command = new Map(leaves(root)).get(path)!;
    for (const option of command.options) option.makeOptionMandatory(false);
    let format: unknown;
    command.action(() => void (format = command.opts().format));
    root.parse([...path.split(" "), ...flags], { from: "user" });
    return format;
  }

  it("all take --json and --format json, and refuse --json beside another format", () => {
    const paths = leaves(program()).flatMap(([path]) => (PRINTS_NO_DATA.test(path) ? [] : path));
    assert.ok(paths.includes("sandbox instances"));
    for (const path of paths) {
      const spellings = [[], ["--json"], ["--format", "json"], ["--json", "-f", "json"]];
      assert.deepEqual(
        spellings.map((flags) => formatOf(path, ...flags)),
        ["text", "json", "json", "json"],
      );
      assert.throws(() => formatOf(path, "--json", "--format=text"), /'--json' cannot be used with/);
    }
    assert.throws(() => formatOf("status", "--watch", "--check"), /cannot be used with/);
  });

  it("include a rehearsal that is blocked", () => {
    const { finished, plan, cluster } = JSON.parse(rehearsalJson({ cluster: "eu", plans: [blockedPlan()] }));
    assert.deepEqual([finished, plan.verdict, cluster], [false, "blocked", "eu"]);
  });
});
