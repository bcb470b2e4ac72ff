// A fake EKS, and the driver of one pool on it.
import assert from "node:assert/strict";
import { openCloud } from "../../../drivers/eks";
import { setId } from "../../../drivers/eks/names";
import type { Node } from "../../../engine/domain/objects";
import type { Json, PoolSpec } from "../../../engine/domain/spec";
import type { Cloud, GroupDefinition } from "../../../engine/ports/cloud";
import type { Cluster } from "../../../engine/ports/cluster";
import { ACCOUNT, FakeAws, REGION, setVariables, SUBNETS } from "../../support/aws";
import { specFor } from "../../support/cloud-contract";
import { CLUSTER, NODE_ROLE, RELEASE } from "../../support/eks";

export const ZONES = ["eu-west-1a", "eu-west-1b"] as const;
const OWNER = "workers-0123456789ab";
const REF = { kind: "eks", region: REGION, account: ACCOUNT, cluster: CLUSTER };

export const tupleOf = (image: string | undefined, kubelet = image?.split("-")[0] ?? "") => ({
  kubelet,
  kubeProxy: kubelet,
  image,
});

export const setIn = (zone?: string, owner = OWNER) =>
  setId({ cluster: CLUSTER, owner, zone, subnet: zone && SUBNETS[zone] });

export function ownPool(nodeGroup: Record<string, Json | undefined> = {}, rest: Partial<PoolSpec> = {}) {
  return specFor(OWNER, {
    cloud: {
      ...REF,
      nodeGroup: { nodeRole: NODE_ROLE, instanceTypes: ["m6i.large"], ...nodeGroup },
      subnets: { [ZONES[0]]: SUBNETS[ZONES[0]] },
    },
    groups: [{ zone: ZONES[0], id: setIn(ZONES[0]) }],
    tuple: tupleOf(RELEASE.new),
    ...rest,
  });
}

/** It adopts `ng-1`. */
export function adoptedPool(nodeGroup: Record<string, Json> = {}, rest: Partial<PoolSpec> = {}) {
  return specFor(OWNER, {
    cloud: { ...REF, adopt: "ng-1", nodeGroup },
    size: { kind: "adopted" },
    groups: [{ id: setIn() }],
    tuple: tupleOf(RELEASE.patched),
    ...rest,
  });
}

class EksScene {
  aws!: FakeAws;
  nodes: Partial<Node>[] = [];

  get eks() {
    return this.aws.eks;
  }

  open(spec: PoolSpec): Cloud & Required<Pick<Cloud, "providerPools">> {
    const cluster = { state: { nodes: new Map(this.nodes.map((node) => [node.name, node])) } };
    const cloud = openCloud(spec.cloud, cluster as unknown as Cluster, spec);
    return Object.assign(cloud, { providerPools: cloud.providerPools ?? assert.fail("no providerPools") });
  }

  describe(spec: PoolSpec) {
    return this.open(spec).describe(spec.groups.flatMap(({ id }) => id ?? []));
  }

  create(spec: PoolSpec, rest: Partial<GroupDefinition> = {}) {
    const { cloud, tuple, labels, taints, revision = "", groups } = spec;
    const definition = { cloud, tuple, labels, taints, revision, ...rest };
    return this.open(spec).providerPools.create(groups[0].id ?? "", definition);
  }

  /** The spec's node group, once it is active: as the driver shows it, and as the fake has it. */
  async make(spec: PoolSpec, rest: Partial<GroupDefinition> = {}) {
    await this.create(spec, rest);
    this.eks.settle();
    const revision = rest.revision ?? spec.revision;
    const group = (await this.describe(spec)).find(({ template }) => template.revision === revision);
    assert.ok(group?.managed, `no node group of ${revision}`);
    return { group, fake: this.eks.cluster.nodeGroup(group.managed.name) };
  }

  /** A launch template of the user's, as the ref names it. */
  template(data: object = {}) {
    return {
      id: this.aws.region.createTemplate(`lt${this.aws.region.templates.size}`, data).id,
      version: "1",
    };
  }
}

/** Call it inside `describe`: a fresh fake for each test, whose own roller must not start. */
export function useEks() {
  const scene = new EksScene();
  beforeEach(async () => {
    scene.aws = await FakeAws.start("eks");
    scene.nodes = [];
    setVariables(scene.aws.env);
  });
  afterEach(() => {
    scene.aws.close();
    assert.deepEqual(scene.eks.rollerCalls(), []);
  });
  return scene;
}
