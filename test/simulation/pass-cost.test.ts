// A pass costs what has changed or is in flight, whatever the size of the pool. It counts calls, not time.
import assert from "node:assert/strict";
import { Session } from "node:inspector/promises";
import { plan } from "../../engine/rollout/plan";
import type { Planner } from "../../engine/rollout/plan";
import { simulate } from "./support";
import type { Scenario, Up } from "./support";
import { NO_PREFLIGHT } from "./support/expect";

const COUNTED = /\/engine\/(pods|machines|checks|strategies|rollout|observe|actuate|report|controller)\//;
/** A cloud lists whole groups, so a reading of it costs as much as they hold. */
const READS_CLOUD = /^(cloud-view\.ts|machines\.ts isSame)/;

/** Calls of each function in a pass, on average, from the third node that is done to the ninth. */
async function callsPerPass(scenario: Scenario, up: Up): Promise<Map<string, number>> {
  const sim = simulate(scenario);
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.startPreciseCoverage", { callCount: true });
  let passes = 0;
  let coverage;
  const planner: Planner = (spec, snapshot, status) => {
    // Taking the counts also resets them.
    if (status.done >= 3 && passes++ === 0) void session.post("Profiler.takePreciseCoverage");
    if (status.done >= 9)
      coverage ??= session.post("Profiler.takePreciseCoverage").finally(() => run.crash());
    return plan(spec, snapshot, status);
  };
  const run = sim.start({ ...up, options: { ...NO_PREFLIGHT, planner } });
  const { error } = await sim.finish(run.result);
  assert.ok(coverage, error);
  const calls = new Map<string, number>();
  for (const { url, functions } of (await coverage).result.filter(({ url }) => COUNTED.test(url))) {
    for (const { functionName, ranges } of functions) {
      const name = `${url.split("/").at(-1)} ${functionName} at ${ranges[0].startOffset}`;
      if (!READS_CLOUD.test(name)) calls.set(name, ranges[0].count / passes);
    }
  }
  await session.post("Profiler.stopPreciseCoverage");
  session.disconnect();
  return calls;
}

const workloadsFor = (size: number): Scenario["workloads"] => [
  ...Array.from({ length: size / 5 }, (_, it) => ({
    name: `app${it}`,
    replicas: 10,
    budget: { maxUnavailable: 2 },
  })),
  { name: "agent", kind: "DaemonSet" },
];
const zones = ["a", "b", "c"];
const surge = { image: "b", settings: { maxSurge: 2 } };

const timed = { annotations: { "karpenter.sh/do-not-disrupt": "24h" } };

const STORIES: Record<string, (size: number) => [Scenario["pools"], Up, Scenario["workloads"]?]> = {
  "a surge": (size) => [[{ size, zones }], surge],
  "a surge in an adopted group that spans zones": (size) => [[{ size, zones, adopted: true }], surge],
  "a surge one zone at a time": (size) => [
    [{ size, zones }],
    { image: "b", settings: { maxSurge: 2, oneZoneAtATime: true } },
  ],
  "a surge before a later pool": (size) => [
    [{ size }, { name: "later", size }],
    { ...surge, spec: { laterPools: [{ name: "later", revision: "b" }] } },
  ],
  "a surge past pods that are protected for a time": (size) => [
    [{ size, zones }],
    surge,
    [{ name: "timed", replicas: size / 3, apart: "host", pod: timed }],
  ],
  "an upgrade in place": (size) => [
    [{ size, kubelet: "1.33.4" }],
    { kubelet: "1.34.3", settings: { strategy: "in-place", maxUnavailable: 2 } },
  ],
  "a shrink": (size) => [[{ size, zones }], { size: size - 12, settings: { maxSurge: 2 } }],
};

describe("with ten times the nodes, no function is called much more often in a pass of", () => {
  for (const [name, story] of Object.entries(STORIES)) {
    it(name, async () => {
      const measure = (size: number) => {
        const [pools, up, more = []] = story(size);
        return callsPerPass({ pools, workloads: [...workloadsFor(size)!, ...more] }, up);
      };
      const [small, large] = [await measure(45), await measure(450)];
      assert.ok(small.size > 100, "the calls are not counted");
      const grown = [...large].filter(([name, calls]) => calls > 2 * (small.get(name) ?? 0) + 5);
      assert.deepEqual(grown, []);
    });
  }
});
