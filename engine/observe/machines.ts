// Joins each instance with its Node. Only those of which either has changed are joined again.
import { machineKey } from "../domain/cloud";
import type { Group, Instance } from "../domain/cloud";
import { Collection } from "../domain/collection";
import { POOL_LABEL, TERMINATING } from "../domain/marks";
import type { Node } from "../domain/objects";
import { drainMarkOf, isMarkedTerminating } from "../domain/records/drain-mark";
import { setOf } from "../domain/snapshot";
import type { GroupSet, ObservedMachine, OrphanNode, Snapshot } from "../domain/snapshot";
import { Table } from "../domain/table";
import type { Environment } from "../ports/environment";
import type { CloudView } from "./cloud-view";

type Listed = Pick<ObservedMachine, "key" | "set" | "group" | "instance">;

/** What one read has found. `undefined` is a machine or a Node that has gone. */
interface Edits {
  readonly instanceIds: Set<string>;
  readonly machines: Map<string, ObservedMachine | undefined>;
  readonly otherNodes: Map<string, Node | undefined>;
  readonly orphans: Map<string, Node | undefined>;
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
      a.template === b.template &&
      a.zone === b.zone &&
      a.launchedAt === b.launchedAt &&
      a.bootedAt === b.bootedAt)
  );
}

export class MachineView {
  private readonly listed = new Table<Listed>(({ key }) => key);
  private readonly listedById = this.listed.index(({ instance }) => instance.id);
  /** The cluster's, as of the last read. */
  private readonly nodes = new Table<{ node: Node; instanceId?: string }>(({ node }) => node.name);
  private readonly nodesByInstance = this.nodes.index(({ instanceId }) => instanceId);
  private seen: { groups?: readonly Group[]; nodes?: number; terminations?: number } = {};

  private machines = Collection.empty<ObservedMachine>();
  private otherNodes = Collection.empty<Node>();
  private orphans = Collection.empty<Node>();
  /** By name. See `Snapshot.unmatchedNodes`. */
  private readonly unmatched = new Map<string, Node>();
  /** UIDs of the Nodes that have belonged to an instance. */
  private readonly members = new Set<string>();
  /** By the Node's UID. */
  private orphanedAt = new Map<string, number>();

  constructor(
    private readonly pool: string,
    private readonly env: Environment,
    private readonly cloud: CloudView,
  ) {}

  read(): Pick<Snapshot, "sets" | "machines" | "otherNodes" | "orphanNodes" | "unmatchedNodes"> {
    const { cloud } = this;
    this.catchUp();
    const { machines, otherNodes } = this;
    const sets = cloud.layout.flatMap(({ id, retiring }): GroupSet[] => {
      const [[first, ...others], ledger] = [cloud.groupsOf(id), cloud.ledgers.get(id)];
      if (!first || !ledger) return [];
      return [
        {
          id,
          retiring,
          groups: [first, ...others],
          ledger,
          machines: machines.group(setOf, id),
          launched: cloud.launched.get(id) ?? 0,
        },
      ];
    });
    return {
      sets,
      machines,
      otherNodes,
      orphanNodes: this.orphanNodes(),
      unmatchedNodes: [...this.unmatched.values()],
    };
  }

  private catchUp(): void {
    const { cloud, seen } = this;
    const { nodes } = this.env.cluster.state;
    const edits: Edits = {
      instanceIds: new Set(cloud.terminations.since(seen.terminations) ?? this.listedById.keys()),
      machines: new Map(),
      otherNodes: new Map(),
      orphans: new Map(),
    };
    if (cloud.groups !== seen.groups) this.takeInstances(edits);
    for (const name of nodes.changes.since(seen.nodes) ?? new Set([...this.nodes.keys(), ...nodes.keys()]))
      this.takeNode(name, nodes.get(name), edits);
    for (const id of edits.instanceIds) this.join(id, edits);
    this.machines = this.machines.with(edits.machines);
    this.otherNodes = this.otherNodes.with(edits.otherNodes);
    this.orphans = this.orphans.with(edits.orphans);
    this.seen = {
      groups: cloud.groups,
      nodes: nodes.changes.position,
      terminations: cloud.terminations.position,
    };
  }

