import { counted, formatDuration } from "../../engine/domain/words";
import { describeMoves } from "../../engine/report/summary";
import type { WorkloadHistory } from "../../engine/domain/progress";
import { type Html, markup, percent } from "./html";
import { type Charted, gapPaths } from "./runs";

const UNFOLDED_CHARTS = 12;

export function fellBelowFloor({ fewestReady, floor }: WorkloadHistory): boolean {
  return fewestReady < floor;
}

function chart(workload: WorkloadHistory, durationMs: number, gaps: Html): Html {
  const { ready, replicas, floor, fewestReady, budget, evicted, handedOver } = workload;
  const top = ready.reduce((most, [, count]) => Math.max(most, count), Math.max(replicas, floor, 1));
  // The axis starts at zero, so that a dip looks as deep as it was.
  const y = (count: number): number => 100 - percent(count, top);
  const steps = ready.map(([at, count]) => `H${percent(at, durationMs)}V${y(count)}`).join("");
  const line = `M0 ${y(ready[0]?.[1] ?? replicas)}${steps}H100`;
  const summary = `fewest ${fewestReady} of ${replicas} Ready, floor ${floor}`;
  const mood = fellBelowFloor(workload) ? "bad" : fewestReady === 0 ? "warn" : "good";
  return markup`<figure class="${mood}">
    <figcaption><b title="${workload.workload}">${workload.workload}</b>
      <span class="verdict">${summary}${fellBelowFloor(workload) && ": below it"}</span></figcaption>
    <div class="plot"><span style="top:0">${top}</span><span style="top:100%">0</span>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="${summary}">
        <path class="area" d="${line}V100H0Z"/><path class="floor" d="M0 ${y(floor)}H100"/>
        <path class="ready" d="${line}"/>${gaps}</svg></div>
    <p class="note"><span>${describeMoves(evicted, handedOver)}, ${budget ? `budget ${budget}` : "implied budget"}</span>
      <span>${formatDuration(durationMs)}</span></p>
  </figure>`;
}

export function replicasSection(history: Charted): Html {
  const { workloads, durationMs, omitted } = history;
  const gaps = gapPaths(history);
  const margin = ({ fewestReady, floor }: WorkloadHistory): number => fewestReady - floor;
  const charts = workloads
    .toSorted((a, b) => margin(a) - margin(b) || b.evicted - a.evicted)
    .map((workload) => chart(workload, durationMs, gaps));
  const rest = charts.slice(UNFOLDED_CHARTS);
  const legend = markup`<p class="legend"><span><i class="key-ready"></i>Ready replicas</span>
    <span><i class="key-floor"></i>the fewest that its budget allows</span></p>`;
  const folded = markup`<details><summary>${counted(rest.length, "more workload")}</summary>
    <div class="charts">${rest}</div></details>`;
  return markup`<section class="replicas"><h2>Workloads</h2>
    ${charts.length > 0 ? legend : markup`<p class="note">No workload was moved.</p>`}
    <div class="charts">${charts.slice(0, UNFOLDED_CHARTS)}</div>${rest.length > 0 && folded}
    ${!!omitted?.workloads && markup`<p class="note">${omitted.workloads} more workloads did not fit in the record.</p>`}
  </section>`;
}
