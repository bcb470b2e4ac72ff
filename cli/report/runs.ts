// The runs of a rollout. The charts lay them end to end, with a line at each gap.
import type { History } from "../../engine/domain/progress";
import type { Rollout } from "../../engine/domain/records/rollouts";
import type { Timeline } from "../../engine/domain/records/timelines";
import { formatSecond } from "../../engine/domain/time";
import { counted, formatDuration } from "../../engine/domain/words";
import { moodOf } from "../history/words";
import { type Html, markup, percent } from "./html";

/** One run, or several. */
export type Charted = History & Partial<Pick<Timeline, "runs">>;

function gapsOf({ runs = [], durationMs }: Charted): { left: number; ms: number }[] {
  return runs.flatMap(({ startedAt, offset }, index) => {
    const before = runs[index - 1];
    return before
      ? { left: percent(offset, durationMs), ms: startedAt - before.startedAt - before.durationMs }
      : [];
  });
}

/** For an SVG of 100 by 100. */
export function gapPaths(history: Charted): Html {
  return markup`${gapsOf(history).map(({ left }) => markup`<path class="gap" d="M${left} 0V100"/>`)}`;
}

/** Lies over the lanes of the nodes. */
export function gapLines(history: Charted): Html | undefined {
  const lines = gapsOf(history).map(
    ({ left, ms }) =>
      markup`<b class="${left > 80 && "late"}" style="left:${left}%"><span title="between two runs">${formatDuration(ms)} later</span></b>`,
  );
  return lines.length > 0 ? markup`<div class="lane gaps"><div></div><div>${lines}</div></div>` : undefined;
}

export function runsSection({ runs, runCount }: Rollout): Html | undefined {
  if (runCount < 2) return undefined;
  const missing = runCount - runs.length;
  const rows = runs.map(({ startedAt, endedAt, by, outcome }, index) => {
    const before = index === 1 && missing > 0 ? undefined : runs[index - 1];
    return markup`<tr class="${moodOf({ outcome, failures: [] })}"><td>${index + 1 + (index > 0 ? missing : 0)}. ${formatSecond(startedAt)}</td>
      <td>${before && formatDuration(startedAt - before.endedAt)}</td><td>${formatDuration(endedAt - startedAt)}</td>
      <td>${by}</td><td>${outcome}</td></tr>`;
  });
  return markup`<section class="runs"><h2>Runs</h2>
    <table><tr><th>Started</th><th>After a gap of</th><th>For</th><th>By</th><th>Outcome</th></tr>${rows}</table>
    <p class="note">The charts lay the runs end to end, with a dotted line at each gap. A run that was killed shows what it had written down.
      ${missing > 0 && `The record does not list ${counted(missing, "run")}.`}</p></section>`;
}
