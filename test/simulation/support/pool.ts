import type { Node } from "../../../engine/domain/objects";
import { POOL_LABEL, REVISION_LABEL } from "../../../engine/domain/marks";
import type { ModelGroup, ModelTemplate } from "../../../engine/simulation";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";
import type { PoolSize, PoolSpec } from "../../../engine/domain/spec";
import type { SimulatedCloud } from "./cloud";
import type { PoolConfig, PoolScenario } from "./scenario";

const KUBELET = "1.34.3";
const ORIGINAL = "original";
const RUNTIME = "containerd://2.1.4";

function revisionOf(image: string, kubelet: string): string {
  return kubelet === KUBELET ? image : `${image}-${kubelet}`;
}

/** An adopted provider pool's revision is its content's, which the referee knows by the config's name for it. */
export function plainRevision(revision: string): string {
  return revision.replace(/\.found$/, "");
}

/** By what it really runs, whatever its label says. */
export function revisionOfNode({ osImage, kubeletVersion }: Node): string {
  return revisionOf(osImage, kubeletVersion.slice(1));
}

/**
 * Pulumi's part: a pool's config, its templates and its groups. Groups are called `POOL-ZONE`, and their
 * instances and nodes `POOL-ZONE-1`, `POOL-ZONE-2`... A revision is the image, with `-KUBELET` if that differs.
 */
export class Pool {
  readonly name: string;
  config: PoolScenario & { size: number; image: string; kubelet: string; zones: string[] };
  /** By id, for each group that it has ever had: the template that Pulumi last gave it. */
  private readonly given = new Map<string, string>();
  /** On a managed service, by id: the zones of each set that it has ever had. */
  private readonly sets = new Map<string, string[]>();

  constructor(
    scenario: PoolScenario,
    private readonly cloud: SimulatedCloud,
  ) {
    this.name = scenario.name ?? "workers";
    const { size = 3, image = "a", kubelet = KUBELET, zones = ["a"] } = scenario;
    this.config = { ...scenario, size, image, kubelet, zones };
    cloud.providerPools?.pools.push(this);
    if (!scenario.absent) this.groupIds.forEach((_, index) => this.addGroup(index, scenario.empty));
  }

  /** Those that the config names. On a managed service they are sets. */
  get groupIds(): string[] {
    return this.groupIdsOf(this.config);
  }

  /** Those that exist, with any that has left the config. */
  get groups(): ModelGroup[] {
    return [...this.given.keys()].flatMap((id) => this.cloud.groups.get(id) ?? []);
  }

  get revision(): string {
    return this.template().revision;
  }

  /** Pulumi has given every group the config's template. */
  get isApplied(): boolean {
    if (this.cloud.providerPools) return true;
    return this.groupIds.every((id) => this.given.get(id) === this.template().id);
  }

  hasHad(groupId: string): boolean {
    return this.given.has(groupId) || this.sets.has(groupId);
  }

  /** The service has made it. */
  noteGroup(groupId: string, template: ModelTemplate): void {
    this.given.set(groupId, template.id);
    this.groupIds.forEach((set) => this.zonesOf(set));
  }

  zonesOf(set: string): string[] {
    const zones = this.config.zones.filter((zone) => set === this.name || set === `${this.name}-${zone}`);
    if (zones.length > 0) this.sets.set(set, zones);
    return this.sets.get(set) ?? [];
  }

  /** Takes the new config and, where the template changed, points the groups at it. */
  declare(change: PoolConfig): void {
    this.configure(change);
    this.apply();
  }

  /** Takes the new config, and changes nothing yet. */
  configure(change: PoolConfig): void {
    this.config = this.with(change);
  }

  /** Makes the template and any missing group. A group whose zone is in `keep` gets that template instead. */
  apply(keep: Readonly<Record<string, string>> = {}): void {
    if (this.cloud.providerPools) return;
    const template = this.template();
    this.cloud.templates.set(template.id, template);
    this.groupIds.forEach((id, index) => {
      if (!this.cloud.groups.has(id)) this.addGroup(index, true);
      const wanted = keep[this.config.zones[index]!] ?? template.id;
      if (this.given.get(id) !== wanted) void this.cloud.pointAt(id, wanted);
      this.given.set(id, wanted);
    });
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
      cloud: { kind: "model", ...(config.adopt && { adopt: this.original }) },
      settings: { ...DEFAULT_SETTINGS, ...config.settings },
    };
    const group = { id: this.name, ...(config.namesTemplate && { template }) };
    if (adopted) return { ...common, size: { kind: "adopted" }, groups: [group] };
    const groups = this.groupIdsOf(config).map((id, index) => ({
      id,
      zone: id === this.name ? undefined : config.zones[index],
      ...(!this.cloud.providerPools && { template }),
    }));
    return {
      ...common,
      size: config.sizeless ? { kind: "adopted" } : own,
      groups,
      revision,
      machine: image,
      tuple: { kubelet, kubeProxy: kubelet, runtime: RUNTIME, image },
      labels: { ...labels, [POOL_LABEL]: this.name, [REVISION_LABEL]: revision },
      taints,
    };
  }

  /** The provider pool that it adopts. No two pools share one. */
  private get original(): string {
    return this.name === "workers" ? ORIGINAL : `${ORIGINAL}-${this.name}`;
  }

  private groupIdsOf({ adopted, adopt, zones }: Pool["config"]): string[] {
    const spansZones = adopted || (adopt && this.cloud.providerPools?.flavour === "eks");
    return spansZones ? [this.name] : zones.map((zone) => `${this.name}-${zone}`);
  }

  private addGroup(index: number, empty = false): void {
    const { size, range, zones, adopted, balancer, unbounded } = this.config;
    const id = this.groupIds[index]!;
    const share = (total: number) => (empty ? 0 : Math.ceil((total - index) / this.groupIds.length));
    const { min, max } = range ?? { min: size, max: size };
    const template = this.template();
    const service = this.cloud.providerPools;
    if (service) {
      if (empty) return;
      const { adopt, labels = {} } = this.config;
      const name = adopt ? this.original : `${id}-${template.revision}`;
      const found = {
        ...template,
        revision: `${template.revision}.found`,
        node: { ...template.node, labels },
      };
      const bounds = { min: share(min), max: Math.max(1, share(max)) };
      if (range && service.flavour === "gke") service.autoscalers.set(name, range);
      return service.addGroup(id, adopt ? found : template, { name, state: "ready" }, share(size), bounds);
    }
    this.given.set(id, template.id);
    if (balancer) this.cloud.balancers.set(id, balancer);
    this.cloud.addGroup({
      id,
      zones: adopted ? zones : [zones[index]!],
      desired: share(size),
      bounds: unbounded ? undefined : { min: share(min), max: share(max) },
      template,
      instances: new Map(),
    });
  }

  private with(change: PoolConfig): Pool["config"] {
    const { size, image, kubelet, zones } = this.config;
    return {
      ...this.config,
      ...change,
      size: change.size ?? size,
      image: change.image ?? image,
      kubelet: change.kubelet ?? kubelet,
      zones: change.zones ?? zones,
      settings: { ...this.config.settings, ...change.settings },
    };
  }

  template(config = this.config): ModelTemplate {
    const { image, kubelet, adopted, labels, taints = [], allocatable } = config;
    const revision = revisionOf(image, kubelet);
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
