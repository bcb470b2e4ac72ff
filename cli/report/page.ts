import { describePlace } from "../../engine/domain/place";
import { formatSecond } from "../../engine/domain/time";
import { formatDuration } from "../../engine/domain/words";
import type { History } from "../../engine/domain/progress";
import { tupleChanges } from "../../engine/report/plan-text/changes";
import { causesOf, changesOf, type Mood, moodOf } from "../history/words";
import { checksSection } from "./checks";
import type { PoolReport } from "./document";
import { Html, markup } from "./html";
import { fellBelowFloor, replicasSection } from "./replicas";
import { type Charted, runsSection } from "./runs";
import { STYLE } from "./style";
import { timelineSection } from "./timeline";
import { waitsSection } from "./waits";

function figures({
  nodes,
  workloads,
  durationMs,
  podsEvicted,
  podsHandedOver,
  peakInstances,
  omitted,
  runs = [],
}: Charted): Html {
  const drained = nodes.filter(({ steps }) => steps.some(([, step]) => step === "draining")).length;
  const kept = workloads.filter((workload) => !fellBelowFloor(workload)).length;
  const figure = (name: string, value: string | number, mood = ""): Html =>
    markup`<div class="${mood}"><dt>${name}</dt><dd>${value}</dd></div>`;
  return markup`<dl>${[
    figure(runs.length > 1 ? "Time in runs" : "Time", formatDuration(durationMs)),
    figure("Nodes drained", omitted?.nodes ? `${drained}+` : drained),
    figure("Peak instances", peakInstances),
    figure("Pods moved", podsEvicted),
    podsHandedOver !== undefined && figure("Handed over", podsHandedOver),
    workloads.length > 0 &&
      figure(
        "Workloads within budget",
        `${kept} of ${workloads.length}`,
        kept < workloads.length ? "bad" : "good",
      ),
  ]}</dl>`;
}

interface Heading {
  readonly pool: string;
  readonly outcome: string;
  readonly mood: Mood;
  readonly changes: readonly string[];
  readonly notes: readonly string[];
  readonly messages: readonly string[];
}

function header({ pool, outcome, mood, changes, notes, messages }: Heading): Html {
  return markup`<header class="${mood}">
      <h1>Pool ${pool} <span class="badge">${outcome}</span></h1><p>${changes.join(" · ").replaceAll(" -> ", " → ")}</p>
      <p class="note">${notes.filter(Boolean).join(" · ")}</p>
      ${messages.map((message) => markup`<p class="message">${message}</p>`)}</header>`;
}

function charts(history: Charted): Html {
  return markup`${timelineSection(history)}${checksSection(history)}${replicasSection(history)}${waitsSection(history)}`;
}

/** Of one run. */
export function article(history: History): Html {
  const { pool, result: outcome, message, revision, startedAt } = history;
  const heading = {
    ...{ pool, outcome, mood: moodOf({ outcome, failures: [] }) },
    changes: tupleChanges(history.from, history.to),
    notes: [`Started ${formatSecond(startedAt)}`, `revision ${revision}`],
    messages: message ? [message] : [],
  };
  return markup`<article>${header(heading)}${figures(history)}${charts(history)}</article>`;
}

function rolloutArticle(report: PoolReport): Html {
  const { pool, rollout, timeline } = report;
  const { kind, outcome, startedAt, by } = rollout;
  const heading = {
    ...{ pool, outcome, mood: moodOf(rollout) },
    changes: changesOf(rollout),
    notes: [describePlace(report), `${kind} begun ${formatSecond(startedAt)}${by ? ` by ${by}` : ""}`],
    messages: causesOf(rollout),
  };
  return markup`<article>${header(heading)}${timeline && figures(timeline)}${runsSection(rollout)}
    ${timeline ? charts(timeline) : markup`<p class="note">No node's move is on record.</p>`}</article>`;
}

/** One page that runs no script and fetches nothing, so it can be attached to a ticket. */
export function page(title: string, articles: readonly Html[], command: string): string {
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title><style>${new Html(STYLE)}</style></head>
<body><main>${articles}</main><footer>Made by noderoll ${command}</footer></body></html>
`.text;
}

export function reportPage(reports: readonly PoolReport[]): string {
  const distinct = (names: string[]): string[] => [...new Set(names)].filter(Boolean);
  const [pools, places] = [distinct(reports.map(({ pool }) => pool)), distinct(reports.map(describePlace))];
  const title = `Rollout of ${pools.join(", ")}${places.length > 0 ? ` (${places.join("; ")})` : ""}`;
  return page(title, reports.map(rolloutArticle), "report");
}
