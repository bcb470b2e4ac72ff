import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { upWhenFree } from "../../../cli/fleet/contention";
import { type Liveness, type Lock, Locks, locksIn } from "../../../cli/fleet/locks";
import { findFleet, type Member, type Project } from "../../../cli/fleet/members";
import { inRingOrder } from "../../../cli/fleet/order";
import { fleetPlanOf, planExitCode, type StackPlan } from "../../../cli/fleet/plan-document";
import { fleetPlanMarkdown, fleetPlanText } from "../../../cli/fleet/plan-text";
import { type Turn, turnOf, upDocument, upExitCode, upText } from "../../../cli/fleet/results";
import { stateIn } from "../../../cli/fleet/state";
import type { Update } from "../../../cli/fleet/workspace";
import { planDocument } from "../../../cli/plan/document";
import { MOST_BYTES } from "../../../cli/plan/markdown";
import { plain } from "../../../cli/terminal";
import type { StackFile } from "../../../drivers/project/stack-files";
import { ownerOf } from "../../../engine/domain/pool-id";
import { DEFAULT_SETTINGS, HOUR, MINUTE, SECOND } from "../../../engine/domain/settings";
import { sleep } from "../../../engine/ports/clock";
import type { PoolPlan } from "../../../engine/report/pool-plan";
import { VirtualClock } from "../../../engine/simulation/clock";
import { createProject, writeStackConfig } from "../../../sandbox/project";
import { runCli } from "../../support/cli";
import { useClusterRefs } from "../../support/kubeconfigs";
import { MockServer, reply } from "../kubernetes/mock-server";
import { blockedPlan, finding, NEW, OLD, samplePlan, times } from "./samples";

const iso = (time: number) => new Date(time).toISOString();

