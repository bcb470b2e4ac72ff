// Where new nodes will differ from today's, or may, in ways that the check for room does not judge.
import { runsOn } from "../checks/daemon-sets";
import type { Finding } from "../domain/findings";
import { qualifiedName } from "../domain/objects";
import type { Pod } from "../domain/objects";
import { firstFew } from "../domain/words";
import type { Unschedulable } from "../scheduling/first-fit";
import { poolFinding } from "./context";
import type { Context } from "./context";
import { TYPE_LABELS, typeNameOf } from "./hardware";
import { addedTaints, unseenLabeller } from "./inheritance";
import { movesOf, sortedObjectsOf } from "./moves";
import { newNodesOf } from "./new-nodes";
import type { NewNode } from "./new-nodes";
import { changeOf, Packing, returningOf } from "./packing";
import { ifAny, listed, referencesTo, workloadName } from "./phrases";

/** The node labels that decide where the pod may run. */
function keysOf({ placement: { nodeTerms = [], spread = [], affinity = [] } }: Pod): string[] {
  return [...nodeTerms.flat().map(({ key }) => key), ...[...spread, ...affinity].map((it) => it.topologyKey)];
}

function atWorst(context: Context): Context {
  return { ...context, estimate: "least", earlier: context.earlier.map(atWorst) };
}

function hasUnsureSize(pool: Context): boolean {
  const offers = (it: Context): string => JSON.stringify(newNodesOf(it).map(({ node }) => node.allocatable));
  return !!pool.launch?.types?.length && offers(pool) !== offers(atWorst(pool));
}

/** Pods that fit if new nodes turn out as well as they may, and not if they turn out as badly. */
function atRisk(context: Context, unsure: ReadonlySet<string>): Unschedulable[] {
  const { state, leavers, earlier } = context;
  const needsUnsure = (pod: Pod): boolean => keysOf(pod).some((key) => unsure.has(key));
  const needsLabels =
    unsure.size > 0 && leavers.some(({ node }) => state.podsByNode.get(node.name).some(needsUnsure));
  if (!needsLabels && ![context, ...earlier].some(hasUnsureSize)) return [];

  const returning = returningOf(context, movesOf(context));
  const leftOver = (it: Context): readonly Unschedulable[] =>
    Packing.before(it).tryOut(changeOf(it, returning)).unschedulable;
  const worst = leftOver(atWorst(context));
  const anyway = new Set(worst.length > 0 ? leftOver(context).map(({ pod }) => pod.workload) : []);
  return worst.filter(({ pod }) => !anyway.has(pod.workload));
}

/** The pods may be bound for the new nodes of a pool that changes first. */
function uncertainties(context: Context, added: readonly NewNode[]): Finding[] {
  if (context.leavers.length === 0) return [];
  const pools = [context, ...context.earlier];
  const unsure = new Set([...added, ...context.earlier.flatMap(newNodesOf)].flatMap((it) => it.unsure));
  const risks = atRisk(context, unsure);
  const lacksLabel = ({ pod, rejection }: Unschedulable): boolean =>
    rejection?.filter !== "resources" && keysOf(pod).some((key) => unsure.has(key));
  const unlabelled = risks.filter(lacksLabel).map(({ pod }) => pod);
  const cramped = risks.filter((it) => !lacksLabel(it));
  const types = [...new Set(pools.flatMap(({ launch }) => launch?.types?.map(({ name }) => name) ?? []))];
  return [
    ...ifAny(unlabelled, (): Finding => {
      const keys = [...new Set(unlabelled.flatMap(keysOf))].filter((key) => unsure.has(key));
      const isType = keys.every((key) => TYPE_LABELS.some((it) => it === key));
      const labeller = pools.map(unseenLabeller).find(Boolean) ?? "an agent";
      return {
        code: "label-may-be-missing",
        severity: "warning",
        message: `${listed("pod", unlabelled)} would fit on no node unless new nodes get today's label ${firstFew(keys)}, and ${isType ? `they may be any of ${firstFew(types)}` : `only ${labeller} could set that`}`,
        fix: isType
          ? "let the pods run on each of the pool's types, or give the pool one type"
          : `make sure that ${labeller} does, or select by a label in the pool's own labels`,
        objects: sortedObjectsOf(unlabelled),
      };
    }),
    ...ifAny(types.length > 0 ? cramped : [], ({ rejection }): Finding => {
      const pods = cramped.map(({ pod }) => pod);
      const lacking = rejection?.filter === "resources" ? rejection.subject : "room";
      const when =
        types.length > 1
          ? `the cloud launches the smallest of ${firstFew(types)}`
          : `a ${types[0]} offers a little less than estimated`;
      return {
        code: "machine-type-may-be-too-small",
        severity: "warning",
        message: `${listed("pod", pods)} would fit on no node, for lack of ${lacking}, if ${when}`,
        fix: "choose larger machine types, or add nodes",
        objects: sortedObjectsOf(pods),
      };
    }),
  ];
}

