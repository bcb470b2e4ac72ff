// One whole rollout on the model, in a process of its own, so that its CPU time and peak memory are that rollout's.
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Engine from "../../engine";
import { REVISION_LABEL } from "../../engine/domain/marks";
import { HOUR, SECOND } from "../../engine/domain/settings";
import type { Timings } from "../../engine/simulation/timings";
import { hugeCluster } from "../clusters";
import type { BenchCluster } from "../clusters";
import { Random } from "../corpus/random";
import { release } from "../pool";
import { Meter } from "./meter";
import type { Usage } from "./meter";
import type * as Staging from "./stage";

export interface CostOrder {
  readonly nodes: number;
  /** The build whose engine and model run: this one, or an earlier release. */
  readonly dist: string;
}

export interface CostSample extends Usage {
  readonly pods: number;
  readonly moves: number;
  readonly cpuSeconds: number;
  readonly simulatedSeconds: number;
  readonly peakMegabytes: number;
}

/** From half of the usual time to one and a half. An app's nth pod takes as long in every build. */
function variedTimings({ times }: BenchCluster): Partial<Timings> {
  const streams = new Map<string, Random>();
  const draw = (name: string, seconds: number): number => {
    const stream = streams.get(name) ?? new Random(name);
    streams.set(name, stream);
    return seconds * SECOND * (0.5 + stream.next());
  };
  return {
    boot: () => draw("boot", times.boot),
    podStart: ({ workload }) => draw(`start ${workload}`, times.podStart),
    podStop: ({ workload }) => draw(`stop ${workload}`, times.podStop),
  };
}

function assertFinished(
  { world: { state } }: Staging.Stage,
  nodes: number,
  pods: number,
  revision: string,
): void {
  const upgraded = [...state.nodes.values()].filter(
    ({ labels }) => labels[REVISION_LABEL] === revision,
  ).length;
  const ready = [...state.pods.values()].filter((pod) => pod.ready && pod.deletionAt === undefined).length;
  if (upgraded !== nodes || state.nodes.size !== nodes || ready !== pods)
    throw new Error(
      `the rollout left ${state.nodes.size} nodes, ${upgraded} of them new, and ${ready} of ${pods} pods Ready`,
    );
}

async function main({ nodes, dist }: CostOrder): Promise<void> {
  const load = createRequire(join(dist, "index.js"));
  const { runRollout } = load("./engine") as typeof Engine;
  const { Stage } = load("./bench/simulated/stage") as typeof Staging;
  const cluster = hugeCluster(nodes);
  const stage = new Stage(cluster);
  const { clock, world, env } = stage;
  Object.assign(world.timings, variedTimings(cluster));
  const target = release(2);
  const spec = await stage.declare(target);
  const pods = world.state.pods.size;
  let moves = 0;
  world.state.pods.subscribe((_, after) => void (after ?? moves++));
  const meter = new Meter(env.cluster);

  const [startedAt, cpuBefore] = [clock.now(), process.cpuUsage()];
  const { outcome } = await clock.run(runRollout(spec, { ...env, cluster: meter.cluster }), 24 * HOUR);
  const { user, system } = process.cpuUsage(cpuBefore);
  if (outcome !== "complete") throw new Error(`the rollout ended ${outcome}`);
  assertFinished(stage, nodes, pods, target.revision);
  const sample: CostSample = {
    ...meter.usage,
    pods,
    moves,
    cpuSeconds: (user + system) / 1e6,
    simulatedSeconds: (clock.now() - startedAt) / SECOND,
    peakMegabytes: process.resourceUsage().maxRSS / 1024,
  };
  console.log(JSON.stringify(sample));
}

void main(JSON.parse(process.argv[2] ?? "") as CostOrder);
