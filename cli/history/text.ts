import { describePlace } from "../../engine/domain/place";
import type { Control } from "../../engine/domain/records/control-log";
import type { Rollout } from "../../engine/domain/records/rollouts";
import { formatSecond } from "../../engine/domain/time";
import { counted, formatDuration, plainLine } from "../../engine/domain/words";
import type { Paint, Style } from "../terminal";
import type { PoolHistory } from "./view";
import { causesOf, changesOf, type Mood, moodOf } from "./words";

const STYLES: Readonly<Record<Mood, Style>> = { good: "green", warn: "yellow", bad: "red" };

function indented(details: readonly string[]): string[] {
  return details.map((line) => `      ${plainLine(line)}`);
}

function rolloutLines(rollout: Rollout, paint: Paint): string[] {
  const { kind, startedAt, endedAt, outcome, runCount, by } = rollout;
  const length = outcome === "running" ? "" : ` over ${formatDuration(endedAt - startedAt)}`;
  const facts = plainLine(`${counted(runCount, "run")}${length}${by ? `, begun by ${by}` : ""}`);
  return [
    `  ${formatSecond(startedAt)}  ${paint("bold", kind)}: ${paint(STYLES[moodOf(rollout)], outcome)}, ${facts}`,
    ...indented([changesOf(rollout).join(", "), ...causesOf(rollout)]),
  ];
}

function controlLines({ kind, at, by, reason, lifted }: Control, paint: Paint): string[] {
  return [
    `  ${formatSecond(at)}  ${paint("cyan", `noderoll ${kind}`)} by ${plainLine(reason ? `${by}: ${reason}` : by)}`,
    ...indented(lifted ? [`lifted the hold on revision ${lifted.revision}: ${lifted.reason}`] : []),
  ];
}

export function historyLines(history: PoolHistory, paint: Paint): string[] {
  const entries = [
    ...history.rollouts.map((it) => ({ at: it.startedAt, lines: rolloutLines(it, paint) })),
    ...history.controls.map((it) => ({ at: it.at, lines: controlLines(it, paint) })),
  ].sort((a, b) => b.at - a.at);
  const place = describePlace(history);
  return [
    `${paint("bold", `pool ${plainLine(history.pool)}`)}${place && ` (${plainLine(place)})`}`,
    ...entries.flatMap(({ lines }) => lines),
    ...(history.rollouts.length === 0 ? ["  no rollout is on record"] : []),
  ];
}
