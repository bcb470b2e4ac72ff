import { MINUTE } from "../../../../engine/domain/settings";
import type { Instance } from "../../../../engine/ports/cloud";
import type { ModelGroup } from "../../../../engine/simulation";
import type { Simulation } from "../simulation";

/** What goes wrong with machines, their kubelets and their groups. */
export class MachineFaults {
  /** By image or revision: how many more machines will not boot, and how long each lasts. */
  private readonly badBoots = new Map<string, { left: number; lifeMs: number }>();
  /** Nodes whose kubelet has stopped for good. */
  private readonly dead = new Set<string>();

  constructor(private readonly sim: Simulation) {}

  /** With a finite `lifeMs`, each machine then vanishes, and its group launches another. */
  failBoots(image: string, times = Infinity, lifeMs = Infinity): void {
    this.badBoots.set(image, { left: times, lifeMs });
    this.sim.faults.endAfter(Infinity, () => this.badBoots.delete(image));
  }

  /** Asked once for each machine, at its launch. */
  spoilsBoot({ id, template, revision = "" }: Instance): boolean {
    const { cloud, clock } = this.sim;
    const image = cloud.templates.get(template ?? "")?.node.osImage ?? "";
    const fault = this.badBoots.get(revision) ?? this.badBoots.get(image);
    if (!fault || fault.left-- <= 0) return false;
    clock.after(fault.lifeMs, () => {
      if (cloud.groupOf(id)?.instances.get(id)?.state !== "starting") return;
      this.sim.transcript.note(`${id} dies while booting`);
      cloud.reclaim(id, { shrink: false });
    });
    return true;
  }

  stopKubelet(node: string): void {
    this.dead.add(node);
    this.sim.world.nodes.silence(node);
  }

  /** The kubelet is away for so long. Kubernetes marks the node's pods not Ready until it is back. */
  blip(node: string, health: "not-ready" | "unreachable", ms: number): void {
    const { world, faults, referee, transcript } = this.sim;
    if (!world.nodes.isAlive(node)) return;
    transcript.note(`the kubelet of ${node} is away for ${ms / 1000} s`);
    const pardon = referee.excuseNode(node);
    world.nodes.silence(node, health);
    faults.endAfter(ms, () => {
      if (!this.dead.has(node) && this.revive(node)) pardon();
    });
  }

  /** From now on the cloud describes each machine with these changes. */
  reportAs(changesOf: (instance: Instance) => Partial<Instance> | false): void {
    const { cloud } = this.sim;
    const describe = cloud.describe.bind(cloud);
    cloud.describe = async (groupIds) =>
      (await describe(groupIds)).map((group) => ({
        ...group,
        instances: group.instances.map((it) => ({ ...it, ...changesOf(it) })),
      }));
  }

  /** From now on the cloud says that these machines were stopped, and started again just now. */
  reportRestart(ids: readonly string[]): void {
    const restarted = { state: "starting", bootedAt: this.sim.clock.now() } as const;
    this.reportAs(({ id, state }) => ids.includes(id) && state === "running" && restarted);
  }

  restartKubelets(): void {
    for (const node of this.dead) this.revive(node);
    this.dead.clear();
  }

  /** The cloud refuses every launch in these groups. */
  sellOut(groupIds: readonly string[]): void {
    const { cloud, faults } = this.sim;
    for (const id of groupIds) cloud.soldOut.add(id);
    faults.endAfter(Infinity, () => cloud.soldOut.clear());
  }

  /** Each minute, cluster-autoscaler sets a group whose launch has failed back to the machines that it has. */
  cancelFailedLaunches(groups: () => ModelGroup[]): void {
    const { cloud, faults, referee, transcript } = this.sim;
    faults.every(MINUTE, () => {
      for (const { id, desired, bounds, instances, launchError } of groups()) {
        const live = [...instances.values()].filter(({ state }) => state !== "terminating");
        const size = Math.max(live.length, bounds?.min ?? 0);
        if (!launchError || size >= desired) continue;
        transcript.note(`the autoscaler sets ${id} back to ${size}`);
        cloud.setDesired(id, size);
        referee.capacity.launchCancelled(id);
      }
    });
  }

  private revive(node: string): boolean {
    const running = this.sim.cloud.isRunning(node);
    if (running) this.sim.world.nodes.revive(node);
    return running;
  }
}
