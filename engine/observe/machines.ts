// Joins each instance with its Node.
import { machineKey } from "../domain/cloud";
import type { Group, Instance } from "../domain/cloud";
import { TERMINATING } from "../domain/marks";
import type { Node } from "../domain/objects";
import { drainMarkOf, isMarkedTerminating } from "../domain/records/drain-mark";
import type { GroupSet, ObservedMachine, OrphanNode } from "../domain/snapshot";
import type { Environment } from "../ports/environment";
import type { CloudView } from "./cloud-view";

interface Joined {
  readonly inputs: readonly unknown[];
  /** By `GroupSet.id`. */
  readonly machines: ReadonlyMap<string, readonly ObservedMachine[]>;
  readonly orphans: readonly OrphanNode[];
}

/** A Node that is marked as terminating for an earlier machine of the same id is not this machine's. */
function belongsTo(node: Node, instance: Instance): boolean {
  const markedFor = node.annotations[TERMINATING];
  return !markedFor?.includes("#") || instance.state === "terminating" || markedFor === machineKey(instance);
}

function isSame(a: Instance, b: Instance): boolean {
  return (
    a === b ||
    (a.state === b.state &&
      a.detail === b.detail &&
      a.balancer === b.balancer &&
      a.revision === b.revision &&
      a.zone === b.zone)
  );
}

export class MachineView {
  private joined?: Joined;
  /** By `machineKey`. A machine that has not changed keeps its object, so that the planner's results for it hold. */
  private last = new Map<string, ObservedMachine>();
  /** By provider id. */
  private readonly instanceIds = new Map<string, string | undefined>();
  /** UIDs of the Nodes that have belonged to an instance. */
  private readonly members = new Set<string>();

  constructor(
    private readonly pool: string,
    private readonly env: Environment,
    private readonly cloud: CloudView,
  ) {}

  read(): { sets: GroupSet[]; orphanNodes: readonly OrphanNode[] } {
    const { cloud } = this;
    const inputs = [
      cloud.groups,
      this.env.cluster.state.nodes.generation,
      cloud.terminated.size,
      [...cloud.condemned].join(),
      cloud.offSince.size,
    ];
    if (!this.joined?.inputs.every((it, index) => it === inputs[index]))
      this.joined = { inputs, ...this.join() };
    const { machines, orphans } = this.joined;
    const sets = cloud.layout.flatMap(({ id, retiring }): GroupSet[] => {
      const [[first, ...others], ledger] = [cloud.groupsOf(id), cloud.ledgers.get(id)];
      if (!first || !ledger) return [];
      return [
        {
          id,
          retiring,
          groups: [first, ...others],
          ledger,
          machines: machines.get(id) ?? [],
          launched: cloud.launched.get(id) ?? 0,
        },
      ];
    });
    return { sets, orphanNodes: orphans };
  }

  private instanceIdOf(node: Node): string | undefined {
    const providerId = node.providerId ?? node.name;
    if (!this.instanceIds.has(providerId))
      this.instanceIds.set(providerId, this.env.cloud.instanceIdOf(providerId));
    return this.instanceIds.get(providerId);
  }

  private join(): Omit<Joined, "inputs"> {
    const nodes = new Map<string, Node>();
    for (const node of this.env.cluster.state.nodes.values()) {
      const id = this.instanceIdOf(node);
      if (id !== undefined && node.createdAt >= (nodes.get(id)?.createdAt ?? 0)) nodes.set(id, node);
    }
    const matched = new Set<Node>();
    const observe = (group: Group): ObservedMachine[] =>
      group.instances.map((instance) => {
        const found = nodes.get(instance.id);
        const node = found && belongsTo(found, instance) ? found : undefined;
        if (node) matched.add(node);
        return this.observe(group.id, instance, node);
      });
    const machines = new Map(
      this.cloud.layout.map(({ id }) => [id, this.cloud.groupsOf(id).flatMap(observe)]),
    );
    const all = [...machines.values()].flat();
    this.last = new Map(all.map((machine) => [machine.key, machine]));
    return { machines, orphans: this.orphans(matched, all) };
  }

  private observe(group: string, instance: Instance, found: Node | undefined): ObservedMachine {
    const { terminated, condemned, appearedAt } = this.cloud;
    const key = machineKey(instance);
    const terminatedBy = terminated.has(key) ? "us" : instance.state === "terminating" ? "others" : undefined;
    const node = condemned.has(key) && !terminatedBy ? undefined : found;
    const known = this.last.get(key);
    if (
      known &&
      known.node === node &&
      known.terminatedBy === terminatedBy &&
      isSame(known.instance, instance)
    )
      return known;
    if (node) this.members.add(node.uid);
    return { key, group, instance, node, appearedAt: appearedAt.get(key), terminatedBy };
  }

  private orphans(matched: ReadonlySet<Node>, machines: readonly ObservedMachine[]): OrphanNode[] {
    const { state } = this.env.cluster;
    const marked = state.drainingNodes.filter((node) => drainMarkOf(node)?.pool === this.pool);
    const unmatched = [...marked, ...state.nodesByPool.get(this.pool)].filter(
      (node) => !matched.has(node) && node.providerId !== undefined,
    );
    const orphans = [...new Set(unmatched)].map((node) => ({
      node,
      offSince: this.cloud.offSince.get(node.providerId ?? ""),
      wasMember: this.members.has(node.uid),
      superseded:
        isMarkedTerminating(node) &&
        machines.some((it) => !it.terminatedBy && it.instance.id === this.instanceIdOf(node)),
    }));
    // Being absent from the groups is not being off: the machine may have been detached, or be another group's.
    const mayBeOff = orphans.filter(
      (it) =>
        !it.superseded &&
        it.offSince === undefined &&
        (it.wasMember || it.node.health !== "ready" || drainMarkOf(it.node)),
    );
    this.cloud.askIfOff(mayBeOff.flatMap(({ node }) => node.providerId ?? []));
    return orphans;
  }
}
