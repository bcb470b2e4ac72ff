import assert from "node:assert/strict";
import { REPLACE } from "../../engine/domain/marks";
import { succeeds } from "../../sandbox/wait";
import {
  deploymentPath,
  HandoverPool,
  HELD,
  letStart,
  loosePods,
  startAll,
  verdictOn,
} from "../support/handover-scene";
import { Operator } from "../support/operator";
import { kubeletsOf, refereed } from "../support/pool-scenes";
import { NEW, OLD } from "../support/releases";
import { deployment, isReady, until, useSandbox } from "../support/sandbox";

describe("what happens in the middle of a handover", function () {
  this.timeout(300_000);
  const sandbox = useSandbox();
  afterEach(() => sandbox.reset());

  const held = (name: string, replicas = 2) => deployment(name, { replicas, startSeconds: HELD });
  const uidsOf = async (app: string) => (await sandbox.pods(app)).map(({ metadata }) => metadata.uid).sort();
  const untilLoose = (app: string) =>
    until(`a loose pod of ${app}, and its replacement`, async () => {
      const isPlaced = (await sandbox.pods(app)).some((pod) => pod.spec.nodeName && !isReady(pod));
      return isPlaced && (await loosePods(sandbox, app))[0];
    });
  /** Lets the apps' pods start until the work ends. */
  async function starting<T>(apps: string[], work: Promise<T>) {
    let ended = false;
    void succeeds(work).then(() => (ended = true));
    await until("the run to end", async () => {
      await Promise.all(apps.map((app) => letStart(sandbox, app)));
      return ended;
    });
    return work;
  }

  it("a release, a scaling or a deletion leaves no pod loose, and costs no replica", async () => {
    const pool = await HandoverPool.create(sandbox, 1);
    const patch = (app: string, spec: object) => sandbox.api.patch(deploymentPath(app), { spec });
    const changes: Record<string, [change: (app: string) => Promise<unknown>, podsAfter: number]> = {
      released: [(app) => patch(app, { template: { metadata: { labels: { version: "2" } } } }), 2],
      grown: [(app) => patch(app, { replicas: 3 }), 3],
      shrunk: [(app) => patch(app, { replicas: 1 }), 1],
      stopped: [(app) => patch(app, { replicas: 0 }), 0],
      deleted: [(app) => sandbox.api.delete(deploymentPath(app), { propagationPolicy: "Background" }), 0],
      awaited: [(app) => sandbox.api.delete(deploymentPath(app), { propagationPolicy: "Foreground" }), 0],
      orphaned: [(app) => sandbox.api.delete(deploymentPath(app), { propagationPolicy: "Orphan" }), 2],
    };
    const apps = Object.keys(changes);
    await startAll(sandbox, ...apps.map((app) => held(app)));
    const verdict = await refereed(sandbox, async () => {
      const run = pool.roll();
      for (const [app, [change]] of Object.entries(changes)) await untilLoose(app).then(() => change(app));
      for (const app of ["released", "stopped", "deleted", "awaited"])
        await until(`no loose pod of ${app}`, async () => (await loosePods(sandbox, app)).length === 0);
      assert.equal((await starting(apps, run)).outcome, "complete");
    });
    await starting(
      apps,
      Promise.all(Object.entries(changes).map(([app, [, pods]]) => sandbox.untilReady(app, pods))),
    );
    assert.deepEqual(
      ["grown", "shrunk"].map((app) => verdictOn(verdict, app).fewestReady),
      [2, 1],
    );
    assert.ok((await sandbox.pods("released")).every(({ metadata }) => metadata.labels?.version === "2"));
  });

  it("a replacement that never starts fails the rollout, which rolls back with no replica lost", async () => {
    const pool = await HandoverPool.create(sandbox, 1);
    await startAll(sandbox, deployment("web", { replicas: 2, failsOnImage: NEW.image }), deployment("fine"));
    const before = await uidsOf("web");
    const verdict = await refereed(sandbox, () =>
      assert.rejects(pool.roll({ recoveryTimeoutMs: 3000, onFailure: "rollback" }), /default\/web/),
    );
    assert.deepEqual([verdictOn(verdict, "web").fewestReady, verdictOn(verdict, "fine").fewestReady], [2, 1]);
    await sandbox.untilReady("web", 2);
    assert.deepEqual([await uidsOf("web"), await kubeletsOf(sandbox)], [before, [OLD.kubelet]]);
  });

  for (const [command, ending] of [
    ["abort", /aborted/],
    ["rollback", /roll/],
  ] as const) {
    it(`noderoll ${command} leaves no pod loose, and costs no replica`, async () => {
      const pool = await HandoverPool.create(sandbox, 1);
      await startAll(sandbox, held("web"));
      const verdict = await refereed(sandbox, async () => {
        const run = assert.rejects(pool.roll(), ending);
        await untilLoose("web");
        await Operator.withKubeconfig(sandbox, pool.name).succeed(command);
        await starting(["web"], run);
      });
      assert.equal(verdictOn(verdict, "web").fewestReady, 2);
      await sandbox.untilReady("web", 2);
      if (command === "rollback") assert.deepEqual(await kubeletsOf(sandbox), [OLD.kubelet]);
    });
  }

  it("after kill -9, status shows the loose pod and repair clears it", async () => {
    const pool = await HandoverPool.create(sandbox, 1);
    const operator = Operator.withKubeconfig(sandbox, pool.name);
    await startAll(sandbox, held("web"));
    const verdict = await refereed(sandbox, async () => {
      const [node] = await sandbox.nodes();
      await sandbox.api.patch(`/api/v1/nodes/${node!.metadata.name}`, {
        metadata: { annotations: { [REPLACE]: "true" } },
      });
      const killed = operator.start("repair");
      const { metadata } = await untilLoose("web");
      killed.child.kill("SIGKILL");
      await killed.done;
      assert.match(
        await operator.succeed("status"),
        RegExp(`loose[^]*${metadata.name}|${metadata.name}.*loose`),
      );
      await until("the Lease to lapse", async () => !(await operator.status())[0]!.run);
      await starting(["web"], operator.succeed("repair"));
    });
    assert.equal(verdictOn(verdict, "web").fewestReady, 2);
    await sandbox.untilReady("web", 2);
  });
});
