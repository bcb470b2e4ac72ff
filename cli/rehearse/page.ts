// The page of `noderoll report`, under what only a rehearsal has to say.
import { counted } from "../../engine/domain/words";
import { fullItem } from "../../engine/report/plan-text/finding-items";
import { summarize } from "../../engine/report/plan-text/summary";
import { type Html, markup } from "../report/html";
import { article, page } from "../report/page";
import { hasFinished } from "./comparison";
import type { Figure, Omission } from "./comparison";
import { describeOmission, differencesIn, headline, isFinished, outcomeLines, pastBlockers } from "./summary";
import type { Rehearsal, Trial } from "./summary";

const MOST_OBJECTS = 100;
const MOODS = { worse: "bad", better: "good" };

const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

function table(figures: readonly Figure[]): Html {
  const rows = figures.map(
    ({ subject, name, planned, rehearsed, differs }) =>
      markup`<tr class="${differs && MOODS[differs]}"><td>${subject}</td><td>${name}</td><td>${planned}</td>
        <td>${rehearsed}${differs && ` (${differs})`}</td></tr>`,
  );
  return markup`<table><tr><th>Of</th><th>What</th><th>Plan</th><th>Rehearsal</th></tr>${rows}</table>`;
}

function omissions(items: readonly Omission[]): Html {
  return markup`<ul>${items.map((it) => markup`<li>${describeOmission(it, MOST_OBJECTS)}</li>`)}</ul>`;
}

function comparisonSection(trial: Trial): Html {
  const differences = differencesIn(trial);
  const kept = trial.figures.filter(({ differs }) => !differs);
  return markup`<section class="differences"><h2>Where the outcome differed from the plan</h2>
    ${differences.length > 0 ? table(differences) : markup`<p>In none of the figures that were compared.</p>`}
    <details><summary>${counted(kept.length, "figure")} as planned</summary>${table(kept)}</details>
    ${trial.notCompared.length > 0 && markup`<p>Not compared:</p>${omissions(trial.notCompared)}`}</section>`;
}

function findingsSection({ plans, trial }: Rehearsal): Html | false {
  const summary = summarize(plans);
  const items = [...summary.findings, ...summary.notChecked].map((finding) => {
    const { label, code, text, more = [], fix } = fullItem(finding, summary, MOST_OBJECTS, Infinity);
    return markup`<li><b>${label} ${code}</b>: ${[text, ...more].join("; ")}<small>fix: ${fix}</small></li>`;
  });
  return (
    items.length > 0 &&
    markup`<section class="findings"><h2>What the plan found</h2>
      <details ${!trial && "open"}><summary>${counted(items.length, "finding")}</summary><ul>${items}</ul></details></section>`
  );
}

function overview(rehearsal: Rehearsal): Html {
  const { plans, premise, trial } = rehearsal;
  const isWorse = trial?.figures.some(({ differs }) => differs === "worse");
  const [mood, badge] = isFinished(rehearsal)
    ? [isWorse ? "warn" : "good", "finished"]
    : ["bad", !trial ? "blocked" : trial.runs.every(hasFinished) ? "planned to stop" : "did not finish"];

  return markup`<article class="rehearsal"><header class="${mood}">
      <h1>Rehearsal <span class="badge">${badge}</span></h1><p>${sentence(headline(rehearsal))}</p>
      ${premise && markup`<p>${sentence(premise)}</p>`}
      <p class="message">${trial ? outcomeLines(trial, MOST_OBJECTS).join("\n") : sentence(pastBlockers(plans))}</p>
      ${trial && markup`<p class="note">In a sandbox, ${trial.time}.</p>`}</header>
    ${trial && comparisonSection(trial)}
    ${trial && markup`<section class="omissions"><h2>What could not be reproduced</h2>${omissions(trial.notReproduced)}</section>`}
    ${findingsSection(rehearsal)}</article>`;
}

export function rehearsalPage(rehearsal: Rehearsal): string {
  const { plans, trial } = rehearsal;
  // The record's own message tells an operator how to carry on, and this cluster is gone.
  const pools = (trial?.runs ?? []).flatMap(({ pool, history, message }) =>
    history ? article({ ...history, pool, message }) : [],
  );
  const title = `Rehearsal of ${plans[0]?.clusterName ?? "a rollout"}`;
  return page(title, [overview(rehearsal), ...pools], "rehearse");
}
