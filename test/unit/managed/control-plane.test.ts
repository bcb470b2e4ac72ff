import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { withCluster } from "../../../providers/connections";
import { managedControlPlane as provider } from "../../../providers/managed-control-plane";
import { UNKNOWN } from "../../../providers/unknowns";
import { FakeAws, REGION, setVariables } from "../../support/aws";
import { CLUSTER } from "../../support/eks";
import { stageNodeGroup } from "../../support/eks/staging";
import * as gke from "../../support/gke";
import { type MockServer, reply, useMockServer } from "../kubernetes/mock-server";
import { diffOf } from "../preflight/support";
import { preview, STORED, up, useVariables } from "./support";

const SYSTEM = "/api/v1/namespaces/noderoll-system";

describe("a managed control plane", () => {
  let server: MockServer;
  let cluster: { kubeconfig: string };
  let metrics: string | 403;

  useVariables();
  afterEach(() => withCluster(cluster, async () => {}, { close: true }));
  useMockServer((it) => {
    server = it;
    cluster = { kubeconfig: server.writeKubeconfig() };
    metrics = "process_start_time_seconds 1.7e+09\n";
    server.intercept = ({ path }, response) =>
      path === "/metrics" && (metrics === 403 ? reply(response, 403) : response.end(metrics));
  });

  describe("on EKS", () => {
    let aws: FakeAws;
    const inputs = (version = "1.34", changes: object = {}) => ({
      ...STORED,
      cluster,
      cloud: { kind: "eks", region: REGION, cluster: CLUSTER },
      version,
      ...changes,
    });
    const requests = () =>
      aws.callsOf("UpdateClusterVersion").map(({ params }) => [params.version, params.force]);

    beforeEach(async () => {
      aws = await FakeAws.start("eks");
      aws.eks.operations.durationMs = 0;
      aws.eks.cluster.version = "1.33";
      setVariables(aws.env);
    });
    afterEach(() => aws.close());

    it("is previewed, upgraded once, and left as it is by a delete", async () => {
      const { checked, plan, printed, refusal } = await preview(provider, inputs());
      assert.deepEqual(
        [checked.resulting, plan?.verdict, plan?.findings, refusal],
        ["1.34", "ready", [], undefined],
      );
      assert.match(
        printed,
        /^control plane of prod: 1.33 -> 1.34, before the pools; noderoll cannot undo it$/,
      );
      assert.deepEqual(requests(), []);

      const { state } = await up(provider, inputs());
      assert.deepEqual([state.resulting, aws.eks.cluster.version], ["1.34", "1.34"]);
      assert.equal((await up(provider, inputs(), state)).changed, false);
      await provider.delete("id", state);
      assert.deepEqual(requests(), [["1.34", undefined]]);
    });

    it("waits for a cluster that the stack follows, unless its version is urgent", async () => {
      const follows = [{ cluster: { kubeconfig: join(server.dir, "missing") }, bakeMs: 0 }];
      const waiting = await up(provider, inputs("1.34", { follows, skipFollowsFor: ["1.33"] }));
      assert.match(
        waiting.printed,
        /follows-control-plane: .* stays on 1.33, since cluster \S+ cannot be read/,
      );
      assert.deepEqual([waiting.state.resulting, waiting.state.outcome, requests()], ["1.33", "waiting", []]);
      const { checked } = await preview(provider, inputs("1.34", { follows }), waiting.state);
      assert.equal(checked.outcome, "waiting");
      const held = await up(provider, inputs("1.34", { follows, hold: true }), waiting.state);
      assert.equal(held.state.outcome, "held");
      const urgent = await up(provider, inputs("1.34", { follows, skipFollowsFor: ["1.34"] }), waiting.state);
      assert.match(urgent.printed, /warning follows-skipped/);
      assert.deepEqual([urgent.state.outcome, aws.eks.cluster.version], ["complete", "1.34"]);
    });

    it("is never taken back, though EKS would do that", async () => {
      const { state } = await up(provider, inputs());
      assert.equal((await preview(provider, inputs("1.33"), state)).checked.resulting, "1.34");
      const reverted = await up(provider, inputs("1.33"), state);
      assert.match(reverted.printed, /^warning control-plane-ahead: .* runs 1.34/);
      assert.deepEqual([reverted.state.resulting, requests().length], ["1.34", 1]);
    });

    it("is upgraded again where only the service shows the need", async () => {
      const { state } = await up(provider, inputs());
      aws.eks.cluster.version = "1.33";
      assert.equal((await up(provider, inputs(), state)).changed, true);
      assert.equal(aws.eks.cluster.version, "1.34");
    });

    it("stays as it is under a hold, and shows as no change", async () => {
      aws.eks.cluster.addInsight();
      const held = inputs("1.34", { hold: true });
      const { state, printed } = await up(provider, held);
      assert.match(printed, /^warning control-plane-held: .* stays on 1.33/);
      assert.deepEqual([state.resulting, state.outcome, requests()], ["1.33", "held", []]);
      const { checked } = await preview(provider, held, state);
      assert.deepEqual([checked.resulting, checked.outcome], ["1.33", "held"]);
      assert.equal((await up(provider, held, state)).changed, false);
      aws.eks.cluster.version = "1.34";
      assert.equal((await up(provider, held, state)).state.outcome, "complete");
    });

    it("is planned outside its window, and upgraded only inside it", async () => {
      const during = (schedule: string) =>
        inputs("1.34", { windows: [{ schedule, durationMs: 120_000, timeZone: "UTC" }] });
      const closed = during(`0 ${(new Date().getUTCHours() + 12) % 24} * * *`);
      const { checked, codes } = await preview(provider, closed);
      assert.deepEqual([checked.resulting, codes], ["1.34", ["warning window-closed"]]);
      const { state } = await up(provider, closed);
      assert.deepEqual([state.resulting, state.outcome, requests()], ["1.33", "incomplete", []]);
      const { outcome } = (await up(provider, during("* * * * *"), state)).state;
      assert.deepEqual([outcome, aws.eks.cluster.version], ["complete", "1.34"]);
    });

    const oldNode = { metadata: { name: "a" }, status: { nodeInfo: { kubeletVersion: "v1.30.2-eks-1" } } };
    const oldProxy = {
      metadata: { namespace: "kube-system", name: "kube-proxy" },
      spec: {
        template: { spec: { containers: [{ name: "kube-proxy", image: "kube-proxy:v1.30.0-eksbuild.3" }] } },
      },
    };
    function putJournal(revision: string) {
      const { spec } = diffOf({});
      const journal = JSON.stringify({
        format: 1,
        spec,
        ledgers: {},
        run: { revision, startedAt: 1, displaced: {} },
      });
      server.put(`${SYSTEM}/configmaps`, { metadata: { name: `pool-${spec.name}` }, data: { journal } });
    }
    const nodeGroup = () => stageNodeGroup(aws.eks, "console", "ng");

    const BLOCKED: [what: string, code: string, stage: () => unknown, version?: string][] = [
      ["two minors", "minor-skipped", () => {}, "1.35"],
      ["a version that EKS lacks", "version-not-offered", () => (aws.eks.cluster.version = "1.35"), "1.36"],
      ["Auto Mode", "fully-managed-cluster", () => (aws.eks.cluster.autoMode = true)],
      ["an old kubelet", "version-skew", () => server.put("/api/v1/nodes", oldNode)],
      ["an old kube-proxy", "version-skew", () => server.put("/apis/apps/v1/daemonsets", oldProxy)],
      ["an old node group", "provider-pool-behind", () => (nodeGroup().record.version = "1.32")],
      ["EKS's roller", "provider-pool-busy", () => (nodeGroup().record.status = "UPDATING")],
      ["a pool in mid-rollout", "rollout-unfinished", () => putJournal("abc")],
      ["an insight in error", "upgrade-insight", () => aws.eks.cluster.addInsight()],
    ];
    for (const [what, code, stage, version] of BLOCKED) {
      it(`is blocked by ${what}, in a preview and in an update`, async () => {
        stage();
        const { codes, refusal } = await preview(provider, inputs(version));
        assert.deepEqual(codes, [`blocker ${code}`]);
        assert.match(refusal!, /^the update of the control plane of prod is blocked/);
        await assert.rejects(up(provider, inputs(version)), new RegExp(`blocker ${code}`));
        assert.deepEqual(requests(), []);
      });
    }

    it("is not blocked by a current node group, a repair, or an insight of a later version", async () => {
      nodeGroup();
      putJournal("");
      aws.eks.cluster.addInsight({ kubernetesVersion: "1.35" });
      aws.eks.cluster.addInsight({ insightStatus: { status: "PASSING" } });
      assert.deepEqual((await preview(provider, inputs())).codes, []);
    });

    it("is checked once more just before the call", async () => {
      const late = () => (aws.eks.cluster.autoMode = true);
      await assert.rejects(up(provider, inputs(), undefined, late), /fully-managed-cluster/);
      assert.deepEqual(requests(), []);
    });

    it("is forced only once every insight in error is ignored", async () => {
      const ids = [1, 2].map(() => aws.eks.cluster.addInsight().id);
      const entries = ids.map((id) => ({ code: "upgrade-insight", object: `Insight/${id}` }));
      const ignoring = (ignoreEntries: object[]) => inputs("1.34", { policy: { ignore: [], ignoreEntries } });
      await assert.rejects(up(provider, ignoring(entries.slice(1))), new RegExp(`--id ${ids[0]}`));
      await up(provider, ignoring(entries));
      assert.deepEqual(requests(), [["1.34", true]]);
    });

    it("warns of an insight's warning, which blockOn raises and ignoring does not force", async () => {
      aws.eks.cluster.addInsight({ insightStatus: { status: "WARNING" } });
      const code = "upgrade-insight-warning";
      const under = (policy: object) => inputs("1.34", { policy: { ignore: [], ...policy } });
      assert.deepEqual((await preview(provider, inputs())).codes, [`warning ${code}`]);
      assert.deepEqual((await preview(provider, under({ blockOn: [code] }))).codes, [`blocker ${code}`]);
      await up(provider, under({ ignore: [code, "upgrade-insight"] }));
      assert.deepEqual(requests(), [["1.34", undefined]]);
    });

    it("says what it may not check, and fails in EKS's words where that mattered", async () => {
      aws.eks.cluster.addInsight();
      aws.role.revoke("eks:ListInsights");
      aws.role.revoke("eks:DescribeClusterVersions");
      metrics = 403;
      assert.deepEqual((await preview(provider, inputs())).codes, [
        "warning upgrade-unchecked",
        "warning upgrade-unchecked",
        "warning readiness-unchecked",
      ]);
      await assert.rejects(up(provider, inputs()), /insights in ERROR status/);
    });

    it("warns of requests to an API that this very release removes", async () => {
      metrics = ["1.34", "1.35"]
        .map(
          (it) =>
            `apiserver_requested_deprecated_apis{group="g",removed_release="${it}",resource="r${it}",version="v1"} 1\n`,
        )
        .join("");
      const { plan } = await preview(provider, inputs());
      assert.deepEqual(
        plan?.findings.map(({ code, objects }) => [code, ...objects]),
        [["removed-api", "API/g/v1/r1.34"]],
      );
    });

    for (const statusLags of [false, true]) {
      it(`waits for a killed run's update${statusLags ? ", though the status lags" : ""}`, async () => {
        aws.eks.statusLags = statusLags;
        aws.eks.operations.durationMs = 300;
        aws.eks.cluster.updateVersion("1.34");
        assert.equal((await up(provider, inputs())).state.resulting, "1.34");
        assert.deepEqual(
          aws.eks.cluster.updates.map(({ status }) => status),
          ["Successful"],
        );
      });
    }

    it("does not judge an update that is in progress", async () => {
      aws.eks.operations.hold("UpdateClusterVersion");
      aws.eks.cluster.updateVersion("1.34");
      aws.eks.cluster.addInsight();
      const { plan } = await preview(provider, inputs());
      assert.deepEqual(
        [plan?.verdict, plan?.changes],
        ["ready", [{ from: "1.33", to: "1.34", underway: true }]],
      );
    });

    it("makes one update where the answer is lost", async () => {
      aws.inject("lose-answer", "UpdateClusterVersion");
      await up(provider, inputs());
      assert.deepEqual([aws.eks.cluster.version, requests().length], ["1.34", 1]);
    });

    it("fails in EKS's words", async () => {
      aws.eks.operations.fail("UpdateClusterVersion", "IpNotAvailable", "subnet-1 is full");
      await assert.rejects(up(provider, inputs()), /failed: IpNotAvailable: subnet-1 is full/);
    });

    it("is held to a reviewed plan", async () => {
      const file = join(server.dir, "plan.json");
      const review = (managed?: unknown[]) =>
        writeFileSync(file, JSON.stringify({ format: 1, pools: [], managed }));
      const { plan } = await preview(provider, inputs());
      setVariables({ NODEROLL_REVIEWED_PLAN: file });
      for (const other of [
        undefined,
        [{ ...plan, cluster: "test" }],
        [{ ...plan, changes: [{ to: "1.35" }] }],
      ]) {
        review(other);
        await assert.rejects(
          up(provider, inputs()),
          /would go to 1.34, which the reviewed plan does not show/,
        );
      }
      review([plan]);
      await up(provider, inputs());
      assert.equal(requests().length, 1);
    });

    it("is planned later where the run may yet make its cluster", async () => {
      const named = (name: string) => inputs("1.34", { cloud: { ...inputs().cloud, cluster: name } });
      for (const name of [UNKNOWN, "new"]) {
        const { codes, checked } = await preview(provider, named(name));
        assert.deepEqual([codes, checked.resulting], [["warning not-planned"], UNKNOWN]);
      }
      await assert.rejects(up(provider, named("new")), /there is no EKS cluster new in eu-west-1/);
    });
  });

  describe("on GKE", () => {
    const { VERSIONS } = gke;
    let fake: gke.FakeGcp;
    const master = () => fake.gke.clusters[0];
    const upgrades = () =>
      fake.gke.operations.all.filter((it) => it.operationType === "UPGRADE_MASTER").length;
    const inputs = (version: string = VERSIONS.new) => ({
      ...STORED,
      cluster,
      cloud: { kind: "gke", project: gke.PROJECT, location: gke.REGION, cluster: gke.CLUSTER },
      version,
    });
    const codesFor = async (version?: string) => (await preview(provider, inputs(version))).codes;

    gke.useFakeGke(
      (it) => {
        fake = it;
        fake.gke.operations.durationMs = 0;
        setVariables(fake.env);
      },
      { currentMasterVersion: VERSIONS.old },
    );

    it("upgrades the master alone, by a minor and then by a patch", async () => {
      const pool = fake.gke.addPool(gke.terraformPool({ version: VERSIONS.older }));
      const { state } = await up(provider, inputs());
      await up(provider, inputs(VERSIONS.patched), state);
      assert.deepEqual(
        [master().currentMasterVersion, pool.describe().version],
        [VERSIONS.patched, VERSIONS.older],
      );
    });

    it("takes GKE's own patch as no change, and its own minor as one that the pools must hear of", async () => {
      const { state } = await up(provider, inputs("1.33.4-gke.999"));
      master().currentMasterVersion = "1.33.5-gke.1";
      assert.equal((await up(provider, inputs("1.33.4-gke.999"), state)).changed, false);
      master().currentMasterVersion = VERSIONS.new;
      assert.equal((await up(provider, inputs("1.33.4-gke.999"), state)).state.resulting, VERSIONS.new);
      assert.equal(upgrades(), 0);
    });

    it("is blocked by a version that its channel lacks", async () => {
      assert.deepEqual(await codesFor("1.34.2-gke.1"), ["blocker version-not-offered"]);
      master().releaseChannel = { channel: "STABLE" };
      assert.deepEqual(await codesFor(), ["blocker version-not-offered"]);
      master().currentMasterVersion = VERSIONS.new;
      master().releaseChannel = { channel: "RAPID" };
      assert.deepEqual(await codesFor(VERSIONS.next), []);
    });

    it("is blocked by Autopilot, a pool three minors behind, and GKE's roller", async () => {
      master().autopilot = { enabled: true };
      const { name } = fake.gke.addPool(gke.terraformPool({ version: VERSIONS.oldest })).describe();
      fake.gke.operations.hold();
      fake.gke.operations.start({ type: "UPGRADE_NODES", cluster: master(), pool: name! });
      assert.deepEqual(await codesFor(), [
        "blocker fully-managed-cluster",
        "blocker provider-pool-busy",
        "blocker provider-pool-behind",
      ]);
    });

    it("waits for a killed run's operation", async () => {
      fake.gke.operations.durationMs = 200;
      fake.gke.upgradeMaster(master(), VERSIONS.new);
      assert.equal((await up(provider, inputs())).state.resulting, VERSIONS.new);
      assert.deepEqual([upgrades(), fake.gke.operations.refusals], [1, 0]);
    });

    it("waits its turn behind another operation", async () => {
      const { operations } = fake.gke;
      operations.hold("UPDATE_CLUSTER");
      operations.start({ type: "UPDATE_CLUSTER", cluster: master() });
      const watch = setInterval(() => operations.refusals > 0 && operations.release(), 5);
      await up(provider, inputs()).finally(() => clearInterval(watch));
      assert.deepEqual([master().currentMasterVersion, operations.refusals], [VERSIONS.new, 1]);
    });

    it("fails in GKE's words", async () => {
      fake.gke.operations.fail("UPGRADE_MASTER", "a webhook does not answer");
      await assert.rejects(up(provider, inputs()), /failed: a webhook does not answer/);
    });
  });
});
