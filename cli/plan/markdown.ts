import { SECOND } from "../../engine/domain/settings";
import { counted, formatDuration } from "../../engine/domain/words";
import type { Placed } from "../../engine/report/plan-text/clusters";
import { fullItem, type Item } from "../../engine/report/plan-text/finding-items";
import type { StackFinding } from "../../engine/report/plan-text/findings";
import { type Headline, headlineOf } from "../../engine/report/plan-text/headline";
import { poolFacts } from "../../engine/report/plan-text/lines";
import * as say from "../../engine/report/plan-text/phrases";
import { screenTop } from "../../engine/report/plan-text/stack";
import type { StackWorkload, Summary } from "../../engine/report/plan-text/summary";
import { type Top } from "../../engine/report/plan-text/top";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { type PlanDocument, summaryOf } from "./document";
import { bareName, code, folded, prose, table } from "./markdown-text";
import { timeline } from "./mermaid";

/** GitHub refuses a comment of over 65,536 characters; the rest is room for what a workflow adds. */
export const MOST_BYTES = 60_000;

interface Limits {
  readonly rows: number;
  readonly findings: number;
  readonly pools: number;
  /** Of one text. */
  readonly characters: number;
  /** The one that prints what is left out. */
  readonly command: string;
}

/** Tried in turn, until the comment fits. The last fits whatever the plan. */
const LIMITS: readonly Omit<Limits, "command">[] = [
  { rows: 500, findings: 100, pools: 100, characters: 4000 },
  { rows: 100, findings: 50, pools: 100, characters: 2000 },
  { rows: 20, findings: 20, pools: 50, characters: 2000 },
  { rows: 5, findings: 10, pools: 20, characters: 1000 },
  { rows: 2, findings: 3, pools: 5, characters: 400 },
  { rows: 0, findings: 0, pools: 0, characters: 60 },
];

export const ICONS: Readonly<Record<Headline["tone"], string>> = {
  good: "✅",
  caution: "⚠️",
  held: "⏸️",
  stops: "🛑",
  blocked: "⛔",
};

function leftOut(total: number, limit: number, noun: string, { command }: Limits): string[] {
  if (total <= limit) return [];
  return [`_And ${counted(total - limit, `more ${noun}`)}; \`noderoll ${command}\` prints them all._`];
}

function list(items: readonly Item[], { characters }: Limits): string[] {
  const entries = items.map(({ label, code: name, text, more = [], fix }) => {
    const title = prose(label.charAt(0).toUpperCase() + label.slice(1), characters);
    const lines = [text, ...more].map((line) => prose(line.replaceAll(" -> ", " → "), characters));
    const remedy = fix ? [`**Fix:** ${prose(fix, characters)}`] : [];
    return `- ${name ? `**${title}** ${code(name)}:` : `**${title}:**`} ${[...lines, ...remedy].join("<br>")}`;
  });
  return entries.length > 0 ? [entries.join("\n")] : [];
}

function findingDetails(findings: readonly StackFinding[], summary: Summary, limits: Limits): string[] {
  if (findings.length === 0) return [];
  const items = findings
    .slice(0, limits.findings)
    .map((it) => fullItem(it, summary, limits.rows, limits.rows));
  const blocks = [...list(items, limits), ...leftOut(findings.length, limits.findings, "finding", limits)];
  return [folded(`<b>Findings in full</b>: ${findings.length}`, blocks)];
}

function fewestReady(workload: StackWorkload): string {
  const share = `${workload.fewestReady} of ${workload.replicas}`;
  return say.goesDown(workload) ? `**${share}**${say.outagePhrase(workload)} ⚠️` : share;
}

function workloadDetails({ workloads }: Summary, limits: Limits): string[] {
  const { rows: limit, characters } = limits;
  if (workloads.length === 0) return [];
  const hasWays = workloads.some(say.wayPhrase);
  const rows = workloads
    .slice(0, limit)
    .map((it) => [
      code(it.cluster ? `${it.workload}@${it.cluster}` : it.workload),
      fewestReady(it),
      `${it.podsMoved}`,
      it.budget ? code(it.budget) : "implied",
      ...(hasWays ? [prose(say.wayPhrase(it) || "evicted", characters)] : []),
    ]);
  const blocks = [
    table(["Workload", "Fewest Ready", "Pods moved", "Budget", ...(hasWays ? ["How"] : [])], rows),
    ...leftOut(workloads.length, limit, "workload", limits),
  ];
  return [folded(`<b>Workloads</b>: ${workloads.length}`, blocks)];
}

function nodeBlocks({ nodes, verdict }: PoolPlan, limits: Limits): string[] {
  const limit = limits.rows;
  if (verdict === "held" || nodes.length === 0) return [];
  const at = (seconds?: number): string => (seconds === undefined ? "" : formatDuration(seconds * SECOND));
  const rows = nodes
    .slice(0, limit)
    .map((node, index) => [
      `${index + 1}`,
      code(node.name),
      code(node.zone),
      say.REASON_PHRASES[node.reason],
      `${node.pods}`,
      at(node.drainStartSeconds),
      at(node.doneSeconds),
    ]);
  return [
    table(["Order", "Node", "Zone", "Why", "Pods", "Drain starts", "Done"], rows),
    ...leftOut(nodes.length, limit, "node", limits),
  ];
}

function poolDetails({ plan, cluster }: Placed, limits: Limits): string {
  const facts = poolFacts(plan).map(([label, text]) => ({ label, text }));
  const name = `${bareName(plan.pool)}${cluster ? ` in ${bareName(cluster)}` : ""}`;
  // The headline has numbers and our own words, so it is safe in HTML.
  const title = `<b>Pool ${name}</b>: ${say.headline(plan).replace(/[^\w ,.()]/g, "")}`;
  return folded(title, [...list(facts, limits), ...nodeBlocks(plan, limits)]);
}

function render(document: PlanDocument, summary: Summary, top: Top, limits: Limits): string {
  const { words, tone, gist } = headlineOf(summary);
  const finishes = summary.verdict !== "blocked" && summary.stalls.length === 0;
  const chart = finishes ? timeline(summary.pools.map(({ plan }) => plan)) : undefined;
  const pools = summary.pools.filter(({ plan }) => poolFacts(plan).length > 0);
  const warnings = list(top.warnings, limits);
  return [
    `## ${ICONS[tone]} ${words}${document.stack ? `: ${code(document.stack)}` : ""}`,
    prose(gist),
    ...list([...top.blockers, ...top.facts], limits),
    ...(warnings.length > 0 ? ["---", ...warnings] : []),
    ...findingDetails(top.abridged, summary, limits),
    ...workloadDetails(summary, limits),
    ...(chart ? [folded("<b>Timeline</b>", [chart])] : []),
    ...pools.slice(0, limits.pools).map((pool) => poolDetails(pool, limits)),
    ...leftOut(pools.length, limits.pools, "pool", limits),
  ].join("\n\n");
}

export function planMarkdown(
  document: PlanDocument,
  { command = "plan", mostBytes = MOST_BYTES } = {},
): string {
  const summary = summaryOf(document);
  const top = screenTop(summary);
  let markdown = "";
  for (const limits of LIMITS) {
    markdown = render(document, summary, top, { ...limits, command });
    if (Buffer.byteLength(markdown) <= mostBytes) break;
  }
  return markdown;
}
