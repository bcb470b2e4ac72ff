import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import * as fc from "fast-check";
import { CLUSTERS, TIMES, varied } from "../../bench/clusters";
import { CONTENDERS } from "../../bench/contenders";
import { lowerBoundOf, sharingBound } from "../../bench/lower-bound";
import { raceInModel } from "../../bench/simulated/race";
import { spread } from "../../bench/tables";
import { end, isAlive, recordOf } from "../../sandbox/processes";
import { until } from "../../sandbox/wait";
import { ROOT } from "../support/root";

describe("the benchmark's lower bound", () => {
  const quick = CLUSTERS.quick();
  const evenly = Array.from({ length: 6 }, () => new Map(quick.apps.map(({ name }) => [name, 2])));

  it("is one boot and twelve pod starts where a budget binds", () => {
    assert.equal(lowerBoundOf(quick, evenly), 15);
  });

  it("is six boots and drains, and the last pod's start, at a surge of one", () => {
    assert.equal(lowerBoundOf({ ...quick, surge: 1, times: { ...quick.times, terminate: 0 } }, evenly), 27.5);
  });

  it("adds the budget's pace to the surge's, where both bind", () => {
    const zonal = CLUSTERS.zonal(TIMES.production);
    const seating = Array.from({ length: 6 }, () => new Map(zonal.apps.map(({ name }) => [name, 1])));
    // The fourth replacement is Ready at 90 + 43 + 90 s. Three pods are left: 33 s each, and 10 s for the last node.
    assert.equal(lowerBoundOf(zonal, seating), 223 + 3 * 33 + 10);
  });

  it("is never above a search of all the ways to share the surge, and near it", () => {
    const search = ([turn, ...rest]: number[], places: number[]): number =>
      turn === undefined
        ? Math.max(...places)
        : Math.min(
            ...[...new Set(places)].map((load) =>
              search(rest, places.with(places.indexOf(load), load + turn)),
            ),
          );
    const turnsOf = fc.array(fc.integer({ min: 100, max: 400 }), { minLength: 1, maxLength: 9 });
    const property = fc.property(turnsOf, fc.integer({ min: 1, max: 4 }), (turns, surge) => {
      const [bound, best] = [sharingBound(turns, surge), search(turns, new Array(surge).fill(0))];
      assert.ok(bound <= best && bound >= 0.8 * best, `${bound} s, and the search finds ${best} s`);
      const alike = turns.map(() => 100);
      assert.equal(sharingBound(alike, surge), search(alike, new Array(surge).fill(0)));
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  for (const [name, clusterOf] of Object.entries(CLUSTERS)) {
    if (clusterOf(TIMES.production).nodes > 9) continue;
    it(`is beaten by no contender that keeps to its rules, on the ${name} cluster`, async () => {
      // The loop does not wait for volumes. Nor does kOps, whose group launches while a machine shuts down.
      const skipped = { kubectl: { detach: 0 }, kops: { detach: 0, terminate: 0 } };
      for (const contender of CONTENDERS) {
        const cluster = clusterOf({ ...TIMES.production, ...skipped[contender as "kops"] });
        const { seconds, bound, evicted, pods, fewestReady } = await raceInModel(cluster, contender);
        if (contender !== "handover")
          assert.ok(seconds >= bound, `${contender} takes ${seconds} s, and the bound is ${bound} s`);
        assert.ok(fewestReady.count >= fewestReady.floor);
        // kOps may drain a zone that has no new node yet.
        if (contender !== "kops" || cluster.zones.length === 1)
          assert.equal(evicted, pods, `${contender} moves a pod twice`);
      }
    });
  }
});

describe("a rollout on a cloud that is polled", () => {
  it("sees the end of each machine within a second, and loses only the canary's time besides", async () => {
    const cluster = CLUSTERS.boot({ ...TIMES.production, terminate: 26.5 });
    const { seconds, bound } = await raceInModel(cluster, "noderoll");
    const turns = cluster.nodes / cluster.surge;
    assert.ok(seconds - bound < cluster.times.podStart + turns * 1.25, `${seconds} s, over ${bound} s`);
  });

  it("drains no two nodes at once that would wait for the same budget", async () => {
    // By their names, each three nodes that follow one another share a StatefulSet.
    const { seconds, bound } = await raceInModel(CLUSTERS["mixed-30"](TIMES.production), "noderoll");
    assert.ok(seconds / bound < 1.1, `${seconds} s, over ${bound} s`);
  });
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
