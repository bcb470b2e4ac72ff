import assert from "node:assert/strict";
import * as fc from "fast-check";
import { messageOf } from "../../../engine/domain/errors";
import { MINUTE } from "../../../engine/domain/settings";
import { Rollouts } from ".";
import type { Up } from ".";
import { cases, leastPerZone } from "./random-cases";
import type { Attempt, Case, Fault } from "./random-cases";
import type { Run } from "./run";

export function releaseOf(sim: Rollouts, release: number): Up {
  const { settings, adopted, namesTemplate } = sim.pool().config;
  // Where the config names no template, a revert looks just like our own rollback.
  if (adopted && !namesTemplate) return { image: "b" };
  return settings?.strategy === "in-place"
    ? { kubelet: ["1.34.3", "1.34.4", "1.34.5"][release] }
    : { image: ["a", "b", "c"][release] };
}

function beforehand(sim: Rollouts, fault: Fault, { image = "", kubelet = "" }: Up): void {
  const { faults } = sim;
  switch (fault.kind) {
    case "stale-nodes":
      return faults.staleCache({ nodes: fault.ms });
    case "stale-pods":
      return faults.staleCache({ pods: fault.ms, attachments: fault.ms });
    case "stale-budgets":
      return faults.staleCache({ budgets: fault.ms, workloads: fault.ms });
    case "stale-cloud":
    case "flickering-cloud":
      return faults.staleCloud(fault.ms, { flicker: fault.kind === "flickering-cloud" });
    case "quota":
      return faults.quota(sim.nodes().length + fault.spare);
    case "never-joins":
      faults.badKubelets.add(kubelet);
      return faults.neverJoins(image);
    case "one-never-joins":
      return faults.neverJoins(image, 1);
    case "fails-on-image":
      return image === "a" ? undefined : faults.failsOnImage("app0", image);
  }
}

function strike(sim: Rollouts, fault: Fault, run: Run, others: Promise<unknown>[]): unknown {
  const { faults } = sim;
  const nodes = sim.nodes();
  const node = nodes[("pick" in fault ? fault.pick : 0) % nodes.length]?.name;
  const group = sim.cloud.groupOf(node ?? "");
  const scales = sim.pool().config.range ?? sim.pool().config.adopted;
  const { min = 1, max = Infinity } = group?.bounds ?? {};
  switch (fault.kind) {
    case "reclaim":
      return node && faults.reclaim(node);
    case "stop-kubelet":
      return node && faults.stopKubelet(node);
    case "scale-up":
      return group && (!scales || group.desired < max) && faults.resize(group.id, 1);
    case "scale-down":
      return node && group && scales && group.desired > Math.max(1, min) && faults.scaleDown(node);
    case "outage":
      return faults.outage(fault.ms);
    case "cloud-outage":
      return faults.outage(fault.ms, "cloud");
    case "freeze":
      return run.freeze(fault.ms);
    case "orphaned":
      return (run.stopReason = "the Pulumi engine has exited");
    case "second-run":
      return others.push(sim.start().result);
    case "lost-answer":
      return faults.loseAnswers(fault.method, fault.times);
    case "failed-call":
      return faults.failCalls(fault.method, fault.times);
    case "pause":
      others.push(sim.request("pause").catch(() => undefined));
      return sim.at(3 * MINUTE, () => sim.request("resume").catch(() => undefined));
    case "abort":
    case "rollback":
      return others.push(sim.request(fault.kind).catch(() => undefined));
    default:
      return undefined;
  }
}

async function attempt(
  sim: Rollouts,
  { release, resizeBy = 0, faults, crashAt, thenWaitMs }: Attempt,
): Promise<void> {
  const { size, zones, settings } = sim.pool().config;
  const up = {
    ...releaseOf(sim, release),
    size: Math.max(zones.length * leastPerZone(settings), size + resizeBy),
    crashAt,
  };
  for (const fault of faults) beforehand(sim, fault, up);
  const { adopted, namesTemplate } = sim.pool().config;
  if (adopted && !namesTemplate) {
    // Nothing tells the engine of the new template but a read of the group.
    sim.pool().declare(up);
    await sim.wait(sim.cloud.staleMs);
  }
  const run = sim.start(up);
  const others: Promise<unknown>[] = [];
  for (const fault of faults) {
    if ("atMs" in fault) sim.at(fault.atMs, () => run.state === "running" && strike(sim, fault, run, others));
  }
  await sim.finish(run.result.then(() => Promise.all(others)));
  sim.faults.clear();
  await sim.wait(thenWaitMs);
}

/** Plays the attempts under the referee's eye. Then, with the faults over, the pool must converge. */
async function play(sim: Rollouts, { scenario, attempts }: Case): Promise<void> {
  for (const each of attempts) await attempt(sim, each);
  // A node that has just died is not due for repair, and would fall due between the last two runs.
  if (attempts.some(({ faults }) => faults.some(({ kind }) => kind === "stop-kubelet")))
    await sim.wait(7 * MINUTE);
  await sim.request("resume");
  // A new machine that never joins, or has died, rightly fails the run that inherits it.
  if (attempts.some(({ faults }) => faults.some(({ kind }) => /never-joins|stop-kubelet/.test(kind)))) {
    await sim.up();
    await sim.request("resume");
  }
  await sim.converge();
  for (const { name, kind, replicas } of scenario.workloads ?? []) {
    if (kind !== "Deployment" && kind !== "StatefulSet") continue;
    assert.equal(
      sim.state.workloads.get(`${kind}/default/${name}`)?.replicas,
      replicas,
      `the size of ${name}`,
    );
  }
}

export interface Failure {
  readonly case: Case;
  readonly sim: Rollouts;
  readonly error: unknown;
}

/** Plays the one case that a seed gives. With `shrink`, a failure is cut down to a small case with the same charge. */
export async function checkSeed(seed: number, shrink = false): Promise<Failure | undefined> {
  let failure: Failure | undefined;
  const chargeOf = (error: unknown) =>
    messageOf(error)
      .replace(/\n[^]*|[\w./]*[\d-][\w./-]*/g, "")
      .slice(0, 40);
  const property = fc.property(fc.noBias(cases), async (each) => {
    const sim = new Rollouts({ serverVersion: "1.34.5", ...each.scenario });
    try {
      await play(sim, each);
    } catch (error) {
      if (failure && chargeOf(error) !== chargeOf(failure.error)) return;
      failure = { case: each, sim, error };
      throw error;
    }
  });
  await fc.assert(property, { seed, numRuns: 1, endOnFailure: !shrink }).catch((error: unknown) => {
    if (!failure) throw error;
  });
  return failure;
}
