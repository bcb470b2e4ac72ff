import { formatDuration } from "../../engine/report/plan-text";
import { tupleChanges } from "../../engine/report/plan-text/phrases";
import type { History } from "../../engine/domain/progress";
import { checksSection } from "./checks";
import { Html, markup } from "./html";
import { fellBelowFloor, replicasSection } from "./replicas";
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
}: History): Html {
  const drained = nodes.filter(({ steps }) => steps.some(([, step]) => step === "draining")).length;
  const kept = workloads.filter((workload) => !fellBelowFloor(workload)).length;
  const figure = (name: string, value: string | number, mood = ""): Html =>
    markup`<div class="${mood}"><dt>${name}</dt><dd>${value}</dd></div>`;
  return markup`<dl>${[
    figure("Time", formatDuration(durationMs)),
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

export function article(history: History): Html {
  const { pool, result, message, revision, startedAt } = history;
  const mood = result === "complete" ? "good" : result === "failed" ? "bad" : "warn";
  const changes = tupleChanges(history.from, history.to).map((change) => change.replace(" -> ", " → "));
  const started = new Date(startedAt).toISOString().slice(0, 19).replace("T", " ");
  return markup`<article><header class="${mood}">
      <h1>Pool ${pool} <span class="badge">${result}</span></h1><p>${changes.join(" · ")}</p>
      <p class="note">Started ${started} UTC · revision ${revision}</p>
      ${message && markup`<p class="message">${message}</p>`}</header>
    ${figures(history)}${timelineSection(history)}${checksSection(history)}${replicasSection(history)}${waitsSection(history)}</article>`;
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

export function reportPage(histories: readonly History[]): string {
  return page(`Rollout of ${histories.map(({ pool }) => pool).join(", ")}`, histories.map(article), "report");
}
