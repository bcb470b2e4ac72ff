import { POOL_LABEL, REVISION_LABEL } from "../../../engine/domain/marks";
import type { ModelGroup, ModelTemplate } from "../../../engine/simulation";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";
import type { PoolSize, PoolSpec } from "../../../engine/domain/spec";
import type { SimulatedCloud } from "./cloud";
import type { PoolConfig, PoolScenario } from "./scenario";

const KUBELET = "1.34.3";
const RUNTIME = "containerd://2.1.4";

/**
 * Pulumi's part: a pool's config, its templates and its groups. Groups are called `POOL-ZONE`, and their
 * instances and nodes `POOL-ZONE-1`, `POOL-ZONE-2`... A revision is the image, with `-KUBELET` if that differs.
 */
export class Pool {
  readonly name: string;
  readonly groupIds: string[];
  config: PoolScenario & { size: number; image: string; kubelet: string; zones: string[] };
  private declaredTemplate: string;

  constructor(
    scenario: PoolScenario,
    private readonly cloud: SimulatedCloud,
  ) {
    this.name = scenario.name ?? "workers";
    const { size = 3, image = "a", kubelet = KUBELET, zones = ["a"] } = scenario;
    this.config = { ...scenario, size, image, kubelet, zones };
    const zonesByGroup = scenario.adopted ? [zones] : zones.map((zone) => [zone]);
    this.groupIds = zonesByGroup.map(([zone]) => (scenario.adopted ? this.name : `${this.name}-${zone}`));
    const template = this.template();
    this.declaredTemplate = template.id;
    this.groupIds.forEach((id, index) => {
      const share = (total: number) => Math.ceil((total - index) / this.groupIds.length);
      const { min, max } = scenario.empty ? { min: 0, max: 0 } : (scenario.range ?? { min: size, max: size });
      if (scenario.balancer) cloud.balancers.set(id, scenario.balancer);
      cloud.addGroup({
        id,
        zones: zonesByGroup[index] ?? [],
        desired: scenario.empty ? 0 : share(size),
        bounds: scenario.unbounded ? undefined : { min: share(min), max: share(max) },
        template,
        instances: new Map(),
      });
    });
  }

  get groups(): ModelGroup[] {
    return this.groupIds.flatMap((id) => this.cloud.groups.get(id) ?? []);
  }

  get revision(): string {
    return this.template().revision;
  }

  /** Takes the new config and, where the template changed, points the groups at it. */
  declare(change: PoolConfig): void {
    this.config = this.with(change);
    const template = this.template();
    this.cloud.templates.set(template.id, template);
    if (template.id === this.declaredTemplate) return;
    this.declaredTemplate = template.id;
    for (const id of this.groupIds) void this.cloud.pointAt(id, template.id);
  }

  spec(change: PoolConfig = {}): PoolSpec {
    const config = this.with(change);
    const { adopted, range, image, kubelet, labels = {}, taints = [] } = config;
    const { id: template, revision } = this.template(config);
    const own: PoolSize = range ? { kind: "range", ...range } : { kind: "fixed", size: config.size };
    const common = {
      name: this.name,
      owner: this.name,
      role: config.role ?? "worker",
      cloud: { kind: "model" },
      settings: { ...DEFAULT_SETTINGS, ...config.settings },
    };
    const group = { id: this.name, ...(config.namesTemplate && { template }) };
    if (adopted) return { ...common, size: { kind: "adopted" }, groups: [group] };
    return {
      ...common,
      size: own,
      groups: this.groupIds.map((id, index) => ({ id, zone: config.zones[index], template })),
      revision,
      machine: image,
      tuple: { kubelet, kubeProxy: kubelet, runtime: RUNTIME, image },
      labels: { ...labels, [POOL_LABEL]: this.name, [REVISION_LABEL]: revision },
      taints,
    };
  }

  private with(change: PoolConfig): Pool["config"] {
    const { size, image, kubelet } = this.config;
    return {
      ...this.config,
      ...change,
      size: change.size ?? size,
      image: change.image ?? image,
      kubelet: change.kubelet ?? kubelet,
      settings: { ...this.config.settings, ...change.settings },
    };
  }

  private template(config = this.config): ModelTemplate {
    const { image, kubelet, adopted, labels, taints = [], allocatable } = config;
    const revision = kubelet === KUBELET ? image : `${image}-${kubelet}`;
    return {
      id: `${this.name}/${revision}`,
      revision,
      node: {
        labels: { ...labels, ...(!adopted && { [POOL_LABEL]: this.name, [REVISION_LABEL]: revision }) },
        taints,
        kubeletVersion: `v${kubelet}`,
        runtime: RUNTIME,
        osImage: image,
        architecture: "amd64",
        allocatable: { cpu: 4000, memory: 16 * 2 ** 30, pods: 110, ...allocatable },
      },
    };
  }
}
