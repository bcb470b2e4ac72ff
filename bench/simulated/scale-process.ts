// Plans one large cluster in a process of its own, so that its peak memory is that plan's.
import { planPool } from "../../engine/simulation/forecast";
import { hugeCluster } from "../clusters";
import { release } from "../pool";
import { Stage } from "./stage";

export interface ScaleSample {
  readonly pods: number;
  readonly seconds: number;
  readonly peakMegabytes: number;
}

async function main(nodes: number): Promise<void> {
  const stage = new Stage(hugeCluster(nodes));
  const spec = await stage.declare(release(2));
  const startedAt = performance.now();
  const plan = await planPool(spec, stage.env);
  const seconds = (performance.now() - startedAt) / 1000;
  if (plan.nodes.length !== nodes || plan.seconds === undefined)
    throw new Error(JSON.stringify(plan.findings));
  const sample: ScaleSample = {
    pods: stage.world.state.pods.size,
    seconds,
    peakMegabytes: process.resourceUsage().maxRSS / 1024,
  };
  console.log(JSON.stringify(sample));
}

void main(Number(process.argv[2]));
