import { setTimeout as delay } from "node:timers/promises";
import type { ImageFacts } from "../../engine/domain/cloud";
import { UserError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Bounds, Cloud, Group, Vacancies } from "../../engine/ports/cloud";
import { PROVIDER_PREFIX, SHUTDOWN_MS, type SandboxGroup } from "./api";
import type { SandboxClient } from "./client";

export class SandboxCloud implements Cloud {
  readonly pollMs = 2000;
  readonly shutdownMs = SHUTDOWN_MS;
  readonly staleMs = 0;
  readonly hasStandbyControlPlane = true;
  readonly forTrials = true;

  constructor(private readonly client: SandboxClient) {}

  watch(onChange: () => void): () => void {
    const stopping = new AbortController();
    const follow = async (): Promise<void> => {
      while (!stopping.signal.aborted) {
        try {
          for await (const { kind } of this.client.events(stopping.signal)) {
            if (kind !== "present" && !stopping.signal.aborted) onChange();
          }
        } catch {
          // Polling reports an outage, and covers for the stream until it is back.
        }
        await delay(this.pollMs, undefined, { ref: false });
      }
    };
    void follow();
    return () => stopping.abort();
  }

  async describe(groupIds: readonly string[]): Promise<Group[]> {
    const groups = await this.client.listGroups();
    return groupIds.flatMap((id) => groups.filter((group) => group.id === id).map(toGroup));
  }

  instanceIdOf(providerId: string): string | undefined {
    return providerId.startsWith(PROVIDER_PREFIX) ? providerId.split("/").at(-1) : undefined;
  }

  async isOff(providerId: string): Promise<boolean> {
    const id = this.instanceIdOf(providerId);
    return id !== undefined && !(await this.client.listInstances()).some((instance) => instance.id === id);
  }

  async preflight(): Promise<Finding[]> {
    return [];
  }

  async describeImage({ tuple }: PoolSpec): Promise<ImageFacts | undefined> {
    return tuple?.image ? { name: tuple.image } : undefined;
  }

  async credentialExpiry(): Promise<undefined> {
    return undefined;
  }

  async grow(groupId: string, desired: number, bounds?: Bounds, vacancies?: Vacancies): Promise<void> {
    const current = (await this.group(groupId)).desired;
    const raised = Math.max(desired, current);
    const covering = bounds && { min: bounds.min, max: Math.max(bounds.max, current) };
    await this.client.updateGroup(groupId, { ...covering, desired: raised, ifDesired: current, vacancies });
  }

  async cancelLaunches(groupId: string, desired: number): Promise<void> {
    await this.client.cancelLaunches(groupId, desired);
  }

  async setBounds(groupId: string, { min, max }: Bounds): Promise<void> {
    const { desired } = await this.group(groupId);
    if (desired < min || desired > max) {
      throw new UserError(
        `bounds of ${min} to ${max} would move group ${groupId} off its size of ${desired}`,
      );
    }
    await this.client.updateGroup(groupId, { min, max, ifDesired: desired });
  }

  terminate(groupId: string, instanceId: string, options: { shrink: boolean }): Promise<void> {
    return this.client.terminate(groupId, instanceId, options);
  }

  setServing(_groupId: string, instanceId: string, serving: boolean): Promise<void> {
    return this.client.setServing(instanceId, serving);
  }

  async pointAt(groupId: string, templateId: string): Promise<void> {
    await this.client.updateGroup(groupId, { template: templateId });
  }

  async pruneTemplates(owner: string, keep: readonly string[]): Promise<void> {
    for (const template of await this.client.listTemplates()) {
      if (template.owner === owner && !keep.includes(template.id))
        await this.client.deleteTemplate(template.id);
    }
  }

  private async group(id: string): Promise<Group> {
    const [group] = await this.describe([id]);
    if (!group) throw new UserError(`group ${id} does not exist in the sandbox`);
    return group;
  }
}

function toGroup(group: SandboxGroup): Group {
  return {
    id: group.id,
    desired: group.desired,
    bounds: { min: group.min, max: group.max },
    template: { id: group.template, revision: group.revision },
    instances: group.instances.map(({ id, zone, state, revision, template, launchedAt, balancer }) => ({
      id,
      zone,
      state,
      revision,
      template,
      launchedAt,
      balancer,
    })),
    launchError: group.launchError,
  };
}
