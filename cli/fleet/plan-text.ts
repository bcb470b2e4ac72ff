// The fleet's plan: a row for each stack, the gravest first, and then their own plans.
import { groupBy } from "../../engine/domain/group-by";
import { counted, firstFew, plainLine } from "../../engine/domain/words";
import { tupleChanges } from "../../engine/report/plan-text/changes";
import { type Headline, headlineOf, poolsPhrase } from "../../engine/report/plan-text/headline";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { describeWait } from "../../engine/rings/admission";
import { type PlanDocument, summaryOf } from "../plan/document";
import { ICONS, MOST_BYTES, planMarkdown } from "../plan/markdown";
import { bareName, code, folded, prose, table } from "../plan/markdown-text";
import { planText, STYLES } from "../plan/text";
import type { Paint } from "../terminal";
import {
  CONTROL_PLANE_WAITS,
  type FleetPlan,
  type StackPlan,
  type Verdict,
  verdictOf,
  VERDICTS,
} from "./plan-document";
import { leftOutLines, tableLines } from "./text";

interface Entry extends StackPlan, Pick<Headline, "words" | "tone"> {
  readonly verdict: Verdict;
  readonly skipsWait: boolean;
  /** What matters most comes first, since a long table cuts the rest. */
  readonly remarks: readonly string[];
}

const SKIPPED_WAIT = "follows-skipped";

const PHRASES: Readonly<Record<Verdict, string>> = {
  blocked: "blocked",
  error: "not planned",
  held: "held",
  ready: "to roll",
  waiting: "waiting",
  "no-change": "unchanged",
};

const GRAVEST_TONE_FIRST: readonly Headline["tone"][] = ["blocked", "stops", "held", "caution", "good"];

/** Tried in turn, until the table leaves a third of the comment for the stacks' own plans. */
const TABLE_LIMITS = [
  { rows: 200, remarks: 8, characters: 1000 },
  { rows: 200, remarks: 3, characters: 240 },
  { rows: 200, remarks: 2, characters: 120 },
  { rows: 100, remarks: 1, characters: 80 },
  { rows: 50, remarks: 1, characters: 40 },
  { rows: 10, remarks: 0, characters: 0 },
];

/** Enough for a plan's first screen. */
const LEAST_PLAN_BYTES = 3000;

function waitLines({ pools }: PlanDocument): string[] {
  const phrase = ({ waiting, from, to }: PoolPlan): string[] =>
    waiting
      ? [
          `with ${tupleChanges((from ?? to).tuple, waiting.tuple).join(", ") || `revision ${waiting.revision}`}: ${describeWait(waiting)}`,
        ]
      : [];
  return [...groupBy(pools, phrase)].map(([text, alike]) => {
    const names = alike.map(({ pool }) => pool);
    return `${poolsPhrase(names)} ${names.length === 1 ? "waits" : "wait"} ${text}`;
  });
}

function entryOf(stack: StackPlan): Entry {
  const { plan, error = "" } = stack;
  const verdict = verdictOf(stack);
  if (!plan)
    return { ...stack, verdict, words: "Not planned", tone: "stops", skipsWait: false, remarks: [error] };
  const { words, tone, gist } = headlineOf(summaryOf(plan));
  const messagesOf = (wanted: string): string[] =>
    plan.findings.filter((it) => it.code === wanted).map(({ message }) => message);
  const skips = messagesOf(SKIPPED_WAIT);
  const blockers = plan.findings
    .filter(({ severity }) => severity === "blocker")
    .map(({ message }) => message);
  const holds = plan.pools.flatMap(({ pool, verdict, reason, waiting }) =>
    verdict === "held" && !waiting ? `pool ${pool} is held: ${reason}` : [],
  );
  const waits = [...waitLines(plan), ...messagesOf(CONTROL_PLANE_WAITS)];
  const isIdle = verdict === "no-change" || verdict === "waiting";
  return {
    ...stack,
    verdict,
    ...(verdict === "waiting" ? { words: "Waits", tone: "good" } : { words, tone }),
    skipsWait: skips.length > 0,
    remarks: [...blockers, ...skips, ...holds, ...waits, ...(isIdle ? [] : [gist])],
  };
}

/** Those that need somebody come first, and the others stay in ring order. */
function entriesOf({ stacks }: FleetPlan): Entry[] {
  const rank = ({ verdict, skipsWait }: Entry): number =>
    [verdict === "blocked", verdict === "error", verdict === "held", skipsWait, true].indexOf(true);
  return stacks.map(entryOf).sort((a, b) => rank(a) - rank(b));
}

