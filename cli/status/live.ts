// `status --watch` and `status --wait`.
import { leaseName } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { MINUTE } from "../../engine/domain/settings";
import { formatDuration, plainJson } from "../../engine/domain/words";
import type { Target } from "../targets";
import { isTerminal } from "../terminal";
import type { Access } from "./advice";
import { ChangeLog } from "./changes";
import { Ending } from "./ending";
import { Screen } from "./screen";
import { frame } from "./text";
import type { PoolStatus } from "./view";
import { type Show, watchPools } from "./watch";

/** As long as a run goes on without a connection. */
const LONGEST_OUTAGE_MS = 5 * MINUTE;

export interface LiveOptions extends Access {
  readonly format: string;
  readonly pool?: readonly string[];
}

/** What was shown last, and why no more. */
export interface LastFrame {
  readonly pools: readonly PoolStatus[];
  readonly timedOut?: boolean;
}

/** For a pipe: nothing is printed while only the clock moves. */
function printJson(): Show {
  let last = "";
  return (pools, stale) => {
    const facts = plainJson([pools, stale]).replace(/"secondsLeft":\d+/g, "");
    if (facts === last) return;
    last = facts;
    console.log(plainJson({ format: 1, at: new Date().toISOString(), pools, stale }));
  };
}

function printChanges(): Show {
  const log = new ChangeLog();
  return (pools, trouble) => log.next(pools, trouble, Date.now()).forEach((line) => console.log(line));
}

function isNamed({ pool: named }: LiveOptions, { pool, label = pool }: PoolStatus): boolean {
  return named?.includes(label) ?? true;
}

/** Shows the named pools until the signal, or until `isEnough` says so of all the targets. */
async function follow(
  targets: readonly Target[],
  options: LiveOptions,
  signal: AbortSignal,
  isEnough?: (pools: readonly PoolStatus[], trouble?: string) => boolean,
): Promise<readonly PoolStatus[]> {
  const isJson = options.format === "json";
  const screen = !isJson && isTerminal() ? new Screen(process.stdout) : undefined;
  const print = isJson ? printJson() : printChanges();
  const enough = new AbortController();
  let last: readonly PoolStatus[] = [];
  const show: Show = (pools, trouble) => {
    last = pools.filter((pool) => isNamed(options, pool));
    if (screen) screen.draw(frame(last, options, trouble));
    else print(last, trouble);
    if (isEnough?.(pools, trouble)) enough.abort();
  };
  try {
    await watchPools(targets, show, AbortSignal.any([signal, enough.signal]));
    return last;
  } finally {
    screen?.close();
  }
}

export async function watch(targets: readonly Target[], options: LiveOptions): Promise<LastFrame> {
  const ending = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => ending.abort());
  process.stdout.once("error", () => ending.abort());
  return { pools: await follow(targets, options, ending.signal) };
}

/** `targets` are all the stack's pools. It throws if the cluster cannot be read at the end. */
export async function wait(
  targets: readonly Target[],
  options: LiveOptions,
  deadline: number,
  signal: AbortSignal,
): Promise<LastFrame> {
  const renewals = await Promise.all(
    targets.map(
      async ({ label, pool, cluster }) =>
        [label, (await cluster.readLease(leaseName(pool)))?.renewedAt ?? 0] as const,
    ),
  );
  const ending = new Ending((pool) => isNamed(options, pool), renewals, Date.now());
  let readAt = Date.now();
  let timedOut = false;
  const pools = await follow(targets, options, signal, (all, trouble) => {
    const now = Date.now();
    if (!trouble) readAt = now;
    else if (now < Math.min(deadline, readAt + LONGEST_OUTAGE_MS)) return false;
    else throw new UserError(`gave up after ${formatDuration(now - readAt)} without news: ${trouble}`);
    if (ending.isOver(all, now)) return true;
    return (timedOut = now >= deadline);
  });
  return { pools, timedOut };
}
