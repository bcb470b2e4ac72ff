// The fake EKS through the real SDK. Other tests assert that it recorded no roll: these show that it would.
import assert from "node:assert/strict";
import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { EKS, paginateListNodegroups, type CreateNodegroupRequest } from "@aws-sdk/client-eks";
import { SSM } from "@aws-sdk/client-ssm";
import { ADMINISTRATOR, AMI, FakeAws, REGION, setVariables, SUBNETS } from "../../support/aws";
import { CLUSTER as clusterName, NODE_ROLE, RELEASE } from "../../support/eks";
import { stageNodeGroup, TOOLS } from "../../support/eks/staging";

describe("the EKS fake", () => {
  const config = { region: REGION, credentials: ADMINISTRATOR, maxAttempts: 1 };
  const named = { clusterName, nodegroupName: "ng" };
  let aws: FakeAws;
  let api: EKS;

  const create = (request: Partial<CreateNodegroupRequest> = {}) =>
    api.createNodegroup({ ...named, nodeRole: NODE_ROLE, subnets: [SUBNETS["eu-west-1a"]], ...request });
  const read = async () => (await api.describeNodegroup(named)).nodegroup ?? {};
  const template = (data: object) => ({ id: aws.region.createTemplate("own", data).id });

  beforeEach(async () => {
    aws = await FakeAws.start("eks");
    aws.eks.operations.durationMs = 0;
    setVariables(aws.env);
    api = new EKS(config);
  });
  afterEach(() => aws.close());

  it("makes a node group after it has answered, with EKS's defaults", async () => {
    const release = aws.eks.operations.hold("CreateNodegroup");
    await create();
    const creating = await read();
    assert.deepEqual([creating.status, creating.resources], ["CREATING", undefined]);
    release();
    const { status, releaseVersion, instanceTypes, diskSize, createdAt, resources } = await read();
    assert.deepEqual(
      [status, releaseVersion, instanceTypes, diskSize],
      ["ACTIVE", RELEASE.patched, ["t3.medium"], 20],
    );
    assert.ok(createdAt instanceof Date);
    const instances = aws.region.members(resources?.autoScalingGroups?.[0].name ?? "");
    assert.deepEqual(
      instances.map(({ image, tags }) => [image, tags["eks:nodegroup-name"]]),
      Array(2).fill([AMI.patched, "ng"]),
    );
  });

  const REFUSED: Record<string, [() => Partial<CreateNodegroupRequest>, RegExp]> = {
    "an older version": [() => ({ version: "1.33" }), /equal to Cluster/],
    "another version's release": [
      () => ({ releaseVersion: RELEASE.old }),
      /not valid for kubernetes version/,
    ],
    "a long name": [() => ({ nodegroupName: "n".repeat(64) }), /at most 63/],
    "a maxSize of 0": [() => ({ scalingConfig: { minSize: 0, maxSize: 0, desiredSize: 0 } }), /at least 1/],
    "a reserved label": [() => ({ labels: { "eks.amazonaws.com/nodegroup": "a" } }), /reserved prefixes/],
    "a reserved tag": [() => ({ tags: { "aws:cloudformation:stack-name": "a" } }), /reserved prefix/],
    "a type of another architecture": [() => ({ instanceTypes: ["m7g.large"] }), /not a valid instance type/],
    "a disk beside a template": [() => ({ launchTemplate: template({}), diskSize: 20 }), /Disk size/],
    "a template's profile": [
      () => ({ launchTemplate: template({ IamInstanceProfile: { Name: "nodes" } }) }),
      /instance profile/,
    ],
    "a version beside a custom AMI": [
      () => ({ launchTemplate: template({ ImageId: AMI.new }), version: "1.34" }),
      /custom AMIs/,
    ],
  };
  for (const [what, [request, message]] of Object.entries(REFUSED)) {
    it(`refuses ${what}`, () =>
      assert.rejects(create(request()), { name: "InvalidParameterException", message }));
  }

  it("pages the node groups of each tool, and has a quota of them", async () => {
    for (const tool of TOOLS) stageNodeGroup(aws.eks, tool, tool);
    aws.pageSize = 3;
    const pages = [];
    for await (const page of paginateListNodegroups({ client: api }, { clusterName }))
      pages.push(page.nodegroups);
    assert.deepEqual(pages, [["console", "eksctl", "pulumi-eks"], ["terraform"]]);
    aws.eks.quotas.nodeGroups = 4;
    await assert.rejects(create(), { name: "ResourceLimitExceededException" });
  });

  it("makes one node group of a request whose answer was lost", async () => {
    aws.inject("lose-answer", "CreateNodegroup");
    await assert.rejects(create({ clientRequestToken: "once" }));
    await create({ clientRequestToken: "once" });
    await assert.rejects(create(), { name: "ResourceInUseException" });
    assert.equal(aws.eks.nodeGroups.length, 1);
  });

  const ROLLS = {
    UpdateNodegroupVersion: () => api.updateNodegroupVersion(named),
    "a lower desiredSize": () =>
      api.updateNodegroupConfig({ ...named, scalingConfig: { minSize: 0, desiredSize: 0 } }),
    "DeleteNodegroup with nodes": () => api.deleteNodegroup(named),
  };
  for (const [cause, call] of Object.entries(ROLLS)) {
    it(`records ${cause}, and removes the machines`, async () => {
      const ids = stageNodeGroup(aws.eks, "console", "ng").instances.map(({ id }) => id);
      await call();
      aws.eks.settle();
      assert.deepEqual([aws.eks.rolls, aws.region.victims.sort()], [[`${cause}: ng`], ids]);
    });
  }

  it("records a maxSize that arrives after the group has grown past it, and takes one update at a time", async () => {
    const { groupName } = stageNodeGroup(aws.eks, "console", "ng");
    const release = aws.eks.operations.hold("UpdateNodegroupConfig");
    const update = () => api.updateNodegroupConfig({ ...named, scalingConfig: { maxSize: 3 } });
    await update();
    await assert.rejects(update(), { name: "ResourceInUseException" });
    aws.region.updateGroup(groupName, { MaxSize: 4, DesiredCapacity: 4 });
    release();
    assert.deepEqual(aws.eks.rolls, ["a lower desiredSize: ng"]);
  });

  it("reports sizes that were written to the Auto Scaling group only later", async () => {
    const { groupName: AutoScalingGroupName } = stageNodeGroup(aws.eks, "console", "ng");
    const release = aws.eks.operations.hold("SyncScalingConfig");
    await new AutoScaling(config).updateAutoScalingGroup({
      AutoScalingGroupName,
      MaxSize: 3,
      DesiredCapacity: 3,
    });
    assert.equal((await read()).scalingConfig?.desiredSize, 2);
    release();
    assert.equal((await read()).scalingConfig?.desiredSize, 3);
  });

  it("takes a role out of aws-auth with its last node group", () => {
    const { eks } = aws;
    const groups = ["a", "b"].map((name) => stageNodeGroup(eks, "console", name));
    const unmapped = groups.map((group) => (group.delete(), eks.settle(), [...eks.cluster.unmappedRoles]));
    assert.deepEqual(unmapped, [[], [NODE_ROLE]]);
  });

  it("upgrades a cluster by one minor version, once its node groups and insights allow", async () => {
    const { cluster, operations } = aws.eks;
    const upgrade = (version: string, force = false) =>
      api.updateClusterVersion({ name: clusterName, version, force });
    cluster.version = "1.33";
    stageNodeGroup(aws.eks, "console", "ng");
    cluster.addInsight();
    await assert.rejects(upgrade("1.35"), /Unsupported Kubernetes minor version/);
    await assert.rejects(upgrade("1.34"), { name: "InvalidStateException" });
    const release = operations.hold("UpdateClusterVersion");
    const updateId = (await upgrade("1.34", true)).update?.id;
    await assert.rejects(upgrade("1.34", true), { name: "ResourceInUseException" });
    release();
    assert.equal((await api.describeUpdate({ name: clusterName, updateId })).update?.status, "Successful");
    await assert.rejects(upgrade("1.35"), /Nodegroups ng must be updated/);
  });

  it("fails an add-on's update on a conflict, unless told how to resolve it", async () => {
    const addon = { clusterName, addonName: "coredns" };
    aws.eks.cluster.addons.stage("coredns", "v1.12.1-eksbuild.2").edited = true;
    const outcome = async (resolveConflicts?: "PRESERVE") => {
      await api.updateAddon({ ...addon, addonVersion: "v1.13.1-eksbuild.1", resolveConflicts });
      const { status, addonVersion } = (await api.describeAddon(addon)).addon ?? {};
      return [status, addonVersion];
    };
    assert.deepEqual(await outcome(), ["UPDATE_FAILED", "v1.12.1-eksbuild.2"]);
    assert.deepEqual(await outcome("PRESERVE"), ["ACTIVE", "v1.13.1-eksbuild.1"]);
  });

  it("has a public parameter for each release", async () => {
    const Name =
      "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/release_version";
    assert.equal((await new SSM(config).getParameter({ Name })).Parameter?.Value, RELEASE.patched);
  });

  it("holds each cloud's role to its own page", async () => {
    const asRole = () => new EKS({ region: REGION });
    await asRole().listNodegroups({ clusterName });
    await assert.rejects(asRole().updateNodegroupVersion(named), { name: "AccessDeniedException" });
    assert.throws(() => aws.role.assertDocumented(), /eks.json does not grant .*UpdateNodegroupVersion/);

    const plain = await FakeAws.start();
    setVariables(plain.env);
    await assert.rejects(asRole().listNodegroups({ clusterName }), { name: "AccessDeniedException" });
    assert.throws(() => plain.close(), /aws.json does not grant .*ListNodegroups/);
  });
});
