import { join } from "node:path";
import { repeated, runScript } from "../processes";
import { median, spread, table } from "../tables";
import type { ScaleSample } from "./scale-process";

/** Plans a simulated cluster, and one of a tenth of its size. */
export async function planningAtScale(nodes: number, repeats: number): Promise<string> {
  const rows = [];
  let smallest: number | undefined;
  for (const size of [Math.ceil(nodes / 10), nodes]) {
    const samples = await repeated(repeats, () =>
      runScript<ScaleSample>(join(__dirname, "scale-process.js"), size),
    );
    const seconds = samples.map((sample) => sample.seconds);
    smallest ??= median(seconds);
    rows.push({
      Nodes: `${size}`,
      Pods: `${samples[0]?.pods}`,
      "Plan, s": spread(seconds, 1),
      "Times the smaller": (median(seconds) / smallest).toFixed(1),
      "Peak MB": spread(
        samples.map(({ peakMegabytes }) => peakMegabytes),
        0,
      ),
    });
  }
  return table("Planning a large simulated cluster", rows);
}
