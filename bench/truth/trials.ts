import { timed } from "../processes";
import { modelTestbed, MODEL_SCALE } from "./model/testbed";
import type { Result } from "./report";
import { inSandbox, SANDBOX_SCALE } from "./sandbox/testbed";
import type { WithTestbed } from "./sandbox/testbed";
import { movingBy, scenarioOf } from "./scenario";
import type { PodMoves, Scale } from "./scenario";
import { tryOut } from "./trial";

interface Platform {
  readonly title: string;
  readonly scale: Scale;
  open<T>(work: (withTestbed: WithTestbed) => Promise<T>): Promise<T>;
}

export const PLATFORMS: Readonly<Record<"model" | "sandbox", Platform>> = {
  model: {
    title: "Plans against their runs, on the model",
    scale: MODEL_SCALE,
    open: (work) => work(async (scenario, trial) => trial(await modelTestbed(scenario))),
  },
  sandbox: {
    title: "Plans against their runs, on a real control plane",
    scale: SANDBOX_SCALE,
    open: inSandbox,
  },
};

export type PlatformName = keyof typeof PLATFORMS;

export interface Trials {
  readonly on: PlatformName;
  readonly podMoves: PodMoves;
  readonly seeds: readonly number[];
}

export function trySeeds({ on, podMoves, seeds }: Trials): Promise<Result[]> {
  const { scale, open } = PLATFORMS[on];
  return open(async (withTestbed) => {
    const results: Result[] = [];
    for (const seed of seeds) {
      const scenario = movingBy(podMoves, scenarioOf(seed, scale));
      const { result, seconds } = await timed(() =>
        withTestbed(scenario, (testbed) => tryOut(testbed, scenario)).then(
          ({ judgement, run }): Result => ({
            seed,
            change: scenario.change,
            judgement,
            failure: run.failure?.split("\n")[0],
          }),
          (error: unknown): Result => ({ seed, error: String(error) }),
        ),
      );
      if (on === "sandbox") console.error(`${seconds.toFixed(0)} s: ${JSON.stringify(result)}`);
      results.push(result);
    }
    return results;
  });
}
