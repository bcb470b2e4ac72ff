import type { Node, Pod } from "../../../../engine/domain/objects";
import { revisionOfNode } from "../pool";
import { isActive, isUp } from "../referee/facts";
import type { Simulation } from "../simulation";

/** No pod of this image is ever Ready, on any node. */
export const BROKEN_IMAGE = "broken";

/** What keeps pods from being Ready. Workloads go by their `app` label. */
export class PodFaults {
  /** Of `WORKLOAD REVISION`. */
  private readonly failing = new Set<string>();
  private readonly flapping = new Set<string>();
  /** UIDs. */
  private readonly broken = new Set<string>();

  constructor(private readonly sim: Simulation) {}

  keepsDown(pod: Pod, node: Node): boolean {
    const key = `${pod.labels["app"]} ${revisionOfNode(node)}`;
    return (
      this.failing.has(key) || this.flapping.has(key) || this.broken.has(pod.uid) || this.isBadRelease(pod)
    );
  }

  isBadRelease(pod: Pod): boolean {
    return pod.image === BROKEN_IMAGE;
  }

  /** Its pods never start on nodes of this revision. */
  failOn(workload: string, revision: string): void {
    this.afflict(this.failing, workload, revision);
  }

  /** On nodes of this revision, its pods are Ready for one beat in three. `beat` says which. */
  flapOn(workload: string, revision: string, beatMs: number, beat: number): void {
    const { state, world, clock, faults } = this.sim;
    this.afflict(this.flapping, workload, revision);
    let beats = 0;
    faults.every(beatMs, () => {
      const ready = beats++ % 3 === beat % 3;
      for (const pod of this.podsOn(workload, revision)) {
        if (pod.ready === ready || !pod.containersRunning || !world.nodes.isAlive(pod.node ?? "")) continue;
        const status = ready ? { readyAt: clock.now(), problem: undefined } : { problem: "CrashLoopBackOff" };
        state.pods.set({ ...pod, ready, ...status });
      }
    });
  }

  /** On nodes of this revision, its pods work for so long and then crash for good. */
  crashLateOn(workload: string, revision: string, afterMs: number): void {
    const { state, clock, faults } = this.sim;
    let active = true;
    const doom = ({ uid, labels }: Pod) => {
      if (labels["app"] !== workload) return;
      clock.after(afterMs, () => {
        const pod = state.pods.get(uid);
        if (!active || !pod || !isUp(pod)) return;
        this.crash(pod);
        faults.endAfter(Infinity, () => this.mend(uid));
      });
    };
    const isBad = (node?: Node) => node !== undefined && revisionOfNode(node) === revision;
    const endings = [
      state.pods.subscribe((before, pod) => {
        if (pod?.ready && !before?.ready && isBad(state.nodes.get(pod.node ?? ""))) doom(pod);
      }),
      state.nodes.subscribe((before, node) => {
        if (before && isBad(node) && !isBad(before)) state.podsByNode.get(before.name).forEach(doom);
      }),
    ];
    faults.endAfter(Infinity, () => {
      active = false;
      for (const end of endings) end();
    });
  }

  crash(pod: Pod): void {
    this.sim.transcript.note(`${pod.name} crashes on ${pod.node}`);
    this.broken.add(pod.uid);
    this.sim.state.pods.set({ ...pod, ready: false, problem: "CrashLoopBackOff" });
  }

  mend(uid: string): void {
    const pod = this.sim.state.pods.get(uid);
    if (this.broken.delete(uid) && pod) this.sim.world.kubelets.resume(pod);
  }

  /** Somebody ships a broken image. The rolling update replaces one pod and gets no further, until it is undone. */
  releaseBadly(workload: string, ms: number): void {
    const { sim } = this;
    const { state, world, faults, referee } = sim;
    const [oldest] = sim.pods(workload).filter(isUp);
    if (!oldest || sim.pods(workload).some((pod) => this.isBadRelease(pod))) return;
    const daemonSet = state.daemonSets.get(oldest.workload ?? "");
    const replace = (pod: Pod, image: string) => {
      referee.excusePod(pod);
      if (!daemonSet) world.controllers.create({ ...pod, name: `${workload}-${world.nextId()}`, image });
      world.kubelets.delete(pod);
    };
    sim.transcript.note(`somebody ships a broken ${workload}`);
    if (daemonSet) state.daemonSets.set({ ...daemonSet, image: BROKEN_IMAGE });
    replace(oldest, BROKEN_IMAGE);
    faults.endAfter(ms, () => {
      sim.transcript.note(`somebody takes the broken ${workload} back`);
      if (daemonSet) state.daemonSets.set(daemonSet);
      // The replacement of a pod that has just been evicted is made at this same instant.
      world.soon(() => {
        for (const pod of sim.pods(workload))
          if (isActive(pod) && this.isBadRelease(pod)) replace(pod, oldest.image);
      });
    });
  }

  /** Somebody installs a DaemonSet that works nowhere. */
  installBadAgent(name: string, ms: number): void {
    const { sim } = this;
    sim.transcript.note(`somebody installs the broken DaemonSet ${name}`);
    sim.add({ name, kind: "DaemonSet", pod: { image: BROKEN_IMAGE } });
    sim.faults.endAfter(ms, () => sim.remove(name));
  }

  private afflict(pairs: Set<string>, workload: string, revision: string): void {
    pairs.add(`${workload} ${revision}`);
    this.sim.faults.endAfter(Infinity, () => {
      pairs.delete(`${workload} ${revision}`);
      for (const pod of this.podsOn(workload, revision)) if (!pod.ready) this.sim.world.kubelets.resume(pod);
    });
  }

  private podsOn(workload: string, revision: string): Pod[] {
    return this.sim.pods(workload).filter((pod) => {
      const node = this.sim.state.nodes.get(pod.node ?? "");
      return isActive(pod) && node && revisionOfNode(node) === revision;
    });
  }
}
