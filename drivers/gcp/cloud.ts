import type { ImageFacts } from "../../engine/domain/cloud";
import { UserError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import type { Labels } from "../../engine/domain/objects";
import { isRemoval } from "../../engine/domain/removal";
import type { Cloud, Group, MachineType } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import { kubeadmFindings } from "../../engine/preflight/kubeadm";
import { SECOND } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Machine } from "./api";
import { withoutAutoRepair } from "./auto-repair";
import { GoogleClient, isEmulated, unlessMissing } from "./client";
import { groupFindings, ownRoller } from "./group-findings";
import { listManagers, readMig, templatesOf, templatesUsedBy, toGroup, type Mig } from "./groups";
import { describeImage, imagePath } from "./images";
import { launchFindings } from "./launch-findings";
import { LaunchTimes } from "./launch-times";
import { nextMachineTypes } from "./machine-types";
import { pathOf } from "./names";
import { instancePath, lastPart } from "./paths";
import { Project } from "./project";
import type { GcpRef } from "./ref";
import { Sizing } from "./sizing";
import { Templates } from "./templates";

export class GcpCloud implements Cloud {
  readonly pollMs: number;
  readonly staleMs: number;
  private readonly project: Project;
  private readonly templates: Templates;
  private readonly sizing: Sizing;
  private readonly launchTimes: LaunchTimes;

  constructor(
    private readonly ref: GcpRef,
    private readonly cluster: Cluster,
    env: NodeJS.ProcessEnv,
    private readonly client = new GoogleClient(ref, env),
  ) {
    this.pollMs = isEmulated(env) ? SECOND / 4 : 5 * SECOND;
    this.staleMs = 2 * this.pollMs;
    this.project = new Project(ref.project);
    this.templates = new Templates(this.client);
    this.launchTimes = new LaunchTimes(this.client, ref.project);
    this.sizing = new Sizing(this.client, 3 * this.staleMs);
  }

  async describe(groupIds: readonly string[]): Promise<Group[]> {
    const { expects } = this.ref;
    const migs = await this.readAll(groupIds);
    return Promise.all(
      migs.map(async (mig) => {
        const group = await toGroup(mig, this.templates);
        const template = { ...group.template, ...(expects && { expects }) };
        return { ...group, template, instances: await this.launchTimes.addTo(group.instances, mig) };
      }),
    );
  }

  instanceIdOf(providerId: string): string | undefined {
    return this.project.instanceIdIn(providerId);
  }

  templateIdOf(declared: string): string {
    return this.project.withId(declared);
  }

  async isOff(providerId: string): Promise<boolean> {
    const id = this.instanceIdOf(providerId);
    if (!id) return false;
    const path = `projects/${this.ref.project}/${instancePath(id)}`;
    const machine = await unlessMissing(this.client.get<Machine>(path));
    return !machine || machine.status === "TERMINATED";
  }

  async preflight(spec: PoolSpec, groups: readonly Group[]): Promise<Finding[]> {
    const migs = await this.readAll(groups.map(({ id }) => id));
    const { client, templates, ref } = this;
    const found = await Promise.all([
      ...migs.map((mig) => groupFindings(mig, client, templates)),
      ...(isRemoval(spec)
        ? []
        : [
            launchFindings(spec, migs, { client, templates, ref }),
            ref.kubeadmSecret ? this.joinFindings(spec, ref.kubeadmSecret) : [],
          ]),
    ]);
    return found.flat();
  }

  async machineTypes(spec: PoolSpec, groups: readonly Group[]): Promise<MachineType[]> {
    const { client, templates, ref } = this;
    const migs = ref.launch ? [] : await this.readAll(groups.map(({ id }) => id));
    return nextMachineTypes(spec, migs, { client, templates, ref });
  }

  templateFields(templateId: string): Promise<Labels | undefined> {
    return this.templates.fields(templateId);
  }

  async describeImage({ tuple }: PoolSpec): Promise<ImageFacts | undefined> {
    return tuple?.image ? describeImage(this.client, imagePath(tuple.image, this.ref.project)) : undefined;
  }

