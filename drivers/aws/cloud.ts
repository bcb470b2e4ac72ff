import { setTimeout as delay } from "node:timers/promises";
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { ImageFacts } from "../../engine/domain/cloud";
import { TransientError, UserError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import type { Labels } from "../../engine/domain/objects";
import type { Bounds, Cloud, Group, MachineType, Vacancies } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import { SECOND } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import { setServing } from "./balancers";
import { fixedExpiry } from "./credentials";
import { Describer } from "./describe";
import { Refusal } from "./errors";
import { describeAmi } from "./images";
import { InstanceTypes } from "./instance-types";
import { instanceTypesOf, parsePlanId } from "./launch-plan";
import { headcount, RETAINED, stateOf } from "./members";
import { Pointer } from "./point";
import { preflight } from "./preflight";
import { pruneTemplates } from "./prune";
import { readGroup, readGroups, readMachines } from "./reads";
import type { AwsRef } from "./ref";
import { guardAgainstScaleIn, protectOlderInstances, sparingInstances } from "./scale-in";
import { Session } from "./session";
import { Sources } from "./sources";
import { canChooseZone, launchIn, zonesToLaunchIn } from "./zones";

const PROVIDER_ID = /^(?:aws:\/\/\/([^/]*)\/)?(i-[0-9a-f]+)$/;
const LOOPBACK = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\])[:/]/;

export class AwsCloud implements Cloud {
  readonly pollMs: number;
  readonly staleMs: number;
  readonly session: Session;
  readonly sources: Sources;
  readonly types: InstanceTypes;
  private readonly describer: Describer;
  /** Instances whose termination AWS has accepted, which a stale read may still show in service. */
  private readonly terminated = new Set<string>();
  /** For those whose termination got no answer: when reads can be trusted to show it. */
  private readonly inDoubtUntil = new Map<string, number>();

  constructor(
    private readonly ref: AwsRef,
    private readonly cluster: Cluster,
  ) {
    // An emulator has neither an account's shared rate limit nor replicas that lag.
    const emulated = LOOPBACK.test(process.env.AWS_ENDPOINT_URL ?? "");
    this.pollMs = emulated ? 200 : 5 * SECOND;
    this.staleMs = emulated ? SECOND : 15 * SECOND;
    this.session = new Session(ref);
    this.sources = new Sources(this.session);
    this.types = new InstanceTypes(this.session);
    this.describer = new Describer(this.session, this.sources, this.types);
  }

  async describe(groupIds: readonly string[]): Promise<Group[]> {
    const groups = await readGroups(this.session, groupIds);
    return Promise.all(groups.map((group) => this.describer.describe(group)));
  }

  instanceIdOf(providerId: string): string | undefined {
    const [, zone, id] = PROVIDER_ID.exec(providerId) ?? [];
    // EC2 has never heard of another region's instance, which would read as off.
    return !zone || zone.startsWith(this.ref.region) ? id : undefined;
  }

  async isOff(providerId: string): Promise<boolean> {
    const id = this.instanceIdOf(providerId);
    return id !== undefined && /^(terminated|stopped|unlisted)$/.test(await this.powerOf(id));
  }

  preflight(spec: PoolSpec, groups: readonly Group[]): Promise<Finding[]> {
    const { session, sources, types, cluster } = this;
    return preflight(spec, groups, { session, sources, types, cluster });
  }

  async machineTypes(spec: PoolSpec, known: readonly Group[]): Promise<MachineType[]> {
    if (this.ref.launches) return this.types.machineTypes(this.ref.launches.instanceTypes);
    const groups = await readGroups(
      this.session,
      known.map(({ id }) => id),
    );
    const names = groups.map((group) => {
      const declared = spec.groups.find(({ id }) => id === group.AutoScalingGroupName);
      return instanceTypesOf(group, declared?.template, this.sources);
    });
    return this.types.machineTypes([...new Set((await Promise.all(names)).flat())]);
  }

  async templateFields(templateId: string): Promise<Labels | undefined> {
    return (await this.sources.byId(parsePlanId(templateId).main))?.fields;
  }

  async describeImage({ tuple }: PoolSpec): Promise<ImageFacts | undefined> {
    return tuple?.image ? describeAmi(this.session, tuple.image) : undefined;
  }

  async credentialExpiry(): Promise<number | undefined> {
    return fixedExpiry(this.ref);
  }

  async grow(groupId: string, desired: number, bounds?: Bounds, vacancies: Vacancies = {}): Promise<void> {
    const group = await this.guarded(groupId);
    const current = group.DesiredCapacity ?? 0;
    if (desired <= current && !bounds) return;
    const limits = { MinSize: bounds?.min, MaxSize: bounds && Math.max(bounds.max, current) };
    const { AvailabilityZones: zones = [] } = group;
    const steerable = zones.length > 1 && canChooseZone(group) && headcount(group) === current;
    const chosen = steerable
      ? zonesToLaunchIn(zones, await this.describer.describe(group), vacancies, desired - current)
      : [];
    if (chosen.length > 0) {
      if (bounds) await this.resize(groupId, { MaxSize: limits.MaxSize });
      await launchIn(this.session, groupId, chosen);
    }
    await this.resize(groupId, { DesiredCapacity: desired > current ? desired : undefined, ...limits });
  }

