// What the components declare, through the Terraform provider that Pulumi's aws plugin wraps.
import assert from "node:assert/strict";
import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { EC2 } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { ROLLER_OFF_TAG } from "../../drivers/aws/names";
import { AMI, awsVariables, FakeAws, REGION, setVariables, SUBNETS } from "../support/aws";
import { startMoto, type Moto } from "../support/aws/moto";
import { awsPlugin } from "../support/aws/plugin";
import { RELEASED_POLICY, Role, type Row } from "../support/aws/policy";
import { awsProvider } from "../support/aws/real-provider/config";
import { Endpoint, groupOf } from "../support/aws/real-provider/endpoint";
import { programMocks, programOf, shapesOf, ZONE, type Account } from "../support/aws/real-provider/program";
import { CHANGES, edited, INVALID, VALID } from "../support/aws/real-provider/questions";
import { AwsError, type Call } from "../support/aws/wire";
import { standInAnswers } from "../support/provider-plugin";
import { actionsOf, keyOf, TerraformStack, Tofu, type Changes } from "../support/terraform";

const onFake = (name: string) => name.startsWith("fake-");
const groupKey = (pool: string) => `Group ${pool}-${ZONE}${pool === "fake-spot" ? "-spot" : ""}`;

async function prepareAccount(): Promise<Account> {
  const [ec2, elb] = [new EC2({ region: REGION }), new ElasticLoadBalancingV2({ region: REGION })];
  const VpcId = (await ec2.createVpc({ CidrBlock: "10.0.0.0/16" })).Vpc?.VpcId;
  const subnet = async (CidrBlock: string) =>
    (await ec2.createSubnet({ VpcId, CidrBlock, AvailabilityZone: ZONE })).Subnet!.SubnetId!;
  const targetGroup = async (Name: string) =>
    (await elb.createTargetGroup({ Name, VpcId, Protocol: "TCP", Port: 80 })).TargetGroups![0]
      .TargetGroupArn!;
  const [old, next] = (await ec2.describeImages({})).Images ?? [];
  return {
    images: { old: old.ImageId!, new: next.ImageId! },
    subnets: [await subnet("10.0.1.0/24"), await subnet("10.0.2.0/24")],
    securityGroup: (await ec2.createSecurityGroup({ VpcId, GroupName: "nodes", Description: "nodes" }))
      .GroupId!,
    targetGroups: [await targetGroup("a"), await targetGroup("b")],
  };
}

