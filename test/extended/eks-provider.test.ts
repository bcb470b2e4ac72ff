// The EKS components and driver against the Terraform provider that Pulumi's aws plugin wraps.
// moto keeps the launch templates, and the fake the node groups.
import assert from "node:assert/strict";
import { openCloud } from "../../drivers/eks";
import { parseVersionId } from "../../drivers/aws/names";
import type { GroupDefinition } from "../../engine/domain/cloud";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Cluster } from "../../engine/ports/cluster";
import { FakeAws, setVariables } from "../support/aws";
import { startMoto, type Moto } from "../support/aws/moto";
import { awsProvider } from "../support/aws/real-provider/config";
import { Endpoint } from "../support/aws/real-provider/endpoint";
import { programMocks } from "../support/aws/real-provider/program";
import type { Call, Params } from "../support/aws/wire";
import { CLUSTER, RELEASE } from "../support/eks";
import { FOREIGN, program, SHAPES, TWIN_DEFAULTS } from "../support/eks/provider-program";
import { TerraformStack, Tofu } from "../support/terraform";

const NODE_GROUP = "aws:eks/nodeGroup:NodeGroup";

const without = (reserved: RegExp, values: Params = {}): Params =>
  Object.fromEntries(Object.entries(values).filter(([key]) => !reserved.test(key)));
