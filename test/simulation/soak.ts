import { availableParallelism } from "node:os";
import { inspect } from "node:util";
import { Command, InvalidArgumentError, Option } from "commander";
import { RULES } from "./support/referee/rules";
import type { Rule } from "./support/referee/rules";
import { playSeeds } from "./support/soak/jobs";
import type { Finding } from "./support/soak/jobs";
import { CLOUDS } from "./support/soak/managed";
import type { SoakCloud } from "./support/soak/managed";
import { playSeed } from "./support/soak/play";

interface Options {
  readonly from: number;
  readonly count: number;
  readonly jobs: number;
  readonly examples: number;
  readonly waive: Rule[];
  readonly cloud?: SoakCloud;
  readonly seed?: number;
  readonly shrink?: boolean;
}

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, 1 or more.");
  return Number(text);
}

function rules(text: string): Rule[] {
  const names = text.split(",");
  if (!names.every((name) => Object.hasOwn(RULES, name)))
    throw new InvalidArgumentError(`The rules are ${Object.keys(RULES).join(", ")}.`);
  return names as Rule[];
}

async function replay(seed: number, { cloud, shrink, waive }: Options): Promise<boolean> {
  const { sim, failure, case: played } = await playSeed(seed, { cloud, shrink, waived: waive });
  console.log(inspect(played, { depth: null, breakLength: 200, compact: 6 }));
  console.log(sim.transcript.text());
  if (failure?.rule === "exception") console.log(failure.error);
  console.log(`seed ${seed}: ${failure?.message ?? "passes"}`);
  return !failure;
}

async function soak({ from, count, cloud: only, jobs, examples, waive }: Options): Promise<boolean> {
  const findings: Finding[] = [];
  const clouds = only ? [only] : CLOUDS;
  const seeds = Array.from({ length: count }, (_, index) => from + index).flatMap((seed) =>
    clouds.map((cloud) => ({ seed, cloud })),
  );
  let played = 0;
  await playSeeds(seeds, { jobs, waived: waive }, (finding) => {
    if (finding) findings.push(finding);
    if (++played % 500 === 0) console.error(`${played} of ${seeds.length}, ${findings.length} failed`);
  });
  findings.sort((a, b) => a.seed - b.seed);
  const byRule = [...Map.groupBy(findings, ({ rule }) => rule)].sort(([, a], [, b]) => b.length - a.length);
  for (const [rule, all] of byRule) {
    console.log(`${rule}: ${all.length}`);
    for (const { seed, cloud, message } of all.slice(0, examples))
      console.log(`  seed ${seed} on ${cloud}: ${message.slice(0, 240)}`);
  }
  const waived = waive.length > 0 ? `, with ${waive.join(", ")} waived` : "";
  console.log(
    `${count} seeds on ${clouds.join(", ")}: ${findings.length} failed${waived}${findings.length > 0 ? "; replay one with --seed and --cloud" : ""}`,
  );
  return findings.length === 0;
}

void new Command("npm run soak --")
  .description(
    "Rolls random stacks through random faults and crashes, and checks every guarantee. Then the faults end, and one run must complete every pool as its plan says.",
  )
  .option("--from <seed>", "the first seed", positive, 1)
  .option("--count <n>", "how many seeds", positive, 10_000)
  .addOption(
    new Option("--cloud <name>", "only this cloud (default: all, and with --seed plain)").choices(CLOUDS),
  )
  .option("--jobs <n>", "how many processes", positive, availableParallelism())
  .option("--examples <n>", "how many seeds to list for each broken rule", positive, 5)
  .option("--waive <rules>", "let these rules be broken, to see the failures behind them", rules, [])
  .option("--seed <seed>", "replay one seed, and print its case and its transcript", positive)
  .option("--shrink", "with --seed, first cut the case down to a small one that breaks the same rule")
  .action(async (options: Options) => {
    const passed = await (options.seed === undefined ? soak(options) : replay(options.seed, options));
    process.exitCode = passed ? 0 : 1;
  })
  .parseAsync();