describe("the real AWS provider", function () {
  this.timeout(600_000);
  this.bail(true);
  let moto: Moto;
  let fake: FakeAws;
  let endpoint: Endpoint;
  let tofu: Tofu;
  let stack: TerraformStack;
  let account: Account;
  let pools: string[];
  /** With an endpoint of its own, so that what the test does from outside is not taken for the provider's. */
  let outside: AutoScaling;
  let outsideEndpoint: Endpoint;
  /** The names and ids of the user's own resources, which their role covers and noderoll's policy does not. */
  const own = /^(fake-)?own-/;
  let adopting = false;

  function rowsFor(call: Call): Row[] | undefined {
    const { service, params } = call;
    const id = [params.LaunchTemplateId].flat()[0];
    const template = params.LaunchTemplateName ?? fake.region.templates.get(id)?.name;
    const configuration = params.LaunchConfigurationName ?? params.LaunchConfigurationNames?.[0];
    const group = groupOf(call);
    if (own.test(group)) return adopting ? ["transform"] : undefined;
    if (service === "cloudformation" || own.test(template ?? configuration ?? "")) return undefined;
    return group.startsWith("targets-") ? ["pool", "targetGroups"] : ["pool"];
  }

  const nameOf = (key: string): string => stack.outputs(key).id;
  const read = async (key: string) =>
    (await outside.describeAutoScalingGroups({ AutoScalingGroupNames: [nameOf(key)] })).AutoScalingGroups![0];
  const callsAbout = (key: string, action: string) =>
    endpoint.calls.filter((call) => call.action === action && groupOf(call) === nameOf(key));
  const everyPool = (template: string, group: string) =>
    Object.fromEntries(
      pools.flatMap((pool) => [
        [`LaunchTemplate ${pool}`, template],
        [groupKey(pool), group],
      ]),
    );

  before(async function () {
    moto = await startMoto(this);
    fake = await FakeAws.start();
    endpoint = await Endpoint.start({ moto: moto.url, fake, onFake, rowsFor });
    outsideEndpoint = await Endpoint.start({ moto: moto.url, fake, onFake, rowsFor: () => undefined });
    setVariables(awsVariables(outsideEndpoint.url));
    outside = new AutoScaling({ region: REGION });
    tofu = await Tofu.start(this, awsProvider(endpoint.url));
    account = await prepareAccount();
    pools = Object.keys(shapesOf(account, "old"));
    stack = new TerraformStack(tofu, programMocks());
  });

  afterEach(() => endpoint.role.assertDocumented());

  after(async () => {
    for (const part of [tofu, endpoint, outsideEndpoint, moto, fake]) await part?.close();
  });

  it("creates a pool of each shape, with groups that are empty and protected", async () => {
    await stack.up(programOf(account, "old"));
    for (const pool of pools) {
      const { MaxSize, NewInstancesProtectedFromScaleIn, SuspendedProcesses } = await read(groupKey(pool));
      assert.deepEqual(
        [pool, MaxSize, NewInstancesProtectedFromScaleIn, SuspendedProcesses?.map((it) => it.ProcessName)],
        [pool, 0, true, ["AZRebalance"]],
      );
      const key = `LaunchTemplate ${pool}`;
      assert.equal(stack.outputs(key).userData, stack.declarations[key].inputs.userData);
    }
    const { MixedInstancesPolicy: spot } = await read(groupKey("fake-spot"));
    assert.equal(spot?.InstancesDistribution?.OnDemandPercentageAboveBaseCapacity, 0);
  });

  it("finds nothing to change after a refresh, with a preview's permissions", async () => {
    endpoint.preview = true;
    const changes = await stack.up(programOf(account, "old"), { refresh: true });
    endpoint.preview = false;
    assert.deepEqual(changes, {});
  });

  it("agrees with the stand-in plugin on what is valid", async () => {
    const standIn = standInAnswers(awsPlugin(fake.region));
    // A resource's name in the cloud is made from its own.
    const slug = (name: string) => name.replace(/\W+/g, "-");
    const asked = [
      ...Object.values(stack.declarations),
      ...Object.entries({ ...VALID, ...INVALID }).map(([name, edit]) => ({
        ...edited(stack.declarations, edit),
        name: slug(name),
      })),
    ];
    const problems = await stack.validate(asked);
    const real = asked.filter((it) => keyOf(it) in problems);
    const invalid = Object.keys(INVALID).map(slug);
    assert.deepEqual(
      {
        real: real.map(({ name }) => name),
        standIn: asked.filter((it) => standIn.problems(it).length > 0).map(({ name }) => name),
      },
      { real: invalid, standIn: invalid },
    );
  });

  it("agrees with the stand-in plugin on what is updated and what is replaced", async () => {
    const standIn = standInAnswers(awsPlugin(fake.region));
    const questions = Object.entries(CHANGES);
    const asked = questions.map(([, [key, values]]) => edited(stack.declarations, [key, values]));
    const real = await stack.previewEach(asked);
    const answers = (answer: (index: number) => string | undefined) =>
      Object.fromEntries(questions.map(([name], index) => [name, answer(index) ?? "none"]));
    const expected = answers((index) => questions[index][1][2]);
    assert.deepEqual(
      {
        real: answers((index) => real[index]?.action),
        standIn: answers((i) => standIn.change(stack.declarations[keyOf(asked[i])], {}, asked[i])?.action),
      },
      { real: expected, standIn: expected },
    );
  });

  describe("on a version bump, after a rollout or an autoscaler has sized the groups", () => {
    // Only the fake lets go of an instance once its protection is lifted, which destroy waits for.
    const SIZED = ["fake-autoscaled", "fake-plain", "fake-mixed", "fake-spot", "fake-to-mixed"].map(groupKey);
    const RETRIED = groupKey("fake-plain");
    let changes: Changes;
    let earlier: TerraformStack["declarations"];

    before(async () => {
      for (const key of [...SIZED, "Group fake-own"]) {
        const bounds = key === "Group fake-own" ? {} : { MinSize: 1, MaxSize: 3 };
        await outside.updateAutoScalingGroup({
          AutoScalingGroupName: nameOf(key),
          ...bounds,
          DesiredCapacity: 2,
        });
      }
      await outside.attachLoadBalancerTargetGroups({
        AutoScalingGroupName: nameOf(groupKey("plain")),
        TargetGroupARNs: [account.targetGroups[0]],
      });
      await stack.refresh();
      const retried = nameOf(RETRIED);
      endpoint.intercept = (call) => {
        if (call.action !== "UpdateAutoScalingGroup" || groupOf(call) !== retried) return;
        endpoint.intercept = undefined;
        throw new AwsError("ValidationError", "You must use a valid fully-formed launch template.");
      };
      earlier = stack.declarations;
      adopting = true;
      changes = await stack.up(programOf(account, "new"));
      adopting = false;
    });

    it("replaces each template and updates each group, as the stand-in plugin does", () => {
      const expected = {
        ...everyPool("replace", "update"),
        [groupKey("moved")]: "replace",
        "LaunchTemplate own": "update",
        "LaunchConfiguration own": "replace",
        "Group fake-own": "update",
        "Stack own": "update",
      };
      const standIn = standInAnswers(awsPlugin(fake.region));
      const answers = Object.entries(stack.declarations).map(([key, declaration]) => [
        key,
        standIn.change(earlier[key], {}, declaration)?.action,
      ]);
      assert.deepEqual(actionsOf(changes), expected);
      assert.deepEqual(Object.fromEntries(answers), expected);
    });

    it("gives each group its new template, and keeps the old ones for a rollback", async () => {
      for (const pool of pools) {
        const { LaunchTemplate: plain, MixedInstancesPolicy: mixed } = await read(groupKey(pool));
        const { LaunchTemplateId } = plain ?? mixed?.LaunchTemplate?.LaunchTemplateSpecification ?? {};
        assert.deepEqual(
          [pool, LaunchTemplateId, Boolean(mixed)],
          [pool, nameOf(`LaunchTemplate ${pool}`), /(mixed|spot)$/.test(pool)],
        );
      }
      assert.deepEqual(
        endpoint.calls.filter(({ action }) => action.startsWith("DeleteLaunch")),
        [],
      );
    });

    it("sends no size, and removes no instance", async () => {
      for (const key of SIZED) {
        const sent = callsAbout(key, "UpdateAutoScalingGroup").flatMap(({ params }) => Object.keys(params));
        assert.ok(sent.length > 0, key);
        assert.doesNotMatch(sent.join(), /Size|DesiredCapacity/, key);
        const { MinSize, DesiredCapacity, MaxSize, Instances } = await read(key);
        assert.deepEqual([key, MinSize, DesiredCapacity, MaxSize, Instances?.length], [key, 1, 2, 3, 2]);
      }
      assert.deepEqual(fake.region.victims, []);
    });

    it("attaches and detaches target groups, and leaves those of a pool that never named any", async () => {
      const [a, b] = account.targetGroups;
      const attached = async (pool: string) => (await read(groupKey(pool))).TargetGroupARNs;
      assert.deepEqual(
        await Promise.all(["targets-added", "targets-swapped", "targets-removed", "plain"].map(attached)),
        [[a], [b], [], [a]],
      );
    });

    it("repeats an update that AWS answers with ValidationError, as the stand-in plugin does", async () => {
      assert.equal(callsAbout(RETRIED, "UpdateAutoScalingGroup").length, 2);

      const { region } = fake;
      const handler = awsPlugin(region).resources["aws:autoscaling/group:Group"];
      const template = region.createTemplate("late", { ImageId: AMI.old, InstanceType: "m7i.large" });
      const inputs = (version: string) => ({
        name: "stand-in",
        vpcZoneIdentifiers: [SUBNETS[ZONE]],
        launchTemplate: { id: template.id, version },
      });
      await handler.create(inputs("1"));
      const updating = handler.update?.("stand-in", inputs("2"), ["launchTemplate"], inputs("1"));
      setImmediate(() => region.addVersion(template, template.versions[0].data));
      assert.equal((await updating)?.launchTemplate.version, "2");
      region.deleteGroup("stand-in");
    });

    it("starts no instance refresh in a group that the transform has changed", async () => {
      const group = await read("Group fake-own");
      assert.deepEqual(callsAbout("Group fake-own", "StartInstanceRefresh"), []);
      assert.deepEqual(
        [
          group.LaunchTemplate?.Version,
          group.DesiredCapacity,
          group.NewInstancesProtectedFromScaleIn,
          group.SuspendedProcesses?.map((it) => it.ProcessName),
          group.Tags?.map((it) => it.Key),
        ],
        ["2", 2, true, ["AZRebalance"], [ROLLER_OFF_TAG]],
      );
      assert.doesNotMatch(stack.outputs("Stack own").templateBody, /UpdatePolicy/);
    });

    it("then finds nothing to change, even after a refresh", async () => {
      assert.deepEqual(await stack.up(programOf(account, "new"), { refresh: true }), {});
    });
  });

  describe("on destroy", () => {
    it("deletes the groups, with their protected instances, and leaves the templates to the engine", async () => {
      assert.deepEqual(actionsOf(await stack.destroy()), {
        ...everyPool("retain", "delete"),
        "LaunchTemplate own": "delete",
        "LaunchConfiguration own": "retain",
        "Group fake-own": "delete",
        "Stack own": "delete",
      });
      const { AutoScalingGroups } = await outside.describeAutoScalingGroups({});
      assert.deepEqual([AutoScalingGroups, [...fake.region.groups.keys()]], [[], []]);
    });

    it("has needed nothing for a pool that the roles of release 0.1.0 lack", () => {
      const role = Object.assign(new Role(), { policy: RELEASED_POLICY });
      const calls = endpoint.calls.filter((call) => rowsFor(call));
      assert.ok(calls.some(({ action }) => action === "DetachLoadBalancerTargetGroups"));
      for (const call of calls) role.authorize(call, rowsFor(call) ?? [], false);
    });
  });
});
