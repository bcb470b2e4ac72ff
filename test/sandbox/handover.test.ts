import assert from "node:assert/strict";
import { HANDOVER, HOSTNAME_LABEL, TEMPLATE_HASH_LABEL, ZONE_LABEL } from "../../engine/domain/marks";
import { DEFAULT_SETTINGS } from "../../engine/domain/settings";
import { rolloutPermissions } from "../../engine/preflight/permissions";
import { Mirror } from "../../sandbox/kube/mirror";
import type { Pod } from "../../sandbox/kube/objects";
import {
  deploymentWith,
  enforcePolicyAgainstHandover,
  generationOf,
  HandoverPool,
  service,
  startAll,
  userWith,
  verdictOn,
} from "../support/handover-scene";
import { refereed } from "../support/pool-scenes";
import { budget, deployment, until, useSandbox } from "../support/sandbox";

describe("a rollout by handover, with the real controllers", function () {
  this.timeout(300_000);
  const sandbox = useSandbox();
  afterEach(() => sandbox.reset());

  /** The verdict on a roll that completes, and the apps that had a loose pod. */
  async function rolled(pool: HandoverPool, ...args: Parameters<HandoverPool["roll"]>) {
    const handedOver = new Set<string | undefined>();
    const watch = new Mirror<Pod>(sandbox.api, "/api/v1/pods", ({ metadata }) => {
      if (metadata.labels?.[HANDOVER]) handedOver.add(metadata.labels.app);
    });
    await watch.start();
    const verdict = await refereed(sandbox, async () => {
      assert.equal((await pool.roll(...args)).outcome, "complete");
    }).finally(() => watch.stop());
    return { verdict, handedOver };
  }

  it("never has a replica fewer, or more than maxSurge, moves each pod once and writes no Deployment", async () => {
    const pool = await HandoverPool.create(sandbox, 3);
    const sizes = { web: 36, strict: 3, all: 2, lone: 1, scaled: 2 };
    const apps = Object.entries(sizes);
    await startAll(sandbox, ...apps.map(([name, replicas]) => deployment(name, { replicas })));
    const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "scaled" };
    await sandbox.apply(
      budget("web", { maxUnavailable: 1 }),
      budget("strict", { maxUnavailable: 0 }),
      budget("all", { minAvailable: "100%" }),
      {
        apiVersion: "autoscaling/v2",
        kind: "HorizontalPodAutoscaler",
        metadata: { name: "scaled" },
        spec: { scaleTargetRef, minReplicas: 2, maxReplicas: 2 },
      },
    );
    const { verdict } = await rolled(pool);
    for (const [name, replicas] of apps) {
      const { fewestReady, mostLive, moves, mostMoves } = verdictOn(verdict, name);
      assert.deepEqual(
        [name, fewestReady, moves, mostMoves, await generationOf(sandbox, name)],
        [name, replicas, replicas, 1, 1],
      );
      assert.ok(mostLive <= Math.ceil(replicas * 1.25), `${name} had ${mostLive} pods`);
    }
  });

  it("evicts what cannot run twice, and hands over the rest", async () => {
    const pool = await HandoverPool.create(sandbox, 1, ["a", "b"]);
    const apart = (app: string, topologyKey: string) => {
      const terms = [{ topologyKey, labelSelector: { matchLabels: { app } } }];
      const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } };
      return deployment(app, { replicas: 2, podSpec: { affinity } });
    };
    const underQuota = async (namespace: string, pods: number) => {
      await sandbox.apply(
        { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
        {
          apiVersion: "v1",
          kind: "ResourceQuota",
          metadata: { name: "pods", namespace },
          spec: { hard: { pods } },
        },
      );
      const path = `/api/v1/namespaces/${namespace}/resourcequotas/pods`;
      await until(
        "the quota",
        async () => (await sandbox.api.get<{ status: { used?: object } }>(path)).status.used,
      );
      return deploymentWith(
        namespace,
        { replicas: 3, namespace },
        { strategy: { rollingUpdate: { maxSurge: 3 } } },
      );
    };
    const limited = [await underQuota("full", 3), await underQuota("tight", 4)];
    await startAll(
      sandbox,
      ...limited,
      apart("hosts", HOSTNAME_LABEL),
      apart("zones", ZONE_LABEL),
      deploymentWith("recreated", {}, { strategy: { type: "Recreate" } }),
      deployment("pinned", { replicas: 2 }),
    );
    const [pinned] = await sandbox.pods("pinned");
    await sandbox.apply(
      service("pinned", { [TEMPLATE_HASH_LABEL]: pinned!.metadata.labels![TEMPLATE_HASH_LABEL] }),
    );

    const { verdict, handedOver } = await rolled(pool).finally(() => sandbox.delete(...limited));
    const seen = (app: string) => [verdictOn(verdict, app).fewestReady, verdictOn(verdict, app).mostLive];
    assert.deepEqual(
      Object.fromEntries(
        ["full", "tight", "hosts", "zones", "recreated", "pinned"].map((app) => [app, seen(app)]),
      ),
      {
        full: [2, 3],
        tight: [3, 4],
        hosts: [2, 3],
        zones: [1, 2],
        recreated: [0, 1],
        pinned: [1, 2],
      },
    );
    assert.deepEqual(
      ["zones", "recreated", "pinned"].filter((app) => handedOver.has(app)),
      [],
    );
    assert.equal(verdict.movesPerPod, 1);
  });

  it("stops with the words of a policy that denies the patch, and evicts nothing", async function () {
    const pool = await HandoverPool.create(sandbox, 1);
    await startAll(sandbox, deployment("fixed", { replicas: 2 }));
    if (!(await enforcePolicyAgainstHandover(sandbox, "fixed"))) this.skip();
    const verdict = await refereed(sandbox, () =>
      assert.rejects(pool.roll({ drainTimeoutMs: 2000 }), /labels are fixed[^]*noderoll\/pod-moves: evict/),
    );
    assert.equal(verdictOn(verdict, "fixed").moves, 0);
  });

  it("scales a lone replica up under a role that may not patch pods", async () => {
    const pool = await HandoverPool.create(sandbox, 1);
    await startAll(sandbox, deployment("lone"));
    const settings = { singleReplica: "scale-up", podMoves: undefined } as const;
    const old = await userWith(sandbox, "old", rolloutPermissions([{ ...DEFAULT_SETTINGS, ...settings }]));
    const { verdict, handedOver } = await rolled(pool, settings, old);
    assert.deepEqual([verdictOn(verdict, "lone").fewestReady, handedOver.size], [1, 0]);
    await sandbox.untilReady("lone", 1);
  });
});