/** A node counts only once all its DaemonSets run. */
function oversizedAgents({ changesMachines }: Context, added: readonly NewNode[]): Finding[] {
  for (const { node, like, agents } of changesMachines ? added : []) {
    for (const [name, offered] of Object.entries(node.allocatable)) {
      if (offered >= (like.allocatable[name] ?? 0)) continue;
      const takes = ({ placement }: Pod): number => (name === "pods" ? 1 : (placement.requests[name] ?? 0));
      if (agents.reduce((sum, pod) => sum + takes(pod), 0) <= offered) continue;
      const largest = agents.filter((pod) => takes(pod) > 0).sort((a, b) => takes(b) - takes(a));
      const objects = [...new Set(largest.flatMap(({ workload }) => workload ?? []))];
      const message = `a new node would have too little ${name === "pods" ? "room" : name} for its own agents, ${firstFew(objects.map(workloadName))}`;
      const fix = "choose a larger machine type or pod limit, or keep some DaemonSets off this pool";
      return [{ code: "daemon-sets-do-not-fit", severity: "blocker", message, fix, objects }];
    }
  }
  return [];
}

function missingAgents({ state }: Context, added: readonly NewNode[]): Finding[] {
  const replacements = added.filter(({ isReplacement }) => isReplacement);
  const lost = [...state.daemonSets.values()].filter(
    (it) =>
      replacements.length > 0 &&
      replacements.every(({ node, like }) => runsOn(it, like) && !runsOn(it, node)),
  );
  return ifAny(lost, () => ({
    code: "daemon-set-left-out",
    severity: "warning",
    message: `new nodes' labels or taints would keep off DaemonSet ${firstFew(lost.map(qualifiedName))}, which today's nodes run`,
    fix: "where new nodes need it, put the label that it selects in the pool's labels, or have it tolerate the pool's taints",
    objects: referencesTo("DaemonSet", lost),
  }));
}

function lostTaints(context: Context, added: readonly NewNode[]): Finding[] {
  const lost = added.flatMap(({ node, like, isReplacement }) =>
    (isReplacement ? addedTaints(context, like) : [])
      .filter(({ key }) => !node.taints.some((it) => it.key === key))
      .map(({ key, value, effect }) => ({ like, taint: `${key}${value ? `=${value}` : ""}:${effect}` })),
  );
  const nodes = [...new Set(lost.map(({ like }) => like.name))];
  return ifAny(lost, () => ({
    code: "taint-not-kept",
    severity: "warning",
    message: `new nodes may lack taint ${firstFew([...new Set(lost.map(({ taint }) => taint))])}, which is on ${firstFew(nodes)} and not in the config, so pods that it keeps off may run there`,
    fix: "if new nodes need it, declare it under the pool's `taints`",
    objects: nodes.map((name) => `Node/${name}`),
  }));
}

function unknowns(context: Context, added: readonly NewNode[]): Finding[] {
  const { launch, spec } = context;
  const names = spec.details?.machineTypes;
  const isAsBefore = added.every(({ like }) => names?.includes(typeNameOf(like.labels) ?? ""));
  const isUndescribed = launch !== undefined && names !== undefined && !launch.types?.length;
  const unread = launch?.unread ?? (isUndescribed ? `the cloud does not know ${firstFew(names)}` : undefined);
  if (unread !== undefined && !isAsBefore) {
    const message = `the new machine type was not checked, so new nodes are taken to be like today's: ${unread}`;
    const fix =
      "check its name, and allow ec2:DescribeInstanceTypes on AWS, or compute.machineTypes.get on GCP";
    return [poolFinding(context, "machine-type-unchecked", "warning", message, fix)];
  }
  const other = added.find((it) => it.isReplacement && it.node.architecture !== it.like.architecture);
  return ifAny(other ? [other] : [], ({ node, like }) =>
    poolFinding(
      context,
      "architecture-changes",
      "warning",
      `new nodes are ${node.architecture} and today's are ${like.architecture}; whether the pods' images run there was not checked`,
      `make sure that every image, DaemonSets' too, is built for ${node.architecture}`,
    ),
  );
}

export function newNodeFindings(context: Context): Finding[] {
  const added = newNodesOf(context);
  return [uncertainties, oversizedAgents, missingAgents, lostTaints, unknowns].flatMap((check) =>
    check(context, added),
  );
}
