import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { SHUTDOWN_MS } from "../drivers/sandbox/api";
import { checkTimes } from "./check";
import { CLUSTERS, TIMES, varied } from "./clusters";
import type { BenchCluster, ClusterName, Times, TimesName } from "./clusters";
import { CONTENDERS } from "./contenders";
import type { Contender } from "./contenders";
import { fleetStatusTimes } from "./fleet";
import { leaveNothingBehind } from "./interruption";
import { repeated } from "./processes";
import { largePlan, largeRollout } from "./sandbox/large";
import { previewTimes } from "./sandbox/preview";
import { raceInSandbox } from "./sandbox/race";
import type { Sample } from "./scorekeeper";
import { rolloutCost } from "./simulated/cost";
import { raceInModel } from "./simulated/race";
import { planningAtScale } from "./simulated/scale";
import { hardware, raceTable } from "./tables";
import type { Entry } from "./tables";
import { corpusComment, truth } from "./truth";
import type { TruthOptions } from "./truth";
import { PLATFORMS } from "./truth/trials";

interface Options extends TruthOptions {
  readonly clusters?: ClusterName[];
  readonly contenders: Contender[];
  readonly timings?: TimesName;
  readonly repeats?: number;
  readonly surge?: number;
  readonly nodes?: number;
  readonly sizes?: number[];
  readonly releaseAt?: number;
}

function clusterOf(name: ClusterName, times: Times, { surge }: Options): BenchCluster {
  const cluster = CLUSTERS[name](times);
  return { ...cluster, surge: Math.min(surge ?? cluster.surge, cluster.nodes) };
}

async function races(
  { contenders }: Options,
  clusters: readonly ClusterName[],
  repeats: number,
  race: (cluster: ClusterName, contender: Contender, repeat: number) => Promise<Sample>,
): Promise<Entry[]> {
  const entries = [];
  for (const cluster of clusters) {
    for (const contender of contenders) {
      entries.push({
        cluster,
        contender,
        samples: await repeated(repeats, (repeat) => race(cluster, contender, repeat)),
      });
    }
  }
  return entries;
}

const SUITES = {
  async simulated(options) {
    const { timings = "production", repeats = 11 } = options;
    const { clusters = ["budgets", "boot", "packed", "zonal", "slow-pods"] } = options;
    const entries = await races(options, clusters, repeats, (name, contender, repeat) => {
      // A simulation repeats exactly. Varied timings also keep from lining up with anyone's waits.
      const times = varied(TIMES[timings], repeat);
      return raceInModel(clusterOf(name, times, options), contender);
    });
    return raceTable(`Simulated, with ${timings} timings`, entries, false);
  },
  async sandbox(options) {
    const { timings = "short", repeats = 1, clusters = ["quick"] } = options;
    const entries = await races(options, clusters, repeats, async (name, contender) => {
      const cluster = clusterOf(name, { ...TIMES[timings], terminate: SHUTDOWN_MS / 1000 }, options);
      const sample = await raceInSandbox(cluster, contender);
      console.error(`${name}, ${contender}: ${sample.seconds.toFixed(1)} s`);
      return sample;
    });
    return raceTable(`On a real control plane, with ${timings} timings`, entries, true);
  },
  scale: ({ nodes = 5000, repeats = 3 }) => planningAtScale(nodes, repeats),
  cost: ({ sizes = [100, 500, 1000, 5000], releaseAt = 1000, repeats = 1 }) =>
    rolloutCost(sizes, releaseAt, repeats),
  plan: ({ nodes = 500, repeats = 5 }) => largePlan(nodes, repeats),
  large: ({ nodes = 500 }) => largeRollout(nodes),
  preview: ({ nodes = 50, repeats = 5 }) => previewTimes(nodes, repeats),
  check: ({ nodes = 5000, repeats = 1 }) => checkTimes(nodes, repeats),
  fleet: ({ repeats = 5 }) => fleetStatusTimes(repeats),
  async truth(options) {
    const { text, missed } = await truth(options);
    if (missed.length > 0) process.exitCode = 1;
    return text;
  },
  comment: corpusComment,
} satisfies Record<string, (options: Options) => Promise<string>>;

function count(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text))
    throw new InvalidArgumentError("It must be a whole number from 1 to 99999.");
  return Number(text);
}

function listOf(names: readonly string[]): (text: string) => string[] {
  return (text) => {
    const chosen = text === "all" ? [...names] : text.split(",").map((name) => name.trim());
    if (chosen.every((name) => names.includes(name))) return chosen;
    throw new InvalidArgumentError(`Choose from ${names.join(", ")}, with commas between, or all.`);
  };
}

void new Command("npm run bench --")
  .description("Prints Markdown tables. docs/benchmarks.md explains each suite.")
  .addArgument(new Argument("[suites...]").choices(Object.keys(SUITES)).default(["simulated", "sandbox"]))
  .option("--clusters <names>", Object.keys(CLUSTERS).join(","), listOf(Object.keys(CLUSTERS)))
  .option("--contenders <names>", "which to run", listOf(CONTENDERS), [...CONTENDERS])
  .addOption(new Option("--timings <name>", "how long machines and pods take").choices(Object.keys(TIMES)))
  .option("--repeats <n>", "how many samples of each", count)
  .option("--surge <n>", "for simulated and sandbox, in place of each cluster's own", count)
  .option("--nodes <n>", "the size for scale, plan, large, preview and the snapshots of check", count)
  .option("--sizes <list>", "the numbers of nodes for cost; default: 100,500,1000,5000", (text) =>
    text.split(",").map(count),
  )
  .option("--release-at <n>", "the one of those at which the last release runs too; default: 1000", count)
  .addOption(new Option("--on <name>", "where truth runs").choices(Object.keys(PLATFORMS)).default("model"))
  .addOption(
    new Option("--pod-moves <way>", "that setting of truth's pools")
      .choices(["evict", "handover"])
      .default("evict"),
  )
  .option("--count <n>", "how many seeds truth tries; default: 2000 on the model, 30 on the sandbox", count)
  .option("--from <seed>", "the first of them", count, 1)
  .option("--jobs <n>", "how many processes try them; default: one for each core, or one sandbox", count)
  .option("--replay <seed>", "try only this seed, and print its plan, its run and where they differ", count)
  .action(async (suites: (keyof typeof SUITES)[], options: Options) => {
    leaveNothingBehind();
    console.log(hardware());
    for (const suite of suites) console.log(await SUITES[suite](options));
  })
  .parseAsync();
