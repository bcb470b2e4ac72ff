import type { PoolPlan } from "../../engine/report/pool-plan";
import { scheduleOf } from "../../engine/report/plan-text/phrases";
import { bareName } from "./markdown-text";

const MOST_BARS = 24;
const HOUR_SECONDS = 3600;

interface Bar {
  readonly label: string;
  readonly start: number;
  readonly end: number;
  readonly style?: "done";
}

/** A large pool's nodes share bars. Labels start with a number, so that no name is read as a keyword. */
function barsOf({ nodes }: PoolPlan, most: number): Bar[] {
  const perBar = Math.ceil(nodes.length / most);
  const bars: Bar[] = [];
  for (let first = 0; first < nodes.length; first += perBar) {
    const shared = nodes.slice(first, first + perBar);
    bars.push({
      label:
        shared.length === 1
          ? `${first + 1}. ${bareName(shared[0]?.name ?? "")}`
          : `nodes ${first + 1} to ${first + shared.length}`,
      start: Math.min(...shared.map((node) => node.drainStartSeconds ?? 0)),
      end: Math.max(...shared.map((node) => node.doneSeconds ?? 0)),
    });
  }
  const firstDrain = bars[0]?.start ?? 0;
  const lead: Bar = { label: "before the first drain", start: 0, end: firstDrain, style: "done" };
  return firstDrain >= 1 ? [lead, ...bars] : bars;
}

function task({ label, start, end, style }: Bar, offset: number): string {
  // A gantt chart needs dates; from a midnight, its axis reads as time since the start.
  const date = new Date(Date.UTC(2001, 0, 1, 0, 0, Math.round(offset + start))).toISOString().slice(0, 19);
  return `  ${label} :${style ? `${style}, ` : ""}${date}, ${Math.max(1, Math.round(end - start))}s`;
}

function axisFormat(seconds: number): string {
  if (seconds < HOUR_SECONDS) return "%-Mm %Ss";
  return seconds < 24 * HOUR_SECONDS ? "%-Hh %Mm" : "day %-j %-Hh";
}

/** When each node is drained. Nothing where no node is. */
export function timeline(pools: readonly PoolPlan[]): string | undefined {
  const { starts, end } = scheduleOf(pools);
  const draining = pools
    .map((plan, index) => ({ plan, start: starts[index] ?? 0 }))
    .filter(({ plan }) => plan.verdict === "ready" && plan.nodes.length > 0)
    .slice(0, MOST_BARS);
  if (draining.length === 0) return undefined;
  const lines = draining.flatMap(({ plan, start }) => [
    `  section ${bareName(plan.pool)}`,
    ...barsOf(plan, Math.floor(MOST_BARS / draining.length)).map((bar) => task(bar, start)),
  ]);
  const settings = [
    "  dateFormat YYYY-MM-DDTHH:mm:ss",
    `  axisFormat ${axisFormat(end)}`,
    "  todayMarker off",
  ];
  return ["```mermaid", "gantt", ...settings, ...lines, "```"].join("\n");
}
