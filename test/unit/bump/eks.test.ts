import assert from "node:assert/strict";
import { rulesOf } from "../../../cli/bump";
import { ACCOUNT, FakeAws, REGION } from "../../support/aws";
import { CLUSTER, RELEASE } from "../../support/eks";
import { parametersOf } from "../../support/eks/parameters";
import { stageNodeGroup } from "../../support/eks/staging";
import { al2023, useAws } from "./clouds";
import { useScratch } from "./support";

describe("bump: images on EKS", () => {
  const project = useScratch();
  let aws: FakeAws;
  const publish = useAws("eks", (started) => (aws = started));
  const stack = (pools: object[], eks = {}, version: object = { kubelet: "1.34.1", image: RELEASE.early }) =>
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
    stack([{ ...web, amiType: "bottlerocket-x86-64" }], {}, { kubelet: "1.34.3", image: "1.51.0-47438798" });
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
