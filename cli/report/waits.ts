import type { History, WaitReport } from "../../engine/domain/progress";
import { formatDuration } from "../../engine/domain/words";
import { type Html, markup, percent } from "./html";

const WAIT_NAMES: Readonly<Record<WaitReport["on"], string>> = {
  boot: "new nodes booting",
  budget: "room in a budget",
  pod: "pods stopping",
  volume: "volumes detaching",
  workload: "moved pods getting Ready",
  balancer: "load balancers",
  hook: "hooks",
  cloud: "the cloud",
  gate: "a pause, soak, check or window",
};
const MOST_BUDGETS = 5;

function longestFirst(times: Readonly<Record<string, number>>): [string, number][] {
  return Object.entries(times)
    .filter(([, ms]) => ms > 0)
    .sort(([, a], [, b]) => b - a);
}

export function waitsSection({ waitedMs, budgetWaitedMs, durationMs }: History): Html {
  const row = (name: string, ms: number, kind = ""): Html =>
    markup`<div class="lane wait ${kind}"><div title="${name}">${name}</div>
      <div class="track"><i style="width:${percent(ms, durationMs)}%"></i></div>
      <div>${formatDuration(ms)} <small>${Math.round(percent(ms, durationMs))}%</small></div></div>`;
  const waits = longestFirst(waitedMs).filter(([, ms]) => percent(ms, durationMs) >= 1);
  const budgets = longestFirst(budgetWaitedMs).slice(0, MOST_BUDGETS);
  const rows = waits.map(([on, ms]) => [
    row(WAIT_NAMES[on as WaitReport["on"]] ?? on, ms),
    on === "budget" && budgets.map(([name, budgetMs]) => row(name, budgetMs, "part")),
  ]);
  const rest = durationMs - waits.reduce((sum, [, ms]) => sum + ms, 0);
  return markup`<section class="waits"><h2>Where the time went</h2>
    ${rows}${percent(rest, durationMs) >= 1 && row("everything else", rest, "rest")}</section>`;
}
