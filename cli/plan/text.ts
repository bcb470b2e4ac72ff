import { columns, plainLine } from "../../engine/domain/words";
import type { Placed } from "../../engine/report/plan-text/clusters";
import { fullItem } from "../../engine/report/plan-text/finding-items";
import { nodeLines, poolFactLines } from "../../engine/report/plan-text/lines";
import { headline, workloadCells } from "../../engine/report/plan-text/phrases";
import { type Emphasis, itemLines, screenTop, topLines } from "../../engine/report/plan-text/stack";
import type { Summary } from "../../engine/report/plan-text/summary";
import type { Paint, Style } from "../terminal";
import { type PlanDocument, summaryOf } from "./document";

export const STYLES: Readonly<Record<Parameters<Emphasis>[0], Style>> = {
  good: "green",
  caution: "yellow",
  held: "yellow",
  warning: "yellow",
  stops: "red",
  blocked: "red",
  blocker: "red",
};

const indented = (line: string): string => `  ${line}`;

function workloadLines({ workloads }: Summary, paint: Paint): string[] {
  const rows = workloads.map((it) => [...workloadCells(it), it.cluster ?? ""].map(plainLine));
  return columns(rows).map((row) => indented(row.replace(/\bDOWN\b/, (word) => paint("yellow", word))));
}

function poolLines({ plan, label }: Placed, paint: Paint): string[] {
  const nodes = plan.verdict === "held" ? [] : nodeLines(plan);
  return [
    "",
    paint("bold", plainLine(`pool ${label}: ${headline(plan)}`)),
    ...poolFactLines(plan),
    ...(nodes.length > 0 ? ["", ...nodes.map(indented)] : []),
  ];
}

export function planText(document: PlanDocument, paint: Paint): string {
  const summary = summaryOf(document);
  const emphasis: Emphasis = (kind, text) => paint("bold", paint(STYLES[kind], text));
  const top = screenTop(summary);
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", paint("bold", title), ...lines] : [];
  const findings = top.abridged.flatMap((it) =>
    itemLines(fullItem(it, summary, Infinity, Infinity), emphasis),
  );
  return [
    ...topLines(summary, top, emphasis),
    ...section("findings in full", findings.map(indented)),
    ...section("workloads", workloadLines(summary, paint)),
    ...summary.pools.flatMap((pool) => poolLines(pool, paint)),
  ].join("\n");
}
