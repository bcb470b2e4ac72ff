// The whole stack's plan as lines of text.
import { plainLine } from "../../domain/words";
import type { ManagedPlan } from "../managed-plan";
import type { PoolPlan } from "../pool-plan";
import { type Item } from "./finding-items";
import { type Headline, headlineOf } from "./headline";
import { summarize, type Summary } from "./summary";
import { fitted, type Top } from "./top";

const COLUMNS = 120;
const PREVIEW_LINES = 25;
/** A screen of 40, less what a comment adds: a heading, the space between blocks, and earlier wrapping. */
const TOP_LINES = 33;

/** Colours a verdict or a label. */
export type Emphasis = (kind: Headline["tone"] | NonNullable<Item["weight"]>, text: string) => string;

const NO_EMPHASIS: Emphasis = (_kind, text) => text;

export function itemLines(
  { label, code, text, more = [], fix, weight }: Item,
  emphasis = NO_EMPHASIS,
): string[] {
  const title = plainLine(code ? `${label} ${code}` : label);
  return [
    `${weight ? emphasis(weight, title) : title}: ${plainLine(text)}`,
    ...[...more, ...(fix ? [`fix: ${fix}`] : [])].map((line) => `  ${plainLine(line)}`),
  ];
}

export function topLines(summary: Summary, top: Top, emphasis = NO_EMPHASIS): string[] {
  const { words, tone, gist } = headlineOf(summary);
  return [
    `${emphasis(tone, `${words}.`)} ${plainLine(gist)}`.trimEnd(),
    ...[...top.blockers, ...top.facts, ...top.warnings].flatMap((item) => itemLines(item, emphasis)),
  ];
}

function fitsScreen(lines: readonly string[]): boolean {
  return lines.reduce((sum, { length }) => sum + Math.ceil(length / COLUMNS), 0) <= TOP_LINES;
}

/** What the terminal and the comment both begin with. */
export function screenTop(summary: Summary): Top {
  return fitted(summary, (top) => fitsScreen(topLines(summary, top)));
}

/** The whole stack's plan, as `pulumi preview` prints it. The first line stands by itself. */
export function previewLines(pools: readonly PoolPlan[], managed: readonly ManagedPlan[] = []): string[] {
  const summary = summarize(pools, [], managed);
  const linesOf = (top: Top): string[] => [
    ...topLines(summary, top),
    ...(top.abridged.length > 0 ? ["`noderoll plan` shows every finding in full."] : []),
  ];
  const fits = (top: Top): boolean =>
    linesOf(top).length <= PREVIEW_LINES && fitsScreen(topLines(summary, top));
  return linesOf(fitted(summary, fits));
}
