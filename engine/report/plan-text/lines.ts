// One pool's plan as lines of text.
import { describeFinding, type Finding } from "../../domain/findings";
import { SECOND } from "../../domain/settings";
import { columns, counted, firstFew, formatDuration, plainLine } from "../../domain/words";
import type { PoolPlan } from "../pool-plan";
import { changePhrase, providerPoolsPhrase } from "./changes";
import { byGravity } from "./findings";
import * as say from "./phrases";

const LABEL_WIDTH = 10;
const MOST_WORKLOADS = 3;
const MOST_FINDINGS = 3;

function field(label: string, text: string | undefined): string[] {
  return text === undefined ? [] : [`  ${label.padEnd(LABEL_WIDTH)} ${text}`];
}

function workloadLines(plan: PoolPlan): string[] {
  if (plan.workloads.length === 0) return [];
  const down = say.byExposure(plan.workloads.filter(say.goesDown));
  return [
    ...field("workloads", say.workloadsPhrase(plan)),
    ...columns(down.slice(0, MOST_WORKLOADS).map(say.workloadCells)).flatMap((row) => field("", row)),
    ...(down.length > MOST_WORKLOADS ? field("", `and ${down.length - MOST_WORKLOADS} more`) : []),
  ];
}

function findingLines(findings: readonly Finding[]): string[] {
  const ordered = byGravity(findings.filter(({ ignored }) => !ignored));
  const hidden = ordered.slice(MOST_FINDINGS).map(({ code }) => code);
  return [
    ...ordered.slice(0, MOST_FINDINGS).flatMap((finding) => describeFinding(finding).split("\n")),
    ...(hidden.length > 0 ? [`also: ${firstFew([...new Set(hidden)], 6)}; \`noderoll plan\` shows all`] : []),
  ].map((line) => `  ${line}`);
}

/** For a pool at its turn in `pulumi up`. At most 17 lines, however large the pool. */
export function shortPlan(plan: PoolPlan): string[] {
  const rolls = plan.verdict === "ready" || plan.verdict === "blocked";
  return [
    `pool ${plan.pool}: ${say.headline(plan)}`,
    ...field("stops", say.stallOf(plan)?.reason),
    ...field("change", plan.verdict === "no-change" ? undefined : changePhrase(plan)),
    ...field("service", providerPoolsPhrase([plan])),
    ...field("why", plan.reason ?? say.waitingPhrase(plan)),
    ...(rolls ? workloadLines(plan) : []),
    ...(plan.verdict === "held" ? [] : field("left", say.leftPhrase(plan))),
    ...findingLines(plan.findings),
  ].map(plainLine);
}

/** What the stack's summary leaves out of a pool, to go under its title. */
export function poolFacts(plan: PoolPlan): [label: string, text: string][] {
  const drains = plan.verdict !== "held" && plan.nodes.length > 0;
  const facts = {
    change: plan.verdict === "no-change" ? undefined : changePhrase(plan),
    service: providerPoolsPhrase([plan]),
    why: plan.reason ?? say.waitingPhrase(plan),
    stops: say.stallOf(plan)?.reason,
    nodes: drains ? say.nodesPhrase(plan) : undefined,
    capacity: drains ? say.capacityPhrase(plan) : undefined,
    pace: drains ? say.pacePhrase(plan) : undefined,
    guessed: say.guessesPhrase(plan),
    moves: say.movesPhrase(plan, Infinity),
    left: plan.verdict === "held" ? undefined : say.leftPhrase(plan),
  };
  return Object.entries(facts).flatMap(([label, text]) => (text ? [[label, text]] : []));
}

export function poolFactLines(plan: PoolPlan): string[] {
  return poolFacts(plan).flatMap(([label, text]) => field(label, plainLine(text)));
}

/** One aligned line for each node that leaves, in the order that their drains start. */
export function nodeLines({ nodes }: PoolPlan): string[] {
  const at = (seconds: number): string => formatDuration(seconds * SECOND);
  return columns(
    nodes.map(({ name, zone, reason, pods, drainStartSeconds: start, doneSeconds: end }) => [
      plainLine(name),
      zone && `zone ${plainLine(zone)}`,
      say.REASON_PHRASES[reason],
      counted(pods, "pod"),
      start === undefined || end === undefined ? "" : `from ${at(start)} to ${at(end)}`,
    ]),
  );
}
