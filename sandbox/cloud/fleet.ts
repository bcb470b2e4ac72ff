import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { PROVIDER_PREFIX, SHUTDOWN_MS } from "../../drivers/sandbox/api";
import type * as api from "../../drivers/sandbox/api";
import { ConflictError, messageOf, UserError } from "../../engine/domain/errors";
import { POOL_LABEL, REVISION_LABEL, ZONE_LABEL } from "../../engine/domain/marks";
import { relocated } from "../../engine/domain/places";
import { placeLaunches } from "../../engine/ports/zones";
import type { Machine, Machines } from "./machine";

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };
type GroupRecord = Mutable<Omit<api.SandboxGroup, "instances" | "revision">> & {
  /** Only an imported group has more than one. */
  zones: string[];
  /** Where the launches that it owes are to land. */
  nextZones: string[];
};

/** A machine that was not launched here. */
export interface Imported {
  readonly node: string;
  readonly zone: string;
  boot(providerId: string): Promise<Machine>;
}

interface InstanceRecord {
  view: api.SandboxInstance;
  /** Until it is gone, a lost instance keeps its place in the group. One that was scaled in does not. */
  holdsPlace: boolean;
  /** Absent before boot, and for ever on an instance that never joins. */
  machine?: Promise<Machine | undefined>;
}

export interface FleetOptions {
  readonly machines: Machines;
  readonly bootMs: number;
  clusterVersion(): Promise<string>;
}

const MAX_GROUP_SIZE = 5000;

function nameFor(...parts: (string | number)[]): string {
  const name = parts.join("-").toLowerCase();
  return name
    .replace(/[^a-z0-9]+/g, "-")
    .slice(-63)
    .replace(/^-/, "");
}

function providerIdOf({ zone, id }: api.SandboxInstance): string {
  return `${PROVIDER_PREFIX}/${zone}/${id}`;
}

/** The cloud's templates, groups and instances. */
export class Fleet {
  private readonly templates = new Map<string, api.SandboxTemplate>();
  private readonly groups = new Map<string, GroupRecord>();
  private readonly instances = new Map<string, InstanceRecord>();
  private readonly listeners = new Set<(event: api.CloudEvent) => void>();
  private readonly importedNames = new Set<string>();
  private launched = 0;
  private quota = Infinity;
  /** Instances launched from these images run, but start no kubelet. */
  readonly brokenImages = new Set<string>();

  constructor(private readonly options: FleetOptions) {}

