import type { PoolPlan } from "../../engine/report/pool-plan";
import { longPlan, nodeLines } from "../../engine/report/plan-text";
import { type Paint, printable, type Style } from "../terminal";
import { gist, type PlanDocument, VERDICT_WORDS } from "./document";

const VERDICT_STYLES: Readonly<Record<PlanDocument["verdict"], Style>> = {
  ready: "green",
  blocked: "red",
  held: "yellow",
  "no-change": "green",
};

function poolLines(plan: PoolPlan, paint: Paint): string[] {
  const [title = "", ...details] = longPlan(plan).map(printable);
  const listed = plan.verdict === "held" ? [] : nodeLines(plan);
  return [
    paint("bold", title),
    ...details.map((line) =>
      line
        .replace(/^ {2}blocker \S+/, (words) => paint("red", words))
        .replace(/^ {2}warning \S+|\bDOWN\b/, (words) => paint("yellow", words)),
    ),
    ...(listed.length > 0 ? ["", ...listed.map((line) => `  ${printable(line)}`)] : []),
  ];
}

export function planText(document: PlanDocument, paint: Paint): string {
  const verdict = paint(
    "bold",
    paint(VERDICT_STYLES[document.verdict], `${VERDICT_WORDS[document.verdict]}.`),
  );
  return [
    `${verdict} ${printable(gist(document))}`,
    ...document.pools.flatMap((plan) => ["", ...poolLines(plan, paint)]),
  ].join("\n");
}
