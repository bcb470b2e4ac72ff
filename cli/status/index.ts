import { UserError } from "../../engine/domain/errors";
import { plainJson } from "../../engine/domain/words";
import { explainedStatusOf } from "../follow";
import { NO_POOLS, type Target, type TargetOptions, withTargets } from "../targets";
import { isTerminal, painterFor, printable } from "../terminal";
import { Screen } from "./screen";
import { statusLines } from "./text";
import { type PoolStatus, targetStatus } from "./view";
import { type Show, watchPools } from "./watch";

export interface StatusOptions extends TargetOptions {
  readonly watch?: boolean;
  readonly format: "text" | "json";
}

function frame(pools: readonly PoolStatus[], trouble?: string): string[] {
  const blocks = pools.map((pool) => statusLines(pool, Date.now(), painterFor()));
  if (trouble) blocks.unshift([`may be out of date: ${printable(trouble)}`]);
  return blocks.flatMap((lines, index) => (index > 0 ? ["", ...lines] : lines));
}

/** For a pipe: nothing is printed while only the clock moves. */
function printChanges(json: boolean): Show {
  let last = "";
  return (pools, stale) => {
    const line = plainJson({ format: 1, pools, stale });
    const facts = line.replace(/"secondsLeft":\d+/g, "");
    if (facts === last) return;
    last = facts;
    console.log(json ? line : `${frame(pools, stale).join("\n")}\n`);
  };
}

/** Returns what it showed last. */
async function watch(targets: readonly Target[], json: boolean): Promise<readonly PoolStatus[]> {
  const ending = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => ending.abort());
  process.stdout.once("error", () => ending.abort());
  const screen = !json && isTerminal() ? new Screen(process.stdout) : undefined;
  const show: Show = screen ? (pools, trouble) => screen.draw(frame(pools, trouble)) : printChanges(json);
  let last: readonly PoolStatus[] = [];
  try {
    await watchPools(targets, (pools, trouble) => show((last = pools), trouble), ending.signal);
    return last;
  } finally {
    screen?.close();
  }
}

export function status(options: StatusOptions): Promise<void> {
  const json = options.format === "json";
  return withTargets(options, async (all, failures) => {
    if (all.length === 0 && (options.watch || !json)) throw new UserError(NO_POOLS);
    const targets = await failures.each(all, (target) => target.cluster.sync().then(() => target));
    if (targets.length === 0 && failures.any) return;
    const pools = options.watch
      ? await watch(targets, json)
      : await failures.each(targets, async (target) => targetStatus(target, await explainedStatusOf(target)));
    if (!options.watch) console.log(json ? plainJson({ format: 1, pools }, 2) : frame(pools).join("\n"));
    for (const { pool, label = pool, error } of pools)
      if (error) failures.add({ label }, new UserError(error));
  });
}
