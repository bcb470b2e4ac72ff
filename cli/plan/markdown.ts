import type { Finding } from "../../engine/domain/findings";
import type { PlannedWorkload, PoolPlan } from "../../engine/report/pool-plan";
import { counted, formatDuration } from "../../engine/report/plan-text";
import * as say from "../../engine/report/plan-text/phrases";
import { SECOND } from "../../engine/domain/settings";
import { gist, type PlanDocument, VERDICT_WORDS } from "./document";
import { bareName, code, folded, prose, table } from "./markdown-text";
import { timeline } from "./mermaid";

/** GitHub refuses a comment of over 65,536 characters; the rest is room for what a workflow adds. */
export const MOST_BYTES = 60_000;

interface Limits {
  readonly rows: number;
  readonly findings: number;
  readonly pools: number;
}

/** Tried in turn, until the comment fits. The last fits whatever the plan. */
const LIMITS: readonly Limits[] = [
  { rows: 500, findings: 100, pools: 100 },
  { rows: 100, findings: 50, pools: 100 },
  { rows: 20, findings: 20, pools: 50 },
  { rows: 5, findings: 10, pools: 20 },
  { rows: 2, findings: 3, pools: 5 },
  { rows: 0, findings: 1, pools: 1 },
];

const ICONS = { ready: "✅", blocked: "⛔", held: "⏸️", "no-change": "✅" } as const;

function leftOut(total: number, limit: number, noun: string): string[] {
  if (total <= limit) return [];
  return [`_And ${counted(total - limit, `more ${noun}`)}; \`noderoll plan\` prints them all._`];
}

function poolRow(plan: PoolPlan): string[] {
  const { size, verdict } = plan;
  const changes = say.tupleChanges(plan.from?.tuple, plan.to.tuple);
  const versions = changes.length > 0 ? changes : [say.versionPhrase(plan)];
  const [exposed] = say.byExposure(plan.workloads);
  const action = verdict === "ready" ? say.actionPhrase(plan) : say.headline(plan);
  const sizes = size.before === size.after ? `${size.after}` : `${size.before} → ${size.after}`;
  return [
    code(plan.pool),
    verdict === "blocked" || plan.change === "downgrade" ? `**${prose(action)}**` : prose(action),
    verdict === "no-change" ? "" : versions.map((it) => prose(it.replaceAll(" -> ", " → "))).join("<br>"),
    verdict === "ready" && size.peak > size.after ? `${sizes} (peak ${size.peak})` : sizes,
    exposed ? `${fewestReady(exposed)}<br>${code(exposed.workload)}` : "",
    (verdict === "ready" && say.durationPhrase(plan)) || "",
  ];
}

function fewestReady(workload: PlannedWorkload): string {
  const share = `${workload.fewestReady} of ${workload.replicas}`;
  return say.goesDown(workload) ? `**${share}** ⚠️` : share;
}

function findingBlocks(pools: readonly PoolPlan[], severity: Finding["severity"], limit: number): string[] {
  const found = pools.flatMap(({ pool, findings }) =>
    findings.filter((finding) => finding.severity === severity).map((finding) => ({ pool, ...finding })),
  );
  if (found.length === 0) return [];
  const items = found
    .slice(0, limit)
    .map((it) => `- ${code(it.code)} in ${code(it.pool)}: ${prose(it.message)}<br>**Fix:** ${prose(it.fix)}`);
  const heading = severity === "blocker" ? "### Blockers" : "### Warnings";
  return [heading, items.join("\n"), ...leftOut(found.length, limit, severity)];
}

function holdBlocks(pools: readonly PoolPlan[], limit: number): string[] {
  const items = pools.flatMap(({ pool, reason }) => (reason ? `- ${code(pool)}: ${prose(reason)}` : []));
  if (items.length === 0) return [];
  return ["### Held", items.slice(0, limit).join("\n"), ...leftOut(items.length, limit, "held pool")];
}

function workloadBlocks({ workloads }: PoolPlan, limit: number): string[] {
  if (workloads.length === 0) return [];
  const rows = say
    .byExposure(workloads)
    .slice(0, limit)
    .map((it) => [
      code(it.workload),
      fewestReady(it),
      `${it.podsMoved}`,
      it.budget ? code(it.budget) : "implied",
    ]);
  return [
    table(["Workload", "Fewest Ready", "Pods moved", "Budget"], rows),
    ...leftOut(workloads.length, limit, "workload"),
  ];
}

function nodeBlocks({ nodes }: PoolPlan, limit: number): string[] {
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
    ...leftOut(nodes.length, limit, "node"),
  ];
}

function poolDetails(plan: PoolPlan, limit: number): string[] {
  if (plan.verdict === "held" || plan.nodes.length === 0) return [];
  const facts = Object.entries({
    Capacity: say.capacityPhrase(plan),
    Pace: say.pacePhrase(plan),
    Left: say.leftPhrase(plan),
  }).flatMap(([label, text]) => (text ? `- **${label}:** ${prose(text)}` : []));
  const counts = `${counted(plan.nodes.length, "node")}, ${counted(plan.workloads.length, "workload")}`;
  const blocks = [facts.join("\n"), ...workloadBlocks(plan, limit), ...nodeBlocks(plan, limit)];
  return [folded(`<b>${bareName(plan.pool)}</b>: ${counts}`, blocks)];
}

function mostNotable(pools: readonly PoolPlan[], limit: number): PoolPlan[] {
  const rank = ({ verdict }: PoolPlan): number => ["blocked", "ready", "held", "no-change"].indexOf(verdict);
  const kept = new Set(pools.toSorted((a, b) => rank(a) - rank(b)).slice(0, limit));
  return pools.filter((plan) => kept.has(plan));
}

function render(document: PlanDocument, limits: Limits): string {
  const { verdict, stack, pools } = document;
  const shown = mostNotable(pools, limits.pools);
  const chart = verdict === "blocked" ? undefined : timeline(pools);
  const head = ["Pool", "Change", "Version", "Instances", "Fewest Ready", "Time"];
  return [
    `## ${ICONS[verdict]} ${VERDICT_WORDS[verdict]}${stack ? `: ${code(stack)}` : ""}`,
    prose(gist(document)),
    ...(shown.length > 0 ? [table(head, shown.map(poolRow))] : []),
    ...leftOut(pools.length, limits.pools, "pool"),
    ...findingBlocks(pools, "blocker", limits.findings),
    ...holdBlocks(pools, limits.findings),
    ...findingBlocks(pools, "warning", limits.findings),
    ...(chart ? ["### Timeline", chart] : []),
    ...shown.flatMap((plan) => poolDetails(plan, limits.rows)),
  ].join("\n\n");
}

export function planMarkdown(document: PlanDocument): string {
  let markdown = "";
  for (const limits of LIMITS) {
    markdown = render(document, limits);
    if (Buffer.byteLength(markdown) <= MOST_BYTES) break;
  }
  return markdown;
}