describe("a fleet", () => {
  const { dir, east, eastAgain, west } = useClusterRefs();
  const clusterOf = (context: string) => ({ kubeconfig: join(dir, "none"), context });

  function file(stack: string, follows: string[] = [], changes: Partial<StackFile> = {}): StackFile {
    const outline = {
      cluster: clusterOf(stack),
      follows: follows.map(clusterOf),
      pools: [{ name: "web", version: {} }],
    };
    return {
      project: "nodes",
      stack,
      path: `Pulumi.${stack}.yaml`,
      config: { cloud: "aws" },
      ...outline,
      ...changes,
    };
  }
  const bare = (stack: string) => file(stack, [], { config: {}, cluster: undefined, pools: [] });

  function fleetOf(files: StackFile[], stack?: string[], changes: Partial<Project> = {}) {
    const project: Project = {
      files,
      stackNames: async () => files.map((it) => it.stack),
      readState: async () => ({ pools: [], follows: [] }),
      ...changes,
    };
    return findFleet(project, { stack, parallel: 2 });
  }

  describe("has as its stacks", () => {
    it("those of the project, ring by ring, however each names a cluster", async () => {
      const { members } = await fleetOf([
        file("a-prod", [], { follows: [west, eastAgain] }),
        file("b-staging", [], { cluster: west, follows: [eastAgain] }),
        file("c-dev", [], { cluster: east }),
      ]);
      assert.deepEqual(
        members.map(({ ring, stack }) => `${ring} ${stack}`),
        ["1 c-dev", "2 b-staging", "3 a-prod"],
      );
    });

    it("only those that are named, still in order across one that is not", async () => {
      const files = [file("a"), file("b", ["a"]), file("c", ["b"])];
      const { members } = await fleetOf(files, ["c", "a", "c"]);
      assert.deepEqual(
        members.map(({ ring, after }) => [ring, after]),
        [
          [1, []],
          [3, ["a"]],
        ],
      );
      await assert.rejects(fleetOf(files, ["d"]), /the project has no stack d; it has a, b, c/);
    });

    it("none, in a cycle or outside a project", async () => {
      const files = [file("a", ["b"]), file("b", ["a"]), file("c", ["b"])];
      for (const named of [undefined, ["c"]])
        await assert.rejects(fleetOf(files, named), /stack \w follows \w, which follows \w, so none/);
      await assert.rejects(fleetOf([]), /has no stack file with noderoll's pools/);
    });

    it("a program of the user's own by its state, and neither a stranger nor a stack with no file", async () => {
      const { members, leftOut } = await fleetOf([file("a"), bare("own"), bare("dns")], undefined, {
        stackNames: async () => ["a", "own", "dns", "pr-7"],
        readState: async (name) =>
          name === "own"
            ? { pools: [{ pool: "web", ref: west }], follows: [clusterOf("a")] }
            : { pools: [], follows: [] },
      });
      assert.deepEqual(
        members.map(({ ring, stack }) => `${ring} ${stack}`),
        ["1 a", "2 own"],
      );
      assert.deepEqual(
        leftOut.map(({ stack }) => stack),
        ["dns", "pr-7"],
      );
    });

    it("a file with no stack, an ambiguous name and a broken file, each with its problem", async () => {
      const files = [
        file("a"),
        file("b"),
        file("c"),
        { ...bare("d"), error: "Pulumi.d.yaml is not YAML: bad indent" },
      ];
      const stackNames = async () => ["acme/b", "acme/c", "other/c", "d"];
      const [a, b, c, d] = (await fleetOf(files, undefined, { stackNames })).members;
      assert.match(a.problem!, /`pulumi stack init a`/);
      assert.deepEqual([b.name, b.problem], ["acme/b", undefined]);
      assert.match(c.problem!, /any of acme\/c, other\/c/);
      assert.match(d.problem!, /Pulumi.d.yaml is not YAML: bad indent/);
      assert.equal((await fleetOf(files, ["other/c"], { stackNames })).members[0].name, "other/c");
    });
  });

  describe("is updated", () => {
    const COMPLETE: Turn = { result: "complete", pools: [] };
    const FILES = [file("a"), file("b", ["a"]), file("c", ["b"]), file("slow"), file("z", ["slow"])];

    /** Each update takes a minute, and that of `slow` an hour. */
    async function run(
      turn: (member: Member, now: number) => Turn,
      { parallel = 4, waitUntil = 0, stopAt = Infinity } = {},
    ) {
      const [clock, stopping, starts] = [new VirtualClock(0), new AbortController(), [] as string[]];
      clock.after(stopAt, () => stopping.abort());
      const update = async (member: Member) => {
        starts.push(`${member.stack} ${clock.now() / MINUTE}`);
        const result = turn(member, clock.now());
        await sleep(clock, member.stack === "slow" ? HOUR : MINUTE);
        return result;
      };
      const { members } = await fleetOf(FILES);
      const schedule = { parallel, waitUntil, clock, stopping: stopping.signal, update, log() {} };
      const stacks = await clock.run(inRingOrder(members, schedule));
      const results = Object.fromEntries(stacks.map(({ stack, result }) => [stack, result]));
      return { starts, results, document: upDocument(stacks, []), took: clock.now() };
    }
    const bakes = ({ stack }: Member, now: number) =>
      stack === "b" && now < 10 * MINUTE
        ? turnOf([{ pool: "web", outcome: "waiting", reason: "a bakes", until: iso(10 * MINUTE) }])
        : COMPLETE;

    it("stack by stack as soon as those before it are done, and no more at once than allowed", async () => {
      assert.deepEqual((await run(() => COMPLETE)).starts, ["a 0", "slow 0", "b 1", "c 2", "z 60"]);
      assert.deepEqual((await run(() => COMPLETE, { parallel: 1 })).starts, [
        "a 0",
        "slow 1",
        "b 61",
        "z 62",
        "c 63",
      ]);
    });

    it("but for what follows a failure", async () => {
      const { starts, document } = await run(({ stack }) =>
        stack === "a" ? { result: "failed", pools: [] } : COMPLETE,
      );
      assert.deepEqual(starts, ["a 0", "slow 0", "z 60"]);
      assert.match(upText(document, 0, plain), /^3 +c +skipped +a failed$/m);
      assert.equal(upExitCode(document), 1);
    });

    it("past a stack that waits or is held, whose row says so", async () => {
      const held = turnOf([
        { pool: "db", outcome: "complete" },
        { pool: "web", outcome: "held", reason: "pods \x1b[2Jcrash" },
      ]);
      const { document, results } = await run((member, now) =>
        member.stack === "a" ? held : bakes(member, now),
      );
      assert.deepEqual([results.c, upExitCode(document)], ["complete", 0]);
      const text = upText(document, 0, plain);
      assert.match(text, /^1 +a +held +pool web: pods {2}\[2Jcrash$/m);
      assert.match(
        text,
        /^2 +b +waiting +pool web: a bakes$[^]*next wait ends at 1970-01-01T00:10:00.000Z, in 10m/m,
      );
    });

    it("again after a wait that ends in time, before the stacks that follow", async () => {
      const { starts } = await run(bakes, { waitUntil: 10 * MINUTE });
      assert.deepEqual(starts, ["a 0", "slow 0", "b 1", "b 10", "c 11", "z 60"]);
      assert.equal((await run(bakes, { waitUntil: 9 * MINUTE })).results.b, "waiting");
    });

    it("no further once it is interrupted", async () => {
      const { starts, results } = await run(bakes, { waitUntil: HOUR, stopAt: 5 * MINUTE });
      assert.deepEqual(starts, ["a 0", "slow 0", "b 1"]);
      assert.deepEqual(results, {
        a: "complete",
        slow: "complete",
        b: "waiting",
        z: "skipped",
        c: "skipped",
      });
    });

    it("with word of a managed control plane that waits", () => {
      const type = "pulumi-nodejs:dynamic/noderoll:ManagedControlPlane";
      const after = (outcome: string) => {
        const resources = [{ urn: "", type, inputs: { ringWait: "dev bakes" }, outputs: { outcome } }];
        return stateIn(JSON.stringify({ deployment: { resources } })).controlPlane;
      };
      assert.deepEqual(
        [after("waiting"), after("complete")],
        [{ outcome: "waiting", ringWait: "dev bakes" }, undefined],
      );
    });

    it("with a warning of what a killed update may have left in the cloud", () => {
      const pending = (type: string, kind: string) => ({ type, resource: { urn: kind, type: kind } });
      const operations = [
        pending("creating", "pulumi-nodejs:dynamic/noderoll:Rollout"),
        pending("updating", "a"),
        pending("creating", "b"),
      ];
      assert.deepEqual(
        stateIn(JSON.stringify({ deployment: { pending_operations: operations } })).pendingCreates,
        ["b"],
      );
    });
  });

  describe("meets a stack's lock", () => {
    /** As Pulumi's pkg/backend/diy/lock.go words it. */
    const refusal = (...locks: Lock[]) =>
      `error: the stack is currently locked by ${locks.length} lock(s). Either wait for the other process(es) to end or delete the lock file with \`pulumi cancel\`.` +
      locks
        .map(
          ({ url, user, host, pid, at }) =>
            `\n  ${url}: created by ${user}@${host} (pid ${pid}) at ${iso(at).replace(".000", "")}`,
        )
        .join("");
    const lockOf = (pid: number, changes: Partial<Lock> = {}): Lock => {
      const at = Math.floor(Date.now() / SECOND) * SECOND;
      return {
        url: "s3://state/.pulumi/locks/o/p/s/1.json?region=x",
        user: "a@corp",
        host: hostname(),
        pid,
        at,
        ...changes,
      };
    };
    let folder: string;
    let cancels: number;
    const locks = (stack = "dev") => new Locks(stack, async () => void cancels++, folder);
    beforeEach(() => ([folder, cancels] = [mkdtempSync(join(dir, "locks ")), 0]));

    it("and reads its holders only if it understands them all", () => {
      const both = [lockOf(1), lockOf(2, { url: "file:///a b/2.json" })];
      assert.deepEqual(locksIn(refusal(...both)), both);
      assert.deepEqual(locksIn(refusal(...both).replace("(pid 2)", "(task 2)")), []);
      assert.deepEqual(locksIn("error: [409] Conflict: Another update is currently in progress."), []);
    });

    it("in a folder, and deletes only the file of a process that has ended on this machine", async () => {
      const [path, other] = [join(folder, "1.json"), join(folder, "2.json")];
      for (const it of [path, other]) writeFileSync(it, "");
      const dead = lockOf(spawnSync("true").pid, { url: `file://${path.replace(" ", "%20")}` });
      const changes = [{}, { pid: process.pid }, { host: "laptop" }, { url: "file:///elsewhere/1.json" }];
      const seen = changes.map((change) => locks().livenessOf({ ...dead, ...change }));
      assert.deepEqual(seen, ["dead", "alive", "unknown", "unknown"]);
      if (process.platform === "linux")
        assert.equal(locks().livenessOf({ ...dead, pid: process.pid, at: 0 }), "dead");
      await locks().release([dead]);
      assert.deepEqual([existsSync(path), existsSync(other), cancels], [false, true, 0]);
    });

    it("in a bucket, and cancels once, only for a process that it started here", async () => {
      const child = spawn("sleep", ["60"]);
      const lock = lockOf(child.pid!);
      locks().note(child);
      assert.equal(locks().livenessOf(lock), "alive");
      child.kill("SIGKILL");
      await once(child, "exit");
      const twins = [
        lockOf(spawnSync("true").pid),
        { ...lock, at: lock.at + HOUR },
        { ...lock, at: lock.at - HOUR },
      ];
      assert.deepEqual(
        twins.map((it) => locks().livenessOf(it)),
        ["unknown", "unknown", "unknown"],
      );
      assert.equal(locks("prod").livenessOf(lock), "unknown");

      await assert.rejects(
        new Locks("dev", () => Promise.reject(new Error("denied")), folder).release([lock]),
      );
      assert.equal(locks().livenessOf(lock), "dead");
      await Promise.all([locks().release([lock]), locks().release([lock])]);
      assert.equal(cancels, 1);
    });

    async function contest(
      liveness: (now: number, pid: number) => Liveness,
      leaseUntil = 0,
      message = refusal(lockOf(1), lockOf(2)),
    ) {
      const clock = new VirtualClock(0);
      let releasedAt: number | undefined;
      const ended = upWhenFree({
        name: "dev",
        clock,
        stopping: new AbortController().signal,
        locks: {
          livenessOf: ({ pid }) => liveness(clock.now(), pid),
          release: async () => void (releasedAt = clock.now()),
        },
        up: async (): Promise<Update> =>
          releasedAt === undefined ? { kind: "conflict", message } : { kind: "done" },
        leaseHolder: async () => (clock.now() < leaseUntil ? "ci@runner pid 7" : undefined),
        log() {},
      });
      return { message: "", ...(await clock.run(ended)), releasedAt };
    }

    it("and releases it once its orphaned process has ended and the Leases have lapsed", async () => {
      const orphan = (now: number) => (now < 5 * SECOND ? "alive" : "dead");
      assert.deepEqual(await contest(orphan), { kind: "done", message: "", releasedAt: 5 * SECOND });
      const { kind, releasedAt = 0 } = await contest(orphan, 20 * SECOND);
      assert.deepEqual([kind, releasedAt >= 20 * SECOND], ["done", true]);
    });

    it("and cancels nothing that was locked anew while it read the Leases", async () => {
      const clock = new VirtualClock(0);
      const [dead, fresh] = [lockOf(1), lockOf(2)];
      const ended = upWhenFree({
        name: "dev",
        clock,
        stopping: new AbortController().signal,
        locks: {
          livenessOf: ({ pid }) => (pid === dead.pid ? "dead" : "alive"),
          release: async () => void cancels++,
        },
        up: async () => ({ kind: "conflict", message: refusal(clock.now() < 10 * SECOND ? dead : fresh) }),
        leaseHolder: () => sleep(clock, 20 * SECOND).then(() => undefined),
        log() {},
      });
      assert.deepEqual([(await clock.run(ended)).kind, cancels], ["busy", 0]);
    });

    it("and leaves it to a live update, here or elsewhere", async () => {
      const cases = [
        await contest((_now, pid) => (pid === 1 ? "dead" : "alive")),
        await contest(() => "dead", Infinity),
        await contest(() => "unknown", Infinity),
        await contest(() => "dead", Infinity, "[409] Conflict"),
      ];
      for (const { kind, releasedAt } of cases) assert.deepEqual([kind, releasedAt], ["busy", undefined]);
    });

    it("and names the command where it cannot be sure, as on Pulumi Cloud", async () => {
      for (const { kind, message, releasedAt } of [
        await contest(() => "unknown"),
        await contest(() => "dead", 0, "[409] Conflict"),
      ]) {
        assert.deepEqual([kind, releasedAt], ["failed", undefined]);
        assert.match(message, /once it has ended, run `pulumi cancel --stack dev`/);
      }
    });
  });

  describe("is planned", () => {
    const stackOf = (stack: string, ring: number, ...pools: PoolPlan[]): StackPlan => ({
      stack,
      ring,
      follows: ring > 1 ? ["dev"] : [],
      plan: planDocument({ stack, pools, removedPools: [] }),
    });
    const waiting = (reason: string, pool = "workers") =>
      samplePlan(
        {
          pool,
          verdict: "held",
          waiting: { revision: "bbbb", tuple: NEW, reason, until: iso(HOUR) },
        },
        0,
        0,
      );
    const skipping = samplePlan({
      findings: [
        finding({ code: "follows-skipped", severity: "warning", message: "it does not wait for dev" }),
      ],
    });

    it("with blocked stacks first, each wait and its end, and each wait that is skipped", () => {
      const stacks = [
        stackOf("dev", 1, samplePlan()),
        stackOf("staging", 2, waiting("dev must run it first")),
        stackOf("urgent", 2, skipping),
        { stack: "lost", ring: 2, follows: ["dev"], error: "<b>@team</b> | refused" },
        stackOf("prod", 3, blockedPlan()),
      ];
      const plan = fleetPlanOf(stacks, []);
      const [text, markdown] = [fleetPlanText(plan, plain), fleetPlanMarkdown(plan)];
      assert.deepEqual(markdown.match(/(?<=^\| \d \| `)[a-z]+(?=`)/gm), [
        "prod",
        "lost",
        "urgent",
        "dev",
        "staging",
      ]);
      assert.doesNotMatch(markdown, /<b>@team/);
      assert.match(
        text,
        /^5 stacks in 3 rings: 1 blocked, 1 not planned, 2 to roll, 1 waiting, 1 skipping the wait/,
      );
      assert.match(
        text,
        /staging +dev +Wait.* kubelet 1.33.4 -> 1.34.3.*: dev must run it first, until 1970-01-01T01:00/,
      );
      assert.match(text, /urgent +dev .*ahead of its ring +it does not wait for dev/);
      const codes = [stacks, stacks.slice(4), stacks.slice(0, 3)].map((it) =>
        planExitCode(fleetPlanOf(it, [])),
      );
      assert.deepEqual(codes, [1, 2, 0]);
    });

    it("in one comment, with a row for each of 50 stacks however much they have to say", () => {
      const large = samplePlan({}, 200, 100);
      const waits = times(4, (at) => waiting(`${at} ${"é*".repeat(300)}`, `pool-${at}`));
      const stacks = times(49, (at) => stackOf(`stack-${at}`, 2, large, ...waits));
      const markdown = fleetPlanMarkdown(fleetPlanOf([...stacks, stackOf("last", 3, blockedPlan())], []));
      assert.ok(Buffer.byteLength(markdown) <= MOST_BYTES);
      assert.equal(markdown.match(/^\| \d \| `(stack-\d+|last)`/gm)?.length, 50);
      assert.match(
        markdown,
        /^<details><summary><b>last<\/b>: Blocked[^]*raise its `maxUnavailable`[^]*do not fit/m,
      );
    });
  });

  it("shows its status without Pulumi, and a cluster that hangs or refuses spoils only its own row", async function () {
    this.timeout(60_000);
    const servers = times(3, () => new MockServer());
    const [well, hanging, refusing] = servers;
    await Promise.all(servers.map((server) => server.start()));
    try {
      hanging.intercept = () => true;
      refusing.intercept = (_request, response) => reply(response, 403, { message: "forbidden" });
      const records = "/api/v1/namespaces/noderoll-system/configmaps";
      for (const [name, stack] of [
        ["web", "renamed"],
        ["leaving", "well"],
        ["theirs", "other"],
      ]) {
        const owner = ownerOf({ project: "noderoll", stack }, name);
        const spec = {
          name,
          owner,
          role: "worker",
          cloud: { kind: "aws" },
          size: { kind: "adopted" },
          groups: [],
          settings: DEFAULT_SETTINGS,
        };
        const release = {
          revision: "r1",
          tuple: OLD,
          templates: {},
          image: { name: "node-a", createdAt: Date.now() - 50 * HOUR },
        };
        const journal = JSON.stringify({ format: 1, spec, release, completed: "r1", ledgers: {} });
        well.put(records, { metadata: { name: `pool-${name}` }, data: { journal } });
      }
      well.intercept = ({ path }, response) => {
        const record = well.collection(records).get(path.slice(records.length + 1));
        return record && reply(response, 200, record);
      };
      const cwd = createProject(dir, "status");
      for (const [stack, server] of Object.entries({ well, hanging, refusing }))
        writeStackConfig(cwd, stack, {
          cluster: { kubeconfig: server.writeKubeconfig() },
          version: OLD,
          pools: [{ name: "web" }],
        });
      symlinkSync("nowhere", join(cwd, "Pulumi.lost.yaml"));
      const status = (...args: string[]) => runCli(["fleet", "status", ...args], { cwd, env: {} });

      const [all, metrics, one, outside] = await Promise.all([
        status("--timeout=3s"),
        status("--stack=well", "--stack=refusing", "--format=prometheus"),
        status("--stack=well", "--json"),
        runCli(["fleet", "up", "--stack=well"], { cwd: well.dir, env: {} }),
      ]);
      assert.deepEqual([all.code, metrics.code, one.code], [1, 1, 0], all.stderr + one.stdout);
      assert.match(all.stdout, /^1 +well +mock +web +0\/0 +1.33.4 +node-a +2d +idle$/m);
      assert.match(
        all.stdout,
        /hanging .* unknown +its cluster did not answer within 3s\n.*lost .* cannot read Pulumi.lost.yaml.*\n.*refusing .* unknown .*forbidden/,
      );
      assert.match(outside.stderr, /^error: there is no Pulumi.yaml in /);
      assert.match(metrics.stdout, /^noderoll_up{cluster="mock",stack="refusing"} 0$/m);
      assert.deepEqual(
        JSON.parse(one.stdout).stacks[0].pools.map(({ pool }: { pool: string }) => pool),
        ["web", "leaving"],
      );
    } finally {
      await Promise.all(servers.map((server) => server.stop()));
      rmSync(join(dir, "pulumi"), { recursive: true, force: true });
    }
  });
});
