import assert from "node:assert/strict";
import { join } from "node:path";
import { findFleet, type Member, type Project } from "../../../cli/fleet/members";
import { inRingOrder } from "../../../cli/fleet/order";
import { type Turn, turnOf, upDocument, upExitCode, upText } from "../../../cli/fleet/results";
import { stateIn } from "../../../cli/fleet/state";
import { plain } from "../../../cli/terminal";
import type { StackFile } from "../../../drivers/project/stack-files";
import { HOUR, MINUTE } from "../../../engine/domain/settings";
import { isoTime } from "../../../engine/domain/time";
import { sleep } from "../../../engine/ports/clock";
import { VirtualClock } from "../../../engine/simulation/clock";
import { useClusterRefs } from "../../support/kubeconfigs";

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
        ? turnOf([{ pool: "web", outcome: "waiting", reason: "a bakes", until: isoTime(10 * MINUTE) }])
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
});
