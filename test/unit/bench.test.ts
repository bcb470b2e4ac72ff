import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { CLUSTERS, TIMES, varied } from "../../bench/clusters";
import { CONTENDERS } from "../../bench/contenders";
import { limitOf } from "../../bench/limit";
import { raceInModel } from "../../bench/simulated/race";
import { spread } from "../../bench/tables";
import { end, isAlive, recordOf } from "../../sandbox/processes";
import { until } from "../../sandbox/wait";
import { ROOT } from "../support/root";

describe("the benchmark's limit", () => {
  const quick = CLUSTERS.quick();
  const evenly = Array.from({ length: 6 }, () => new Map(quick.apps.map(({ name }) => [name, 2])));

  it("is one boot and twelve pod starts where a budget binds", () => {
    assert.equal(limitOf(quick, evenly), 15);
  });

  it("is six boots and drains, and the last pod's start, at a surge of one", () => {
    assert.equal(limitOf({ ...quick, surge: 1, times: { ...quick.times, terminate: 0 } }, evenly), 27.5);
  });

  for (const [name, clusterOf] of Object.entries(CLUSTERS)) {
    it(`is beaten by no contender that evicts and keeps to the surge, on the ${name} cluster`, async () => {
      // Like a real group, the model of kOps launches while the old machine is still shutting down.
      const cluster = clusterOf({ ...TIMES.production, terminate: 0 });
      for (const contender of CONTENDERS) {
        const { seconds, limit, evicted, pods, fewestReady } = await raceInModel(cluster, contender);
        if (contender !== "handover")
          assert.ok(seconds >= limit, `${contender} takes ${seconds} s, and the limit is ${limit} s`);
        assert.ok(fewestReady.count >= fewestReady.floor);
        assert.equal(evicted, pods, `${contender} moves a pod twice`);
      }
    });
  }
});

describe("a simulated race", () => {
  it("varies each timing on its own by up to 15%, and alike for the same seed", () => {
    const usual = TIMES.production;
    const factors = Object.values(varied(usual, 1)).map((time, index) => time / Object.values(usual)[index]!);
    assert.equal(new Set(factors.map((factor) => factor.toFixed(6))).size, factors.length);
    assert.ok(factors.every((factor) => Math.abs(factor - 1) <= 0.15));
    assert.deepEqual([varied(usual, 0), varied(usual, 1)], [usual, varied(usual, 1)]);
  });

  it("counts a loose pod as Ready and as extra, and an evicted one as missing", async () => {
    const [evicting, handingOver] = [
      await raceInModel(CLUSTERS.wide(), "noderoll"),
      await raceInModel(CLUSTERS.wide(), "handover"),
    ].map(({ fewestReady, shortSeconds, mostExtra }) => [
      fewestReady.count,
      Math.round(shortSeconds),
      mostExtra,
    ]);
    // Each of 36 pods takes 2 s to start, and a quarter of them may be extra.
    assert.deepEqual(evicting, [35, 72, 0]);
    assert.deepEqual(handingOver, [36, 0, 9]);
  });

  it("counts machines that are shutting down, which takes only kOps over the surge", async () => {
    for (const contender of CONTENDERS) {
      const { machines } = await raceInModel(CLUSTERS.boot(TIMES.production), contender);
      assert.deepEqual(machines, { most: contender === "kops" ? 12 : 10, allowed: 10 }, contender);
    }
  });
});

describe("the benchmark's tables", () => {
  it("give the median, and the range where samples differ", () => {
    assert.deepEqual(
      [spread([3, 1, 10], 0), spread([2, 2], 1), spread([undefined], 0)],
      ["3 (1 to 10)", "2.0", ""],
    );
  });
});

describe("an interrupted benchmark", () => {
  // The grandchild has a session of its own, as a sandbox has.
  const script = `
    require("./bench/interruption").leaveNothingBehind();
    require("node:child_process").spawn("sh", ["-c", "setsid sleep 60 & echo $! $TMPDIR; wait"], { stdio: "inherit" });`;

  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    it(`leaves no process and no folder after ${signal}`, async () => {
      const bench = spawn(process.execPath, ["--require", "tsx/cjs", "-e", script], { cwd: ROOT });
      const [, pid, scratch] = /(\d+) (.+)/.exec(String(await once(bench.stdout, "data")))!;
      const grandchild = recordOf(Number(pid));
      try {
        assert.ok(isAlive(grandchild) && existsSync(scratch!));
        bench.kill(signal);
        assert.deepEqual(await once(bench, "exit"), [128 + constants.signals[signal], null]);
        await until("the grandchild to end", () => !isAlive(grandchild), 10_000);
        assert.ok(!existsSync(scratch!));
      } finally {
        await end(grandchild, "SIGKILL");
      }
    });
  }
});
