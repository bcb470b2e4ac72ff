import type { Node, Pod } from "../domain/objects";
import { hasFinished } from "../pods/classify";
import { isStuckTerminating } from "../pods/drain";
import { isActive } from "./pods";
import type { WorldParts } from "./world-parts";

/** Starts and stops the pods that are bound to a node, for as long as its kubelet runs. */
export class Kubelets {
  constructor(private readonly world: WorldParts) {
    world.state.pods.subscribe((before, after) => {
      if (after?.node === undefined) return;
      const arrived = before?.node === undefined;
      if (arrived || before.deletionAt !== after.deletionAt) this.resume(after);
    });
  }

  /** Why the node's kubelet would not admit one more pod, which was bound past the scheduler. */
  rejectionOn({ name, allocatable }: Node): string | undefined {
    const used = this.world.state.podsByNode.get(name).filter((pod) => !hasFinished(pod)).length;
    return used >= (allocatable.pods ?? Infinity) ? "OutOfpods: the node has no pod slot left" : undefined;
  }

  /** A DELETE with the pod's own grace period. */
  delete({ uid }: Pod): void {
    const { state, clock } = this.world;
    const pod = state.pods.get(uid);
    if (!pod || pod.deletionAt !== undefined) return;
    const idle = pod.node === undefined || hasFinished(pod);
    if (idle && pod.finalizers.length === 0) state.pods.delete(uid);
    else state.pods.set({ ...pod, deletionAt: clock.now() + (idle ? 0 : pod.gracePeriodSeconds * 1000) });
  }

  /** Takes the pod on from the state that it is in. */
  resume(pod: Pod): void {
    const { clock, timings } = this.world;
    if (pod.deletionAt !== undefined) {
      if (isStuckTerminating(pod, clock.now()) && timings.podStop(pod) === Infinity) return;
      const stopMs = Math.min(timings.podStop(pod), pod.deletionAt - clock.now());
      this.later(pod.containersRunning ? stopMs : 0, pod, (it) => this.stop(it));
    } else if (pod.ready) {
      this.later(timings.podRun(pod), pod, (it) => this.finish(it));
    } else if (!hasFinished(pod)) {
      this.later(0, pod, (it) => this.start(it));
    }
  }

  /** For a pod that was marked not Ready only because its node was. */
  reportReady({ uid }: Pod): void {
    const { state, clock } = this.world;
    const pod = state.pods.get(uid);
    if (pod && isActive(pod)) state.pods.set({ ...pod, ready: true, readyAt: clock.now() });
  }

  private later(ms: number, { uid }: Pod, step: (pod: Pod) => void): void {
    if (ms === Infinity) return;
    const { state, clock, nodes } = this.world;
    clock.after(ms, () => {
      const pod = state.pods.get(uid);
      if (pod?.node !== undefined && nodes.isAlive(pod.node)) step(pod);
    });
  }

  private start(pod: Pod): void {
    const { state, clock, timings, volumes } = this.world;
    const node = state.nodes.get(pod.node ?? "");
    if (!node || !isActive(pod) || !volumes.attach(pod, node.name)) return;
    const startedAt = pod.startedAt ?? clock.now();
    state.pods.set({ ...pod, phase: "Running", containersRunning: true, startedAt });
    this.later(timings.podStart(pod, node), pod, (started) => {
      if (!isActive(started)) return;
      const ready = { ...started, ready: true, readyAt: clock.now(), problem: undefined };
      state.pods.set(ready);
      this.resume(ready);
    });
  }

  private finish(pod: Pod): void {
    if (!isActive(pod)) return;
    this.world.state.pods.set({ ...pod, phase: "Succeeded", ready: false, containersRunning: false });
  }

  private stop(pod: Pod): void {
    const { pods } = this.world.state;
    if (pod.finalizers.length === 0) pods.delete(pod.uid);
    else pods.set({ ...pod, ready: false, containersRunning: false });
  }
}
