// Times the planner through the start of one large rollout, in a process of its own.
import { runRollout } from "../../engine/controller/run";
import { HOUR } from "../../engine/domain/settings";
import { plan } from "../../engine/rollout/plan";
import type { Planner } from "../../engine/rollout/plan";
import { hugeCluster } from "../clusters";
import { release } from "../pool";
import { Stage } from "./stage";

/** The same at every size, so that as much changes in each pass. */
const SURGE = 10;
/** Passes are timed from the second node that is done, which is past the canary, up to this one. */
const LAST = 120;

async function main(nodes: number): Promise<void> {
  const stage = new Stage({ ...hugeCluster(nodes), surge: SURGE });
  const spec = await stage.declare(release(2));
  let [passes, ms] = [0, 0];
  const measured = new Promise((resolve, reject) => {
    const planner: Planner = (...inputs) => {
      const startedAt = performance.now();
      const result = plan(...inputs);
      const { done } = result.status;
      if (done >= Math.min(LAST, nodes)) resolve(undefined);
      else if (done >= 2) [passes, ms] = [passes + 1, ms + performance.now() - startedAt];
      return result;
    };
    runRollout(spec, stage.env, { preflight: async () => [], planner }).then(resolve, reject);
  });
  await stage.clock.run(measured, 24 * HOUR);
  console.log(ms / Math.max(1, passes));
}

void main(Number(process.argv[2]));
