// What the scheduler knows of nodes and pods from other objects. The cache follows ResourceSlices. The other
// kinds are listed once, and only if some pod needs them. A role need not allow any of them: preflight then says
// what it could not check.
import type { ClusterState } from "../../engine/domain/cluster-state";
import { matches } from "../../engine/domain/matching";
import type { Labels, Node, Placement, Pod, PodTerm, Resources } from "../../engine/domain/objects";
import { DEVICES, VOLUME_SLOTS } from "../../engine/domain/placement";
import { Table } from "../../engine/domain/table";
import type { TryList } from "./listing";
import type { DeviceClaim, DeviceSlice } from "./slim/devices";
import { OPTIONAL_SOURCES } from "./sources";

interface Devices {
  readonly held: Resources;
  /** The numbers say all that its replacement needs. */
  readonly isCountable: boolean;
}

function hasUnresolvedTerm({ antiAffinity, affinity, preferences }: Placement): boolean {
  return [antiAffinity, affinity, preferences?.pods].some((terms) => terms?.some((it) => it.unresolved));
}

function extendedResourcesOf({ requests }: Placement): string[] {
  return Object.keys(requests).filter((name) => name.includes("/"));
}

function plus(resources: Resources | undefined, name: string, amount: number): Resources {
  return { ...resources, [name]: (resources?.[name] ?? 0) + amount };
}

/** A pool's slices of an earlier generation are on their way out. */
function devicesIn(slices: readonly DeviceSlice[]): Resources {
  const isReplaced = ({ driver, pool, generation }: DeviceSlice): boolean =>
    slices.some((it) => it.driver === driver && it.pool === pool && it.generation > generation);
  return slices
    .filter((slice) => !isReplaced(slice))
    .reduce((all, { driver, devices }) => plus(all, DEVICES + driver, devices), {});
}

export class SchedulingFacts {
  readonly slices = new Table<DeviceSlice>(({ name }) => name);
  private readonly slicesByNode = this.slices.index(({ node }) => node);
  private isRead = false;
  /** By node: the volume limits that join its `allocatable`. */
  private readonly limits = new Map<string, Resources>();
  /** By a pod's UID, and by its workload for the pods that come later. */
  private readonly devices = new Map<string, Devices>();
  private namespaces?: readonly { readonly name: string; readonly labels: Labels }[];
  /** Replicas share a placement, and go on sharing it. Null: there is nothing to add to it. */
  private readonly placements = new WeakMap<Placement, Map<string, Placement> | null>();

  constructor(
    private readonly tryList: TryList,
    private readonly state: ClusterState,
  ) {}

  /** Call once the state is filled. It completes the nodes and pods that are there. */
  async read(hasSlices: boolean): Promise<void> {
    const { pods } = this.state;
    const concerned = [...pods.values()].filter(({ placement }) => this.variantsOf(placement));
    const claimsDevices = (pod: Pod): boolean =>
      pod.placement.uncountedDevices ?? this.unadvertisedFor(pod).length > 0;
    await Promise.all([
      [...this.state.volumes.values()].some(({ handle }) => handle) && this.readVolumeLimits(),
      hasSlices && concerned.some(claimsDevices) && this.readClaims(),
      concerned.some(({ placement }) => hasUnresolvedTerm(placement)) && this.readNamespaces(),
    ]);
    this.isRead = true;
    for (const name of new Set([...this.limits.keys(), ...this.slicesByNode.keys()])) this.refreshNode(name);
    this.slices.subscribe((before, after) => this.refreshNode((after ?? before)?.node ?? ""));
    for (const pod of concerned) pods.set(this.completePod(pod));
  }

  completeNode(node: Node): Node {
    const limits = this.limits.get(node.name);
    const slices = this.slicesByNode.get(node.name);
    if (!limits && slices.length === 0) return node;
    return { ...node, allocatable: { ...node.allocatable, ...limits, ...devicesIn(slices) } };
  }