function titleOf(entries: readonly Entry[]): string {
  const countOf = (test: (entry: Entry) => boolean, phrase: string): string[] =>
    entries.some(test) ? [`${entries.filter(test).length} ${phrase}`] : [];
  const counts = [
    ...VERDICTS.flatMap((it) => countOf(({ verdict }) => verdict === it, PHRASES[it])),
    ...countOf(({ skipsWait }) => skipsWait, "skipping the wait"),
  ];
  const rings = new Set(entries.map(({ ring }) => ring)).size;
  return `${counted(entries.length, "stack")} in ${counted(rings, "ring")}: ${counts.join(", ")}`;
}

function closingLines({ leftOut, nextWaitEnds }: FleetPlan): string[] {
  return [...leftOutLines(leftOut), ...(nextWaitEnds ? [`The next wait ends at ${nextWaitEnds}.`] : [])];
}

/** A stack that only waits, and has no finding, has said it all in its row. */
function hasDetails(entry: Entry): entry is Entry & { plan: PlanDocument } {
  const { plan, verdict } = entry;
  return (
    plan !== undefined && (plan.findings.length > 0 || (verdict !== "waiting" && verdict !== "no-change"))
  );
}

export function fleetPlanText(fleet: FleetPlan, paint: Paint): string {
  const entries = entriesOf(fleet);
  const rows = entries.map(({ ring, stack, follows, words, tone, remarks }) => ({
    cells: [`${ring}`, stack, firstFew(follows) || "-", words],
    style: STYLES[tone],
    remarks,
  }));
  return [
    paint("bold", `${titleOf(entries)}.`),
    "",
    ...tableLines(["RING", "STACK", "FOLLOWS", "PLAN", "WHY"], rows, paint),
    ...closingLines(fleet),
    ...entries
      .filter(hasDetails)
      .flatMap(({ stack, plan }) => [
        "",
        paint("bold", plainLine(`== stack ${stack} ==`)),
        planText(plan, paint),
      ]),
  ].join("\n");
}

function overview(
  fleet: FleetPlan,
  entries: readonly Entry[],
  limits: (typeof TABLE_LIMITS)[number],
): string {
  const tone = GRAVEST_TONE_FIRST.find((it) => entries.some((entry) => entry.tone === it)) ?? "good";
  const rows = entries.slice(0, limits.rows).map((entry) => [
    `${entry.ring}`,
    code(entry.stack),
    firstFew(entry.follows.map(code), 2),
    `${entry.verdict === "waiting" ? "⏳" : ICONS[entry.tone]} ${entry.words}`,
    entry.remarks
      .slice(0, limits.remarks)
      .map((remark) => prose(remark.replaceAll(" -> ", " → "), limits.characters))
      .join("<br>"),
  ]);
  const more = entries.length - rows.length;
  return [
    `## ${ICONS[tone]} ${titleOf(entries)}`,
    table(["Ring", "Stack", "Follows", "Plan", "Why"], rows),
    ...(more > 0 ? [`_And ${counted(more, "more stack")}; \`noderoll fleet plan\` prints them all._`] : []),
    ...closingLines(fleet).map((line) => prose(line)),
  ].join("\n\n");
}

export function fleetPlanMarkdown(fleet: FleetPlan): string {
  const entries = entriesOf(fleet);
  let markdown = "";
  for (const limits of TABLE_LIMITS) {
    markdown = overview(fleet, entries, limits);
    if (Buffer.byteLength(markdown) <= (MOST_BYTES * 2) / 3) break;
  }
  const detailed = entries.filter(hasDetails);
  const leftOut = (count: number): string =>
    `\n\n_The plans of ${counted(count, "more stack")} do not fit; \`noderoll fleet plan\` prints them all._`;
  for (const [at, { stack, plan, words }] of detailed.entries()) {
    const remaining = detailed.length - at;
    const room = MOST_BYTES - Buffer.byteLength(markdown + leftOut(remaining));
    const mostBytes = Math.max(LEAST_PLAN_BYTES, room / remaining - 200);
    const own = planMarkdown(plan, { command: "fleet plan", mostBytes });
    const block = `\n\n${folded(`<b>${bareName(stack)}</b>: ${words}`, [own])}`;
    if (Buffer.byteLength(block) > room) return markdown + leftOut(remaining);
    markdown += block;
  }
  return markdown;
}
