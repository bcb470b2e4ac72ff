import assert from "node:assert/strict";
import { MANAGED_CONTROL_PLANE } from "../../../engine/domain/progress";
import { managedAddons as provider } from "../../../providers/managed-addons";
import { UNKNOWN } from "../../../providers/unknowns";
import { FakeAws, REGION, setVariables } from "../../support/aws";
import { CLUSTER, NODE_ROLE } from "../../support/eks";
import { preview, STORED, up, useVariables } from "./support";

const OLD = { "kube-proxy": "v1.33.3-eksbuild.4", coredns: "v1.12.1-eksbuild.2" };
const NEW = { "kube-proxy": "v1.34.0-eksbuild.2", coredns: "v1.13.1-eksbuild.1" };

describe("EKS's managed add-ons", () => {
  let aws: FakeAws;
  const inputs = (addons: Record<string, string> = NEW, changes: object = {}) => ({
    ...STORED,
    cloud: { kind: "eks", region: REGION, cluster: CLUSTER },
    addons: Object.entries(addons).map(([name, version]) => ({ name, version })),
    __pools: [{ pool: "web", outcome: "complete" }],
    ...changes,
  });
  const addon = (name: string) => aws.eks.cluster.addons.get(name);
  const versions = () =>
    Object.fromEntries(Object.keys(OLD).map((it) => [it, addon(it).record.addonVersion]));
  const updated = () => aws.callsOf("UpdateAddon").map(({ params }) => params.addonName);

  useVariables();
  beforeEach(async () => {
    aws = await FakeAws.start("eks");
    aws.eks.operations.durationMs = 0;
    setVariables(aws.env);
    for (const [name, version] of Object.entries(OLD)) aws.eks.cluster.addons.stage(name, version);
  });
  afterEach(() => aws.close());

  it("go to their pins in order, and keep their configuration, which reaches no state", async () => {
    const own = { configurationValues: '{"token":"hunter2"}', serviceAccountRoleArn: NODE_ROLE };
    Object.assign(addon("coredns").record, own);
    addon("coredns").edited = true;
    const { state, printed } = await up(provider, inputs());
    assert.deepEqual(
      [updated(), versions(), addon("coredns").edited],
      [["kube-proxy", "coredns"], NEW, true],
    );
    const { configurationValues, serviceAccountRoleArn, podIdentityAssociations } =
      aws.callsOf("UpdateAddon")[1].params;
    assert.deepEqual(
      [{ configurationValues, serviceAccountRoleArn }, podIdentityAssociations],
      [own, undefined],
    );
    assert.doesNotMatch(JSON.stringify(state) + printed, /hunter2/);
  });

  it("are set again after a drift, and run on once they leave the list", async () => {
    const { state } = await up(provider, inputs());
    assert.equal((await up(provider, inputs(), state)).changed, false);
    addon("coredns").record.addonVersion = OLD.coredns;
    await up(provider, inputs(), state);
    await provider.delete("id", (await up(provider, inputs({}), state)).state);
    assert.deepEqual([updated().length, versions()], [3, NEW]);
  });

  it("are previewed against the control plane's coming version", async () => {
    aws.eks.cluster.version = "1.33";
    const unknown = { __pools: [{ pool: UNKNOWN, outcome: UNKNOWN }] };
    const { plan, printed } = await preview(
      provider,
      inputs(NEW, { ...unknown, controlPlaneVersion: "1.34" }),
    );
    assert.deepEqual([plan?.verdict, plan?.findings, updated()], ["ready", [], []]);
    assert.match(printed, /kube-proxy v1.33.3-eksbuild.4 -> v1.34.0-eksbuild.2, coredns .*, after the pools/);
    assert.deepEqual((await preview(provider, inputs(NEW, unknown))).codes, [
      "blocker version-not-offered",
      "blocker version-skew",
      "blocker version-not-offered",
    ]);
  });

  it("block an upgrade of the control plane that would leave a pin behind", async () => {
    const { refusal } = await preview(provider, inputs(OLD, { controlPlaneVersion: "1.35" }));
    assert.match(
      refusal!,
      /does not offer v1.12.1-eksbuild.2 for add-on coredns on Kubernetes 1.35\n.*one of v1.13.1/,
    );
  });

  it("say so where one is not installed, before any changes", async () => {
    const pins = { ...NEW, "vpc-cni": "v1.20.4-eksbuild.1" };
    await assert.rejects(up(provider, inputs(pins)), /add-on vpc-cni of EKS cluster prod is not installed/);
    assert.deepEqual(updated(), []);
  });

  it("stay behind a control plane that waits for a ring, and claim no hold on it", async () => {
    const { printed } = await up(
      provider,
      inputs(NEW, { __pools: [{ pool: MANAGED_CONTROL_PLANE, outcome: "waiting" }] }),
    );
    assert.match(printed, /while the control plane waits for an earlier ring/);
    assert.deepEqual(updated(), []);
  });

  for (const outcome of ["held", "incomplete"]) {
    it(`wait while a pool is ${outcome}, and follow in a later run`, async () => {
      const { state, printed } = await up(provider, inputs(NEW, { __pools: [{ pool: "web", outcome }] }));
      assert.match(
        printed,
        new RegExp(`coredns .* stays on v1.12.1-eksbuild.2 while pool web is ${outcome}`),
      );
      assert.deepEqual(updated(), []);
      await up(provider, inputs(), state);
      assert.deepEqual(versions(), NEW);
    });
  }

  it("stop at a failed update, which the next run tries again even if EKS shows its version", async () => {
    aws.eks.operations.fail("UpdateAddon", "AdmissionRequestDenied", "a webhook refused");
    await assert.rejects(
      up(provider, inputs()),
      /kube-proxy .* failed: AdmissionRequestDenied: a webhook refused/,
    );
    assert.deepEqual(updated(), ["kube-proxy"]);
    addon("kube-proxy").record.addonVersion = NEW["kube-proxy"];
    await up(provider, inputs());
    assert.deepEqual(updated(), ["kube-proxy", "kube-proxy", "coredns"]);
  });

  it("do not go on past one that is degraded on its pin", async () => {
    const health = { issues: [{ code: "InsufficientNumberOfReplicas", message: "0 of 2 are ready" }] };
    aws.eks.cluster.addons.stage("kube-proxy", NEW["kube-proxy"], { status: "DEGRADED", health });
    assert.deepEqual((await preview(provider, inputs())).codes, ["warning addon-degraded"]);
    await assert.rejects(up(provider, inputs()), /blocker addon-degraded: .*0 of 2 are ready/);
    assert.deepEqual(updated(), []);
  });

  it("wait for a killed run's update", async () => {
    aws.eks.operations.durationMs = 200;
    aws.eks.cluster.addons.update("coredns", { addonVersion: NEW.coredns });
    await up(provider, inputs({ coredns: NEW.coredns }));
    assert.deepEqual([updated(), versions().coredns], [[], NEW.coredns]);
  });
});
