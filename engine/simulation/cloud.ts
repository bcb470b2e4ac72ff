import { lastBootOf } from "../domain/cloud";
import { relocated } from "../domain/places";
import { UserError } from "../domain/errors";
import type { Finding } from "../domain/findings";
import { ZONE_LABEL } from "../domain/marks";
import type {
  Bounds,
  Cloud,
  Group,
  Instance,
  MachineType,
  ProviderPools,
  Template,
  Vacancies,
} from "../ports/cloud";
import { placeLaunches } from "../ports/zones";
import { MINUTE } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { NodeShape } from "./nodes";
import type { World } from "./world";

export interface ModelTemplate extends Template {
  readonly node: NodeShape;
}

export interface ModelGroup {
  readonly id: string;
  readonly zones: readonly string[];
  desired: number;
  bounds?: Bounds;
  template: ModelTemplate;
  readonly instances: Map<string, Instance>;
  launchError?: Group["launchError"];
  managed?: Group["managed"];
}

const PROVIDER = "model://";

function sizeOf({ instances }: ModelGroup): number {
  let size = 0;
  for (const { state } of instances.values()) if (state === "starting" || state === "running") size++;
  return size;
}

/** Equal zones take turns. A zone that is listed twice is meant to have twice as many. */
function emptiestZone({ zones, instances }: ModelGroup, turn: number): string {
  if (zones.length < 2) return zones[0] ?? "";
  const live = [...instances.values()].filter(({ state }) => state === "starting" || state === "running");
  const fullness = (zone: string): number =>
    live.filter((it) => it.zone === zone).length / zones.filter((it) => it === zone).length;
  const inTurn = zones.map((_, index) => zones[(turn + index) % zones.length] ?? "");
  return inTurn.sort((a, b) => fullness(a) - fullness(b))[0] ?? "";
}

/** Instance groups that keep their desired size, and whose machines join the world's cluster. */
export class ModelCloud implements Cloud {
  pollMs = MINUTE;
  staleMs = 0;
  providerPools?: ProviderPools;
  readonly groups = new Map<string, ModelGroup>();
  readonly templates = new Map<string, ModelTemplate>();
  /** The catalogue, by name. */
  readonly types = new Map<string, MachineType>();
  /** By instance id. */
  private readonly nodeNames = new Map<string, string>();
  /** By providerID, for machines that were not launched here. */
  private readonly adopted = new Map<string, string>();
  private readonly running = new Set<string>();
  /** A cloud does not give the id of a machine that has gone to another. */
  private readonly givenIds = new Set<string>();
  private readonly launches = new Map<string, number>();
  /** By group: where the launches that it owes are to land. */
  private readonly nextZones = new Map<string, string[]>();
  private readonly views = new Map<string, Group>();
  private readonly listeners = new Set<() => void>();

  constructor(protected readonly world: World) {}

  /** Adds a group with the instances that it has, and launches those that it lacks. */
  addGroup(group: ModelGroup): void {
    this.groups.set(group.id, group);
    this.templates.set(group.template.id, group.template);
    for (const instance of group.instances.values()) {
      this.running.add(instance.id);
      this.givenIds.add(instance.id);
      if (instance.state === "terminating") this.shutDown(group, instance);
    }
    this.fill(group);
  }

  /** Tells which Node an instance that was given to `addGroup` runs. */
  adopt(instanceId: string, node: { name: string; providerId?: string }): void {
    this.nodeNames.set(instanceId, node.name);
    this.adopted.set(node.providerId ?? node.name, instanceId);
  }

  /** Has the instance's Node register once it has booted. */
  boot(group: ModelGroup, instance: Instance, { node }: ModelTemplate): void {
    const { clock, timings, nodes } = this.world;
    const elapsed = clock.now() - (lastBootOf(instance) ?? clock.now());
    clock.after(timings.boot(instance) - elapsed, () => {
      const current = group.instances.get(instance.id);
      if (!current || current.state === "terminating") return;
      this.put(group, { ...current, state: "running" });
      this.nodeNames.set(instance.id, instance.id);
      const labels = { ...relocated(node.labels, instance.zone), [ZONE_LABEL]: instance.zone };
      nodes.register(instance.id, PROVIDER + instance.id, { ...node, labels });
    });
  }

  watch(onChange: () => void): () => void {
    this.listeners.add(onChange);
    return () => this.listeners.delete(onChange);
  }

  async describe(groupIds: readonly string[]): Promise<Group[]> {
    const groups = [...this.groups.values()];
    return groupIds.flatMap((set) =>
      groups.flatMap(({ id, managed }) => ((managed?.set ?? id) === set ? this.view(id) : [])),
    );
  }

  async machineTypes({ details }: PoolSpec): Promise<MachineType[]> {
    return details?.machineTypes?.flatMap((name) => this.types.get(name) ?? []) ?? [];
  }

  /** The same object comes back until the group changes. */
  view(groupId: string): Group {
    const { id, desired, bounds, template, instances, launchError, managed } = this.group(groupId);
    const view = this.views.get(id) ?? {
      id,
      desired,
      bounds,
      template: { id: template.id, revision: template.revision, expects: template.expects },
      instances: [...instances.values()],
      launchError,
      ...(managed && { managed }),
    };
    this.views.set(id, view);
    return view;
  }