  /** A cloud lists whole groups, so what has changed is found by comparing. */
  private takeInstances({ instanceIds, machines }: Edits): void {
    const { groups, layout } = this.cloud;
    const { groups: earlier = [] } = this.seen;
    const present = new Set<string>();
    for (const { id: set } of layout) {
      const changed = this.cloud.groupsOf(set).filter((it) => !earlier.includes(it));
      for (const { id: group, instances } of changed) {
        for (const instance of instances) {
          const key = machineKey(instance);
          const known = this.listed.get(key);
          present.add(key);
          if (known?.group === group && isSame(known.instance, instance)) continue;
          this.listed.set({ key, set, group, instance });
          instanceIds.add(instance.id);
        }
      }
    }
    for (const { id: group, instances } of earlier.filter((it) => !groups.includes(it))) {
      for (const instance of instances) {
        const key = machineKey(instance);
        if (present.has(key) || this.listed.get(key)?.group !== group) continue;
        this.listed.delete(key);
        machines.set(key, undefined);
        instanceIds.add(instance.id);
      }
    }
  }

  private takeNode(name: string, node: Node | undefined, edits: Edits): void {
    const known = this.nodes.get(name);
    const instanceId = node && this.env.cloud.instanceIdOf(node.providerId ?? name);
    if (node) this.nodes.set({ node, instanceId });
    else this.nodes.delete(name);
    if (instanceId === undefined && node?.labels[POOL_LABEL] === this.pool) this.unmatched.set(name, node);
    else this.unmatched.delete(name);
    // Most Nodes of a large cluster are other pools', and have no instance here to be joined with.
    for (const id of [known?.instanceId, instanceId])
      if (id !== undefined && this.listedById.get(id).length > 0) edits.instanceIds.add(id);
    edits.otherNodes.set(name, node);
    edits.orphans.set(name, node && this.isOrphan(node) ? node : undefined);
  }

  private join(id: string, edits: Edits): void {
    const nodes = this.nodesByInstance.get(id).map(({ node }) => node);
    const newest = nodes.toSorted((a, b) => a.createdAt - b.createdAt).at(-1);
    const owners: Instance[] = [];
    for (const listed of this.listedById.get(id)) {
      const node = newest && belongsTo(newest, listed.instance) ? newest : undefined;
      if (node) owners.push(listed.instance);
      edits.machines.set(listed.key, this.observe(listed, node));
    }
    for (const node of nodes) {
      const own = node === newest ? owners : [];
      edits.otherNodes.set(node.name, own.some(({ state }) => state !== "parked") ? undefined : node);
      edits.orphans.set(node.name, own.length === 0 && this.isOrphan(node) ? node : undefined);
    }
  }

  private observe({ key, set, group, instance }: Listed, found: Node | undefined): ObservedMachine {
    const termination = this.cloud.terminationOf(instance);
    const terminatedBy =
      termination === "requested" ? "us" : instance.state === "terminating" ? "others" : undefined;
    const node = termination === "imminent" && !terminatedBy ? undefined : found;
    const known = this.machines.get(key);
    if (known?.instance === instance && known.node === node && known.terminatedBy === terminatedBy)
      return known;
    if (node) this.members.add(node.uid);
    return { key, set, group, instance, node, appearedAt: this.cloud.appearedAt.get(key), terminatedBy };
  }

  /** Being absent from the groups is not being off: the machine may have been detached, or be another group's. */
  private mayBeOff(node: Node): boolean {
    return this.members.has(node.uid) || node.health !== "ready" || drainMarkOf(node) !== undefined;
  }

  /** For a Node that belongs to no instance. */
  private isOrphan(node: Node): boolean {
    const isOfPool = node.labels[POOL_LABEL] === this.pool || drainMarkOf(node)?.pool === this.pool;
    return isOfPool && node.providerId !== undefined && (this.mayBeOff(node) || isMarkedTerminating(node));
  }

  private orphanNodes(): OrphanNode[] {
    const orphans = this.orphans.toArray().map((node) => ({
      node,
      since: this.orphanedAt.get(node.uid) ?? this.env.clock.now(),
      offSince: this.cloud.offSince.get(node.providerId ?? ""),
      wasMember: this.members.has(node.uid),
      superseded:
        isMarkedTerminating(node) &&
        this.listedById
          .get(this.nodes.get(node.name)?.instanceId ?? "")
          .some(({ key }) => !this.machines.get(key)?.terminatedBy),
    }));
    this.orphanedAt = new Map(orphans.map(({ node, since }) => [node.uid, since]));
    const unsure = orphans.filter(
      (it) => !it.superseded && it.offSince === undefined && this.mayBeOff(it.node),
    );
    this.cloud.askIfOff(unsure.flatMap(({ node }) => node.providerId ?? []));
    return orphans;
  }
}