  async cancelLaunches(groupId: string, desired: number): Promise<void> {
    const group = await this.guarded(groupId);
    const lowest = Math.max(desired, group.MinSize ?? 0);
    if (lowest >= (group.DesiredCapacity ?? 0) || headcount(group) > lowest) return;
    await sparingInstances(this.session, group, this.staleMs, () =>
      this.resize(groupId, { DesiredCapacity: lowest }),
    );
  }

  async protect(groupId: string): Promise<void> {
    await protectOlderInstances(this.session, await readGroup(this.session, groupId));
  }

  async setBounds(groupId: string, { min, max }: Bounds): Promise<void> {
    const { DesiredCapacity: desired = 0 } = await this.guarded(groupId);
    if (desired < min || desired > max) {
      throw new UserError(
        `bounds of ${min} to ${max} would move group ${groupId} off its size of ${desired}`,
      );
    }
    await this.resize(groupId, { MinSize: min, MaxSize: max });
  }

  async terminate(groupId: string, instanceId: string, { shrink }: { shrink: boolean }): Promise<void> {
    if (this.terminated.has(instanceId)) return;
    const doubtMs = (this.inDoubtUntil.get(instanceId) ?? 0) - Date.now();
    if (doubtMs > 0) await delay(doubtMs);
    // The call itself names no group: it would terminate an instance of any group in the region.
    const group = await this.groupWith(groupId, instanceId);
    if (!group) return;
    await guardAgainstScaleIn(this.session, group);
    try {
      await this.session.once("autoscaling:TerminateInstanceInAutoScalingGroup", (autoScaling) =>
        autoScaling.terminateInstanceInAutoScalingGroup({
          InstanceId: instanceId,
          ShouldDecrementDesiredCapacity: shrink,
        }),
      );
    } catch (error) {
      if (error instanceof TransientError) this.inDoubtUntil.set(instanceId, Date.now() + this.staleMs);
      if (!(error instanceof Refusal && /Instance Id not found/i.test(error.message))) throw error;
    }
    this.terminated.add(instanceId);
  }

  async setServing(groupId: string, instanceId: string, serving: boolean): Promise<void> {
    const group = await this.groupWith(groupId, instanceId);
    if (group) await setServing(this.session, group, instanceId, serving);
  }

  async pointAt(groupId: string, templateId: string): Promise<void> {
    await new Pointer(this.session, this.sources).point(await readGroup(this.session, groupId), templateId);
  }

  pruneTemplates(owner: string, keep: readonly string[]): Promise<void> {
    return pruneTemplates(this.session, owner, keep);
  }

  /** Nothing, if the instance is on its way out or gone. Refuses one that lives outside the group. */
  private async groupWith(groupId: string, instanceId: string): Promise<AutoScalingGroup | undefined> {
    const [[group], power] = await Promise.all([
      readGroups(this.session, [groupId]),
      this.powerOf(instanceId),
    ]);
    const member = group?.Instances?.find(({ InstanceId }) => InstanceId === instanceId);
    const state = member && stateOf(member);
    // EC2 may know of a termination that the group does not show yet.
    if (state === "terminating" || power === "shutting-down" || power === "terminated") return undefined;
    if (member?.LifecycleState === RETAINED) return undefined;
    if (state) return group;
    if (power === "unlisted") return undefined;
    throw new UserError(
      `instance ${instanceId} is not in group ${groupId}, so it is left alone: ` +
        `check that the kubeconfig and the aws provider are of the same cluster`,
    );
  }

  private async powerOf(instanceId: string): Promise<string> {
    const [machine] = await readMachines(this.session, "instance-id", [instanceId]);
    if (machine && !machine.State?.Name) throw new TransientError(`EC2 gives no state for ${instanceId}`);
    return machine?.State?.Name ?? "unlisted";
  }

  private async guarded(groupId: string): Promise<AutoScalingGroup> {
    const group = await readGroup(this.session, groupId);
    await guardAgainstScaleIn(this.session, group);
    return group;
  }

  private async resize(
    AutoScalingGroupName: string,
    sizes: { DesiredCapacity?: number; MinSize?: number; MaxSize?: number },
  ): Promise<void> {
    await this.session.once("autoscaling:UpdateAutoScalingGroup", (autoScaling) =>
      autoScaling.updateAutoScalingGroup({ AutoScalingGroupName, ...sizes }),
    );
  }
}
