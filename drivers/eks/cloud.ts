import type { Nodegroup } from "@aws-sdk/client-eks";
import type { ImageFacts } from "../../engine/domain/cloud";
import { TransientError, UserError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import type { Labels } from "../../engine/domain/objects";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Bounds, Cloud, Group, MachineType, ProviderPools, Vacancies } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import { AwsCloud } from "../aws/cloud";
import { describeMembers, fieldsOf, wantedBy } from "./describe";
import { describeDraft } from "./images";
import { setId } from "./names";
import { NodeGroups } from "./node-groups";
import { preflight } from "./preflight";
import { readAllNodeGroups, readNodeGroup } from "./reads";
import { parseRef, type EksRef } from "./ref";
import { draftOf, type Draft } from "./request";
import { completeScalingGroup } from "./scaling-group";
import { readSets, scalingGroupOf, standingIn, stateOf } from "./sets";
import { settingsOf } from "./settings";
import { isLaunchTemplate, parseGroupId } from "./stamp";

/** Node groups are made and deleted through EKS. All else goes to the Auto Scaling group beneath. */
export class EksCloud implements Cloud {
  readonly pollMs: number;
  readonly staleMs: number;
  readonly providerPools: ProviderPools;
  private readonly ref: EksRef;
  private readonly aws: AwsCloud;

  constructor(
    private readonly spec: PoolSpec,
    private readonly cluster: Cluster,
  ) {
    this.ref = parseRef(spec.cloud);
    this.aws = new AwsCloud(this.ref, cluster);
    this.pollMs = this.aws.pollMs;
    this.staleMs = this.aws.staleMs;
    this.providerPools = new NodeGroups(this.aws, spec, this.ref);
  }

  async describe(setIds: readonly string[]): Promise<Group[]> {
    return describeMembers(await readSets(this.aws.session, setIds, this.ref.adopt), this.spec, this.aws);
  }

  instanceIdOf(providerId: string): string | undefined {
    return this.aws.instanceIdOf(providerId);
  }

  isOff(providerId: string): Promise<boolean> {
    return this.aws.isOff(providerId);
  }

  preflight(spec: PoolSpec, groups: readonly Group[], serverVersion?: string): Promise<Finding[]> {
    return preflight(spec, groups, { aws: this.aws, cluster: this.cluster, serverVersion });
  }

  async machineTypes(spec: PoolSpec, groups: readonly Group[]): Promise<MachineType[]> {
    const ready = groups.filter(({ managed }) => managed?.state === "ready");
    const model = ready.find(({ managed }) => managed?.fitsSpec) ?? ready[0];
    const standing = this.ref.adopt && model ? await this.find(model.id) : undefined;
    if (this.ref.adopt && !standing) return [];
    const { instanceTypes } = await draftOf(wantedBy(spec), standing && settingsOf(standing), this.aws);
    return this.aws.types.machineTypes(instanceTypes);
  }

  async templateFields(templateId: string): Promise<Labels | undefined> {
    if (isLaunchTemplate(templateId)) return this.aws.templateFields(templateId);
    const nodeGroup = await this.find(templateId);
    return nodeGroup && fieldsOf(nodeGroup, this.aws.sources);
  }

  async describeImage(spec: PoolSpec): Promise<ImageFacts | undefined> {
    const draft = spec.tuple && (await this.draftFor(spec));
    return draft && describeDraft(this.aws.session, draft);
  }

  /** The node group that the spec asks for. Nothing, where an adopted pool has none to copy. */
  async draftFor(spec: PoolSpec): Promise<Draft | undefined> {
    const { cluster, adopt } = parseRef(spec.cloud);
    if (!adopt) return draftOf(spec, undefined, this.aws);
    const members = await readSets(this.aws.session, [setId({ cluster, owner: spec.owner })], adopt);
    const standing = standingIn(members.map(({ nodeGroup }) => nodeGroup));
    return standing && draftOf(spec, settingsOf(standing), this.aws);
  }

  credentialExpiry(): Promise<number | undefined> {
    return this.aws.credentialExpiry();
  }

  async grow(groupId: string, desired: number, bounds?: Bounds, vacancies?: Vacancies): Promise<void> {
    await this.aws.grow(await this.readyToLaunch(groupId), desired, bounds, vacancies);
  }

  /** The autoscaler may launch within them at once. */
  async setBounds(groupId: string, bounds: Bounds): Promise<void> {
    await this.aws.setBounds(await this.readyToLaunch(groupId), bounds);
  }

  async cancelLaunches(groupId: string, desired: number): Promise<void> {
    await this.aws.cancelLaunches(resizable(groupId, await this.find(groupId)), desired);
  }

  async protect(groupId: string): Promise<void> {
    await this.aws.protect(resizable(groupId, await this.find(groupId)));
  }

  async terminate(groupId: string, instanceId: string, options: { shrink: boolean }): Promise<void> {
    const nodeGroup = await this.find(groupId);
    // EKS deletes a node group only after its last instance.
    if (nodeGroup) await this.aws.terminate(resizable(groupId, nodeGroup), instanceId, options);
  }

  async setServing(groupId: string, instanceId: string, serving: boolean): Promise<void> {
    const name = scalingGroupOf((await this.find(groupId)) ?? {});
    if (name) await this.aws.setServing(name, instanceId, serving);
  }

  async pointAt(groupId: string): Promise<void> {
    throw new UserError(
      `node group ${groupId} keeps its template: each revision gets a node group of its own`,
    );
  }

  /** Instances are launched from EKS's copy of a template, so only a node group shows that the original is in use. */
  async pruneTemplates(owner: string, keep: readonly string[]): Promise<void> {
    const nodeGroups = await readAllNodeGroups(this.aws.session, this.ref.cluster);
    const used = nodeGroups
      .filter((it) => stateOf(it) !== "deleting")
      .flatMap(({ launchTemplate }) => launchTemplate?.id ?? []);
    await this.aws.pruneTemplates(owner, [...keep, ...used]);
  }

  private find(groupId: string): Promise<Nodegroup | undefined> {
    const { clusterName, nodegroupName } = parseGroupId(groupId);
    return readNodeGroup(this.aws.session, clusterName, nodegroupName);
  }

  private async readyToLaunch(groupId: string): Promise<string> {
    const nodeGroup = await this.find(groupId);
    const name = resizable(groupId, nodeGroup);
    if (nodeGroup) await completeScalingGroup(this.aws.session, nodeGroup);
    return name;
  }
}

/** The name of its Auto Scaling group, unless EKS is writing that group's sizes itself. */
function resizable(groupId: string, nodeGroup: Nodegroup | undefined): string {
  if (!nodeGroup) throw new UserError(`there is no node group ${groupId}: check clusterName and aws:region`);
  const { status } = nodeGroup;
  if (status === "CREATING" || status === "UPDATING" || status === "DELETING")
    throw new TransientError(
      `node group ${groupId} is ${status}, and takes no orders until EKS has finished`,
    );
  const name = scalingGroupOf(nodeGroup);
  if (name) return name;
  throw new UserError(`node group ${groupId} is ${status} and has no Auto Scaling group: delete it`);
}
