import { AssertionError } from "node:assert";
import { inspect } from "node:util";
import { Command } from "commander";
import { messageOf } from "../../engine/domain/errors";
import { checkSeed } from "./support/play";

function firstLine(error: unknown): string {
  return messageOf(error).split("\n")[0] ?? "";
}

async function explain(seed: number, shrink: boolean): Promise<boolean> {
  const failure = await checkSeed(seed, shrink);
  if (!failure) {
    console.log(`seed ${seed} passes`);
    return true;
  }
  const { sim, error } = failure;
  console.log(sim.transcript.text());
  console.log(inspect(failure.case, { depth: null, breakLength: 200, compact: 6 }));
  console.log(`seed ${seed}:`, error instanceof AssertionError ? firstLine(error) : error);
  return false;
}

async function soak(from: number, count: number): Promise<boolean> {
  let failures = 0;
  for (let seed = from; seed < from + count; seed++) {
    const failure = await checkSeed(seed);
    if (failure) console.log(`seed ${seed}: ${firstLine(failure.error)}`);
    if (failure) failures++;
    if ((seed - from + 1) % 1000 === 0) console.error(`${seed - from + 1} of ${count}`);
  }
  console.log(`${count} simulations, ${failures} failed${failures > 0 ? "; see one with --seed" : ""}`);
  return failures === 0;
}

void new Command("npm run soak --")
  .description("Rolls random clusters through random faults and crashes, and checks every invariant.")
  .option("--from <seed>", "the first seed", Number, 1)
  .option("--count <n>", "how many seeds", Number, 10_000)
  .option("--seed <seed>", "cut one seed's failure down, and print its case and its transcript", Number)
  .option("--no-shrink", "with --seed, print the case as it is")
  .action(async ({ from, count, seed, shrink }, command: Command) => {
    if (![from, count, seed ?? 0].every(Number.isSafeInteger) || count < 1)
      command.error("seeds and counts are whole numbers");
    const passed = await (seed === undefined ? soak(from, count) : explain(seed, shrink));
    process.exitCode = passed ? 0 : 1;
  })
  .parseAsync();
