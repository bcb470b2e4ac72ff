// What a whole rollout costs: CPU, memory, requests, and room in the cluster's objects.
import { join } from "node:path";
import { repeated, runScript } from "../processes";
import { median, spread, table } from "../tables";
import type { CostOrder, CostSample } from "./cost-process";
import { buildRelease } from "./release-build";

const RELEASE = "016b82d";
/** In KiB: a ConfigMap's data, and any object's annotations. */
const LIMITS = { data: 1024, annotations: 256 };

interface Run {
  readonly nodes: number;
  readonly samples: readonly CostSample[];
  /** A simulation repeats exactly, apart from its CPU time and memory. */
  readonly first: CostSample;
}

async function measure(order: CostOrder, repeats: number): Promise<Run> {
  const sample = (): Promise<CostSample> => runScript(join(__dirname, "cost-process.js"), order);
  const first = await sample();
  return { nodes: order.nodes, first, samples: [first, ...(await repeated(repeats - 1, sample))] };
}

function cpuOf({ samples }: Run): number {
  return median(samples.map(({ cpuSeconds }) => cpuSeconds));
}

function cpuRow(code: string, run: Run, tenth?: Run, today?: Run): Record<string, string> {
  const { nodes, samples, first } = run;
  return {
    Code: code,
    Nodes: `${nodes}`,
    Pods: `${first.pods}`,
    "CPU, s": spread(
      samples.map((it) => it.cpuSeconds),
      1,
    ),
    "Times a tenth of the nodes": tenth ? (cpuOf(run) / cpuOf(tenth)).toFixed(1) : "",
    "Times this code": today ? (cpuOf(run) / cpuOf(today)).toFixed(1) : "",
    "Peak MB": spread(
      samples.map((it) => it.peakMegabytes),
      0,
    ),
    "Simulated, s": first.simulatedSeconds.toFixed(0),
    "Moves per pod": (first.moves / first.pods).toFixed(2),
  };
}

function requestRow({ nodes, first: { requests, moves, simulatedSeconds } }: Run): Record<string, string> {
  const {
    evict = 0,
    patchNode = 0,
    deleteNode = 0,
    recordEvent = 0,
    writeLease = 0,
    writeRecord = 0,
    ...reads
  } = requests;
  const others = Object.values(reads).reduce((sum, count) => sum + count, 0);
  return {
    Nodes: `${nodes}`,
    "Evictions per moved pod": (evict / moves).toFixed(2),
    "Node writes per node": ((patchNode + deleteNode) / nodes).toFixed(2),
    "Events per node": (recordEvent / nodes).toFixed(2),
    "ConfigMap writes per node": (writeRecord / nodes).toFixed(2),
    "Others per node": (others / nodes).toFixed(2),
    "Lease writes per minute": ((60 * writeLease) / simulatedSeconds).toFixed(1),
  };
}

function sizeRows(runs: readonly Run[]): Record<string, string>[] {
  const kinds = new Set(runs.flatMap(({ first }) => Object.keys(first.largest)));
  return [...kinds].sort().map((kind) => ({
    Object: kind,
    ...Object.fromEntries(
      runs.map(({ nodes, first }) => [`${nodes} nodes`, ((first.largest[kind] ?? 0) / 1024).toFixed(1)]),
    ),
    Limit: `${kind.startsWith("ConfigMap") ? LIMITS.data : LIMITS.annotations}`,
  }));
}

/** At `releaseAt` nodes, if that is one of the sizes, the last release rolls the same cluster too. */
export async function rolloutCost(
  sizes: readonly number[],
  releaseAt: number,
  repeats: number,
): Promise<string> {
  const released = sizes.includes(releaseAt) ? await buildRelease(RELEASE) : undefined;
  const runs: Run[] = [];
  const rows = [];
  for (const nodes of sizes.toSorted((a, b) => a - b)) {
    const run = await measure({ nodes, dist: join(__dirname, "..", "..") }, repeats);
    runs.push(run);
    rows.push(
      cpuRow(
        "This",
        run,
        runs.find((it) => 10 * it.nodes === nodes),
      ),
    );
    if (released && nodes === releaseAt)
      rows.push(cpuRow(RELEASE, await measure({ nodes, dist: released }, repeats), undefined, run));
  }
  return [
    table("A whole simulated rollout, with varied timings", rows),
    table("Its requests to the API server", runs.map(requestRow)),
    table("The most that it stores in one object, in KiB", sizeRows(runs)),
  ].join("\n");
}
