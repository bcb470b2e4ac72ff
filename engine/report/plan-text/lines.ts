import { blockersIn, describeFinding, type Finding } from "../../domain/findings";
import type { PoolPlan } from "../pool-plan";
import { SECOND } from "../../domain/settings";
import * as say from "./phrases";
import { columns, counted, firstFew, formatDuration } from "../../domain/words";

interface Limits {
  readonly workloads: number;
  readonly findings: number;
}

const LABEL_WIDTH = 10;

function field(label: string, text: string | undefined): string[] {
  return text === undefined ? [] : [`  ${label.padEnd(LABEL_WIDTH)} ${text}`];
}

function workloadLines(plan: PoolPlan, limit: number): string[] {
  if (plan.workloads.length === 0) return [];
  const shown = say.byExposure(plan.workloads).slice(0, limit);
  const hidden = plan.workloads.length - shown.length;
  return [
    ...field("workloads", say.workloadsPhrase(plan)),
    ...columns(shown.map(say.workloadCells)).flatMap((row) => field("", row)),
    ...(hidden > 0 ? field("", `and ${hidden} more, which keep at least as large a share`) : []),
  ];
}

function findingLines(findings: readonly Finding[], limit: number): string[] {
  const ordered = [...blockersIn(findings), ...findings.filter(({ severity }) => severity === "warning")];
  const hidden = ordered.slice(limit).map(({ code }) => code);
  return [
    ...ordered.slice(0, limit).flatMap((finding) => describeFinding(finding).split("\n")),
    ...(hidden.length > 0 ? [`also: ${firstFew([...new Set(hidden)], 6)}; \`noderoll plan\` shows all`] : []),
  ].map((line) => `  ${line}`);
}

function planLines(plan: PoolPlan, limits: Limits): string[] {
  const title = `pool ${plan.pool}: ${say.headline(plan)}`;
  const findings = findingLines(plan.findings, limits.findings);
  if (plan.verdict === "no-change") return [title, ...field("left", say.leftPhrase(plan)), ...findings];
  const version = field("version", say.versionPhrase(plan));
  if (plan.verdict === "held") return [title, ...version, ...field("why", plan.reason), ...findings];
  const disrupts = plan.nodes.length > 0;
  return [
    title,
    ...version,
    ...(disrupts ? field("nodes", say.nodesPhrase(plan)) : []),
    ...(disrupts ? field("capacity", say.capacityPhrase(plan)) : []),
    ...workloadLines(plan, limits.workloads),
    ...(disrupts ? field("pace", say.pacePhrase(plan)) : []),
    ...field("left", say.leftPhrase(plan)),
    ...findings,
  ];
}

/** At most 20 lines, however large the pool. */
export function shortPlan(plan: PoolPlan): string[] {
  return planLines(plan, { workloads: 3, findings: 4 });
}

/** With every workload and finding. */
export function longPlan(plan: PoolPlan): string[] {
  return planLines(plan, { workloads: Infinity, findings: Infinity });
}

/** One aligned line for each node that leaves, in the order that their drains start. */
export function nodeLines({ nodes }: PoolPlan): string[] {
  const at = (seconds: number): string => formatDuration(seconds * SECOND);
  return columns(
    nodes.map(({ name, zone, reason, pods, drainStartSeconds: start, doneSeconds: end }) => [
      name,
      zone && `zone ${zone}`,
      say.REASON_PHRASES[reason],
      counted(pods, "pod"),
      start === undefined || end === undefined ? "" : `from ${at(start)} to ${at(end)}`,
    ]),
  );
}
