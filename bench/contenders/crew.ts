import pLimit from "p-limit";
import type { LimitFunction } from "p-limit";
import type { Node, Pod, Taint } from "../../engine/domain/objects";
import { ConflictError } from "../../engine/domain/errors";
import { REVISION_LABEL, ZONE_LABEL } from "../../engine/domain/marks";
import { sleep } from "../../engine/ports/clock";
import type { Bounds } from "../../engine/ports/cloud";
import type { NodeChange } from "../../engine/ports/cluster";
import type { Environment } from "../../engine/ports/environment";
import { countOf } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";

/** The steps that all the peers share. None has a wait of its own: the contenders add theirs. */
export class Crew {
  readonly surge: number;
  /** Zones take turns. */
  readonly outdated: Node[];
  /** Groups whose bounds leave room for the rollout. */
  private readonly widened = new Set<string>();
  private readonly bounds: Bounds;
  /** A group takes one change of its size at a time. */
  private readonly resizing = new Map<string, LimitFunction>();
  /** By instance id. */
  private readonly nodeNames = new Map<string | undefined, string>();

  constructor(
    readonly env: Environment,
    private readonly spec: PoolSpec,
  ) {
    const nodes = [...env.cluster.state.nodes.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    const turns = spec.groups.flatMap(({ id }) =>
      nodes.filter((node) => this.groupOf(node) === id).map((node, turn) => ({ node, turn })),
    );
    this.outdated = turns.sort((a, b) => a.turn - b.turn).map(({ node }) => node);
    env.cluster.state.nodes.subscribe((_, node) => {
      if (node) this.nodeNames.set(env.cloud.instanceIdOf(node.providerId ?? ""), node.name);
    });
    this.surge = countOf(spec.settings.maxSurge, nodes.length, "up");
    this.bounds = { min: 0, max: nodes.length + this.surge };
  }

  sleep(seconds: number): Promise<void> {
    return sleep(this.env.clock, seconds * 1000);
  }

  /** Looks at once, and then after each pause. */
  async poll(condition: () => boolean | Promise<boolean>, pause: (attempt: number) => number): Promise<void> {
    for (let attempt = 0; !(await condition()); attempt++) await this.sleep(pause(attempt));
  }

  /** Adds an instance in this node's zone, and gives its id. */
  launchFor(node: Node): Promise<string> {
    const { cloud } = this.env;
    const id = this.groupOf(node);
    return this.resize(id, async () => {
      const [before] = await cloud.describe([id]);
      await cloud.grow(id, (before?.desired ?? 0) + 1, this.bounds);
      this.widened.add(id);
      const [after] = await cloud.describe([id]);
      const known = new Set(before?.instances.map((it) => it.id));
      return after?.instances.find((it) => !known.has(it.id))?.id ?? "";
    });
  }

  hasJoined(instanceId: string): boolean {
    const node = this.env.cluster.state.nodes.get(this.nodeNames.get(instanceId) ?? "");
    return (
      node?.health === "ready" &&
      node.labels[REVISION_LABEL] === this.spec.revision &&
      node.taints.length === 0
    );
  }

  podsOn({ name }: Node): readonly Pod[] {
    return this.env.cluster.state.podsByNode.get(name);
  }

  cordon(node: Node): Promise<void> {
    return this.patch(node, () => ({ unschedulable: true }));
  }

  taint(node: Node, taint: Taint): Promise<void> {
    return this.patch(node, ({ taints }) => ({ taints: [...taints, taint] }));
  }

  async tryEviction(pod: Pod): Promise<boolean> {
    return (await this.env.cluster.evict(pod)).kind !== "budget-exhausted";
  }

  terminate(node: Node): Promise<void> {
    const { cloud } = this.env;
    const instance = cloud.instanceIdOf(node.providerId ?? "") ?? "";
    const id = this.groupOf(node);
    return this.resize(id, async () => {
      if (!this.widened.has(id)) await cloud.setBounds(id, this.bounds);
      this.widened.add(id);
      await cloud.terminate(id, instance, { shrink: true });
    });
  }

  /** Waits until the machine is off, and deletes its Node. */
  async bury(node: Node, pollSeconds: number): Promise<void> {
    await this.poll(
      () => this.env.cloud.isOff(node.providerId ?? ""),
      () => pollSeconds,
    );
    await this.env.cluster.deleteNode(node);
  }

  private resize<T>(group: string, change: () => Promise<T>): Promise<T> {
    const limit = this.resizing.get(group) ?? pLimit(1);
    this.resizing.set(group, limit);
    return limit(change);
  }

  private groupOf(node: Node): string {
    return this.spec.groups.find(({ zone }) => zone === node.labels[ZONE_LABEL])?.id ?? "";
  }

  private async patch({ name }: Node, change: (node: Node) => NodeChange): Promise<void> {
    const { cluster } = this.env;
    const attempt = async (): Promise<boolean> => {
      const node = cluster.state.nodes.get(name);
      try {
        if (node) await cluster.patchNode(node, change(node));
        return true;
      } catch (error) {
        if (error instanceof ConflictError) return false;
        throw error;
      }
    };
    await this.poll(attempt, () => 0.02);
  }
}
