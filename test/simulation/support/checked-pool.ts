// A pool of four nodes that is gated on an error rate, and what the tests of checks ask of it.
import { readJournal } from "../../../engine";
import type { RolloutSettings } from "../../../engine/domain/settings";
import { simulate } from ".";
import type { PoolScenario, Rollouts } from ".";
import { ERROR_RATE } from "./checks";
import type { Answer } from "./checks";
import { cordons } from "./expect";

export const checks = [ERROR_RATE];
export const OLD = ["workers-a-1", "workers-a-2", "workers-a-3", "workers-a-4"];

export async function pool(settings: Partial<RolloutSettings> = {}, scenario: PoolScenario = {}) {
  const sim = simulate({
    pools: [{ size: 4, ...scenario, settings: { checks, ...settings } }],
    workloads: [{ name: "web", replicas: 8 }],
  });
  await sim.converge();
  return sim;
}

export const holdOf = async (sim: Rollouts) => (await readJournal(sim.cluster, "workers"))?.hold;
export const oldLeft = (sim: Rollouts) => OLD.filter((name) => sim.cloud.isRunning(name));
export const hasMoved = (sim: Rollouts) => sim.evictions() > 0;
export const drainedOld = (result) => cordons(result).filter(({ node }) => OLD.includes(node));
export const inTurn =
  (...answers: Answer[]) =>
  (_: unknown, count: number) =>
    answers[count % answers.length]!;
