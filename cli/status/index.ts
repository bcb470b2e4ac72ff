import { UserError } from "../../engine/domain/errors";
import { explainedStatusOf } from "../follow";
import { NO_POOLS, type Target, type TargetOptions, withTargets } from "../targets";
import { isTerminal, painterFor, printable } from "../terminal";
import { Screen } from "./screen";
import { statusLines } from "./text";
import { poolStatus, type PoolStatus } from "./view";
import { type Show, watchPools } from "./watch";

export interface StatusOptions extends TargetOptions {
  readonly watch?: boolean;
  readonly json?: boolean;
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
    const line = JSON.stringify({ format: 1, pools, stale });
    const facts = line.replace(/"secondsLeft":\d+/g, "");
    if (facts === last) return;
    last = facts;
    console.log(json ? line : `${frame(pools, stale).join("\n")}\n`);
  };
}

async function watch(targets: readonly Target[], json: boolean): Promise<void> {
  const ending = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => ending.abort());
  process.stdout.once("error", () => ending.abort());
  const screen = !json && isTerminal() ? new Screen(process.stdout) : undefined;
  const show: Show = screen ? (pools, trouble) => screen.draw(frame(pools, trouble)) : printChanges(json);
  try {
    await watchPools(targets, show, ending.signal);
  } finally {
    screen?.close();
  }
}

export function status(options: StatusOptions): Promise<void> {
  return withTargets(options, async (targets) => {
    if (targets.length === 0 && (options.watch || !options.json)) throw new UserError(NO_POOLS);
    await Promise.all(targets.map(({ cluster }) => cluster.sync()));
    if (options.watch) return watch(targets, options.json ?? false);
    const pools = await Promise.all(
      targets.map(async (it) =>
        poolStatus(it.pool, await explainedStatusOf(it), it.cluster.state.nodes.values()),
      ),
    );
    console.log(options.json ? JSON.stringify({ format: 1, pools }, undefined, 2) : frame(pools).join("\n"));
  });
}
