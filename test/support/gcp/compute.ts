// Compute Engine's managed instance groups, as its API reference describes them.
import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import type { compute_v1 as v1 } from "@googleapis/compute";
import { byProjectId, image, PROJECT, ZONES } from "./catalog";

const NAME = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const MOST_PER_REQUEST = 1000;

export const urlOf = (path: string) => `https://www.googleapis.com/compute/v1/${path}`;
const pathIn = (url: string) => byProjectId(url.slice(url.indexOf("projects/")).split("?")[0]);

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** The request is accepted, and its operation ends with the error. */
export class OperationError extends ApiError {}

export const notFound = (path: string) =>
  new ApiError(404, "notFound", `The resource '${path}' was not found`);

export function check(holds: unknown, field: string): asserts holds {
  if (!holds) throw new ApiError(400, "invalid", `Invalid value for field '${field}'`);
}

export interface Vm {
  readonly name: string;
  readonly zone: string;
  readonly group: string;
  template: string;
  action: "CREATING" | "NONE" | "DELETING" | "RECREATING";
  /** Absent while the machine does not exist. */
  id?: string;
  createdAt?: number;
  startedAt?: number;
  /** It is off, and its group has left it so. */
  stopped?: boolean;
  /** It waits for capacity, and has no URL yet. */
  queued?: boolean;
  preserved?: v1.Schema$PreservedState;
  error?: { code: string; message: string };
}

export class FakeCompute extends EventEmitter<{ boot: [Vm]; off: [Vm]; point: [group: string] }> {
  readonly templates = new Map<string, v1.Schema$InstanceTemplate>();
  readonly groups = new Map<string, v1.Schema$InstanceGroupManager>();
  /** By path, beside those that `image` makes up. */
  readonly images = new Map<string, v1.Schema$Image>();
  /** Reservations and autoscalers, by path. */
  readonly others = new Map<string, v1.Schema$Reservation | v1.Schema$Autoscaler>();
  readonly secrets = new Map<string, string>();
  vms: Vm[] = [];
  /** Machines in all. */
  quota = Infinity;
  /** Managed instance groups in the region. Only GKE's fake holds to it. */
  groupQuota = 1250;
  /** How long a machine takes to be created or deleted. */
  transitionMs = 30;
  /** Every change, in order. */
  readonly log: string[] = [];
  /** Machines that the cloud chose to remove, with no drain. */
  readonly victims: string[] = [];
  /** Machines that stopped, and that their group then recreated with an empty disk. */
  readonly wiped: string[] = [];
  private serial = 1000;
  private readonly timers = new Set<NodeJS.Timeout>();

  close() {
    this.timers.forEach(clearTimeout);
  }

  /** `scope` is `global` or `regions/R`. */
  insertTemplate(name: string, properties: v1.Schema$InstanceProperties, scope = "global"): string {
    const path = `projects/${PROJECT}/${scope}/instanceTemplates/${name}`;
    check(NAME.test(name), "resource.name");
    if (this.templates.has(path))
      throw new ApiError(409, "alreadyExists", `The resource '${path}' already exists`);
    const items = properties.metadata?.items ?? [];
    check(
      items.every(({ value }) => Buffer.byteLength(value ?? "") <= 256 * 1024),
      "metadata.items.value",
    );
    const labels = Object.entries(properties.labels ?? {});
    check(
      labels.every(([key, value]) => /^[a-z][a-z0-9_-]{0,62}$/.test(key) && /^[a-z0-9_-]{0,63}$/.test(value)),
      "labels",
    );
    check(
      image(properties.disks?.[0]?.initializeParams?.sourceImage ?? ""),
      "disks[0].initializeParams.sourceImage",
    );
    const { provisioningModel, automaticRestart, onHostMaintenance } = properties.scheduling ?? {};
    const spot = provisioningModel === "SPOT";
    check(!spot || automaticRestart === false, "scheduling.automaticRestart");
    check(
      !(spot || properties.guestAccelerators?.length) || onHostMaintenance === "TERMINATE",
      "scheduling.onHostMaintenance",
    );
    this.templates.set(path, { id: String(++this.serial), name, selfLink: urlOf(path), properties });
    this.log.push(`create template ${name}`);
    return path;
  }

  /** Only a group holds its template: the reference does not promise that older instances do. */
  deleteTemplate(path: string) {
    const template = this.templates.get(path);
    if (!template) throw notFound(path);
    const user = [...this.groups].find(([, { versions }]) =>
      versions!.some((it) => pathIn(it.instanceTemplate!) === path),
    );
    if (user) {
      const message = `The instance_template resource '${path}' is already being used by '${user[0]}'`;
      throw new ApiError(400, "resourceInUseByAnotherResource", message);
    }
    this.templates.delete(path);
    this.log.push(`delete template ${template.name}`);
  }

