// A plan, followed by what only `check` has to say.
import type { Manager } from "../../engine/capture/pools";
import { formatMinute } from "../../engine/domain/time";
import { counted, firstFew, plainLine, plainText } from "../../engine/domain/words";
import { poolsPhrase } from "../../engine/report/plan-text/headline";
import { MOST_BYTES, planMarkdown } from "../plan/markdown";
import { prose } from "../plan/markdown-text";
import { planText } from "../plan/text";
import type { Paint } from "../terminal";
import type { NextStep } from "./adoption";
import type { CheckDocument } from "./document";

const MANAGERS: Readonly<Record<Manager, string>> = {
  noderoll: "noderoll",
  karpenter: "Karpenter",
  eks: "EKS",
  eksctl: "eksctl",
  gke: "GKE",
  aks: "AKS",
  kops: "kOps",
  "cluster-api": "Cluster API",
};

const MOST_POOLS_SHOWN = 10;
/** In a comment, the plan itself needs the room. */
const LONGEST_CONFIG = 8000;

function scopeLines({ cluster, takenAt, foundPools, virtualNodes, findings }: CheckDocument): string[] {
  const listed = (planned: boolean): string[] =>
    foundPools
      .filter((it) => it.planned === planned)
      .map(
        ({ name, manager, nodes }) =>
          `${name} (${counted(nodes, "node")}${manager ? `, ${MANAGERS[manager]}` : ""})`,
      );
  const left = listed(false);
  const isUnlabelled = foundPools.some(({ name, planned }) => planned && name === "unlabelled");
  return [
    `The cluster${cluster ? ` ${cluster}` : ""} as of ${formatMinute(takenAt)}. Each node is replaced by one like it, one pool after another.`,
    `Replaced: ${firstFew(listed(true), MOST_POOLS_SHOWN)}.`,
    ...(isUnlabelled
      ? ["No label names the pool of the unlabelled nodes; `--group-by LABEL` splits them."]
      : []),
    ...(left.length > 0
      ? [`Left as they are, unless \`--pool\` names them: ${firstFew(left, MOST_POOLS_SHOWN)}.`]
      : []),
    ...(findings.some(({ fix }) => fix.includes("rollout."))
      ? ["To try a fix that names a rollout setting, add `--set KEY=VALUE`."]
      : []),
    ...(virtualNodes > 0 ? [`Left out: ${counted(virtualNodes, "virtual node")}.`] : []),
  ];
}

function stepLine({ pools, text, config }: NextStep): string {
  return `For ${poolsPhrase(pools)}: ${text}${config ? ":" : "."}`;
}

export function checkText(document: CheckDocument, paint: Paint): string {
  const indented = (line: string): string => `  ${plainLine(line)}`;
  const steps = document.nextSteps.flatMap((step) => [
    indented(stepLine(step)),
    ...(step.config ? ["", plainText(step.config.text), ""] : []),
  ]);
  return [
    planText(document, paint),
    "",
    paint("bold", "what was checked"),
    ...scopeLines(document).map(indented),
    "",
    paint("bold", "next step"),
    ...steps,
  ]
    .join("\n")
    .trimEnd();
}

function configBlock({ config }: NextStep): string[] {
  if (!config) return [];
  if (config.text.length > LONGEST_CONFIG)
    return ["_It is too long for a comment; `noderoll check` prints it._"];
  // No line of it begins with a backtick, so none can end the block.
  return [`\`\`\`${config.language}\n${plainText(config.text)}\n\`\`\``];
}

export function checkMarkdown(document: CheckDocument): string {
  const ending = [
    "### What was checked",
    scopeLines(document)
      .map((line) => `- ${prose(line)}`)
      .join("\n"),
    "### Next step",
    ...document.nextSteps.flatMap((step) => [prose(stepLine(step)), ...configBlock(step)]),
  ].join("\n\n");
  const mostBytes = MOST_BYTES - Buffer.byteLength(ending);
  return `${planMarkdown(document, { command: "check", mostBytes })}\n\n${ending}`;
}