  credentialExpiry(): Promise<number | undefined> {
    return this.client.tokenExpiry();
  }

  async grow(groupId: string, desired: number): Promise<void> {
    await this.sizing.grow(await this.read(groupId), desired);
  }

  async cancelLaunches(groupId: string, desired: number): Promise<void> {
    await this.sizing.cancelLaunches(await this.read(groupId), desired);
  }

  /** None of the groups has a machine, or is about to. One that does not exist has none. */
  async areEmpty(groupIds: readonly string[]): Promise<boolean> {
    return (await this.readAll(groupIds)).every((mig) => this.sizing.isEmpty(mig));
  }

  async setBounds(): Promise<void> {
    // A managed instance group has none.
  }

  async terminate(groupId: string, instanceId: string, { shrink }: { shrink: boolean }): Promise<void> {
    const [mig] = await this.readAll([groupId]);
    if (mig) await this.sizing.terminate(mig, instanceId, shrink);
  }

  async setServing(): Promise<void> {
    // Compute Engine drains a backend service's connections itself, as part of deleting the instance.
  }

  async pointAt(groupId: string, templateId: string): Promise<void> {
    const mig = await this.read(groupId);
    const { manager } = mig;
    const roller = await ownRoller(mig, this.templates);
    if (roller) throw new UserError(`${roller.message}: ${roller.fix}`);
    if (templatesOf(manager).join() === this.templateIdOf(templateId)) return;
    const subject = `pointing ${groupId} at ${lastPart(templateId)}`;
    if (!(await unlessMissing(this.client.get(templateId)))) {
      throw new UserError(
        `${subject}: that template has been deleted; restore its settings in your program, ` +
          `and give templates retainOnDelete to keep them for rollbacks`,
      );
    }
    // The fingerprint makes the patch fail if the update policy has changed since it was checked.
    await this.client.change(subject, "PATCH", groupId, {
      fingerprint: manager.fingerprint,
      versions: [{ name: manager.versions?.[0]?.name, instanceTemplate: templateId }],
    });
  }

  async turnOffAutoRepair(groupId: string): Promise<void> {
    const { manager } = await this.read(groupId);
    await this.client.change(
      `turning off repairs in ${groupId}`,
      "PATCH",
      groupId,
      withoutAutoRepair(groupId, manager),
    );
  }

  async pruneTemplates(owner: string, keep: readonly string[]): Promise<void> {
    const owned = await this.templates.ownedBy(this.ref.project, owner);
    const spare = owned.filter((id) => !keep.includes(id));
    if (spare.length === 0) return;
    // Compute Engine refuses to delete what a group launches, but not surely what its older instances run.
    const ours = (await listManagers(this.client, this.ref.project)).filter((manager) =>
      templatesOf(manager).some((id) => owned.includes(id)),
    );
    const migs = await Promise.all(ours.map(({ selfLink }) => readMig(this.client, pathOf(selfLink ?? ""))));
    const used = migs.flatMap((mig) => (mig ? templatesUsedBy(mig) : []));
    for (const id of spare) if (!used.includes(id)) await this.templates.delete(id);
  }

  private joinFindings(spec: PoolSpec, name: string): Promise<Finding[]> {
    const [, project, , secret] = this.project.withId(name).split("/");
    const renewCommand = `kubeadm token create | gcloud secrets versions add ${secret} --project ${project} --data-file=-`;
    const read = (): Promise<string | undefined> => this.client.readSecret(name);
    return kubeadmFindings(spec, this.cluster, { name, read, renewCommand }, Date.now());
  }

  private async readAll(groupIds: readonly string[]): Promise<Mig[]> {
    for (const id of groupIds) this.project.refuseForeign(id);
    const found = await Promise.all(groupIds.map((id) => readMig(this.client, id)));
    const migs = found.filter((mig) => mig !== undefined);
    for (const mig of migs) {
      this.project.learnFrom(mig.manager);
      this.sizing.observe(mig);
    }
    return migs;
  }

  private async read(groupId: string): Promise<Mig> {
    const [mig] = await this.readAll([groupId]);
    if (!mig) throw new UserError(`${groupId} does not exist`);
    return mig;
  }
}
