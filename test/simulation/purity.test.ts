// The status is all that the planner remembers, and its caches change no result.
import assert from "node:assert/strict";
import { actionKey } from "../../engine/domain/actions";
import { statusSchema } from "../../engine/domain/status";
import { plan } from "../../engine/rollout/plan";
import type { Planner } from "../../engine/rollout/plan";
import { simulate } from "./support";
import type { Rollouts, Scenario, Up } from "./support";
import { BAD, ERROR_RATE, GOOD, NO_DATA } from "./support/checks";
import { SimulatedControlPlane } from "./support/control-plane";
import { annotate, cordoned, MINUTE, SECOND } from "./support/expect";

const throughJson = (value: unknown) => JSON.parse(JSON.stringify(value));

const forgetful: Planner = (spec, snapshot, status) => {
  snapshot.cluster.memo.clear();
  return plan(spec, snapshot, statusSchema.parse(throughJson(status)));
};

interface Story {
  scenario?: Scenario;
  /** Sets faults up before the run. */
  prepare?: (sim: Rollouts) => unknown;
  /** Side by side. */
  ups: Up[];
  /** Matches how each of them ends. */
  ends: RegExp;
}

/** Every pass's result, and all that happened in the world. */
async function play({ scenario, prepare, ups }: Story, inner: Planner) {
  const sim = simulate({ workloads, ...scenario });
  const passes: unknown[] = [];
  const planner: Planner = (spec, snapshot, before) => {
    const result = inner(spec, snapshot, before);
    const { actions, waits, status, wakeAt } = result;
    const keys = actions.map((action) => `${action.kind}: ${actionKey(action)}`);
    passes.push(throughJson({ now: snapshot.now, actions: keys, waits, status, wakeAt }));
    return result;
  };
  await prepare?.(sim);
  const runs = ups.map((up) => sim.start({ ...up, options: { planner } }).result);
  const endings = (await sim.finish(Promise.all(runs))).map(({ summary, error }) => error ?? summary.outcome);
  return { passes, endings, transcript: sim.transcript.text() };
}

const workloads: Scenario["workloads"] = [
  { name: "web", replicas: 6, budget: { maxUnavailable: 1 } },
  { name: "api", replicas: 3 },
  { name: "db", kind: "StatefulSet", replicas: 2, volume: "zonal" },
  { name: "agent", kind: "DaemonSet" },
];
const hook = { command: ["check"], timeoutMs: MINUTE };
const complete = /^complete$/;
const whenDraining = (sim, action) => sim.when(() => cordoned(sim).length > 0, action);

const STORIES: Record<string, Story> = {
  "a surge over two zones, with a canary's soak, waves and hooks": {
    scenario: { pools: [{ size: 6, zones: ["a", "b"] }] },
    ups: [
      {
        image: "b",
        settings: {
          maxSurge: 3,
          soakMs: 2 * MINUTE,
          waves: true,
          hooks: { afterJoin: hook, beforeDrain: hook, beforeTerminate: hook },
        },
      },
    ],
    ends: complete,
  },
  "an adopted group without surge, behind a load balancer": {
    scenario: {
      pools: [{ size: 4, zones: ["a", "b"], adopted: true, balancer: { admitMs: 20_000, drainMs: 30_000 } }],
    },
    ups: [{ image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } }],
    ends: complete,
  },
  "blue-green": {
    ups: [{ image: "b", settings: { strategy: "blue-green", soakMs: 5 * MINUTE } }],
    ends: complete,
  },
  "in place": {
    scenario: { pools: [{ size: 4, kubelet: "1.33.4" }] },
    ups: [{ kubelet: "1.34.3", settings: { strategy: "in-place", maxUnavailable: 2 } }],
    ends: complete,
  },
  "a control plane": {
    scenario: { pools: [{ role: "control-plane" }], workloads: [] },
    prepare: (sim) => new SimulatedControlPlane(sim),
    ups: [{ image: "b" }],
    ends: complete,
  },
  "a repair and a shrink": {
    scenario: { pools: [{ size: 6 }] },
    prepare: (sim) => {
      annotate(sim, "workers-a-2", { "noderoll/replace": "" });
      sim.faults.stopKubelet("workers-a-5");
      return sim.wait(10 * MINUTE);
    },
    ups: [{ size: 5 }],
    ends: complete,
  },
  "a blip, a reclaimed machine, failing calls, stale reads, an outage and a pause": {
    scenario: { pools: [{ size: 5 }] },
    prepare: (sim) => {
      sim.faults.staleCloud(10 * SECOND);
      sim.faults.failCalls("evict", 3);
      sim.faults.loseAnswers("grow");
      sim.at(30 * SECOND, () => sim.faults.outage(20 * SECOND));
      whenDraining(sim, () => sim.faults.machines.blip("workers-a-4", "not-ready", 40 * SECOND));
      sim.at(4 * MINUTE, () => sim.faults.reclaim("workers-a-5"));
      sim.at(5 * MINUTE, () => sim.request("pause"));
      sim.at(9 * MINUTE, () => sim.request("resume"));
    },
    ups: [{ image: "b" }],
    ends: complete,
  },
  "a canary that never joins": {
    prepare: (sim) => sim.faults.neverJoins("b"),
    ups: [{ image: "b" }],
    ends: /has not joined/,
  },
  "a DaemonSet that crashes in the soak": {
    prepare: (sim) => sim.faults.pods.crashLateOn("agent", "b", 2 * MINUTE),
    ups: [{ image: "b", settings: { soakMs: 5 * MINUTE, joinTimeoutMs: 3 * MINUTE } }],
    ends: /agent/,
  },
  "a rollback after a workload fails": {
    scenario: {
      workloads: [...workloads, { name: "picky", replicas: 2, failsOn: "b", on: ["workers-a-3"] }],
    },
    ups: [{ image: "b", settings: { onFailure: "rollback", recoveryTimeoutMs: 3 * MINUTE } }],
    ends: /rolled back to revision a/,
  },
  "a soak with checks that fail once and are unknown once": {
    prepare: (sim) => sim.checks.answer((_, count) => ({ 9: BAD, 12: NO_DATA })[count] ?? GOOD),
    ups: [{ image: "b", settings: { soakMs: 3 * MINUTE, checks: [ERROR_RATE] } }],
    ends: complete,
  },
  "an abort": {
    prepare: (sim) => whenDraining(sim, () => sim.request("abort")),
    ups: [{ image: "b" }],
    ends: /aborted by operator/,
  },
  "two pools side by side": {
    scenario: { pools: [{}, { name: "other" }] },
    ups: ["workers", "other"].map((pool) => ({ pool, image: "b", settings: { maxClusterDrains: 1 } })),
    ends: complete,
  },
};

describe("with its status serialised and its caches cleared before every pass, the planner does the same in", () => {
  for (const [name, story] of Object.entries(STORIES)) {
    it(name, async () => {
      const usual = await play(story, plan);
      for (const ending of usual.endings) assert.match(ending, story.ends);
      const serialised = await play(story, forgetful);
      usual.passes.forEach((pass, index) => assert.deepEqual(serialised.passes[index], pass));
      assert.equal(serialised.transcript, usual.transcript);
    });
  }
});
