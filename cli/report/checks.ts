import type { CheckHistory } from "../../engine/domain/progress";
import { describeLatest, limitsText } from "../../engine/domain/readings";
import type { Outcome } from "../../engine/domain/readings";
import { formatDuration } from "../../engine/domain/words";
import { type Html, markup, percent } from "./html";
import { type Charted, gapPaths } from "./runs";

const MOODS: Readonly<Record<Outcome, string>> = {
  pass: "good",
  fail: "bad",
  unknown: "warn",
  skipped: "warn",
};

function label(value: number): string {
  return String(Number(value.toPrecision(3)));
}

/** Nothing for a source that gives no numbers. The line breaks where a reading has none. */
function plot({ readings, min, max }: CheckHistory, durationMs: number, gaps: Html): Html | undefined {
  const values = readings.flatMap(([, , value]) => value ?? []);
  if (values.length === 0) return undefined;
  const limits = [min, max].filter((it) => it !== undefined);
  const [bottom, highest] = [Math.min(0, ...values, ...limits), Math.max(...values, ...limits)];
  const top = highest > bottom ? highest : bottom + 1;
  const y = (value: number): number => Number((100 - percent(value - bottom, top - bottom)).toFixed(2));
  const points = readings.map(([at, , value], index) => {
    const isJoined = typeof readings[index - 1]?.[2] === "number";
    return value === null
      ? ""
      : `${isJoined ? "L" : "M"}${percent(at, durationMs)} ${y(value)}${isJoined ? "" : "h0"}`;
  });
  return markup`<div class="plot"><span style="top:0">${label(top)}</span><span style="top:100%">${label(bottom)}</span>
    <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="its values over time">
      ${limits.map((limit) => markup`<path class="floor" d="M0 ${y(limit)}H100"/>`)}
      <path class="value" d="${points.join("")}"/>${gaps}</svg></div>`;
}

function strip({ readings }: CheckHistory, durationMs: number): Html {
  const spans = readings.map(([at, outcome, value], index) => {
    const length = (readings[index + 1]?.[0] ?? durationMs) - at;
    const place = `left:${percent(at, durationMs)}%;width:${percent(length, durationMs)}%`;
    const title = `${outcome}${value === null ? "" : `, ${value}`}, at ${formatDuration(at)}`;
    return markup`<i class="${outcome}" style="${place}" title="${title}"></i>`;
  });
  return markup`<div class="track outcomes">${spans}</div>`;
}

function chart(check: CheckHistory, durationMs: number, gaps: Html): Html {
  const { name, text, trouble, readings } = check;
  const outcome = readings.at(-1)?.[1];
  return markup`<figure class="${outcome ? MOODS[outcome] : "warn"}">
    <figcaption><b title="${name}">${name}</b>
      <span class="verdict">${describeLatest(outcome, text)}</span></figcaption>
    ${plot(check, durationMs, gaps)}${strip(check, durationMs)}
    <p class="note"><span>${trouble && trouble !== text ? `earlier: ${trouble}` : limitsText(check)}</span>
      <span>${formatDuration(durationMs)}</span></p>
  </figure>`;
}

export function checksSection(history: Charted): Html | undefined {
  const { checks = [], durationMs } = history;
  if (checks.length === 0) return undefined;
  return markup`<section class="checks"><h2>Checks</h2>
    <p class="legend"><span><i class="key-ready"></i>value</span><span><i class="key-floor"></i>limit</span>
      ${["pass", "fail", "unknown"].map((outcome) => markup`<span><i class="${outcome}"></i>${outcome}</span>`)}</p>
    <div class="charts">${checks.map((check) => chart(check, durationMs, gapPaths(history)))}</div></section>`;
}
