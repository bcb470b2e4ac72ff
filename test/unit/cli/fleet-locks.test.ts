import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { upWhenFree } from "../../../cli/fleet/contention";
import { type Liveness, type Lock, Locks, locksIn } from "../../../cli/fleet/locks";
import type { Update } from "../../../cli/fleet/workspace";
import { HOUR, SECOND } from "../../../engine/domain/settings";
import { isoTime } from "../../../engine/domain/time";
import { sleep } from "../../../engine/ports/clock";
import { VirtualClock } from "../../../engine/simulation/clock";
import { useClusterRefs } from "../../support/kubeconfigs";

describe("a fleet", () => {
  const { dir } = useClusterRefs();

  describe("meets a stack's lock", () => {
    /** As Pulumi's pkg/backend/diy/lock.go words it. */
    const refusal = (...locks: Lock[]) =>
      `error: the stack is currently locked by ${locks.length} lock(s). Either wait for the other process(es) to end or delete the lock file with \`pulumi cancel\`.` +
      locks
        .map(
          ({ url, user, host, pid, at }) =>
            `\n  ${url}: created by ${user}@${host} (pid ${pid}) at ${isoTime(at).replace(".000", "")}`,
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
});