  instanceIdOf(providerId: string): string | undefined {
    return providerId.startsWith(PROVIDER) ? providerId.slice(PROVIDER.length) : this.adopted.get(providerId);
  }

  async isOff(providerId: string): Promise<boolean> {
    const id = this.instanceIdOf(providerId);
    return id !== undefined && !this.isRunning(id);
  }

  isRunning(instanceId: string): boolean {
    return this.running.has(instanceId);
  }

  async preflight(): Promise<Finding[]> {
    return [];
  }

  async credentialExpiry(): Promise<number | undefined> {
    return undefined;
  }

  async grow(groupId: string, desired: number, bounds?: Bounds, vacancies: Vacancies = {}): Promise<void> {
    const group = this.group(groupId);
    const instances = [...group.instances.values()];
    this.nextZones.set(
      groupId,
      placeLaunches(group.zones, instances, vacancies, desired - group.desired).zones,
    );
    this.resize(group, Math.max(desired, group.desired), bounds);
  }

  async cancelLaunches(groupId: string, desired: number): Promise<void> {
    const group = this.group(groupId);
    if (desired < group.desired && desired >= sizeOf(group)) this.resize(group, desired, undefined);
  }

  async setBounds(groupId: string, bounds: Bounds): Promise<void> {
    const group = this.group(groupId);
    this.resize(group, group.desired, bounds);
  }

  async terminate(groupId: string, instanceId: string, { shrink }: { shrink: boolean }): Promise<void> {
    const group = this.group(groupId);
    const instance = group.instances.get(instanceId);
    if (!instance || instance.state === "terminating") return;
    if (shrink && instance.state !== "parked") {
      this.checkBounds(group, group.desired - 1, group.bounds);
      group.desired--;
    }
    this.shutDown(group, instance);
    this.fill(group);
  }

  async setServing(groupId: string, instanceId: string, serving: boolean): Promise<void> {
    const group = this.group(groupId);
    const instance = group.instances.get(instanceId);
    if (instance?.balancer) this.put(group, { ...instance, balancer: serving ? "serving" : "out" });
  }

  async pointAt(groupId: string, templateId: string): Promise<void> {
    const group = this.group(groupId);
    const template = this.templates.get(templateId);
    if (!template) throw new UserError(`template ${templateId} does not exist`);
    group.template = template;
    this.changed(group);
  }

  // A forecast launches from no template that a run would prune.
  pruneTemplates(owner: string, keep: readonly string[]): Promise<void>;
  async pruneTemplates(): Promise<void> {}

  protected group(id: string): ModelGroup {
    const group = this.groups.get(id);
    if (!group) throw new UserError(`group ${id} does not exist`);
    return group;
  }

  protected changed(group: ModelGroup): void {
    this.views.delete(group.id);
    for (const listener of this.listeners) listener();
  }

  protected put(group: ModelGroup, instance: Instance): void {
    group.instances.set(instance.id, instance);
    this.changed(group);
  }

  protected fill(group: ModelGroup): void {
    let count = sizeOf(group);
    while (count < group.desired && this.launch(group)) count++;
    this.changed(group);
  }

  /** Returns whether there was capacity. */
  protected launch(group: ModelGroup): boolean {
    const number = (this.launches.get(group.id) ?? 0) + 1;
    this.launches.set(group.id, number);
    const id = `${group.id}-${number}`;
    if (this.givenIds.has(id) || this.running.has(id) || this.world.state.nodes.get(id))
      return this.launch(group);
    const instance: Instance = {
      id,
      zone: this.nextZones.get(group.id)?.shift() ?? emptiestZone(group, number),
      state: "starting",
      revision: group.template.revision,
      template: group.template.id,
      launchedAt: this.world.clock.now(),
    };
    this.running.add(instance.id);
    this.put(group, instance);
    this.boot(group, instance, group.template);
    return true;
  }

  protected shutDown(group: ModelGroup, instance: Instance): void {
    this.put(group, { ...instance, state: "terminating" });
    this.world.clock.after(this.world.timings.terminate(instance), () => this.powerOff(group, instance.id));
  }

  protected powerOff(group: ModelGroup, instanceId: string): void {
    group.instances.delete(instanceId);
    this.running.delete(instanceId);
    this.world.nodes.silence(this.nodeNames.get(instanceId) ?? "");
    this.changed(group);
  }

  private resize(group: ModelGroup, desired: number, bounds: Bounds | undefined): void {
    const next = group.bounds && (bounds ?? group.bounds);
    this.checkBounds(group, desired, next);
    group.bounds = next;
    group.desired = desired;
    this.fill(group);
  }

  private checkBounds({ id }: ModelGroup, desired: number, bounds: Bounds | undefined): void {
    if (!bounds || (desired >= bounds.min && desired <= bounds.max)) return;
    throw new UserError(`group ${id}: a size of ${desired} is outside ${bounds.min} to ${bounds.max}`);
  }
}