  subscribe(listener: (event: api.CloudEvent) => void): () => void {
    for (const instance of this.listInstances()) listener({ kind: "present", at: Date.now(), instance });
    listener({ kind: "synced", at: Date.now() });
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  createTemplate(content: api.TemplateContent): api.SandboxTemplate {
    this.options.machines.check?.(content);
    const template = { ...content, id: nameFor(content.pool, "template", randomBytes(4).toString("hex")) };
    this.templates.set(template.id, template);
    return template;
  }

  listTemplates(): api.SandboxTemplate[] {
    return [...this.templates.values()];
  }

  deleteTemplate(id: string): boolean {
    const used = [...this.groups.values(), ...this.listInstances()].some(({ template }) => template === id);
    if (!used) this.templates.delete(id);
    return !used;
  }

  createGroup({ pool, zone, template }: api.NewGroup): api.SandboxGroup {
    this.template(template);
    const id = nameFor(pool, zone, randomBytes(4).toString("hex"));
    const group = { id, pool, zone, template, min: 0, max: 0, desired: 0, scaleInProtection: true };
    this.groups.set(id, { ...group, zones: [zone], nextZones: [] });
    this.changed();
    return this.describe(this.group(id));
  }

  /** A group of running machines, in all of their zones. Resolves to its id once they are on. */
  async importGroup(pool: string, template: string, machines: readonly Imported[]): Promise<string> {
    const zones = [...new Set(machines.map(({ zone }) => zone))];
    const group = this.group(this.createGroup({ pool, template, zone: zones[0] ?? "" }).id);
    Object.assign(group, { zones, desired: machines.length, max: MAX_GROUP_SIZE });
    const booting = machines.map(({ node, zone, boot }) => {
      this.importedNames.add(node);
      const record = this.addInstance(group, zone, { node, state: "running" });
      return (record.machine = boot(providerIdOf(record.view)));
    });
    await Promise.all(booting);
    return group.id;
  }

  listGroups(): api.SandboxGroup[] {
    return [...this.groups.values()].map((group) => this.describe(group));
  }

  updateGroup(id: string, change: api.GroupChange): api.SandboxGroup {
    const group = this.group(id);
    if (change.ifDesired !== undefined && change.ifDesired !== group.desired) {
      throw new ConflictError(`the desired size of group ${id} is now ${group.desired}`);
    }
    const { min = group.min, max = group.max, template = group.template } = change;
    const { scaleInProtection = group.scaleInProtection } = change;
    const desired = change.desired ?? Math.min(Math.max(group.desired, min), max);
    if (desired < min || desired > max) {
      throw new UserError(
        `a desired size of ${desired} is outside the bounds of group ${id}, ${min} to ${max}`,
      );
    }
    if (desired > MAX_GROUP_SIZE) throw new UserError(`a group holds at most ${MAX_GROUP_SIZE} instances`);
    this.template(template);
    const { instances } = this.describe(group);
    const placing = placeLaunches(group.zones, instances, change.vacancies ?? {}, desired - group.desired);
    group.nextZones = placing.zones;
    Object.assign(group, { min, max, desired, template, scaleInProtection });
    this.changed();
    return this.describe(group);
  }

  cancelLaunches(id: string, desired: number): void {
    const live = this.membersOf(id).filter(({ view }) => view.state !== "terminating");
    if (live.length <= desired && desired < this.group(id).desired) this.updateGroup(id, { desired });
  }

  deleteGroup(id: string): void {
    this.groups.delete(id);
    for (const member of this.membersOf(id)) this.shutDown(member, "terminating");
    this.changed();
  }

  listInstances(): api.SandboxInstance[] {
    return [...this.instances.values()].map(({ view }) => view);
  }

  terminate(groupId: string, instanceId: string, shrink: boolean): void {
    const record = this.instances.get(instanceId);
    if (!record || record.view.state === "terminating") return;
    if (record.view.group !== groupId)
      throw new UserError(`instance ${instanceId} is not in group ${groupId}`);
    const group = this.group(groupId);
    if (shrink && group.desired <= group.min) {
      throw new UserError(`group ${groupId} is at its minimum size of ${group.min}, so it cannot shrink`);
    }
    if (shrink) group.desired--;
    record.holdsPlace = !shrink;
    this.shutDown(record, "terminating");
  }

  async setServing(instanceId: string, serving: boolean): Promise<void> {
    const record = this.instances.get(instanceId);
    const machine = await record?.machine;
    if (machine) machine.setServing?.(serving);
    else if (record?.view.balancer) this.noteBalancer(record, serving ? "joining" : "out");
  }

  reclaim(node: string): void {
    this.shutDown(this.instanceOf(node), "reclaimed");
  }

  async machineOf(node: string): Promise<Machine> {
    const machine = await this.instanceOf(node).machine;
    if (!machine) throw new UserError(`node ${node} runs no kubelet: it has not joined`);
    return machine;
  }

  setQuota(instances: number): void {
    this.quota = instances;
    this.changed();
  }

  private template(id: string): api.SandboxTemplate {
    const template = this.templates.get(id);
    if (!template) throw new UserError(`template ${id} does not exist in the sandbox`);
    return template;
  }

  private group(id: string): GroupRecord {
    const group = this.groups.get(id);
    if (!group) throw new UserError(`group ${id} does not exist in the sandbox`);
    return group;
  }

  private instanceOf(node: string): InstanceRecord {
    const record = [...this.instances.values()].find(({ view }) => view.node === node || view.id === node);
    if (!record)
      throw new UserError(`the sandbox has no node ${node}; \`noderoll sandbox instances\` lists them`);
    return record;
  }

  private membersOf(groupId: string): InstanceRecord[] {
    return [...this.instances.values()].filter(({ view }) => view.group === groupId);
  }

  private describe(group: GroupRecord): api.SandboxGroup {
    const instances = this.membersOf(group.id).map(({ view }) => view);
    return { ...group, revision: this.template(group.template).revision, instances };
  }

  private emit(event: api.CloudEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  private changed(): void {
    for (const group of this.groups.values()) this.reconcile(group);
    this.emit({ kind: "group", at: Date.now() });
  }

  private reconcile(group: GroupRecord): void {
    const members = this.membersOf(group.id).filter(({ holdsPlace }) => holdsPlace);
    const live = members.filter(({ view }) => view.state !== "terminating");
    const victims = group.scaleInProtection ? [] : live.slice(0, Math.max(0, live.length - group.desired));
    for (const victim of victims) {
      victim.holdsPlace = false;
      this.shutDown(victim, "terminating");
    }
    let missing = group.desired - members.length;
    for (; missing > 0 && this.instances.size < this.quota; missing--) this.launch(group);
    const message = `QuotaExceeded: the sandbox's quota of ${this.quota} instances is used up`;
    group.launchError = missing > 0 ? { at: Date.now(), message } : undefined;
  }

  private launch(group: GroupRecord): void {
    const template = this.template(group.template);
    const record = this.addInstance(group, group.nextZones.shift() ?? this.emptiestZone(group));
    const joins = !this.brokenImages.has(template.tuple.image ?? "");
    setTimeout(() => this.boot(record, template, joins), template.bootMs ?? this.options.bootMs);
  }

  private emptiestZone(group: GroupRecord): string {
    const anywhere = Object.fromEntries(group.zones.map((zone) => [zone, 1]));
    return placeLaunches(group.zones, this.describe(group).instances, anywhere, 1).zones[0] ?? group.zone;
  }

  private addInstance(
    { id: group, pool, template: templateId }: GroupRecord,
    zone: string,
    given: Partial<api.SandboxInstance> = {},
  ): InstanceRecord {
    const template = this.template(templateId);
    let serial = ++this.launched;
    // The imported machines may be another sandbox's.
    while (this.importedNames.has(nameFor(pool, zone, serial))) serial = ++this.launched;
    const view: api.SandboxInstance = {
      id: `i-${String(serial).padStart(6, "0")}`,
      pool,
      zone,
      node: nameFor(pool, zone, serial),
      state: "starting",
      group,
      template: templateId,
      revision: template.revision,
      launchedAt: Date.now(),
      ...(template.role === "control-plane" && { balancer: "joining" }),
      ...given,
    };
    const record = { view, holdsPlace: true };
    this.instances.set(view.id, record);
    this.emit({ kind: "starting", at: view.launchedAt, instance: view });
    return record;
  }

  private boot(record: InstanceRecord, template: api.SandboxTemplate, joins: boolean): void {
    if (record.view.state !== "starting") return;
    const instance = (record.view = { ...record.view, state: "running" });
    this.emit({ kind: "running", at: Date.now(), instance });
    if (!joins) return;
    const { pool, zone, revision } = instance;
    const labels = {
      ...(template.hardware
        ? relocated(template.labels ?? {}, zone)
        : { ...template.labels, [POOL_LABEL]: pool, [REVISION_LABEL]: revision }),
      ...(zone && { [ZONE_LABEL]: zone }),
    };
    record.machine = this.options.machines
      .boot({
        instance,
        template,
        labels,
        providerId: providerIdOf(instance),
        onBalancer: (state) => this.noteBalancer(record, state),
      })
      .catch((error: unknown) => void console.error(`${instance.node} failed to boot: ${messageOf(error)}`));
  }

  private noteBalancer(record: InstanceRecord, balancer: api.SandboxInstance["balancer"]): void {
    record.view = { ...record.view, balancer };
    this.emit({ kind: "group", at: Date.now() });
  }

  private shutDown(record: InstanceRecord, kind: "terminating" | "reclaimed"): void {
    if (record.view.state === "terminating") return;
    const instance = (record.view = { ...record.view, state: "terminating" });
    const at = Date.now();
    const powerOff = async (): Promise<void> => (await record.machine)?.powerOff();
    const announce = async (): Promise<void> => {
      const asked = this.options.clusterVersion().catch(() => undefined);
      const clusterVersion = await Promise.race([asked, delay(2000, undefined)]);
      this.emit({ kind, at, instance, clusterVersion });
    };
    void Promise.allSettled([powerOff(), announce(), delay(SHUTDOWN_MS)]).then(([off]) => {
      if (off.status === "rejected")
        console.error(`${instance.node} failed to stop: ${messageOf(off.reason)}`);
      this.instances.delete(instance.id);
      this.emit({ kind: "terminated", at: Date.now(), instance });
      this.changed();
    });
  }
}
