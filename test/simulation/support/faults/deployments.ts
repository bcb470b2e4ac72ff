import { SECOND } from "../../../../engine/domain/settings";
import { FIRST_HASH } from "../scenario";
import type { Simulation } from "../simulation";
import { BROKEN_IMAGE } from "./pods";
import { ReplicaSets } from "./replica-sets";

/** The default of the HorizontalPodAutoscaler's controller. */
const AUTOSCALER_PERIOD_MS = 15 * SECOND;

function keyOf(name: string): string {
  return `Deployment/default/${name}`;
}

/** What a Deployment's owner, and their tools, do to it. */
export class DeploymentFaults {
  /** By workload key. */
  private readonly released = new Map<string, ReplicaSets>();
  private readonly quotas = new Set<string>();

  constructor(private readonly sim: Simulation) {}

  /** Its owner ships a new template. One that is broken stalls, and is undone after so long. */
  release(name: string, { brokenForMs }: { brokenForMs?: number } = {}): void {
    const { state, faults, transcript, referee } = this.sim;
    const key = keyOf(name);
    const pods = this.sim.pods(name);
    if (!pods[0] || this.quotas.has(key) || pods.some((pod) => faults.pods.isBadRelease(pod))) return;
    const deployment = state.workloads.get(key);
    if (!deployment || deployment.releasing) return;
    const labels = { app: name, "pod-template-hash": FIRST_HASH };
    const { annotations = {} } = this.sim.workloadOf(key)?.pod ?? {};
    const template = { ...pods[0], labels, annotations, handover: undefined };
    const sets = this.released.get(key) ?? new ReplicaSets(this.sim, key, template);
    this.released.set(key, sets);
    transcript.note(`somebody releases ${brokenForMs ? "a broken" : "a new"} ${name}`);
    referee.canary.excuse(key);
    const undo = sets.release(brokenForMs ? BROKEN_IMAGE : undefined);
    if (!brokenForMs) return;
    faults.endAfter(brokenForMs, () => {
      transcript.note(`somebody undoes the release of ${name}`);
      undo();
    });
  }

  /** A ResourceQuota admits only so many pods beyond its replicas. */
  quota(name: string, extraPods: number): void {
    const { world, faults } = this.sim;
    const key = keyOf(name);
    if (this.released.has(key)) return;
    this.quotas.add(key);
    world.controllers.limitExtraPods(key, extraPods);
    faults.endAfter(Infinity, () => {
      this.quotas.delete(key);
      world.controllers.limitExtraPods(key, Infinity);
    });
  }

  hasQuota(key: string): boolean {
    return this.quotas.has(key);
  }

  /** A GitOps reconciler sets its replicas back to what its owner has declared, so long after each change. */
  reconcile(name: string, afterMs = 3 * SECOND): void {
    const { state, faults, referee } = this.sim;
    const key = keyOf(name);
    let active = true;
    const revert = () => {
      const declared = referee.workloads.replicasOf(key);
      if (active && (state.workloads.get(key)?.replicas ?? declared) !== declared)
        faults.people.scale(name, declared);
    };
    const end = state.workloads.subscribe((_, after) => after?.name === name && this.sim.at(afterMs, revert));
    faults.endAfter(Infinity, () => {
      active = false;
      end();
    });
  }

  /** Its load changes, and its autoscaler asks for each of these counts in turn, within its bounds. */
  autoscale(name: string, counts: readonly number[]): void {
    const { state, faults } = this.sim;
    const key = keyOf(name);
    const left = [...counts];
    faults.every(AUTOSCALER_PERIOD_MS, () => {
      const [autoscaler] = state.autoscalersByWorkload.get(key);
      const wanted = left.shift();
      if (!autoscaler || wanted === undefined || this.isRaised(name)) return;
      faults.people.scale(name, Math.min(autoscaler.maxReplicas, Math.max(autoscaler.minReplicas, wanted)));
    });
  }

  /** If somebody scaled it now, nobody could tell whose count is right. */
  isRaised(name: string): boolean {
    const { workloads, autoscalersByWorkload } = this.sim.state;
    const objects = [workloads.get(keyOf(name)), ...autoscalersByWorkload.get(keyOf(name))];
    return objects.some((it) => it && "noderoll/scaled-up" in it.annotations);
  }
}
