// A rehearsal in a few lines. The page has all of it.
import { blockersIn } from "../../engine/domain/findings";
import { plainLine } from "../../engine/domain/words";
import { summarize } from "../../engine/report/plan-text/summary";
import type { Paint } from "../terminal";
import type { Figure } from "./comparison";
import { describeOmission, differencesIn, headline, isFinished, outcomeLines, pastBlockers } from "./summary";
import type { Rehearsal } from "./summary";

const MOST_LINES = 8;

function list(lines: readonly string[]): string[] {
  const rest = lines.length - MOST_LINES;
  const shown = rest > 1 ? [...lines.slice(0, MOST_LINES), `and ${rest} more, in the report`] : lines;
  return shown.map((line) => `  ${plainLine(line)}`);
}

function describeDifference({ subject, name, planned, rehearsed, differs }: Figure): string {
  return `${differs}: ${subject}, ${name}: ${rehearsed} (planned: ${planned})`;
}

export function rehearsalText(rehearsal: Rehearsal, paint: Paint): string {
  const { cluster, plans, premise, trial } = rehearsal;
  const top = [
    paint("bold", paint(isFinished(rehearsal) ? "green" : "red", plainLine(headline(rehearsal)))),
    ...list(cluster ? [`on a copy of cluster ${cluster}`] : []),
    ...list(premise ? [premise] : []),
  ];
  if (!trial) {
    const blockers = blockersIn(summarize(plans).findings);
    const lines = list(blockers.map(({ code, message, fix }) => `${code}: ${message}; fix: ${fix}`));
    return [...top, ...lines, "", pastBlockers(plans)].join("\n");
  }
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", paint("bold", title), ...list(lines)] : [];

  return [
    ...top,
    ...list(outcomeLines(trial)),
    ...section("differences from the plan", differencesIn(trial).map(describeDifference)),
    ...section(
      "not reproduced",
      trial.notReproduced.map((it) => describeOmission(it)),
    ),
    ...section(
      "not compared",
      trial.notCompared.map((it) => describeOmission(it)),
    ),
    "",
    trial.time,
  ].join("\n");
}
