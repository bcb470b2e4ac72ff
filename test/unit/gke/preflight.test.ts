import assert from "node:assert/strict";
import type { container_v1 as v1 } from "@googleapis/container";
import type { Finding } from "../../../engine/domain/findings";
import { documentedRole, PREVIEW_TOKEN } from "../../support/gcp/iam";
import {
  consolePool,
  GKE_ROLE,
  PROJECT,
  terraformPool,
  useFakeGke,
  VERSIONS,
  ZONES,
  type FakeGcp,
} from "../../support/gke";
import { poolOn, type PoolOptions } from "../../support/gke/driver";

const codesOf = (findings: Finding[]) => findings.map(({ code }) => code);
const QUIET = { management: { autoRepair: false, autoUpgrade: false } };
const REMOVAL: PoolOptions = { size: { kind: "fixed", size: 0 }, tuple: undefined };

describe("preflight on GKE", () => {
  let fake: FakeGcp;
  let cluster: v1.Schema$Cluster;
  useFakeGke((started) => ([cluster] = (fake = started).gke.clusters));

  /** With no more than a preview's permissions. */
  const findings = (options: PoolOptions = {}, serverVersion?: string) =>
    poolOn(fake, { env: { GOOGLE_OAUTH_ACCESS_TOKEN: PREVIEW_TOKEN }, ...options }).findings(serverVersion);
  const codes = async (options?: PoolOptions, serverVersion?: string) =>
    codesOf(await findings(options, serverVersion));
  const adopting = { ref: { adopt: "apps" } };
  const upgrading = { ...adopting, version: VERSIONS.new };

  it("finds nothing against a new pool, on a channel or not, nor against its removal", async () => {
    assert.deepEqual(await codes(), []);
    cluster.releaseChannel = { channel: "REGULAR" };
    assert.deepEqual(await codes(), []);
    await poolOn(fake).make();
    assert.deepEqual([await codes(), await codes(REMOVAL)], [[], []]);
  });

  it("refuses Autopilot, and a cluster that does not exist", async () => {
    assert.deepEqual(await codes({ ref: { cluster: "staging" }, groups: [], zones: [] }), [
      "cluster-mismatch",
    ]);
    cluster.autopilot = { enabled: true };
    assert.deepEqual(await codes(), ["fully-managed-cluster"]);
  });

  it("refuses the kubeconfig of another cluster, though its pools have the same names", async () => {
    const nodeOf = ({ name, machines: [vm] }: ReturnType<typeof fake.gke.addPool>) => ({
      name: vm.name,
      health: "ready" as const,
      providerId: `gce://${PROJECT}/${vm.zone}/${vm.name}`,
      labels: { "cloud.google.com/gke-nodepool": name },
    });
    const ours = nodeOf(fake.gke.addPool(consolePool()));
    const theirs = nodeOf(fake.gke.addPool(consolePool(), fake.gke.addCluster({ name: "staging" })));
    const onAws = { ...ours, providerId: "aws:///eu-west-1a/i-1", labels: {} };
    assert.deepEqual(await codes({ nodes: [ours] }), []);
    for (const node of [theirs, onAws])
      assert.deepEqual(await codes({ nodes: [node] }), ["cluster-mismatch"]);
  });

  it("checks the machine type in each zone, and the size of a zone's group", async () => {
    const ref = { nodePool: { config: { machineType: "t2a-standard-4" } } };
    assert.deepEqual(await codes({ ref, zones: ZONES }), ["machine-type-unavailable"]);
    assert.deepEqual(await codes({ size: { kind: "range", min: 0, max: 2000 } }), ["group-too-large"]);
  });

  it("finds the reservation of which a node pool names a block", async () => {
    for (const zone of ZONES)
      fake.compute.others.set(`projects/${PROJECT}/zones/${zone}/reservations/gpus`, {});
    const reservationAffinity = { values: ["gpus/reservationBlocks/gpus-block-0001"] };
    assert.deepEqual(await codes({ ref: { nodePool: { config: { reservationAffinity } } } }), []);
  });

  it("says what it could not check", async () => {
    await poolOn(fake, { revision: "r0" }).make();
    fake.iam.role = documentedRole(["Every rollout"], GKE_ROLE);
    const found = await findings();
    assert.deepEqual(codesOf(found), Array(3).fill("gke-unchecked"));
    assert.match(found[0].message, /not checked: .*container.operations.list/);
  });

  describe("of the version", () => {
    const cases: [string, string | undefined, RegExp | undefined][] = [
      [VERSIONS.older, undefined, undefined],
      [VERSIONS.patched, undefined, /is newer than the control plane's/],
      ["1.34.1-gke.10000000", undefined, /is newer than the control plane's/],
      [VERSIONS.oldest, undefined, /more than 2 minor versions behind/],
      [VERSIONS.withdrawn, undefined, /is not offered for nodes in europe-west1/],
      [VERSIONS.old, "STABLE", /is not offered for nodes in the STABLE channel/],
      [VERSIONS.new, "STABLE", undefined],
    ];
    for (const [version, channel, words] of cases) {
      it(`${words ? "refuses" : "passes"} ${version} on ${channel ?? "no channel"}, as GKE does`, async () => {
        cluster.releaseChannel = { channel };
        const found = await findings({ version });
        assert.deepEqual(codesOf(found), words ? ["version-refused"] : []);
        const made = poolOn(fake, { version }).make();
        if (!words) return void (await made);
        await assert.rejects(made, /Node version/);
        assert.match(found[0].message, words);
      });
    }

    it("judges it against the control plane that this run will leave", async () => {
      assert.deepEqual(await codes({ version: VERSIONS.patched }, VERSIONS.patched), []);
      assert.deepEqual(await codes({ version: VERSIONS.older }, VERSIONS.next), ["version-refused"]);
      assert.deepEqual(await codes({ version: VERSIONS.new }, VERSIONS.old), []);
    });

    it("passes a withdrawn one that needs no new node pool", async () => {
      fake.gke.addPool(terraformPool({ ...QUIET, version: VERSIONS.withdrawn }));
      assert.deepEqual(await codes({ ...adopting, version: VERSIONS.withdrawn }), []);
    });
  });

  describe("of GKE's own work", () => {
    it("warns of auto-upgrade unless an exclusion holds it off", async () => {
      const { stored } = fake.gke.addPool(terraformPool());
      const exclude = (scope: string, endTime: string) => {
        const freeze = { startTime: "2020-01-01T00:00:00Z", endTime, maintenanceExclusionOptions: { scope } };
        cluster.maintenancePolicy = { window: { maintenanceExclusions: { freeze } } };
        return codes(adopting);
      };
      assert.deepEqual(await exclude("NO_MINOR_OR_NODE_UPGRADES", "2099-01-01T00:00:00Z"), []);
      assert.deepEqual(await exclude("NO_MINOR_UPGRADES", "2099-01-01T00:00:00Z"), ["node-auto-upgrade"]);
      assert.deepEqual(await exclude("NO_UPGRADES", "2020-02-01T00:00:00Z"), ["node-auto-upgrade"]);
      stored.maintenancePolicy = { exclusionUntilEndOfSupport: { enabled: true } };
      assert.deepEqual(await codes(adopting), []);
    });

    it("warns of auto-repair and of the pool's other holder only where the run replaces it", async () => {
      fake.gke.addPool(terraformPool({ management: { autoUpgrade: false } }));
      assert.deepEqual(await codes(adopting), []);
      const found = await findings(upgrading);
      assert.deepEqual(codesOf(found), ["adopted-pool-owned", "service-repairs"]);
      assert.match(found[0].fix, /terraform state rm/);
      await poolOn(fake, upgrading).make();
      assert.deepEqual(await codes(upgrading), codesOf(found));
    });

    it("warns that a pool which GKE upgraded goes back", async () => {
      await poolOn(fake).make();
      fake.gke.pools[0].stored.version = VERSIONS.new;
      assert.deepEqual(await codes(), ["node-pool-upgraded"]);
      assert.deepEqual(await codes({ version: VERSIONS.new, revision: "r2" }), []);
    });

    it("warns of that for an adopted one too, if only by a build", async () => {
      fake.gke.addPool(terraformPool({ ...QUIET, version: VERSIONS.old.replace(/\d$/, "1") }));
      assert.deepEqual(await codes(adopting), ["adopted-pool-owned", "node-pool-upgraded"]);
    });

    it("names the config's key where that turns auto-upgrade on", async () => {
      const [{ fix }] = await findings({ ref: { nodePool: { management: { autoUpgrade: true } } } });
      assert.match(fix, /remove nodePool.management.autoUpgrade$/);
    });

    it("blocks where a node pool has been given other zones, whose nodes no run would see", async () => {
      await poolOn(fake).make();
      for (const locations of [ZONES, [ZONES[2]]]) {
        fake.gke.pools[0].stored.locations = locations;
        for (const options of [{}, REMOVAL]) {
          const [{ code, standing, fix }] = await findings(options);
          assert.deepEqual([code, standing], ["provider-pool-missing", true]);
          assert.match(fix, /--node-locations europe-west1-b$/);
        }
      }
    });

    it("blocks while GKE upgrades this pool, and no other", async () => {
      const { operations } = fake.gke;
      const pool = fake.gke.addPool(terraformPool(QUIET));
      operations.hold();
      operations.start({ type: "UPGRADE_NODES", cluster, pool: "apps-2" });
      operations.start({
        type: "UPGRADE_NODES",
        cluster: fake.gke.addCluster({ name: "prod-2" }),
        pool: "apps",
      });
      assert.deepEqual(await codes(adopting), []);
      operations.start({ type: "UPGRADE_NODES", cluster, pool: "apps" });
      assert.deepEqual(await codes({ ...adopting, ...REMOVAL }), ["provider-pool-busy"]);
      operations.release();
      assert.deepEqual(await codes(adopting), []);
      pool.provision();
      assert.deepEqual(await codes(adopting), ["provider-pool-busy"]);
    });
  });

  describe("of an adopted pool", () => {
    const tpu = (tpuTopology: string) => ({
      placementPolicy: { tpuTopology },
      config: { machineType: "ct5p-hightpu-4t" },
    });
    const cases: [string, v1.Schema$NodePool, string][] = [
      ["has another name", { name: "others" }, "provider-pool-missing"],
      ["has a zone more", { locations: ZONES }, "provider-pool-missing"],
      ["lacks a zone", { locations: [ZONES[0]] }, "provider-pool-missing"],
      [
        "is auto-provisioned",
        { autoscaling: { enabled: true, autoprovisioned: true } },
        "node-pool-auto-provisioned",
      ],
      ["Autopilot runs", { autopilotConfig: { enabled: true } }, "fully-managed-cluster"],
      ["queues its machines", { queuedProvisioning: { enabled: true } }, "node-pool-atomic"],
      ["is a TPU slice", tpu("2x2x2"), "node-pool-atomic"],
      [
        "is another pool's",
        { config: { resourceLabels: { "noderoll-owner": "batch-1" } } },
        "node-pool-taken",
      ],
    ];
    for (const [what, differs, code] of cases) {
      it(`blocks one that ${what}`, async () => {
        Object.assign(fake.gke.addPool(terraformPool(QUIET)).stored, differs);
        const [first] = await findings(adopting);
        assert.deepEqual([first.code, first.severity, first.standing], [code, "blocker", true]);
      });
    }

    it("blocks a change of adopt, which would merge two node pools", async () => {
      fake.gke.addPool(terraformPool(QUIET));
      fake.gke.addPool(consolePool({ ...QUIET, locations: ZONES.slice(0, 2) }));
      await poolOn(fake, upgrading).make();
      assert.deepEqual(await codes(upgrading), ["adopted-pool-owned"]);
      assert.deepEqual(await codes({ ...upgrading, ref: { adopt: "default-pool" } }), ["adopt-changed"]);
    });

    it("lets TPUs of a single host roll", async () => {
      Object.assign(fake.gke.addPool(terraformPool(QUIET)).stored, tpu("2x2x1"));
      assert.ok(!(await codes(adopting)).includes("node-pool-atomic"));
    });

    it("finds it at the gate, where no set has an id", async () => {
      fake.gke.addPool(terraformPool(QUIET));
      const { cloud, spec } = poolOn(fake, {
        ...adopting,
        groups: ZONES.slice(0, 2).map((zone) => ({ zone })),
      });
      assert.deepEqual(await cloud.preflight(spec, []), []);
    });
  });

  describe("of quotas", () => {
    it("blocks where the region has no room for the new instance groups beside the old, as GKE does", async () => {
      await poolOn(fake).make();
      const next = { revision: "r2" };
      fake.compute.groupQuota = 4;
      assert.deepEqual(await codes(next), []);
      fake.compute.groupQuota = 3;
      const [found] = await findings(next);
      assert.deepEqual([found.code, found.severity], ["provider-pool-quota", "blocker"]);
      assert.match(
        found.message,
        /2 more instance groups.* 2 of its 3 INSTANCE_GROUP_MANAGERS in europe-west1/,
      );
      await assert.rejects(poolOn(fake, next).make(), /quota/);
      assert.deepEqual([await codes(), await codes(REMOVAL)], [[], []]);
    });

    it("warns where the run takes the cluster past the size that GKE promises its kind", async () => {
      const beside = (length: number) =>
        codes({ nodes: Array.from({ length }, (_, at) => ({ name: `n${at}`, labels: {} })) });
      assert.deepEqual(
        [await beside(998), await beside(999), await beside(1001)],
        [[], ["provider-pool-quota"], []],
      );
      cluster.networkConfig!.datapathProvider = "ADVANCED_DATAPATH";
      assert.deepEqual([await beside(999), await beside(4999)], [[], ["provider-pool-quota"]]);
    });
  });

  describe("of the pod range", () => {
    it("warns where it has no block for the surge", async () => {
      const { stored } = fake.gke.addPool(terraformPool(QUIET));
      stored.networkConfig!.podIpv4RangeUtilization = 511 / 512;
      assert.ok(!(await codes(upgrading)).includes("pod-range-full"));
      stored.networkConfig!.podIpv4RangeUtilization = 1;
      assert.ok((await codes(upgrading)).includes("pod-range-full"));
      assert.deepEqual(await codes(adopting), []);
    });

    it("counts a new pool's nodes, unless GKE may pick another range", async () => {
      cluster.ipAllocationPolicy!.defaultPodIpv4RangeUtilization = 1023 / 1024;
      assert.match((await findings())[0].message, /addresses for 1 more node, and pool workers needs 2/);
      cluster.ipAllocationPolicy!.additionalPodRangesConfig = { podRangeNames: ["more"] };
      assert.deepEqual(await codes(), []);
    });
  });
});
