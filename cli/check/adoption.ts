// What it would take for noderoll to drive each pool.
import { stringify } from "yaml";
import type { Capture } from "../../engine/capture/capture";
import { ownerOf } from "../../engine/capture/pools";
import type { FoundPool, Manager } from "../../engine/capture/pools";
import { groupBy } from "../../engine/domain/group-by";
import { CONTROL_PLANE_LABEL, HOSTNAME_LABEL } from "../../engine/domain/marks";
import type { Node } from "../../engine/domain/objects";
import { compareVersions } from "../../engine/domain/versions";
import { mayUpgradeInPlace } from "../../engine/preflight/in-place";
import { AWS_INSTANCE, GCE_INSTANCE, namesFor } from "./names";
import { providerPoolConfig } from "./provider-pools";
import type { Inquiry } from "./question";

/** Its JSON form is public: add fields, never change one. */
export interface NextStep {
  readonly pools: readonly string[];
  readonly text: string;
  /** Absent where noderoll cannot drive these pools, or does already. */
  readonly config?: { readonly language: "typescript" | "yaml"; readonly text: string };
}

type Way =
  | Exclude<Manager, "kops" | "eksctl">
  | "aws"
  | "gcp"
  | "selected"
  | "control-plane"
  | "autopilot"
  | "auto-mode"
  | "other";

const FINDINGS_HOLD = "The findings tell what its drains would meet";
const ROLLS_NOTHING = "It replaces no node until you change a version; see docs/strategies.md#adopting-one";
// Not `noderoll init`: its program reads a stack config, which cannot adopt such groups.
const IN_A_PROGRAM =
  "by adding this to a Node.js Pulumi program of your own, best the one that makes them (see docs/library.md#adopting-a-group)";
const TEXTS: Readonly<Record<Way, string>> = {
  aws: `adopt the Auto Scaling groups ${IN_A_PROGRAM}`,
  gcp: `adopt the managed instance groups ${IN_A_PROGRAM}`,
  selected:
    "nothing launches these machines, so this stack config upgrades their kubelets in place (see docs/strategies.md#in-place). That has no surge, so plan it first, with `--set strategy=in-place --kubelet VERSION`",
  noderoll: "noderoll runs these nodes already, and `noderoll plan --stack NAME` shows a change to them",
  eks: `adopt the managed node groups with this stack config (\`noderoll init eks\` writes the project). ${ROLLS_NOTHING}`,
  gke: `adopt the node pools with this stack config (\`noderoll init gke\` writes the project). ${ROLLS_NOTHING}`,
  autopilot: `GKE Autopilot lets nobody else make or remove a node, so noderoll cannot drive it. ${FINDINGS_HOLD}`,
  "auto-mode": `EKS Auto Mode lets nobody else make or remove a node, so noderoll cannot drive it. ${FINDINGS_HOLD}`,
  aks: `AKS replaces these nodes, and noderoll cannot drive it. ${FINDINGS_HOLD}`,
  karpenter: `Karpenter replaces these nodes, and noderoll cannot drive it. ${FINDINGS_HOLD}`,
  "cluster-api": `Cluster API replaces these nodes, and noderoll cannot drive it. ${FINDINGS_HOLD}`,
  "control-plane": "see docs/control-plane.md for the control planes that noderoll can drive",
  other:
    "noderoll has no config for these nodes: it needs groups on AWS or GCP, or machines of your own whose kubelet it can swap (see docs/strategies.md#in-place)",
};

function wayOfNode(node: Node): Way {
  const manager = ownerOf(node)?.manager;
  if (node.labels["eks.amazonaws.com/compute-type"] === "auto") return "auto-mode";
  if (manager === "gke" && node.name.startsWith("gk3-")) return "autopilot";
  if (manager && manager !== "kops" && manager !== "eksctl") return manager;
  if (AWS_INSTANCE.test(node.providerId ?? "")) return "aws";
  if (GCE_INSTANCE.test(node.providerId ?? "")) return "gcp";
  // Another cloud may well manage the machine, and would undo what is done to it.
  return !manager && !node.providerId && mayUpgradeInPlace(node) ? "selected" : "other";
}

function wayOf({ role, nodes, manager }: FoundPool): Way {
  if (role === "control-plane" && manager !== "noderoll") return "control-plane";
  const [way = "other", ...others] = new Set(nodes.map(wayOfNode));
  return others.length === 0 ? way : "other";
}

const literal = (value: unknown): string => JSON.stringify(value);

/** A Node does not name its group, so a comment says how to ask the cloud. */
function awsGroups({ nodes }: FoundPool): string[] {
  const byZone = groupBy(nodes, ({ providerId = "" }) => [providerId.split("/")[3] ?? ""]);
  const ids = [...byZone.values()].map(([node]) => AWS_INSTANCE.exec(node?.providerId ?? "")?.[1]);
  return [
    `// aws autoscaling describe-auto-scaling-instances --query 'AutoScalingInstances[].AutoScalingGroupName' --instance-ids ${ids.join(" ")}`,
    `groups: awsGroups(["GROUP_NAME"]),`,
  ];
}