const unstamped = (values?: Params) => without(/^noderoll\//, values);

/** The parts of a template that EKS has rules for, under the names that EC2 describes them by. */
const restricted = (data: Params) => ({
  ...without(/^(SecurityGroupId|NetworkInterface)$/, data),
  SecurityGroupIds: data.SecurityGroupId,
  NetworkInterfaces: data.NetworkInterface,
});

describe("the real AWS provider, on EKS", function () {
  this.timeout(600_000);
  this.bail(true);
  let moto: Moto;
  let fake: FakeAws;
  let endpoint: Endpoint;
  let tofu: Tofu;
  let stack: TerraformStack;
  /** By pool, as its Rollout gets it. */
  const specs: Record<string, PoolSpec> = {};

  const cloudOf = (spec: PoolSpec) => openCloud(spec.cloud, {} as Cluster, spec);

  /** The driver makes the pool's node group. Gives what it sent. */
  async function create(pool: string, changes: Partial<GroupDefinition> = {}): Promise<Params> {
    const spec = specs[pool];
    const [{ id, template }] = spec.groups;
    await cloudOf(spec).providerPools?.create(id, { ...spec, template, ...changes });
    fake.eks.settle();
    return fake.callsOf("CreateNodegroup").at(-1)?.params ?? {};
  }

  before(async function () {
    moto = await startMoto(this);
    fake = await FakeAws.start("eks");
    setVariables(fake.env);
    const options = {
      moto: moto.url,
      fake,
      onFake: () => true,
      copied: restricted,
      rowsFor: () => undefined,
    };
    endpoint = await Endpoint.start(options);
    tofu = await Tofu.start(this, awsProvider(endpoint.url));
    const mocks = programMocks();
    stack = new TerraformStack(tofu, {
      ...mocks,
      outputs(resource) {
        if (resource.type.endsWith(":Rollout")) specs[resource.name] = resource.inputs.spec;
        // Each pool has an owner of its own.
        const outputs = mocks.outputs?.(resource) as Params;
        return outputs.decision
          ? { decision: { ...outputs.decision, owner: `of-${resource.name}` } }
          : outputs;
      },
    });
  });

  after(async () => {
    for (const part of [tofu, endpoint, moto, fake]) await part?.close();
  });

  it("creates a launch template for a pool of each shape, and neither a group nor a node group", async () => {
    const made = Object.keys(await stack.up(program));
    const foreign = [
      ...FOREIGN.map((name) => `NodeGroup ${name}`),
      "LaunchTemplate own-template",
      "LaunchTemplate own-ami",
    ];
    const templates = Object.keys(SHAPES).map((pool) => `LaunchTemplate ${pool}`);
    assert.deepEqual(made.sort(), [...foreign, ...templates].sort());
    for (const key of templates)
      assert.equal(stack.outputs(key).userData, stack.declarations[key].inputs.userData ?? "", key);
  });

  it("finds nothing to change after a refresh", async () => {
    assert.deepEqual(await stack.up(program, { refresh: true }), {});
  });

  it("has needed only the documented permissions for the pools' templates", () => {
    const ids = Object.keys(SHAPES).map((pool) => stack.outputs(`LaunchTemplate ${pool}`).id);
    const isOurs = ({ params }: Call) =>
      ids.includes([params.LaunchTemplateId].flat()[0]) || /^(?!own-)./.test(params.LaunchTemplateName ?? "");
    const calls = endpoint.calls.filter(isOurs);
    assert.equal(calls.filter(({ action }) => action === "CreateLaunchTemplate").length, ids.length);
    for (const call of calls) fake.role.authorize(call, ["EveryStack", "GeneratedLaunchTemplate"], false);
  });

  it("sends the same CreateNodegroup request as the driver, for the same settings", async () => {
    const twins = Object.entries(SHAPES).map(([pool, { twin }]) => {
      const { template: id, version } = parseVersionId(specs[pool].groups[0].template ?? "");
      const inputs = {
        ...TWIN_DEFAULTS,
        ...twin,
        nodeGroupName: `twin-${pool}`,
        launchTemplate: { id, version },
      };
      return { type: NODE_GROUP, name: `twin-${pool}`, inputs };
    });
    await stack.deploy(twins);
    const comparable = ({ labels, tags, taints = [], ...request }: Params = {}) => ({
      ...without(/^(clientRequestToken|nodegroupName)$/, request),
      labels: unstamped(labels),
      // noderoll adds what cluster-autoscaler needs to grow an empty node group.
      tags: without(/^k8s\.io\/cluster-autoscaler\/node-template\//, unstamped(tags)),
      // The provider has them in a set, and sends a missing value as an empty one.
      taints: taints.map(({ key, value = "", effect }) => `${key}=${value}:${effect}`).sort(),
    });
    for (const pool of Object.keys(SHAPES)) {
      const theirs = endpoint.calls.find(
        ({ action, params }) => action === "CreateNodegroup" && params.nodegroupName === `twin-${pool}`,
      );
      assert.deepEqual([pool, comparable(await create(pool))], [pool, comparable(theirs?.params)]);
    }
  });

  for (const name of FOREIGN) {
    it(`makes a node group (${name}) that is adopted as it is, and reads the same settings of its successor`, async () => {
      const spec = specs[name];
      const [group, ...others] = await cloudOf(spec).describe(spec.groups.map(({ id }) => id));
      assert.deepEqual(
        [group.managed?.name, group.managed?.fitsSpec, group.desired, others],
        [name, true, 3, []],
      );

      // A custom AMI has no release to change.
      const releaseVersion = name === "own-ami" ? undefined : RELEASE.patched;
      const tuple = spec.tuple && { ...spec.tuple, image: releaseVersion };
      const { nodegroupName } = await create(name, { revision: "next", tuple });
      const original = stack.declarations[`NodeGroup ${name}`];
      const successor = await stack.import(
        { ...original, name: `${name}-next` },
        `${CLUSTER}:${nodegroupName}`,
      );

      const comparable = ({ labels, tags, ...state }: Params) => ({
        ...without(/^(id|arn|nodeGroupName.*|resources|scalingConfig|tagsAll)$/, state),
        labels: unstamped(labels),
        tags: unstamped(tags),
      });
      const expected = { ...stack.outputs(`NodeGroup ${name}`), ...(releaseVersion && { releaseVersion }) };
      assert.notEqual(successor.id, stack.outputs(`NodeGroup ${name}`).id);
      assert.deepEqual(comparable(successor), comparable(expected));
      assert.deepEqual(fake.eks.rollerCalls(), []);
    });
  }
});
