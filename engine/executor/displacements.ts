// The workloads that a run has touched, and how healthy each was before.
import type { Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import { isFollowed } from "../pods/classify";
import { fitsNowhere, healthOf } from "../drain/health";
import type { Health, HealthView } from "../drain/health";
import type { Displacement } from "../domain/records/journal";

export class Displacements {
  /** Those being moved or not yet back: all that the planner looks at, and all that is stored. */
  readonly active: Record<string, Displacement>;
  /** Those that have recovered. One that falls short again becomes active again. */
  private readonly dormant = new Map<string, Displacement>();
  private readonly changed = new Set<string>();
  /** Whether one has become active since the journal was written. */
  unsaved = false;

  constructor(
    private readonly state: ClusterState,
    stored: Readonly<Record<string, Displacement>>,
  ) {
    this.active = { ...stored };
  }

  /** Returns a function that stops it. */
  follow(): () => void {
    const note = (workload: string | undefined): void => {
      if (workload && (workload in this.active || this.dormant.has(workload))) this.changed.add(workload);
    };
    const { pods, workloads } = this.state;
    const endings = [
      pods.subscribe((before, after) => note((after ?? before)?.workload)),
      workloads.subscribe((_, after) => note(after && workloads.keyOf(after))),
    ];
    return () => endings.forEach((end) => end());
  }

  /** Call before the pod is evicted. */
  record(pod: Pod, view: HealthView): void {
    const { workload, node } = pod;
    if (!workload || !node || !isFollowed(pod, this.state)) return;
    let known = this.active[workload];
    if (!known) {
      known = this.standingOf(workload, node, view);
      this.dormant.delete(workload);
      this.changed.add(workload);
      this.unsaved = true;
    }
    this.active[workload] = known.node === node ? known : { ...known, node };
  }

  private standingOf(workload: string, node: string, view: HealthView): Displacement {
    const { replicas, lacking, unready } = healthOf(workload, view);
    const earlier = this.dormant.get(workload);
    if (earlier)
      return { ...earlier, node, pods: this.state.workloads.get(workload) ? earlier.pods : replicas };
    const unplaced = Math.max(
      unready.filter(fitsNowhere).length,
      view.memory.baseline.unplaced.get(workload) ?? 0,
    );
    return { node, tolerated: lacking, pods: replicas, ...(unplaced > 0 && { unplaced }) };
  }

  /** Takes in what has changed, and tells `seen` of each change. */
  update(view: HealthView, seen: (workload: string, health: Health, before: Displacement) => void): void {
    for (const workload of this.changed) {
      const known = this.active[workload] ?? this.dormant.get(workload);
      if (!known) continue;
      const dormant = this.dormant.has(workload);
      // Once it has recovered, a controller that we cannot read is free to run fewer pods.
      const free = dormant && !this.state.workloads.get(workload);
      const health = healthOf(workload, view, free ? { ...known, pods: 0 } : known);
      // A replica that was broken and has healed is not excused a second time.
      const tolerated = Math.min(known.tolerated, health.lacking);
      const whole = health.ready + tolerated + (known.unplaced ?? 0) >= health.replicas;
      const settled = free || (whole && (dormant || health.replicas > known.pods));
      const now = { ...known, tolerated, pods: settled ? health.replicas : known.pods };
      if (dormant && health.short === 0) this.dormant.set(workload, now);
      else {
        this.dormant.delete(workload);
        this.active[workload] = now;
      }
      seen(workload, health, now);
    }
    this.changed.clear();
  }

  forget(workload: string): void {
    Reflect.deleteProperty(this.active, workload);
  }

  /** Lets go of those that are back and have no pod left on a draining node. */
  retire(view: HealthView, draining: ReadonlySet<string>): void {
    for (const [workload, known] of Object.entries(this.active)) {
      if (draining.has(known.node) || healthOf(workload, view, known).short > 0) continue;
      if (this.state.podsByWorkload.get(workload).some(({ node }) => draining.has(node ?? ""))) continue;
      this.dormant.set(workload, { ...known, inherited: undefined });
      Reflect.deleteProperty(this.active, workload);
    }
  }
}
