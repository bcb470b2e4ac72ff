import { formatDuration } from "../../engine/domain/words";
import { REASON_PHRASES } from "../../engine/report/plan-text/phrases";
import type { NodeHistory, Step } from "../../engine/domain/progress";
import { HOUR, MINUTE, SECOND } from "../../engine/domain/settings";
import { type Html, markup, percent } from "./html";
import { type Charted, gapLines } from "./runs";

const STEP_NAMES: Readonly<Partial<Record<Step, string>>> = {
  queued: "old, serving",
  skipped: "left alone",
  draining: "draining",
  detaching: "detaching volumes",
  standby: "on standby",
  upgrading: "upgrading",
  terminating: "terminating",
  launching: "booting",
  proving: "being checked",
  current: "new, serving",
};
const AT_REST: ReadonlySet<Step> = new Set(["queued", "skipped", "current"]);
const MOST_TICKS = 8;
const TICK_LENGTHS = [SECOND, MINUTE, HOUR].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit));

function tickLength(durationMs: number): number {
  return TICK_LENGTHS.find((length) => durationMs / length <= MOST_TICKS) ?? durationMs;
}

function axis(durationMs: number): Html {
  const length = tickLength(durationMs);
  const ticks = Array.from({ length: Math.floor(durationMs / length) + 1 }, (_, index) => index * length);
  const labels = ticks.map(
    (at) => markup`<span style="left:${percent(at, durationMs)}%">${formatDuration(at)}</span>`,
  );
  return markup`<div class="lane axis"><div></div><div class="track">${labels}</div></div>`;
}

/** A node that was to leave, and stays since the rollout was called off, is no new node. */
function asShown(node: NodeHistory): NodeHistory {
  const { reason, steps } = node;
  const isNew = !reason || steps.some(([, step]) => step === "launching" || step === "upgrading");
  if (isNew || steps[0]?.[1] === "proving" || steps[0]?.[1] === "current") return node;
  return { ...node, steps: steps.map(([at, step]) => [at, step === "current" ? "queued" : step]) };
}

function lane({ name, zone, reason, steps, until }: NodeHistory, durationMs: number): Html {
  const spans = steps.map(([start, step], index) => {
    if (step === "gone") return undefined;
    const length = (steps[index + 1]?.[0] ?? until ?? durationMs) - start;
    const place = `left:${percent(start, durationMs)}%;width:${percent(length, durationMs)}%`;
    const title = `${STEP_NAMES[step] ?? step}: ${formatDuration(length)}, from ${formatDuration(start)}`;
    return markup`<i class="${step}" style="${place}" title="${title}"></i>`;
  });
  const note = [zone && `zone ${zone}`, reason && reason !== "outdated" && REASON_PHRASES[reason]]
    .filter(Boolean)
    .join(", ");
  return markup`<div class="lane node"><div title="${name}">${name} <small>${note}</small></div>
    <div class="track">${spans}</div></div>`;
}

function firstMove({ steps }: NodeHistory): number {
  return steps.find(([, step]) => !AT_REST.has(step))?.[0] ?? Number.MAX_SAFE_INTEGER;
}

export function timelineSection(history: Charted): Html {
  const { durationMs, omitted } = history;
  const nodes = history.nodes.map(asShown);
  const seen = new Set(nodes.flatMap(({ steps }) => steps.map(([, step]) => step)));
  const legend = Object.entries(STEP_NAMES)
    .filter(([step]) => seen.has(step as Step))
    .map(([step, name]) => markup`<span><i class="${step}"></i>${name}</span>`);
  const lanes = nodes.toSorted((a, b) => firstMove(a) - firstMove(b)).map((node) => lane(node, durationMs));
  return markup`<section class="timeline"><h2>Nodes</h2><p class="legend">${legend}</p>
    <div class="lanes" style="--tick:${percent(tickLength(durationMs), durationMs)}%">${gapLines(history)}${axis(durationMs)}${lanes}</div>
    ${!!omitted?.nodes && markup`<p class="note">${omitted.nodes} more nodes did not fit in the record.</p>`}
  </section>`;
}