/** A group names its instances after its base name, which is its own unless it was given another. */
function gcpGroups({ nodes }: FoundPool): string[] {
  const groups = new Map(
    nodes.map(({ providerId = "" }) => {
      const [, project = "", zone = "", instance = ""] = GCE_INSTANCE.exec(providerId) ?? [];
      const name = instance.replace(/-[^-]+$/, "");
      return [`${zone} ${name}`, { project, text: `{ name: ${literal(name)}, zone: ${literal(zone)} }` }];
    }),
  );
  const all = [...groups.values()];
  return [
    `// Guessed from the machines' names. Compare: gcloud compute instance-groups managed list --project ${all[0]?.project}`,
    `groups: gcpGroups([${all.map(({ text }) => text).join(", ")}]),`,
  ];
}

function program(
  cloud: "aws" | "gcp",
  pools: readonly FoundPool[],
  context: string,
  { written }: Inquiry,
): string {
  const settings = Object.entries(written).map(([key, value]) => `${key}: ${literal(value)}`);
  const rollouts = namesFor(pools).flatMap((name, index) => {
    const pool = pools[index] as FoundPool;
    const args = [
      `cluster: { context: ${literal(context)} },`,
      ...(cloud === "aws" ? awsGroups(pool) : gcpGroups(pool)),
      ...(settings.length > 0 ? [`rollout: { ${settings.join(", ")} },`] : []),
      ...(index > 0 ? [`after: [pool${index}],`] : []),
    ];
    const variable = index < pools.length - 1 ? `const pool${index + 1} = ` : "";
    return ["", `${variable}new NodeRollout(${literal(name)}, {`, ...args.map((line) => `  ${line}`), "});"];
  });
  return [
    `import { NodeRollout } from "noderoll";`,
    `import { ${cloud}Groups } from "noderoll/${cloud}";`,
    ...rollouts,
  ].join("\n");
}

/** One that matches exactly these nodes: by a label that only they have, by the others', or else by name. */
function selectorFor({ nodes }: FoundPool, { tables }: Capture, label: string | undefined): string {
  const own = new Set(nodes.map(({ name }) => name));
  const others = tables.nodes.filter(({ name }) => !own.has(name));
  const value = label === undefined ? undefined : nodes[0]?.labels[label];
  const terms = label === undefined ? [] : [value === undefined ? `!${label}` : `${label}=${value}`];
  const isRuledOut = ({ labels }: Node): boolean =>
    CONTROL_PLANE_LABEL in labels || (label !== undefined && labels[label] !== value);
  if (others.every(isRuledOut)) return [...terms, `!${CONTROL_PLANE_LABEL}`].join(",");
  return `${HOSTNAME_LABEL} in (${nodes.map(({ name, labels }) => labels[HOSTNAME_LABEL] ?? name).join(",")})`;
}

function stackConfig(pools: readonly FoundPool[], context: string, inquiry: Inquiry, label?: string): string {
  const running = pools.flatMap(({ nodes }) => nodes.map((it) => it.kubeletVersion)).sort(compareVersions);
  const kubelet = inquiry.question.kubelet ?? running.at(-1)?.replace(/^v|[-+].*/g, "");
  // Nothing is launched, so what was asked about a surge does not carry over.
  const rollout = Object.entries(inquiry.written).filter(([key]) => key !== "strategy" && key !== "maxSurge");
  const config = {
    "noderoll:cloud": "none",
    "noderoll:cluster": { context },
    "noderoll:version": { kubelet },
    ...(rollout.length > 0 && { "noderoll:rollout": Object.fromEntries(rollout) }),
    "noderoll:pools": namesFor(pools).map((name, index) => ({
      name,
      nodeSelector: selectorFor(pools[index] as FoundPool, inquiry.capture, label),
    })),
  };
  return stringify({ config }, { lineWidth: 0 }).trimEnd();
}

/** Those with a config come last, so that the output ends with it. `label` is that of `--group-by`. */
export function nextSteps(inquiry: Inquiry, context: string, label?: string): NextStep[] {
  const configOf = (way: Way, pools: readonly FoundPool[]): NextStep["config"] => {
    if (way === "selected") return { language: "yaml", text: stackConfig(pools, context, inquiry, label) };
    if (way === "eks" || way === "gke")
      return { language: "yaml", text: providerPoolConfig(way, pools, context, inquiry) };
    if (way !== "aws" && way !== "gcp") return undefined;
    return { language: "typescript", text: program(way, pools, context, inquiry) };
  };
  return [...groupBy(inquiry.question.pools, (pool) => [wayOf(pool)])]
    .map(([way, pools]) => ({
      pools: pools.map(({ name }) => name),
      text: TEXTS[way],
      config: configOf(way, pools),
    }))
    .sort((a, b) => Number(a.config !== undefined) - Number(b.config !== undefined));
}
