import assert from "node:assert/strict";
import { rulesOf } from "../../../cli/bump";
import type { StoredRecord } from "../../../engine/domain/objects";
import { ACCOUNT, daysAgo, FakeAws, OTHER_ACCOUNT, REGION } from "../../support/aws";
import { al2023, useAws } from "./clouds";
import { useScratch } from "./support";

describe("bump: images on AWS", () => {
  const project = useScratch();
  let aws: FakeAws;
  const publish = useAws("aws", (started) => (aws = started));
  const stack = (name: string, version: object, more = {}) =>
    project.stack(name, {
      cloud: "aws",
      "aws:region": REGION,
      version: { kubelet: "1.34.3", ...version },
      ...more,
    });
  const start = (version = {}, more = {}) =>
    stack("dev", { image: publish(al2023("20260801")), ...version }, more);

  it("takes the newest of its own line, with that image's kubelet and runtime", async () => {
    start({ kubelet: "v1.34.3", kubeProxy: "1.34.3", runtime: "containerd://2.1.4" });
    publish(al2023("20260808"));
    const wanted = publish(al2023("20260815"), {
      kubelet: "1.34.5",
      containerd: "2.1.6-1.eks.amzn2023.0.1",
    });
    const later = { kubelet: "1.34.5" };
    publish(al2023("20260816"), { ...later, ImageOwnerId: OTHER_ACCOUNT });
    publish(al2023("20260817"), { ...later, DeprecationTime: daysAgo(1) });
    publish(al2023("20260818"), { ...later, ImageState: "pending" });
    publish(al2023("20260819", { kind: "x86_64-nvidia" }), later);
    publish(al2023("20260820", { kind: "arm64-standard" }), later);
    publish(al2023("20260821", { minor: "1.35" }), { kubelet: "1.35.1" });
    publish(al2023("20260822"), { ...later, days: 2 });
    const { to, said } = await project.one();
    assert.deepEqual(to, {
      kubelet: "v1.34.5",
      kubeProxy: "1.34.5",
      runtime: "containerd://2.1.6",
      image: wanted,
    });
    assert.match(said, /^\S+v20260822 is too young until \S+$/);
  });

  it("says so where the image does not name its runtime, and leaves a kube-proxy that was set apart", async () => {
    start({ runtime: "containerd://2.1.4", kubeProxy: "1.34.0" });
    publish(al2023("20260808"), { kubelet: "1.34.4" });
    const { to, said } = await project.one();
    assert.deepEqual([to.kubelet, to.runtime, to.kubeProxy], ["1.34.4", "containerd://2.1.4", "1.34.0"]);
    assert.match(said, /kubeProxy stays 1.34.0.*\n.*does not say which runtime/);
  });

  it("takes no older build, kubelet or runtime", async () => {
    start({ runtime: "containerd://2.1.4" });
    publish(al2023("20260725"), { days: 4 });
    publish(al2023("20260808"), { kubelet: "1.34.2" });
    publish(al2023("20260815"), { containerd: "1.7.27" });
    const { outcome, said } = await project.one();
    assert.equal(outcome, "unchanged");
    assert.match(said, /older runtime, containerd:\/\/1.7.27\n.*older kubelet, 1.34.2/);
  });

  it("crosses one minor version when asked, and never back", async () => {
    start({ kubeProxy: "1.34.0" });
    const next = publish(al2023("20260801", { minor: "1.35" }), { kubelet: "1.35.1" });
    assert.equal((await project.one()).outcome, "unchanged");
    const { to, said } = await project.one({ minor: "1.35" });
    assert.deepEqual(to, { kubelet: "1.35.1", kubeProxy: "1.35.1", image: next });
    assert.match(said, /control plane must run 1.35 before/);
    assert.match(
      (await project.one({ minor: "1.36" })).error ?? "",
      /one minor version at a time: use --minor 1.35/,
    );
    assert.equal((await project.one({ minor: "1.33" })).outcome, "skipped");
  });

  it("does not guess Bottlerocket's kubelet", async () => {
    const name = (variant: string, release: string) =>
      `bottlerocket-aws-k8s-${variant}-aarch64-v${release}-0a1b2c3d`;
    stack("dev", { image: publish(name("1.34", "1.9.0")) });
    const wanted = publish(name("1.34", "1.10.0"));
    publish(name("1.34-nvidia", "1.11.0"));
    const next = publish(name("1.35", "1.10.0"));
    const { to, said } = await project.one();
    assert.deepEqual(to, { kubelet: "1.34.3", image: wanted });
    assert.match(said, /does not say which kubelet it holds/);
    const crossing = await project.one({ minor: "1.35" });
    assert.equal(crossing.outcome, "unchanged");
    assert.match(crossing.said, /--minor 1.35.PATCH/);
    const told = await project.one(rulesOf({ minAge: "3d", minor: "1.35.2" }));
    assert.deepEqual(told.to, { kubelet: "1.35.2", image: next });
  });

  it("follows the date in any other name, but not to the owner's deprecated image", async () => {
    const own = (name: string, more = {}) =>
      publish(`ubuntu-24.04-${name}`, { ImageOwnerId: ACCOUNT, ...more });
    stack("dev", { image: own("20260601") }, { aws: { bootstrap: { type: "kubeadm" } } });
    const wanted = own("20260601.1");
    own("20260701-debug");
    own("20260801", { DeprecationTime: daysAgo(1) });
    const { to, said } = await project.one();
    assert.deepEqual([to, said], [{ kubelet: "1.34.3", image: wanted }, ""]);
    stack("dev", { image: own("golden") });
    assert.match((await project.one()).said, /has no date by which/);
  });

  it("goes by the time in a name, however that is written", async () => {
    const own = (stamp: string) => publish(`ubuntu-${stamp}`, { ImageOwnerId: ACCOUNT });
    stack("dev", { image: own("2026-06-01") });
    for (const older of ["20260101", "202605011200", "1770000000"]) own(older);
    assert.equal((await project.one()).outcome, "unchanged");
    own("1782864000");
    const wanted = own("20260702");
    assert.equal((await project.one()).to.image, wanted);
  });

  it("asks as the stack's role, and fails only the stack whose image or region is wrong", async () => {
    start({}, { "aws:assumeRoles": JSON.stringify([{ roleArn: `arn:aws:iam::${ACCOUNT}:role/reader` }]) });
    publish(al2023("20260808"));
    assert.equal((await project.one()).outcome, "bumped");
    assert.deepEqual([...new Set(aws.callsOf("DescribeImages").map(({ key }) => key))], ["role-reader"]);
    stack("gone", { image: "ami-0000ffff" });
    stack("nowhere", { image: "ami-0000ffff" }, { "aws:region": undefined });
    const { stacks, files } = await project.bump();
    assert.deepEqual(files, ["Pulumi.dev.yaml"]);
    assert.match(stacks[1].error ?? "", /^pool web: image ami-0000ffff is not available/);
    assert.match(stacks[2].error ?? "", /set aws:region/);
  });

  describe("in a fleet", () => {
    const arm = { kind: "arm64-standard" };
    const names = async (order = {}) =>
      (await project.bump({ dryRun: true, ...order })).stacks.map(({ pools }) =>
        pools[0].image?.name.slice(-4),
      );
    beforeEach(() => {
      const contexts = ["dev", "prod", "staging"];
      const clusters = contexts.map((name, at) => ({
        name,
        cluster: { server: `https://127.0.0.1:${at + 1}` },
      }));
      project.write(
        "kubeconfig",
        JSON.stringify({
          clusters,
          contexts: contexts.map((name) => ({ name, context: { cluster: name } })),
        }),
      );
      stack("dev", { image: publish(al2023("20260801", arm)) });
      stack(
        "prod",
        { image: publish(al2023("20260801")) },
        { follows: [{ cluster: project.cluster("dev") }] },
      );
      for (const day of ["20260808", "20260815"]) for (const kind of [arm, {}]) publish(al2023(day, kind));
    });

    it("waits with a build that only some can have yet", async () => {
      publish(al2023("20260822", arm));
      assert.deepEqual(await names(), ["0815", "0815"]);
      assert.match((await project.one()).said, /v20260822 waits until prod\/web can take it too/);
      assert.deepEqual(await names({ stacks: ["dev"] }), ["0822"]);
      assert.match((await project.one({ stacks: ["prod"] })).said, /follows stack dev, which was not bumped/);
    });

    it("says when there is no build for all", async () => {
      stack("dev", { image: publish(al2023("20260822", arm)) });
      publish(al2023("20260829", arm));
      assert.deepEqual(await names(), ["0829", "0815"]);
      assert.match((await project.one()).said, /not on the same build as prod\/web/);
    });

    it("says when the ring before it is not set to its new version", async () => {
      const warnings = async () => (await project.bump({ dryRun: true })).stacks[1].warnings.join();
      assert.equal(await warnings(), "");
      stack("dev", { image: publish(al2023("20260815", arm)) });
      assert.equal(await warnings(), "");
      const image = publish(al2023("20260801", arm));
      for (const [version, more] of [[{ kubeProxy: "1.34.0" }], [{}, { rollout: { hold: true } }]]) {
        stack("dev", { image, ...version }, more);
        assert.match(await warnings(), /stack dev, where no pool is set to 1.34.3 with \S+v20260815/);
      }
    });

    it("passes over what an earlier ring holds, by its meaning", async () => {
      stack(
        "staging",
        { image: publish(al2023("20260801")) },
        { follows: [{ cluster: project.cluster("dev") }] },
      );
      stack(
        "prod",
        { image: publish(al2023("20260801")) },
        { follows: [{ cluster: project.cluster("staging") }] },
      );
      project.hold("dev", { kubelet: "1.34.9", image: "ami-0elsewhere" }, al2023("20260815", arm));
      assert.deepEqual(await names({ stacks: ["prod"] }), ["0808"]);
      assert.match(
        (await project.one({ stacks: ["prod"] })).said,
        /v20260815 is held in pool web of cluster dev: its canary/,
      );
    });

    it("does not blame an image for the hold on another kubelet, or on other settings", async () => {
      const [tuple, name] = [
        { kubelet: "1.34.3", kubeProxy: "1.34.3", image: "ami-0elsewhere" },
        al2023("20260815"),
      ];
      const previous = { revision: "good", tuple, image: { name }, templates: {} };
      for (const kubelet of ["1.34.9", tuple.kubelet]) {
        project.hold("dev", { ...tuple, kubelet }, name, { previous });
        assert.deepEqual(await names(), ["0815", "0815"]);
      }
    });

    it("passes over a held version that the config has left", async () => {
      const to = {
        revision: "bad",
        tuple: { kubelet: "1.34.3", kubeProxy: "1.34.3", image: "ami-0" },
        imageName: al2023("20260815"),
      };
      const rollout = {
        kind: "upgrade",
        startedAt: 1,
        endedAt: 2,
        to,
        reasons: [],
        outcome: "held",
        held: true,
        failures: [],
        runCount: 1,
        runs: [],
      };
      project.hold("dev", {}, undefined, { hold: undefined });
      const data = { rollouts: JSON.stringify({ format: 1, rollouts: [rollout] }) };
      (project.clusters.dev as StoredRecord[]).push({ name: "rollouts-web", data } as StoredRecord);
      assert.deepEqual(await names(), ["0808", "0808"]);
    });

    it("says which holds it could not check", async () => {
      const cases: [() => unknown, RegExp][] = [
        [
          () => (project.clusters.dev = "unreachable"),
          /holds were not checked in cluster dev: connection refused/,
        ],
        [() => project.hold("dev", {}, undefined, { ledgers: 3 }), /holds were not checked in cluster dev/],
        [() => project.hold("dev", { image: "ami-0old" }), /hold on ami-0old .* was not checked/],
      ];
      for (const [arrange, words] of cases) {
        arrange();
        const [, prod] = (await project.bump({ dryRun: true })).stacks;
        assert.deepEqual([prod.holdsChecked, prod.pools[0].outcome], [false, "bumped"]);
        assert.match(prod.warnings.join(), words);
      }
    });
  });
});
