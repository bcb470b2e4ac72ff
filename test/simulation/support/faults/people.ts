import type { Labels, Pod } from "../../../../engine/domain/objects";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";

function without(keys: Labels, unwanted: Labels = {}): Labels {
  return Object.fromEntries(Object.entries(keys).filter(([key]) => !(key in unwanted)));
}

/** What other people and their tools do to the cluster. They undo it after `ms`. */
export class People {
  constructor(private readonly sim: Simulation) {}

  cordon(name: string, ms: number): void {
    const { world, faults, transcript, state } = this.sim;
    if (this.sim.node(name).unschedulable) return;
    transcript.note(`somebody cordons ${name}`);
    world.nodes.update(name, { unschedulable: true });
    faults.endAfter(ms, () => {
      if (!state.nodes.get(name)) return;
      transcript.note(`somebody uncordons ${name}`);
      world.nodes.update(name, { unschedulable: false });
    });
  }

  /** With no `ms`, the annotation stays. */
  annotate(name: string, key: string, ms?: number): void {
    const { world, faults, transcript } = this.sim;
    const { annotations } = this.sim.node(name);
    if (key in annotations) return;
    transcript.note(`somebody annotates ${name} ${key}`);
    world.nodes.update(name, { annotations: { ...annotations, [key]: "true" } });
    if (ms !== undefined) faults.endAfter(ms, () => this.removeAnnotation(name, key));
  }

  removeAnnotation(name: string, key: string): void {
    const annotations = this.sim.state.nodes.get(name)?.annotations;
    if (annotations?.[key] === undefined) return;
    this.sim.transcript.note(`somebody takes ${key} off ${name}`);
    this.sim.world.nodes.update(name, { annotations: without(annotations, { [key]: "" }) });
  }

  markPods(
    workload: string,
    { labels, annotations }: Partial<Pick<Pod, "labels" | "annotations">>,
    ms: number,
  ) {
    const { sim } = this;
    sim.transcript.note(`somebody marks the pods of ${workload} ${JSON.stringify(labels ?? annotations)}`);
    for (const pod of sim.pods(workload)) {
      const marks = {
        labels: { ...pod.labels, ...labels },
        annotations: { ...pod.annotations, ...annotations },
      };
      sim.state.pods.set({ ...pod, ...marks });
    }
    const unmark = () => {
      sim.transcript.note(`somebody unmarks the pods of ${workload}`);
      for (const pod of sim.pods(workload)) {
        const marks = {
          labels: without(pod.labels, labels),
          annotations: without(pod.annotations, annotations),
        };
        sim.state.pods.set({ ...pod, ...marks });
      }
    };
    // A pod that is being replaced at this instant passes its marks on.
    sim.faults.endAfter(ms, () => sim.world.soon(unmark));
  }

  scale(deployment: string, replicas: number): void {
    const { state, world, transcript } = this.sim;
    const key = `Deployment/default/${deployment}`;
    transcript.note(`somebody scales ${deployment} to ${replicas}`);
    // The pods that we moved go first, as they are the newest.
    if (replicas < state.workloads.get(key)!.replicas) this.sim.referee.canary.excuse(key);
    this.sim.workloadOf(key)!.replicas = replicas;
    state.workloads.set({ ...state.workloads.get(key)!, resourceVersion: world.nextId(), replicas });
  }

  /** The pool's own ConfigMaps, or with `all` every one in our namespace. */
  deleteRecords(pool: Pool, { all = false } = {}): void {
    const { state, referee, transcript, pools } = this.sim;
    const names = [...state.records.values()]
      .map(({ name }) => name)
      .filter((name) => all || name.endsWith(`-${pool.name}`));
    transcript.note(`somebody deletes the records ${names.join(", ")}`);
    for (const name of names) state.records.delete(name);
    for (const each of all ? pools : [pool]) referee.recordsDeleted(each);
  }
}
