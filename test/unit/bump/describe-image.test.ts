import assert from "node:assert/strict";
import { openCloud } from "../../../drivers/aws";
import type { Cluster } from "../../../engine/ports/cluster";
import { AMI, daysAgo, FakeAws, IMAGES, REGION, setVariables } from "../../support/aws";
import { specFor } from "../../support/cloud-contract";
import { RELEASE } from "../../support/eks";
import { driverFor, imagePath, useFakeGcp, type FakeGcp } from "../../support/gcp";
import { useFakeGke, VERSIONS } from "../../support/gke";
import { poolOn } from "../../support/gke/driver";
import { adoptedPool, ownPool, tupleOf, useEks } from "../eks/driver-scene";

const booting = (image?: string) => specFor("workers", { tuple: tupleOf(image, "1.34.3") });

describe("what an image means", () => {
  describe("on AWS", () => {
    let aws: FakeAws;
    beforeEach(async () => setVariables((aws = await FakeAws.start()).env));
    afterEach(() => aws.close());
    const nameOf = async (image?: string) =>
      (await openCloud({ kind: "aws", region: REGION }, {} as Cluster).describeImage?.(booting(image)))?.name;

    it("is the AMI's name, also behind a parameter", async () => {
      const parameter = "/aws/service/bottlerocket/aws-k8s-1.34/x86_64/1.52.0/image_id";
      assert.equal(await nameOf(AMI.arm), IMAGES[AMI.arm].Name);
      assert.equal(await nameOf(`resolve:ssm:${parameter}`), IMAGES[AMI.bottlerocket].Name);
    });

    it("tells of a deprecation only once its time has come", async () => {
      const cloud = openCloud({ kind: "aws", region: REGION }, {} as Cluster);
      const createdAt = Date.parse(IMAGES[AMI.new].CreationDate);
      assert.deepEqual(await cloud.describeImage?.(booting(AMI.new)), {
        name: IMAGES[AMI.new].Name,
        createdAt,
      });
      aws.images.set(AMI.new, { ...IMAGES[AMI.new], DeprecationTime: daysAgo(1) });
      assert.equal((await cloud.describeImage?.(booting(AMI.new)))?.deprecation, "is deprecated");
    });

    it("is nothing for no image, an unknown one, or a role that may not ask", async () => {
      assert.equal(await nameOf(), undefined);
      assert.equal(await nameOf("ami-0000ffff"), undefined);
      aws.role.revoke("ec2:DescribeImages");
      assert.equal(await nameOf(AMI.new), undefined);
    });
  });

  describe("on EKS", () => {
    const scene = useEks();
    const factsOf = (spec: ReturnType<typeof ownPool>) => scene.open(spec).describeImage?.(spec);

    it("is the release with its family, whatever the architecture or the role", async () => {
      const name = `AL2023 ${RELEASE.new}`;
      assert.equal((await factsOf(ownPool({ instanceTypes: ["m7g.large"] })))?.name, name);
      scene.aws.role.revoke("ssm:GetParameter");
      assert.deepEqual(await factsOf(ownPool()), { name, createdAt: Date.parse("2026-06-01") });
      const tuple = tupleOf("1.52.0-0a1b2c3d", "1.34.3");
      assert.deepEqual(await factsOf(ownPool({ amiType: "BOTTLEROCKET_x86_64" }, { tuple })), {
        name: "BOTTLEROCKET 1.52.0-0a1b2c3d",
      });
    });

    it("is the name of a custom AMI, in the config or in the user's template", async () => {
      const { Name } = IMAGES[AMI.ubuntu];
      assert.equal((await factsOf(ownPool({}, { tuple: tupleOf(AMI.ubuntu, "1.34.3") })))?.name, Name);
      const launchTemplate = scene.template({ ImageId: AMI.ubuntu });
      assert.equal((await factsOf(ownPool({ launchTemplate })))?.name, Name);
    });

    it("is nothing for a node group to adopt that does not exist", async () => {
      assert.equal(await factsOf(adoptedPool()), undefined);
    });
  });

  describe("on Google Cloud", () => {
    let fake: FakeGcp;
    useFakeGcp((started) => (fake = started));

    it("is an image's bare name, however it is written", async () => {
      const url = `https://www.googleapis.com/compute/v1/${imagePath("node-1")}`;
      for (const image of ["node-1", imagePath("node-1"), url])
        assert.equal((await driverFor(fake).describeImage(booting(image)))?.name, "node-1");
      assert.equal(await driverFor(fake).describeImage(booting("other")), undefined);
    });

    it("tells of an image's age and deprecation", async () => {
      const image = {
        creationTimestamp: "2026-01-05T10:00:00.000-08:00",
        deprecated: { state: "DEPRECATED" },
      };
      fake.compute.images.set(imagePath("old"), image);
      assert.deepEqual(await driverFor(fake).describeImage(booting("old")), {
        name: "old",
        createdAt: Date.parse("2026-01-05T18:00Z"),
        deprecation: "is deprecated",
      });
    });
  });

  describe("on GKE", () => {
    let fake: FakeGcp;
    useFakeGke((started) => (fake = started), { currentMasterVersion: VERSIONS.new });

    it("tells of a version that is no longer offered", async () => {
      const ref = { nodePool: { config: { imageType: "COS_CONTAINERD" } } };
      const { cloud, spec } = poolOn(fake, { ref, version: VERSIONS.withdrawn });
      assert.equal(
        (await cloud.describeImage(spec))?.deprecation,
        `of ${VERSIONS.withdrawn} is no longer offered`,
      );
    });

    it("is the image type", async () => {
      const { cloud, spec } = poolOn(fake, {
        ref: { nodePool: { config: { imageType: "cos_containerd" } } },
      });
      assert.deepEqual(await cloud.describeImage(spec), { name: "COS_CONTAINERD" });
    });
  });
});
