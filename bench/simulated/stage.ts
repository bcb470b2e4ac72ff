import { selectorOf } from "../../engine/domain/matching";
import { workloadKey } from "../../engine/domain/objects";
import type { Pod } from "../../engine/domain/objects";
import { HOSTNAME_LABEL, TEMPLATE_HASH_LABEL, ZONE_LABEL } from "../../engine/domain/marks";
import { ModelCloud, ModelCluster, VirtualClock, World } from "../../engine/simulation";
import type { ModelTemplate } from "../../engine/simulation";
import { silentHost } from "../../engine/simulation/host";
import { ANYWHERE } from "../../engine/simulation/pods";
import type { Environment } from "../../engine/ports/environment";
import { HOUR, SECOND } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import type { App, BenchCluster } from "../clusters";
import { labelsOf, release, shareOf, specOf } from "../pool";
import type { Release } from "../pool";

function templateOf(target: Release): ModelTemplate {
  const { revision, tuple } = target;
  const allocatable = { cpu: 4000, pods: 110 };
  const node = { kubeletVersion: tuple.kubelet, runtime: "containerd://2.1.4", osImage: tuple.image };
  return {
    id: revision,
    revision,
    node: { ...node, labels: labelsOf(target), taints: [], architecture: "amd64", allocatable },
  };
}

/** A benchmark's cluster in the model, running and at rest. */
export class Stage {
  readonly clock = new VirtualClock(Date.parse("2026-01-05T00:00:00Z"));
  readonly world: World;
  readonly env: Environment & { cloud: ModelCloud };

  constructor(private readonly cluster: BenchCluster) {
    const { times, zones } = cluster;
    const apps = new Map(cluster.apps.map((app) => [app.name, app]));
    const appOf = (pod: Pod): App | undefined => apps.get(pod.labels["app"] ?? "");
    this.world = new World(this.clock, {
      boot: () => times.boot * SECOND,
      terminate: () => times.terminate * SECOND,
      podStart: (pod) => (appOf(pod)?.start ?? 0) * SECOND,
      podStop: (pod) => (appOf(pod)?.stop ?? 0) * SECOND,
      podRun: () => Infinity,
      detach: () => times.detach * SECOND,
      upgrade: () => Infinity,
    });
    const cloud = new ModelCloud(this.world);
    this.env = {
      cluster: new ModelCluster(this.world, ["v1.34.3"]),
      cloud,
      clock: this.clock,
      host: silentHost("bench"),
    };
    for (const zone of zones) {
      const desired = shareOf(cluster, zone);
      const bounds = { min: desired, max: desired };
      cloud.addGroup({
        id: zone,
        zones: [zone],
        desired,
        bounds,
        template: templateOf(release(1)),
        instances: new Map(),
      });
    }
    this.clock.skip(HOUR);
    for (const app of cluster.apps) this.addBudget(app);
    for (const app of cluster.apps) this.deploy(app);
    this.clock.skip(HOUR);
  }

  /** Points the groups at a release, and gives the pool's spec for it. */
  async declare(target: Release): Promise<PoolSpec> {
    const { cloud } = this.env;
    const template = templateOf(target);
    cloud.templates.set(template.id, template);
    const groups = this.cluster.zones.map((zone) => ({ zone, id: zone, template: template.id }));
    for (const { id } of groups) await cloud.pointAt(id, template.id);
    return specOf(this.cluster, target, { kind: "model" }, groups);
  }

  /** Those that are starting or shutting down count. */
  machines(): number {
    return [...this.env.cloud.groups.values()].reduce((sum, { instances }) => sum + instances.size, 0);
  }

  /** Gives a peer the best case, in which no pod lands on an old node and is moved twice. */
  favourNewNodes(): void {
    const { nodes } = this.world.state;
    const taint = { key: "bench/old", effect: "PreferNoSchedule" } as const;
    for (const node of [...nodes.values()]) nodes.set({ ...node, taints: [...node.taints, taint] });
  }

  private addBudget({ name, maxUnavailable }: App): void {
    const status = {
      observed: true,
      disruptionsAllowed: 0,
      currentHealthy: 0,
      desiredHealthy: 0,
      expectedPods: 0,
    };
    const spec = { selector: selectorOf({ app: name }), maxUnavailable, evictsUnhealthy: false };
    this.world.state.budgets.set({ namespace: "default", name, resourceVersion: "", ...spec, ...status });
  }

  private deploy({ name, replicas, cpu, grace, stateful, apart }: App): void {
    const { state, controllers } = this.world;
    const { zones } = this.cluster;
    const [namespace, labels] = ["default", { app: name }];
    const kind = stateful ? "StatefulSet" : "Deployment";
    const antiAffinity = apart ? [{ topologyKey: HOSTNAME_LABEL, selector: selectorOf(labels) }] : [];
    const placement = { ...ANYWHERE, requests: { cpu }, antiAffinity };
    const template = {
      namespace,
      labels: stateful ? labels : { ...labels, [TEMPLATE_HASH_LABEL]: "5d8f7c" },
      placement,
      workload: workloadKey(kind, namespace, name),
      gracePeriodSeconds: grace,
    };
    state.workloads.set({ kind, namespace, name, resourceVersion: "", annotations: {}, replicas });
    for (let ordinal = 0; ordinal < replicas; ordinal++) {
      const pod = `${name}-${ordinal}`;
      if (stateful) {
        const nodeTerms = [selectorOf({ [ZONE_LABEL]: zones[ordinal % zones.length] ?? "" })];
        state.volumes.set({
          name: pod,
          handle: `kubernetes.io/csi/disk^${pod}`,
          nodeTerms,
          local: false,
          shared: false,
        });
        state.claims.set({ namespace, name: pod, volume: pod });
      }
      controllers.create({ ...template, name: pod, claims: stateful ? [pod] : undefined });
    }
  }
}
