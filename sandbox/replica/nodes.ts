// The source's nodes as instances of the sandbox's cloud, in groups that launch what the plan assumes.
import type { Hardware, TemplateContent } from "../../drivers/sandbox/api";
import type { SandboxClient } from "../../drivers/sandbox/client";
import { NEXT, TODAY } from "../../engine/capture/cloud";
import { HOSTNAME_LABEL } from "../../engine/domain/marks";
import type { Node } from "../../engine/domain/objects";
import { VOLUME_SLOTS } from "../../engine/domain/placement";
import type { PoolDiff } from "../../engine/domain/pool-diff";
import { SECOND } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import type { NodeShape } from "../../engine/simulation";
import { shapesOf } from "../../engine/simulation/forecast/shapes";
import { OF_HEALTH } from "../kube/objects";
import type { NodeSpec } from "../kubelet";
import { nodeManifest } from "../kubelet/node-status";
import { quantitiesOf } from "./placement";
import type { Source } from "./source";
import { simulatedDriver } from "./volumes";
import type { Manifest, Writer } from "./writer";

/** No pool that is replaced can have this name. */
const OTHER_NODES = "other nodes";
/** The node controller keeps these taints to match a node's conditions. */
const CONDITIONS = new Map([
  ["node.kubernetes.io/memory-pressure", "MemoryPressure"],
  ["node.kubernetes.io/disk-pressure", "DiskPressure"],
  ["node.kubernetes.io/pid-pressure", "PIDPressure"],
]);

function hardwareOf({ architecture, allocatable }: NodeShape): Hardware {
  const limits = Object.entries(allocatable)
    .filter(([name]) => name.startsWith(VOLUME_SLOTS))
    .map(([name, count]) => [simulatedDriver(name.slice(VOLUME_SLOTS.length)), count] as const);
  return {
    architecture: architecture || undefined,
    allocatable: quantitiesOf(allocatable),
    volumeLimits: Object.fromEntries(limits),
  };
}

/** It has neither the source's address nor its providerID. An unreachable node is silenced once its pods are there. */
function nodeSpecOf(node: Node): NodeSpec {
  const { name, labels, annotations, taints } = node;
  const troubles = taints.flatMap(({ key }) => CONDITIONS.get(key) ?? []);
  return {
    ...hardwareOf(node),
    ...{
      name,
      labels,
      annotations,
      kubelet: node.kubeletVersion,
      runtime: node.runtime,
      image: node.osImage,
    },
    taints: taints.filter(({ key }) => !OF_HEALTH.test(key)),
    cordoned: node.unschedulable,
    troubles: node.health === "not-ready" ? [...troubles, "Ready"] : troubles,
  };
}

/** The names of the nodes that the API server would take. */
export async function acceptedNodes({ state }: Source, writer: Writer): Promise<Set<string>> {
  const tryOut = async (node: Node): Promise<string[]> => {
    const manifest = { apiVersion: "v1", kind: "Node", ...nodeManifest(nodeSpecOf(node), "10.0.0.1") };
    return (await writer.create(manifest as Manifest, "?dryRun=All")) ? [node.name] : [];
  };
  return new Set((await Promise.all([...state.nodes.values()].map(tryOut))).flat());
}

export class Groups {
  private readonly waiting: Set<string>;

  constructor(
    private readonly source: Source,
    private readonly client: SandboxClient,
    accepted: ReadonlySet<string>,
    private readonly onBooted: (nodes: number) => void,
  ) {
    this.waiting = new Set(accepted);
  }

  /** A control plane becomes a pool of workers, so that no member joins the sandbox's etcd. */
  async addPool(diff: PoolDiff): Promise<PoolSpec> {
    const { client, source } = this;
    const { spec, machines } = diff;
    if (spec.role === "control-plane") source.omissions.add("controlPlane", spec.name);
    const shapeOf = shapesOf(diff);
    const groups = [];
    for (const group of diff.groups) {
      const nodes = machines.flatMap((it) => (it.group === group.id && it.node) || []);
      const id = await this.add(spec.name, nodes);
      const [instance] = group.instances;
      if (id === undefined || !instance) continue;
      const bootMs = source.waitSeconds(source.timings.boot(instance), (it) => it.joinTimeoutMs) * SECOND;
      const next = await client.createTemplate({ ...templateOf(spec.name, NEXT, shapeOf(group.id)), bootMs });
      await client.updateGroup(id, { template: next.id });
      groups.push({ id });
    }
    return { ...spec, role: "worker", cloud: { kind: "sandbox", dir: client.dir }, groups };
  }

  /** Those that no pool has taken. */
  async addOthers(): Promise<void> {
    await this.add(OTHER_NODES, [...this.source.state.nodes.values()]);
  }

  private async add(pool: string, all: readonly Node[]): Promise<string | undefined> {
    const nodes = all.filter(({ name }) => this.waiting.delete(name));
    if (!nodes[0]) return undefined;
    const { id: template } = await this.client.createTemplate(templateOf(pool, TODAY, nodes[0]));
    const id = await this.client.call<string>("importGroup", {
      pool,
      template,
      nodes: nodes.map(nodeSpecOf),
    });
    this.onBooted(nodes.length);
    return id;
  }
}

function templateOf(pool: string, revision: string, shape: NodeShape): TemplateContent {
  const kubelet = shape.kubeletVersion || "unknown";
  return {
    ...{ owner: pool, pool, revision, taints: shape.taints, hardware: hardwareOf(shape) },
    tuple: {
      kubelet,
      kubeProxy: kubelet,
      runtime: shape.runtime || undefined,
      image: shape.osImage || undefined,
    },
    labels: Object.fromEntries(Object.entries(shape.labels).filter(([key]) => key !== HOSTNAME_LABEL)),
  };
}
