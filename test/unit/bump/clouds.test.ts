import assert from "node:assert/strict";
import { rulesOf } from "../../../cli/bump";
import type { StoredRecord } from "../../../engine/domain/objects";
import { ACCOUNT, daysAgo, FakeAws, image, OTHER_ACCOUNT, REGION, setVariables } from "../../support/aws";
import { CLUSTER, RELEASE } from "../../support/eks";
import { parametersOf } from "../../support/eks/parameters";
import { stageNodeGroup } from "../../support/eks/staging";
import { PROJECT, useFakeGcp, type FakeGcp } from "../../support/gcp";
import * as gke from "../../support/gke";
import { useScratch } from "./support";

const al2023 = (day: string, { minor = "1.34", kind = "x86_64-standard" } = {}) =>
  `amazon-eks-node-al2023-${kind}-${minor}-v${day}`;

describe("bump: images", () => {
  const project = useScratch();
  const outside = { ...process.env };
  afterEach(() =>
    setVariables(
      Object.fromEntries(Object.keys({ ...process.env, ...outside }).map((it) => [it, outside[it]])),
    ),
  );

  let aws: FakeAws;
  function useAws(cloud: "aws" | "eks") {
    beforeEach(async () => {
      aws = await FakeAws.start(cloud);
      aws.pageSize = 2;
      setVariables({ ...aws.env, AWS_SDK_UA_APP_ID: aws.env.IN_PREVIEW_AWS_SDK_UA_APP_ID });
    });
    afterEach(() => aws.close());
  }
  function publish(
    name: string,
    { kubelet = "1.34.3", containerd = "2.*", days = 10, ...more }: Record<string, unknown> = {},
  ) {
    const id = `ami-${String(aws.images.size).padStart(17, "0")}`;
    const made = image(name, String(kubelet), /arm64|aarch64/.test(name) ? "arm64" : "x86_64");
    const Description = made.Description.replace("2.*", String(containerd));
    aws.images.set(id, { ...made, Description, CreationDate: daysAgo(Number(days)), ...more });
    return id;
  }

  describe("on AWS", () => {
    useAws("aws");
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
        assert.match(
          (await project.one({ stacks: ["prod"] })).said,
          /follows stack dev, which was not bumped/,
        );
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

  describe("on EKS", () => {
    useAws("eks");
    const stack = (
      pools: object[],
      eks = {},
      version: object = { kubelet: "1.34.1", image: RELEASE.early },
    ) =>
      project.stack("dev", {
        cloud: "eks",
        "aws:region": REGION,
        eks: { clusterName: CLUSTER, ...eks },
        version,
        pools,
      });
    const web = { name: "web", instanceTypes: "m6i.large, m7i.large" };
    function release(amiType: string, releaseVersion: string, name: string, version = "1.34") {
      const id = publish(name, { kubelet: releaseVersion.split("-")[0] });
      for (const [key, value] of parametersOf(
        { amiType, version, releaseVersion, image: id },
        aws.images.get(id)!,
      ))
        aws.publicParameters.set(key, value);
    }

    it("takes the newest release, and no AMI that is not one or is past the recommended", async () => {
      stack([web]);
      release("AL2023_x86_64_STANDARD", "1.34.5-20260901", al2023("20260901"));
      release("AL2023_x86_64_STANDARD", "1.34.4-20260815", al2023("20260815"));
      assert.deepEqual((await project.one()).to, { kubelet: "1.34.4", image: "1.34.4-20260815" });
      publish(al2023("20260801"));
      project.hold("dev", { kubelet: "1.34.4", image: "1.34.4-20260815" });
      assert.deepEqual((await project.one()).to, { kubelet: "1.34.3", image: RELEASE.patched });
    });

    it("takes a release that every pool's AMI type has, an adopted one's too", async () => {
      const settings = {
        amiType: "AL2023_ARM_64_STANDARD",
        instanceTypes: ["m7g.large"],
        releaseVersion: RELEASE.new,
      };
      stageNodeGroup(aws.eks, "console", "ng-1", settings as never);
      stack([web, { name: "old", adopt: "ng-1" }]);
      const [{ pools }] = (await project.bump()).stacks;
      assert.deepEqual(
        pools.map(({ to }) => to.image),
        [RELEASE.new, RELEASE.new],
      );
      assert.equal(project.read("Pulumi.dev.yaml").split(RELEASE.new).length, 2);
    });

    it("takes Bottlerocket's next release", async () => {
      stack(
        [{ ...web, amiType: "bottlerocket-x86-64" }],
        {},
        { kubelet: "1.34.3", image: "1.51.0-47438798" },
      );
      const { to, said } = await project.one();
      assert.deepEqual(to, { kubelet: "1.34.3", image: "1.52.0-0a1b2c3d" });
      assert.match(said, /does not say which kubelet/);
    });

    it("crosses with Bottlerocket's latest release, which has one name in every minor version", async () => {
      const image = "1.52.0-0a1b2c3d";
      stack([{ ...web, amiType: "BOTTLEROCKET_x86_64" }], {}, { kubelet: "1.33.4", image });
      const { to } = await project.one(rulesOf({ minAge: "3d", minor: "1.34.3" }));
      assert.deepEqual(to, { kubelet: "1.34.3", image });
    });

    it("keeps to the control plane's minor version", async () => {
      stack([web], {}, { kubelet: "1.33.1", image: "1.33.1-20250601" });
      assert.match((await project.one()).said, /only at the control plane's 1.34/);
      const crossed = await project.one({ minor: "1.34" });
      assert.deepEqual([crossed.to, crossed.said], [{ kubelet: "1.34.3", image: RELEASE.patched }, ""]);
      release("AL2023_x86_64_STANDARD", "1.35.0-20260815", al2023("20260815", { minor: "1.35" }), "1.35");
      stack([web]);
      assert.match((await project.one({ minor: "1.35" })).said, /control plane is at 1.34/);
      stack([web], { controlPlaneVersion: "1.35" });
      assert.equal((await project.one({ minor: "1.35" })).said, "");
    });

    it("bumps a custom AMI, unless it is in the user's template", async () => {
      const [old, next] = ["20260801", "20260808"].map((day) =>
        publish(al2023(day), { ImageOwnerId: ACCOUNT }),
      );
      stack([web], {}, { kubelet: "1.34.3", image: old });
      assert.equal((await project.one()).to.image, next);
      const { id } = aws.region.createTemplate("own", { ImageId: old });
      stack([{ ...web, launchTemplate: { id, version: 1 } }]);
      assert.match((await project.one()).said, /launch template lt-\S+ has its image/);
    });
  });

  describe("on GCP", () => {
    let fake: FakeGcp;
    useFakeGcp((started) =>
      setVariables({
        ...(fake = started).env,
        GOOGLE_OAUTH_ACCESS_TOKEN: fake.env.IN_PREVIEW_GOOGLE_OAUTH_ACCESS_TOKEN,
      }),
    );
    const path = (name: string) => `projects/debian-cloud/global/images/${name}`;
    const add = (name: string, days: number, more = {}) =>
      fake.compute.images.set(path(name), {
        name,
        family: "debian-12",
        status: "READY",
        architecture: "X86_64",
        creationTimestamp: daysAgo(days),
        ...more,
      });
    const replacedBy = (name: string) => ({
      deprecated: { state: "DEPRECATED", replacement: `https://www.googleapis.com/compute/v1/${path(name)}` },
    });
    const stack = (image: string, more = {}) =>
      project.stack("dev", {
        cloud: "gcp",
        "gcp:project": PROJECT,
        gcp: { bootstrap: { kubeadm: {} } },
        version: { kubelet: "1.34.3", runtime: "containerd://2.1.4", image },
        ...more,
      });

    it("takes the family's newest sound image, as the stack's account, in the form that was written", async () => {
      const url = (name: string) => `https://www.googleapis.com/compute/v1/${path(name)}`;
      stack(url("z"), { "gcp:impersonateServiceAccount": "reader@acme" });
      add("z", 60, replacedBy("b"));
      add("b", 30);
      add("rolled-back", 20, replacedBy("b"));
      add("obsolete", 19, { deprecated: { state: "OBSOLETE" } });
      add("arm", 18, { architecture: "ARM64" });
      add("failed", 17, { status: "FAILED" });
      add("other", 16, { family: "debian-13" });
      add("young", 1);
      const { to, said } = await project.one();
      assert.deepEqual(to, { kubelet: "1.34.3", runtime: "containerd://2.1.4", image: url("b") });
      assert.match(said, /^young is too young until \S+$/);
      assert.ok([...fake.tokensSeen].some((token) => token.endsWith("-of-reader@acme")));
    });

    it("takes an image that only a younger one has superseded, and says so", async () => {
      stack(path("a"), { gcp: { bootstrap: { script: "true" } } });
      add("a", 60, replacedBy("b"));
      add("b", 30, replacedBy("c"));
      add("c", 1);
      const { to, said } = await project.one();
      assert.equal(to.image, path("b"));
      assert.match(said, /which kubelet.*\n.*which runtime.*\nb is deprecated/);
    });

    it("goes by the version in the names, where the pool's image is named for its kubelet", async () => {
      const script = { gcp: { bootstrap: { script: "true" } } };
      const [old, patched, next] = ["34-3", "34-5", "35-1"].map((it) => `ubuntu-2404-v1-${it}-1770640807`);
      stack(path(old), script);
      add(old, 60);
      add(patched, 30);
      const crossing = rulesOf({ minAge: "3d", minor: "1.35.0" });
      assert.equal((await project.one(crossing)).outcome, "unchanged");
      add(next, 20);
      const [{ to, said }, crossed] = [await project.one(), await project.one(crossing)];
      assert.deepEqual([to.image, to.kubelet, crossed.to.kubelet], [path(patched), "1.34.5", "1.35.1"]);
      assert.match(said, /is named for 1.35.1, not for 1.34/);
    });

    it("skips an image in no family, and names a permission that it lacks", async () => {
      stack("node-1");
      assert.match((await project.one()).said, /node-1 is in no family/);
      stack(path("a"));
      add("a", 60);
      fake.inject("forbid", { route: "listImages" });
      assert.match((await project.one()).error ?? "", /compute.images.list/);
    });
  });

  describe("on GKE", () => {
    const { VERSIONS } = gke;
    let fake: FakeGcp;
    const cluster = { currentMasterVersion: VERSIONS.new, releaseChannel: { channel: "REGULAR" } };
    gke.useFakeGke(
      (started) =>
        setVariables({
          ...(fake = started).env,
          GOOGLE_OAUTH_ACCESS_TOKEN: fake.env.IN_PREVIEW_GOOGLE_OAUTH_ACCESS_TOKEN,
        }),
      cluster,
    );
    const stack = (kubelet: string, more = {}) =>
      project.stack("dev", {
        cloud: "gke",
        "gcp:project": PROJECT,
        gke: { clusterName: gke.CLUSTER, location: gke.REGION, ...more },
        version: { kubelet },
      });

    it("never goes ahead of the control plane, as it is or as the stack sets it", async () => {
      stack("1.34.1-gke.900");
      const { to, said } = await project.one();
      assert.deepEqual(to, { kubelet: VERSIONS.new });
      assert.match(said, /--min-age does not apply.*\n1.34.3-gke.1051000 is ahead of the control plane/);
      stack("1.34.1-gke.900", { controlPlaneVersion: VERSIONS.patched });
      assert.equal((await project.one()).to.kubelet, VERSIONS.patched);
      project.hold("dev", { kubelet: VERSIONS.patched });
      assert.equal((await project.one()).to.kubelet, VERSIONS.new);
      stack(VERSIONS.new);
      assert.equal((await project.one({ minor: "1.35" })).outcome, "unchanged");
    });

    it("stays in the cluster's channel and the pool's minor version", async () => {
      fake.gke.serverConfig.channels![0].validVersions!.push("1.33.9-gke.1");
      stack(VERSIONS.withdrawn);
      assert.equal((await project.one()).to.kubelet, VERSIONS.old);
      assert.equal((await project.one({ minor: "1.34" })).to.kubelet, VERSIONS.new);
    });
  });
});