  completePod(pod: Pod): Pod {
    const variants = this.isRead && this.variantsOf(pod.placement);
    if (!variants) return pod;
    const unadvertised = this.unadvertisedFor(pod);
    const claims = pod.placement.uncountedDevices ?? unadvertised.length > 0;
    const devices = claims ? (this.devices.get(pod.uid) ?? this.devices.get(pod.workload ?? "")) : undefined;
    const key = JSON.stringify([unadvertised, devices]);
    let placement = variants.get(key);
    if (!placement) {
      const { uncountedDevices, ...rest } = this.withNamespaces(pod.placement);
      const requests = Object.entries(rest.requests).filter(([name]) => !unadvertised.includes(name));
      const isUncounted = (uncountedDevices ?? unadvertised.length > 0) && !devices?.isCountable;
      placement = {
        ...rest,
        requests: { ...Object.fromEntries(requests), ...devices?.held },
        ...(isUncounted && { uncountedDevices: true }),
      };
      variants.set(key, placement);
    }
    return { ...pod, placement };
  }

  private refreshNode(name: string): void {
    const node = this.state.nodes.get(name);
    if (!node) return;
    const others = Object.entries(node.allocatable).filter(([key]) => !key.startsWith(DEVICES));
    this.state.nodes.set(this.completeNode({ ...node, allocatable: Object.fromEntries(others) }));
  }

  private variantsOf(placement: Placement): Map<string, Placement> | null {
    let variants = this.placements.get(placement);
    if (variants !== undefined) return variants;
    const isConcerned =
      placement.uncountedDevices ??
      (hasUnresolvedTerm(placement) || extendedResourcesOf(placement).length > 0);
    variants = isConcerned ? new Map<string, Placement>() : null;
    this.placements.set(placement, variants);
    return variants;
  }

  /** An extended resource that the pod's own node does not advertise comes from a DRA driver. */
  private unadvertisedFor({ node = "", placement }: Pod): string[] {
    const { allocatable } = this.state.nodes.get(node) ?? {};
    return allocatable ? extendedResourcesOf(placement).filter((name) => !allocatable[name]) : [];
  }

  private withNamespaces(placement: Placement): Placement {
    const { namespaces } = this;
    if (!namespaces) return placement;
    const resolve = <T extends PodTerm>(term: T): T => {
      if (!term.unresolved) return term;
      const { named, selector } = term.unresolved;
      const selected = namespaces.filter(({ labels }) => matches(selector, labels)).map(({ name }) => name);
      return { ...term, namespaces: [...named, ...selected], unresolved: undefined };
    };
    const { antiAffinity, affinity, preferences } = placement;
    return {
      ...placement,
      antiAffinity: antiAffinity.map(resolve),
      ...(affinity && { affinity: affinity.map(resolve) }),
      ...(preferences && { preferences: { ...preferences, pods: preferences.pods.map(resolve) } }),
    };
  }

  private async readVolumeLimits(): Promise<void> {
    const rows = await this.tryList(OPTIONAL_SOURCES.csiNodes);
    if (typeof rows === "string") return void (this.state.volumeLimitsUnread = rows);
    for (const { node, limits } of rows)
      for (const [driver, count] of limits) this.addLimit(node, VOLUME_SLOTS + driver, count);
  }

  private async readNamespaces(): Promise<void> {
    const rows = await this.tryList(OPTIONAL_SOURCES.namespaces);
    if (typeof rows !== "string") this.namespaces = rows;
  }

  private async readClaims(): Promise<void> {
    const claims = await this.tryList(OPTIONAL_SOURCES.deviceClaims);
    if (typeof claims === "string") return;
    const slices = [...this.slices.values()];
    const countable = new Set(slices.map(({ driver }) => driver));
    for (const { driver, isCountable } of slices) if (!isCountable) countable.delete(driver);
    this.takeClaims(claims, countable);
  }

  private takeClaims(claims: readonly DeviceClaim[], countable: ReadonlySet<string>): void {
    for (const { pods, drivers, isCountable } of claims) {
      const counted = drivers.filter((driver) => countable.has(driver));
      pods.forEach((uid, index) => {
        const known = this.devices.get(uid) ?? { held: {}, isCountable: true };
        // The pods that share a claim hold its devices once.
        const own = index === 0 ? counted : [];
        const devices = {
          held: own.reduce((held, driver) => plus(held, DEVICES + driver, 1), known.held),
          isCountable: known.isCountable && isCountable && counted.length === drivers.length,
        };
        this.devices.set(uid, devices);
        const workload = this.state.pods.get(uid)?.workload;
        if (workload) this.devices.set(workload, devices);
      });
    }
  }

  private addLimit(node: string, name: string, amount: number): void {
    this.limits.set(node, plus(this.limits.get(node), name, amount));
  }
}