  /** `scope` is `zones/Z` or `regions/R`. */
  insertGroup(scope: string, group: v1.Schema$InstanceGroupManager): string {
    const path = `projects/${PROJECT}/${scope}/instanceGroupManagers/${group.name}`;
    const regional = scope.startsWith("regions/");
    check(NAME.test(group.name ?? ""), "resource.name");
    check(/^[a-z][a-z0-9-]{0,57}$/.test(group.baseInstanceName ?? ""), "resource.baseInstanceName");
    check(regional || ZONES.includes(scope.split("/")[1]), "zone");
    if (this.groups.has(path))
      throw new ApiError(409, "alreadyExists", `The resource '${path}' already exists`);
    const zones = ZONES.slice(0, 2).map((zone) => ({ zone: urlOf(`projects/${PROJECT}/zones/${zone}`) }));
    this.groups.set(path, {
      ...(regional && { distributionPolicy: { zones } }),
      ...group,
      versions: this.versionsIn(group),
      selfLink: urlOf(path),
      fingerprint: String(++this.serial),
      targetSize: 0,
      updatePolicy: {
        type: "OPPORTUNISTIC",
        ...(regional && { instanceRedistributionType: "PROACTIVE" }),
        ...group.updatePolicy,
      },
      instanceLifecyclePolicy: { defaultActionOnFailure: "REPAIR", ...group.instanceLifecyclePolicy },
    });
    this.log.push(`create group ${group.name}`);
    if (group.targetSize) this.resize(path, group.targetSize);
    return path;
  }

  group(path: string): v1.Schema$InstanceGroupManager {
    const group = this.groups.get(path);
    if (!group) throw notFound(path);
    return group;
  }

  patchGroup(path: string, { fingerprint, ...patch }: v1.Schema$InstanceGroupManager) {
    const group = this.group(path);
    if (fingerprint && fingerprint !== group.fingerprint)
      throw new ApiError(412, "conditionNotMet", "Invalid fingerprint");
    const versions = patch.versions ? this.versionsIn(patch) : group.versions!;
    const updatePolicy = { ...group.updatePolicy, ...patch.updatePolicy };
    const instanceLifecyclePolicy = { ...group.instanceLifecyclePolicy, ...patch.instanceLifecyclePolicy };
    const keepsRepairs = group.status?.autoscaler || group.targetStoppedSize || group.targetSuspendedSize;
    check(
      !keepsRepairs || instanceLifecyclePolicy.defaultActionOnFailure !== "DO_NOTHING",
      "resource.instanceLifecyclePolicy.defaultActionOnFailure",
    );
    Object.assign(group, patch, {
      versions,
      updatePolicy,
      instanceLifecyclePolicy,
      fingerprint: String(++this.serial),
    });
    for (const vm of this.members(path)) this.repair(vm);
    const template = this.templateOf(path);
    if (patch.versions) this.log.push(`point group ${group.name}`);
    if (patch.versions) this.emit("point", path);
    if (updatePolicy.type !== "PROACTIVE") return;
    for (const vm of this.members(path).filter((it) => it.template !== template)) {
      this.victims.push(vm.name);
      this.recreate(vm, template);
    }
  }

  deleteGroup(path: string) {
    this.resize(path, 0);
    this.log.push(`delete group ${this.group(path).name}`);
    this.groups.delete(path);
  }

  templateOf(path: string) {
    return pathIn(this.group(path).versions![0].instanceTemplate!);
  }

  /** Without those that are being deleted. */
  members(path: string) {
    return this.vms.filter(({ group, action }) => group === path && action !== "DELETING");
  }

  resize(path: string, size: number) {
    const { baseInstanceName } = this.group(path);
    for (const vm of this.members(path).slice(size)) {
      this.victims.push(vm.name);
      this.remove(vm);
    }
    const missing = size - this.members(path).length;
    const names = Array.from(
      { length: missing },
      () => `${baseInstanceName}-${randomBytes(3).toString("hex")}`,
    );
    if (missing > 0) this.createInstances(path, { instances: names.map((name) => ({ name })) });
  }

  createInstances(path: string, { instances = [] }: v1.Schema$InstanceGroupManagersCreateInstancesRequest) {
    const group = this.group(path);
    const zones = group.distributionPolicy?.zones?.map(({ zone }) => zone!.split("/").at(-1)!) ?? [
      path.split("/")[3],
    ];
    check(instances.length > 0 && instances.length <= MOST_PER_REQUEST, "instances");
    check(group.targetSize! + instances.length <= 1000 * zones.length, "targetSize");
    check(
      group.updatePolicy?.instanceRedistributionType !== "PROACTIVE",
      "updatePolicy.instanceRedistributionType",
    );
    for (const { name } of instances) {
      check(NAME.test(name ?? ""), "instances.name");
      if (this.vms.some((vm) => vm.name === name))
        throw new ApiError(409, "alreadyExists", `The resource '${name}' already exists`);
    }
    const countIn = (zone: string) => this.members(path).filter((vm) => vm.zone === zone).length;
    for (const { name } of instances) {
      const [zone] = zones.toSorted((a, b) => countIn(a) - countIn(b));
      const vm: Vm = { name: name!, zone, group: path, template: this.templateOf(path), action: "CREATING" };
      this.vms.push(vm);
      this.count(group, +1);
      this.log.push(`launch ${name}`);
      this.later(() => this.start(vm));
    }
  }

