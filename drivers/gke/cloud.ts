import type { ImageFacts } from "../../engine/domain/cloud";
import { TransientError, UserError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import type { Labels } from "../../engine/domain/objects";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Cloud, Group, MachineType } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import { GoogleClient } from "../gcp/client";
import { GcpCloud } from "../gcp/cloud";
import { Templates } from "../gcp/templates";
import type { NodePool } from "./api";
import { ContainerClient } from "./client";
import { fieldsOf } from "./fields";
import { migIdsOf, parseGroupId, toGroup } from "./groups";
import { describeImage } from "./images";
import { NodePools } from "./node-pools";
import { preflight } from "./preflight";
import { machineTypesOf } from "./preflight/machines";
import { readScene, type Access } from "./preflight/scene";
import type { GkeRef } from "./ref";

/** GKE Standard. Node pools come and go through GKE's API, and machines through the groups beneath them. */
export class GkeCloud implements Cloud {
  readonly pollMs: number;
  readonly staleMs: number;
  readonly providerPools: NodePools;
  private readonly container: ContainerClient;
  private readonly compute: GcpCloud;
  private readonly access: Access;

  constructor(
    private readonly ref: GkeRef,
    cluster: Cluster,
    private readonly spec: PoolSpec,
    env: NodeJS.ProcessEnv,
  ) {
    const client = new GoogleClient(ref, env);
    this.container = new ContainerClient(client, ref, env);
    this.compute = new GcpCloud(ref, cluster, env, client);
    this.providerPools = new NodePools(this.container, this.compute, ref, spec);
    this.access = { client, container: this.container, templates: new Templates(client), cluster, ref };
    this.pollMs = this.compute.pollMs;
    this.staleMs = this.compute.staleMs;
  }

  async describe(setIds: readonly string[]): Promise<Group[]> {
    const sets = setIds.map((id) => this.providerPools.parseSet(id));
    const cluster = sets.length > 0 ? await this.container.findCluster() : undefined;
    const reads = sets.flatMap((set) =>
      this.providerPools.membersOf(set, cluster).map(async (pool) => {
        const migs = await this.migsOf(pool, set.zone);
        return toGroup(pool, set, migs, this.spec, this.ref);
      }),
    );
    return Promise.all(reads);
  }

  instanceIdOf(providerId: string): string | undefined {
    return this.compute.instanceIdOf(providerId);
  }

  isOff(providerId: string): Promise<boolean> {
    return this.compute.isOff(providerId);
  }

  preflight(spec: PoolSpec, groups: readonly Group[], serverVersion?: string): Promise<Finding[]> {
    return preflight(spec, groups, this.access, serverVersion);
  }

  async machineTypes(spec: PoolSpec): Promise<MachineType[]> {
    const scene = await readScene(spec, this.access);
    return scene ? machineTypesOf(scene, this.access) : [];
  }

  async templateFields(name: string): Promise<Labels | undefined> {
    const pool = await this.container.findPool(name);
    return pool && fieldsOf(pool);
  }

  describeImage(spec: PoolSpec): Promise<ImageFacts | undefined> {
    return describeImage(spec, this.access);
  }

  credentialExpiry(): Promise<number | undefined> {
    return this.compute.credentialExpiry();
  }

  async grow(groupId: string, desired: number): Promise<void> {
    await this.compute.grow(await this.launcherOf(groupId), desired);
  }

  async cancelLaunches(groupId: string, desired: number): Promise<void> {
    await this.compute.cancelLaunches(await this.launcherOf(groupId), desired);
  }

  async setBounds(): Promise<void> {
    // A node pool has none but its autoscaler's.
  }

  async terminate(groupId: string, instanceId: string, options: { shrink: boolean }): Promise<void> {
    const { name, zone } = parseGroupId(groupId);
    const pool = await this.container.findPool(name);
    for (const id of pool ? migIdsOf(pool, this.ref, zone) : [])
      await this.compute.terminate(id, instanceId, options);
  }

  async setServing(): Promise<void> {
    // GKE's own controllers keep its load balancers in step with the Nodes.
  }

  pointAt(groupId: string): Promise<void> {
    return Promise.reject(
      new UserError(`${groupId} is of a GKE node pool, whose template only GKE may change`),
    );
  }

  async pruneTemplates(): Promise<void> {
    // GKE deletes a node pool's templates with it.
  }

  /** GKE takes a pool's groups and templates away as it deletes it, perhaps between two reads of one group. */
  private async migsOf(pool: NodePool, zone: string): Promise<Group[]> {
    const read = (): Promise<Group[]> => this.compute.describe(migIdsOf(pool, this.ref, zone));
    try {
      return await read();
    } catch (error) {
      if (error instanceof TransientError && pool.status === "STOPPING") return read();
      throw error;
    }
  }

  private async launcherOf(groupId: string): Promise<string> {
    const { name, zone } = parseGroupId(groupId);
    const pool = await this.container.findPool(name);
    if (!pool || pool.status === "STOPPING") throw new UserError(`node pool ${name} does not exist`);
    const [id, second] = migIdsOf(pool, this.ref, zone);
    if (!id) throw new TransientError(`node pool ${name} has no instance group in ${zone} yet`);
    if (second)
      throw new TransientError(`GKE is upgrading node pool ${name}, which has two groups in ${zone}`);
    return id;
  }
}
