import assert from "node:assert/strict";
import { once } from "node:events";
import type { container_v1 as v1 } from "@googleapis/container";
import { FakeGcp } from "../../support/gcp";
import { ACCESS_TOKEN, PREVIEW_TOKEN } from "../../support/gcp/iam";
import {
  CLUSTER,
  consolePool,
  fakeGke,
  gcloudPool,
  PROJECT,
  REGION,
  sandboxedPool,
  terraformPool,
  VERSIONS,
  ZONES,
} from "../../support/gke";
import { nodeOf } from "../../support/gke/machines";

type Answer = v1.Schema$Operation & v1.Schema$NodePool & { error?: { status?: string } };

describe("the GKE fake", () => {
  let fake: FakeGcp;
  beforeEach(async () => {
    fake = await fakeGke().start();
    fake.gke.operations.hold();
  });
  afterEach(() => fake.stop());

  async function call(method: string, path: string, body?: object, token = ACCESS_TOKEN): Promise<Answer> {
    const cluster = `${fake.env.GOOGLE_CONTAINER_CUSTOM_ENDPOINT}projects/${PROJECT}/locations/${REGION}/clusters/${CLUSTER}`;
    const headers = { authorization: `Bearer ${token}` };
    return (await fetch(cluster + path, { method, headers, body: JSON.stringify(body) })).json() as Answer;
  }
  const create = (nodePool: object) => call("POST", "/nodePools", { nodePool: { name: "a", ...nodePool } });
  const upgrade = (masterVersion: string) => call("POST", ":updateMaster", { masterVersion });

  it("makes a pool slowly, with GKE's defaults and an empty group in each zone", async () => {
    assert.equal((await create({ initialNodeCount: 0, version: "1.33" })).status, "RUNNING");
    const early = await call("GET", "/nodePools/a");
    assert.deepEqual([early.status, early.instanceGroupUrls], ["PROVISIONING", undefined]);
    assert.equal((await create({})).error?.status, "ALREADY_EXISTS");
    fake.gke.operations.release();
    const pool = await call("GET", "/nodePools/a");
    assert.deepEqual(
      [pool.status, pool.version, pool.locations, pool.config?.machineType, pool.initialNodeCount],
      ["RUNNING", VERSIONS.old, ZONES, "e2-medium", undefined],
    );
    assert.deepEqual([pool.instanceGroupUrls?.length, fake.compute.vms, fake.misuse], [3, [], []]);
  });

  const refused: [object, RegExp][] = [
    [{ name: "a".repeat(41) }, /at most 40/],
    [{ name: "0a" }, /not a valid name/],
    [{ config: { machine: "e2-medium" } }, /Unknown name "machine" at 'nodePool.config'/],
    [{ config: { spot: "yes" } }, /Invalid value at 'nodePool.config.spot'/],
    [{ config: { taints: [{ key: "a", effect: "NoSchedule" }] } }, /TYPE_ENUM/],
    [{ config: { labels: { "node-role.kubernetes.io/web": "" } } }, /not allowed/],
    [{ config: { labels: { "cloud.google.com/gke-nodepool": "b" } } }, /managed by GKE/],
    [{ config: { metadata: { "kube-env": "" } } }, /reserved/],
    [{ config: { diskSizeGb: 50, bootDisk: { sizeGb: 100 } } }, /must match/],
    [{ version: VERSIONS.withdrawn }, /unsupported/],
    [{ version: VERSIONS.patched }, /cannot be greater than master/],
    [{ version: VERSIONS.oldest }, /within two minor versions/],
    [{ networkConfig: { podRange: "none" } }, /does not exist/],
    [{ autoscaling: { enabled: true, maxNodeCount: 1, totalMaxNodeCount: 2 } }, /mutually exclusive/],
  ];
  for (const [pool, message] of refused) {
    it(`refuses ${JSON.stringify(pool)}`, async () => {
      assert.match((await create(pool)).error?.message ?? "", message);
      assert.deepEqual(fake.gke.pools, []);
    });
  }

  it("holds a pool to its cluster's channel, and refuses one on Autopilot", async () => {
    const [cluster] = fake.gke.clusters;
    cluster.releaseChannel = { channel: "STABLE" };
    assert.match((await create({ version: VERSIONS.old })).error?.message ?? "", /unsupported/);
    assert.match(
      (await create({ management: { autoRepair: true } })).error?.message ?? "",
      /^Auto_upgrade cannot/,
    );
    cluster.autopilot = { enabled: true };
    assert.match((await create({})).error?.message ?? "", /Autopilot/);
  });

  it("refuses what it added to a pool, and notes what it ignores", async () => {
    const copy = { ...fake.gke.addPool(sandboxedPool()).describe(), name: "copy" };
    assert.match((await create(copy)).error?.message ?? "", /reserved for gke sandbox/);
    assert.match(fake.misuse.join(), /nodePool.instanceGroupUrls.*nodeImageConfig/);
  });

  it("upgrades a control plane one minor version at a time, and alone", async () => {
    const [cluster] = fake.gke.clusters;
    cluster.currentMasterVersion = VERSIONS.older;
    assert.match((await upgrade(VERSIONS.new)).error?.message ?? "", /more than one minor/);
    assert.match((await upgrade(VERSIONS.oldest)).error?.message ?? "", /earlier minor/);
    await upgrade("1.33");
    assert.equal((await call("GET", "")).status, "RECONCILING");
    assert.equal((await create({})).error?.status, "FAILED_PRECONDITION");
    fake.gke.operations.release();
    assert.equal(cluster.currentMasterVersion, VERSIONS.old);
  });

  it("leaves a pool in ERROR when its operation fails", async () => {
    fake.gke.operations.fail("CREATE_NODE_POOL", "No addresses are left.");
    await create({});
    fake.gke.operations.release();
    const [{ status, error }] = fake.gke.operations.all;
    assert.deepEqual([status, error?.message], ["DONE", "No addresses are left."]);
    assert.equal((await call("GET", "/nodePools/a")).status, "ERROR");
  });

  const rollers: Record<string, () => unknown> = {
    "nodePools.update": () => call("PUT", "/nodePools/a", { nodeVersion: "-" }),
    "clusters.update": () => call("PUT", "", { update: { desiredNodeVersion: "-" } }),
    "nodePools.setSize": () => call("POST", "/nodePools/a:setSize", { nodeCount: 0 }),
    "nodePools.delete": () => call("DELETE", "/nodePools/a"),
    "a new template": () => {
      const [group] = fake.gke.pool("a").groups;
      fake.compute.patchGroup(group, { versions: fake.compute.group(group).versions });
    },
  };
  for (const [name, start] of Object.entries(rollers)) {
    it(`records ${name}, which takes machines away undrained`, async () => {
      const [{ name: machine }] = fake.gke.addPool(
        consolePool({ name: "a", locations: [ZONES[0]] }),
      ).machines;
      await start();
      fake.gke.operations.release();
      assert.deepEqual(
        [fake.gke.rolls.map((it) => it.startsWith(name)), fake.compute.victims],
        [[true], [machine]],
      );
    });
  }

  it("deletes an empty pool with its groups and templates, and records no roll", async () => {
    fake.gke.addPool(terraformPool({ initialNodeCount: 0 }));
    await call("DELETE", "/nodePools/apps");
    fake.gke.operations.release();
    assert.deepEqual(
      [fake.gke.pools, fake.gke.rolls, fake.compute.groups.size, fake.compute.templates.size],
      [[], [], 0, 0],
    );
  });

  it("boots nodes with GKE's labels, taints and version", async () => {
    fake.gke.addPool(gcloudPool());
    const [vm] = await once(fake.compute, "boot");
    const { labels = {}, taints, kubelet, allocatable } = nodeOf(vm, fake.compute);
    assert.deepEqual(
      [labels["cloud.google.com/gke-nodepool"], labels["cloud.google.com/gke-spot"], kubelet, allocatable],
      ["gpus", "true", `v${VERSIONS.old}`, { "nvidia.com/gpu": "2" }],
    );
    assert.deepEqual(
      taints?.map(({ key }) => key),
      ["dedicated", "nvidia.com/gpu"],
    );
  });

  it("throttles with a 429, and can lose the answer to a call that it carried out", async () => {
    fake.inject("throttle");
    assert.equal((await create({})).error?.code, 429);
    fake.inject("lose-answer");
    await assert.rejects(create({}));
    assert.equal(fake.gke.pools.length, 1);
  });

  it("grants a preview no change, and the role of `cloud: gcp` nothing of GKE", async () => {
    assert.equal((await call("DELETE", "/nodePools/a", undefined, PREVIEW_TOKEN)).error?.code, 403);
    fake.stop();
    fake = await new FakeGcp().start();
    assert.equal((await call("GET", "")).error?.status, "PERMISSION_DENIED");
    assert.match(fake.misuse.join(), /gcp.yaml does not grant a run container.clusters.get/);
  });
});
