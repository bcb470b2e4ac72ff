import assert from "node:assert/strict";
import { once } from "node:events";
import { HANDOVER, POD_MOVES } from "../../engine/domain/marks";
import type { Pod } from "../../sandbox/kube/objects";
import { isAlive, recordOf } from "../../sandbox/processes";
import { loosePods, verdictOn } from "../support/handover-scene";
import { kubeletsOf, refereed } from "../support/pool-scenes";
import { NEW, OLD, TestStack, UP } from "../support/pulumi";
import { budget, deployment, statefulSet, until, useSandbox } from "../support/sandbox";

const LEASE = "/apis/coordination.k8s.io/v1/namespaces/noderoll-system/leases/noderoll-workers";
const SIZE = 3;

// The pool is autoscaled, so that only the journal can tell its size from its surge after a crash.
describe("kill -9 at each step of a rollout", function () {
  this.timeout(1_200_000);
  this.bail(true);
  const sandbox = useSandbox({ bootSeconds: 2 });
  let stack: TestStack;

  const marked = async (mark: string) =>
    (await sandbox.nodes()).some(({ metadata }) => metadata.annotations?.[mark]);
  const instances = () => sandbox.cloud.listInstances();
  const pods = () => sandbox.api.list<Pod>("/api/v1/namespaces/default/pods");
  let oldInstances: string[];
  // Should a slow machine miss a step, the kill comes at the next one.
  const firstIsGone = async () =>
    (await instances()).filter(({ id }) => oldInstances.includes(id)).length < SIZE;

  const steps = {
    "the surge is launched": async () => (await instances()).length > SIZE,
    "a node is cordoned": () => marked("noderoll/draining"),
    "a pod is handed over": async () => (await loosePods(sandbox)).length > 0,
    "a pod is evicted": async () => (await pods()).some(({ metadata }) => metadata.deletionTimestamp),
    "a loose pod is evicted": async () =>
      (await pods()).some(({ metadata }) => metadata.deletionTimestamp && metadata.labels?.[HANDOVER]),
    "a node is marked as terminating": () => marked("noderoll/terminating"),
    "an instance is terminated": async () => (await instances()).some(({ state }) => state === "terminating"),
  };

  function configure(version: object) {
    const pools = [{ name: "workers", minSize: SIZE, maxSize: 8 }];
    stack.configure({ version, rollout: { leaseDuration: "5s", maxSurge: 1 }, pools });
  }

  async function holder(): Promise<string | undefined> {
    return (await sandbox.api.get(LEASE)).spec.holderIdentity;
  }

  async function killAt(step: string, victim: string) {
    const dead = await holder();
    const run = stack.start(UP);
    let ended = false;
    void run.finished.then(() => (ended = true));
    const pid = await until("the Lease", async () => {
      assert.ok(!ended, run.output());
      const now = await holder();
      return now !== dead && Number(/pid (\d+)/.exec(now ?? "")?.[1]);
    });
    const provider = recordOf(pid);
    while (!(await steps[step]()) && !(await firstIsGone()))
      assert.ok(!ended, `the run ended before ${step}:\n${run.output()}`);
    if (victim === "provider") {
      process.kill(pid, "SIGKILL");
      await run.finished;
    } else {
      run.process.kill("SIGKILL");
      await once(run.process, "exit");
      await until("the provider to exit", () => !isAlive(provider));
      await stack.succeed(["cancel", "--yes"]);
    }
  }

  before(async () => {
    stack = await TestStack.create(sandbox);
    configure(OLD);
    await stack.up();
    await sandbox.apply(
      deployment("web", { replicas: 6, startSeconds: 0.5, stopSeconds: 1 }),
      budget("web", { maxUnavailable: 1 }),
      deployment("shop", {
        replicas: 6,
        startSeconds: 1,
        stopSeconds: 1,
        annotations: { [POD_MOVES]: "handover" },
      }),
      statefulSet("db", { replicas: 2, volume: true }),
    );
    await Promise.all([
      sandbox.untilReady("web", 6),
      sandbox.untilReady("shop", 6),
      sandbox.untilReady("db", 2),
    ]);
  });

  for (const [victim, version] of [
    ["provider", NEW],
    ["engine", OLD],
  ] as const) {
    it(`of the ${victim} breaks no budget, leaves no mark and no extra instance, and converges`, async () => {
      configure(version);
      oldInstances = (await instances()).map(({ id }) => id);
      const verdict = await refereed(sandbox, async () => {
        // Either kill ends the process that hands pods over, so one of them covers those steps.
        for (const step of Object.keys(steps))
          if (victim === "provider" || !/handed over|loose/.test(step)) await killAt(step, victim);
        await stack.up();
      });
      assert.deepEqual(await kubeletsOf(sandbox), Array(SIZE).fill(version.kubelet));
      assert.deepEqual(
        [verdict.peakInstances, verdict.fewestAvailableNodes, verdict.nodesAdded],
        [SIZE + 1, SIZE, SIZE],
      );
      assert.equal((await instances()).length, SIZE);
      assert.equal(verdictOn(verdict, "shop").fewestReady, 6);
    });
  }
});
