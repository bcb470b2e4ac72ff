// The model knows one template for each Deployment. This follows kubernetes.io on a Deployment that has several.
import type { Pod, Workload } from "../../../../engine/domain/objects";
import { isActive, share } from "../referee/facts";
import { HASH, extraPodsOf, isAvailable } from "../referee/handover-facts";
import type { Simulation } from "../simulation";

interface ReplicaSet {
  readonly template: Pod;
  size: number;
}

/** One Deployment's controller and ReplicaSets, from its first release on. */
export class ReplicaSets {
  /** Oldest first. The last has the Deployment's template. */
  private sets: ReplicaSet[];
  private isDue = false;

  constructor(
    private readonly sim: Simulation,
    private readonly key: string,
    template: Pod,
  ) {
    const { state, world } = sim;
    this.sets = [{ template, size: state.workloads.get(key)!.replicas }];
    world.controllers.leave(key);
    state.workloads.subscribe(() => this.syncSoon());
    state.pods.subscribe((before, pod) => {
      if ((pod ?? before)?.workload !== key) return;
      this.syncSoon();
      const { minReadySeconds } = state.workloads.get(key) ?? {};
      if (minReadySeconds && pod?.ready) sim.at(minReadySeconds * 1000, () => this.syncSoon());
    });
  }

  /** Returns a function that does as `kubectl rollout undo`. */
  release(image?: string): () => void {
    const previous = this.sets.at(-1)!;
    const { template } = previous;
    const labels = { ...template.labels, [HASH]: `v${this.sets.length + 1}` };
    const rollTo = (set: ReplicaSet) => {
      this.sets = [...this.sets.filter((it) => it !== set), set];
      this.sync();
    };
    rollTo({ template: { ...template, labels, image: image ?? template.image }, size: 0 });
    return () => rollTo(previous);
  }

  private syncSoon(): void {
    if (this.isDue) return;
    this.isDue = true;
    this.sim.world.soon(() => {
      this.isDue = false;
      this.sync();
    });
  }

  private sync(): void {
    const { state, world } = this.sim;
    const deployment = state.workloads.get(this.key);
    if (!deployment) return;
    if (deployment.recreates) this.recreate(deployment);
    else this.roll(deployment);
    const releasing = this.sets.slice(0, -1).some((set) => set.size > 0) || undefined;
    if (releasing !== deployment.releasing)
      state.workloads.set({ ...deployment, resourceVersion: world.nextId(), releasing });
    for (const set of this.sets) this.fill(set, deployment);
  }

  private recreate({ replicas }: Workload): void {
    const latest = this.sets.at(-1)!;
    for (const set of this.sets) if (set !== latest) set.size = 0;
    const pods = this.sim.state.podsByWorkload.get(this.key);
    const hash = latest.template.labels[HASH];
    if (pods.every(({ labels }) => labels[HASH] === hash)) latest.size = replicas;
  }

  /** With the default `maxUnavailable`. Pods that are not available go first, and cost nothing. */
  private roll(deployment: Workload): void {
    const { replicas } = deployment;
    const [latest, old] = [this.sets.at(-1)!, this.sets.slice(0, -1)];
    const surge = extraPodsOf(deployment, replicas);
    const least = replicas - Math.max(share("25%", replicas, Math.floor), surge === 0 ? 1 : 0);
    const total = () => this.sets.reduce((sum, { size }) => sum + size, 0);
    const availableIn = (set: ReplicaSet) =>
      Math.min(
        set.size,
        this.podsOf(set).filter((it) => isAvailable(it, deployment, this.sim.clock.now())).length,
      );
    const grow = () =>
      (latest.size = Math.min(replicas, latest.size + Math.max(0, replicas + surge - total())));
    grow();
    for (const set of old) {
      const room = total() - least - (latest.size - availableIn(latest));
      set.size -= Math.max(0, Math.min(room, set.size - availableIn(set)));
    }
    for (const set of old) {
      const spare = this.sets.reduce((sum, it) => sum + availableIn(it), 0) - least;
      set.size -= Math.max(0, Math.min(spare, set.size));
    }
    grow();
  }

  /** It keeps the pods that are Ready, then those with a node, then the oldest. */
  private fill(set: ReplicaSet, { name }: Workload): void {
    const { world, referee } = this.sim;
    const pods = this.podsOf(set).sort(
      (a, b) =>
        Number(b.ready) - Number(a.ready) || Number(!a.node) - Number(!b.node) || a.createdAt - b.createdAt,
    );
    for (let count = pods.length; count < set.size; count++)
      world.controllers.create({ ...set.template, name: `${name}-${world.nextId()}` });
    for (const pod of pods.slice(set.size)) {
      referee.excusePod(pod);
      world.kubelets.delete(pod);
    }
  }

  /** A loose pod has no hash, so it is in none. */
  private podsOf({ template }: ReplicaSet): Pod[] {
    const pods = this.sim.state.podsByWorkload.get(this.key);
    return pods.filter((pod) => isActive(pod) && pod.labels[HASH] === template.labels[HASH]);
  }
}
