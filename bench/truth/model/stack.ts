// Pulumi's part on the model: each pool's gate, templates, groups, the order of pools, and their removal.
import { announceRemovals, claimGroup } from "../../../engine/controller/claims";
import { forgetPool, retireGroup } from "../../../engine/controller/retirement";
import { refuseIfBlocked, runRollout } from "../../../engine/controller/run";
import { UserError } from "../../../engine/domain/errors";
import { POOL_LABEL, REVISION_LABEL } from "../../../engine/domain/marks";
import { DEFAULT_SETTINGS, HOUR } from "../../../engine/domain/settings";
import type { PoolSpec } from "../../../engine/domain/spec";
import type { Environment } from "../../../engine/ports/environment";
import { preflight } from "../../../engine/preflight";
import type { PoolPlan } from "../../../engine/report/pool-plan";
import type { ModelCloud, ModelTemplate } from "../../../engine/simulation";
import { planPool, planStack } from "../../../engine/simulation/forecast/stack";
import type { PoolConfig } from "../scenario";

const RUNTIME = "containerd://2.1.4";

function machineOf({ version, cores }: PoolConfig): string {
  return `${version.image}-${cores}`;
}

function revisionOf(pool: PoolConfig): string {
  return `${machineOf(pool)}-${pool.version.kubelet}`;
}

function labelsOf(pool: PoolConfig): Record<string, string> {
  return { ...pool.labels, [POOL_LABEL]: pool.name, [REVISION_LABEL]: revisionOf(pool) };
}

function typeOf({ cores }: PoolConfig): string {
  return `standard-${cores}`;
}

function capacityOf({ cores }: PoolConfig): Record<string, number> {
  return { cpu: 1000 * cores, memory: 4 * cores * 2 ** 30 };
}

function templateOf(pool: PoolConfig): ModelTemplate {
  const { name, version, taints } = pool;
  const given = { "kubernetes.io/os": "linux", "node.kubernetes.io/instance-type": typeOf(pool) };
  return {
    id: `${name}/${revisionOf(pool)}`,
    revision: revisionOf(pool),
    node: {
      labels: { ...given, ...labelsOf(pool) },
      taints,
      kubeletVersion: `v${version.kubelet}`,
      runtime: RUNTIME,
      osImage: version.image,
      architecture: "amd64",
      allocatable: { ...capacityOf(pool), pods: 110 },
    },
  };
}

export class ModelStack {
  private pools: readonly PoolConfig[] = [];

  constructor(private readonly env: Environment & { cloud: ModelCloud }) {}

  plan(pools: readonly PoolConfig[]): Promise<PoolPlan[]> {
    const { env } = this;
    for (const pool of [...this.pools, ...pools])
      env.cloud.types.set(typeOf(pool), {
        name: typeOf(pool),
        architecture: "amd64",
        resources: capacityOf(pool),
      });
    const kept = pools.map((pool) => ({
      spec: this.specOf(pool, pools, []),
      env,
      after: pool.after.map((name) => pools.findIndex((it) => it.name === name)),
    }));
    const removed = this.droppedBy(pools).map((pool) => ({
      spec: this.specOf(pool, this.pools, []),
      env,
      removed: true,
    }));
    return planStack([...kept, ...removed], { readOnly: true });
  }

  /** Throws the first failure, once all that had begun has ended. */
  async up(pools: readonly PoolConfig[], ignore: readonly string[]): Promise<void> {
    const rollouts = new Map<string, Promise<void>>();
    for (const pool of pools) {
      const earlier = Promise.all(pool.after.flatMap((name) => rollouts.get(name) ?? []));
      rollouts.set(
        pool.name,
        earlier.then(() => this.roll(pool, pools, ignore)),
      );
    }
    await Promise.allSettled(rollouts.values());
    await Promise.all(rollouts.values());
    for (const pool of this.droppedBy(pools)) await this.remove(this.specOf(pool, this.pools, ignore));
    this.pools = pools;
  }

  private droppedBy(pools: readonly PoolConfig[]): PoolConfig[] {
    return this.pools.filter(({ name }) => !pools.some((it) => it.name === name));
  }

  private async roll(
    pool: PoolConfig,
    pools: readonly PoolConfig[],
    ignore: readonly string[],
  ): Promise<void> {
    const { env } = this;
    const plan = planPool(this.specOf(pool, pools, ignore), env);
    await refuseIfBlocked(
      pool.name,
      plan.then(({ findings }) => [...findings]),
    );
    const template = templateOf(pool);
    env.cloud.templates.set(template.id, template);
    for (const zone of pool.zones) {
      const id = `${pool.name}-${zone}`;
      if (env.cloud.groups.has(id)) await env.cloud.pointAt(id, template.id);
      else
        env.cloud.addGroup({
          id,
          zones: [zone],
          desired: 0,
          bounds: { min: 0, max: 0 },
          template,
          instances: new Map(),
        });
      await claimGroup(this.specOf(pool, pools, ignore), env, { groupId: id, token: id });
    }
    const spec = this.specOf(pool, pools, ignore);
    const { outcome, reason } = await runRollout(spec, env, { preflight: (diff) => preflight(diff, env) });
    if (outcome !== "complete") throw new UserError(`pool ${pool.name} ended ${outcome}: ${reason}`);
  }

  private async remove(spec: PoolSpec): Promise<void> {
    const { env } = this;
    await announceRemovals(env, ({ pool }) => pool === spec.name);
    for (const { id = "" } of spec.groups) {
      await retireGroup(spec, env, { groupId: id, token: id }, (diff) => preflight(diff, env));
      env.cloud.groups.delete(id);
    }
    await forgetPool(spec, env);
  }

  /** As in a preview, it has no id for a group or template that is yet to be made. */
  private specOf(pool: PoolConfig, pools: readonly PoolConfig[], ignore: readonly string[]): PoolSpec {
    const { groups, templates } = this.env.cloud;
    const { name, size, zones, version, taints, rollout } = pool;
    const template = templates.get(templateOf(pool).id)?.id;
    const later = pools.filter(({ after }) => after.includes(name));
    return {
      name,
      owner: name,
      role: "worker",
      cloud: { kind: "model" },
      size: { kind: "fixed", size },
      groups: zones.map((zone) => ({ zone, id: groups.get(`${name}-${zone}`)?.id, template })),
      revision: revisionOf(pool),
      machine: machineOf(pool),
      tuple: { ...version, kubeProxy: version.kubelet, runtime: RUNTIME },
      labels: labelsOf(pool),
      taints,
      // Renewing a short Lease would be most of the work of a run.
      settings: { ...DEFAULT_SETTINGS, ...rollout, ignore, leaseDurationMs: HOUR },
      details: { machineTypes: [typeOf(pool)], fields: { machineType: typeOf(pool) } },
      laterPools: later.map((it) => ({ name: it.name, revision: revisionOf(it) })),
      otherPools: pools.filter((it) => it.name !== name).map((it) => it.name),
    };
  }
}