  deleteInstances(path: string, request: v1.Schema$InstanceGroupManagersDeleteInstancesRequest) {
    const urls = request.instances ?? [];
    this.group(path);
    check(urls.length > 0 && urls.length <= MOST_PER_REQUEST, "instances");
    const names = urls.filter((url) => NAME.test(url));
    check(names.length === 0 || names.length === urls.length, "instances");
    const vms = urls.map((url) => {
      if (names.length > 0) return this.members(path).find(({ name }) => name === url);
      const [, zone, name] = /(?:^|\/)zones\/([^/]+)\/instances\/([^/]+)$/.exec(url) ?? [];
      check(name && zone.startsWith(path.split("/")[3]), "instances");
      return this.members(path).find((vm) => vm.name === name && vm.zone === zone && !vm.queued);
    });
    if (vms.includes(undefined) && !request.skipInstancesOnValidationError) {
      throw new OperationError(400, "INVALID_USAGE", "The instance is not a member of the group");
    }
    for (const vm of vms) if (vm) this.remove(vm);
  }

  /** As `instances.stop`, a preemption, a host's failure, or maintenance without live migration. */
  stop(vm: Vm) {
    vm.stopped = true;
    this.emit("off", vm);
    this.repair(vm);
  }

  /** As `instances.start`: the same machine, with its disk. */
  restart(vm: Vm) {
    Object.assign(vm, { stopped: false, startedAt: Date.now() });
    this.emit("boot", vm);
  }

  /** As in a repair: another machine under the same name, which may keep the old one's creation time. */
  recreate(vm: Vm, template = vm.template) {
    this.emit("off", vm);
    Object.assign(vm, { action: "RECREATING", id: undefined, stopped: false, template });
    this.later(() => this.start(vm));
  }

  managedInstances(path: string): v1.Schema$ManagedInstance[] {
    this.group(path);
    return this.vms
      .filter(({ group }) => group === path)
      .map((vm) => ({
        name: vm.name,
        id: vm.id,
        instance: vm.queued ? undefined : this.instance(vm).selfLink,
        currentAction: vm.action,
        instanceStatus: vm.id && this.instance(vm).status,
        version: vm.action === "DELETING" ? undefined : { instanceTemplate: urlOf(vm.template) },
        preservedStateFromConfig: vm.preserved,
        lastAttempt: vm.error && { errors: { errors: [vm.error] } },
      }));
  }

  /** As `instances.get` and `instances.list` show a machine that exists. */
  instance({ id, name, zone, action, stopped, createdAt, startedAt }: Vm): v1.Schema$Instance {
    const time = (at?: number) => (at === undefined ? undefined : new Date(at).toISOString());
    const statuses = { DELETING: "STOPPING", NONE: "RUNNING", CREATING: "STAGING", RECREATING: "STAGING" };
    return {
      id,
      name,
      selfLink: urlOf(`projects/${PROJECT}/zones/${zone}/instances/${name}`),
      status: stopped ? "TERMINATED" : statuses[action],
      creationTimestamp: time(createdAt),
      lastStartTimestamp: time(startedAt),
    };
  }

  private repair(vm: Vm) {
    const { defaultActionOnFailure } = this.group(vm.group).instanceLifecyclePolicy ?? {};
    if (!vm.stopped || defaultActionOnFailure === "DO_NOTHING") return;
    this.wiped.push(vm.name);
    this.recreate(vm);
  }

  private versionsIn({ versions }: v1.Schema$InstanceGroupManager) {
    check(versions?.length, "resource.versions");
    return versions.map((version) => {
      const path = pathIn(version.instanceTemplate ?? "");
      const template = this.templates.get(path);
      if (!template) throw notFound(path);
      return { ...version, instanceTemplate: `${urlOf(path)}?uniqueId=${template.id}` };
    });
  }

  /** A creation that fails is tried again for ever. */
  private start(vm: Vm): void {
    if (vm.action === "DELETING" || vm.queued) return;
    if (this.vms.filter(({ id }) => id).length >= this.quota) {
      vm.error = {
        code: "QUOTA_EXCEEDED",
        message: `Instance '${vm.name}' creation failed: Quota 'CPUS' exceeded.`,
      };
      return this.later(() => this.start(vm));
    }
    Object.assign(vm, { id: String(++this.serial), startedAt: Date.now(), error: undefined, action: "NONE" });
    vm.createdAt ??= vm.startedAt;
    this.emit("boot", vm);
  }

  private remove(vm: Vm) {
    this.count(this.group(vm.group), -1);
    vm.action = "DELETING";
    this.log.push(`terminate ${vm.name}`);
    this.emit("off", vm);
    this.later(() => (this.vms = this.vms.filter((other) => other !== vm)));
  }

  /** The reference does not say what a fingerprint covers, so here it covers the size too. */
  private count(group: v1.Schema$InstanceGroupManager, change: number) {
    Object.assign(group, { targetSize: group.targetSize! + change, fingerprint: String(++this.serial) });
  }

  private later(step: () => unknown) {
    const timer = setTimeout(() => this.timers.delete(timer) && step(), this.transitionMs);
    this.timers.add(timer);
  }
}
