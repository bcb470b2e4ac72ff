// A moved pod that fits nowhere takes the place of pods of a lower priority, whatever their budgets say.
import { groupBy } from "../domain/group-by";
import type { Finding } from "../domain/findings";
import { matchesNode, repellingTaint, unmetLabel } from "../domain/matching";
import { qualifiedName } from "../domain/objects";
import type { Pod } from "../domain/objects";
import { firstFew } from "../domain/words";
import { isUnmanaged, onlyHoldsRoom } from "../pods/classify";
import { guardOf } from "../pods/preemption";
import type { Preempted } from "../pods/preemption";
import { awayTogether } from "./away";
import type { LoadedNode } from "./away";
import type { Context } from "./context";
import { severityFor, workloadsOf } from "./moves";
import { newNodesOf } from "./new-nodes";
import type { Packing } from "./packing";
import { ifAny, referencesTo, workloadName } from "./phrases";
import { fixFor } from "./rejections";

/** The preemptions of one step of the rollout. */
export interface Trial {
  /** The node that is away, with no surge to stand in for it. Absent: the rollout is over. */
  readonly away?: string;
  readonly preempted: readonly Preempted[];
  /** The real scheduler would find no other room either. */
  readonly isCertain: boolean;
}

/** The victims that one guard covers. */
interface Harm {
  readonly trial: Trial;
  readonly first: Preempted;
  readonly victims: readonly Preempted[];
  /** How the guard is broken, if it is. */
  readonly breach?: { readonly words: string; readonly object?: string };
}

/** With no surge: each node that has a pod that may preempt. */
export function trialsWithoutSurge(
  context: Context,
  packing: Packing,
  nodes: readonly LoadedNode[],
): Trial[] {
  return awayTogether(context, nodes, (pod) => packing.mayPreempt(pod)).map(({ node, names, pods }) => ({
    away: node,
    preempted: packing.tryWithout(names, pods).preempted,
    isCertain: true,
  }));
}

/** Those that stay Pending, and of the others those that one drain takes down, by preemption or eviction. */
function mostDown(victims: readonly Preempted[], object: string, { state }: Context): number {
  const pending = victims.filter(({ findsRoom }) => !findsRoom).length;
  const byDrain = [...groupBy(victims, ({ by }) => [by.node ?? ""])].map(([node, own]) => {
    const evicts = state.podsByNode.get(node).some((it) => it.ready && guardOf(it, state)?.object === object);
    return (
      own.filter(({ findsRoom }) => findsRoom).length + Number(evicts && !object.startsWith("DaemonSet/"))
    );
  });
  return pending + Math.max(...byDrain);
}

function breachOf(first: Pod, victims: readonly Preempted[], context: Context): Harm["breach"] {
  const { state, spec } = context;
  if (isUnmanaged(first, state) && spec.settings.unmanagedPods === "block")
    return { words: "which has no controller to bring it back" };
  const guard = guardOf(first, state);
  const down = guard ? mostDown(victims, guard.object, context) : 0;
  if (!guard || down <= guard.allowed) return undefined;
  const isReal = guard.object.startsWith("PodDisruptionBudget/");
  const budget = isReal ? workloadName(guard.object) : "its implied budget";
  return { words: `with ${down} down where ${budget} allows ${guard.allowed}`, object: guard.object };
}

function harmsOf(trial: Trial, context: Context): Harm[] {
  const { state } = context;
  const felt = trial.preempted.filter(({ pod }) => pod.ready && !onlyHoldsRoom(pod, state));
  const byGuard = groupBy(felt, ({ pod }) => [guardOf(pod, state)?.object ?? pod.workload ?? pod.uid]);
  return [...byGuard.values()].flatMap((victims) => {
    const [first] = victims;
    return first ? { trial, first, victims, breach: breachOf(first.pod, victims, context) } : [];
  });
}

function ownerOf(pod: Pod): string {
  return pod.workload ? workloadName(pod.workload) : `pod ${qualifiedName(pod)}`;
}

/** More nodes are no help to a pod that the pool's new nodes keep off. */
function roomFor(pod: Pod, context: Context): string {
  if (!context.sizes.some((size) => size > 0)) return "add nodes to another pool";
  const { nodeTerms, tolerations } = pod.placement;
  const nodes = newNodesOf(context).map(({ node }) => node);
  const taints = nodes
    .filter((node) => matchesNode(nodeTerms, node))
    .map((node) => repellingTaint(tolerations, node.taints));
  if (nodes.length === 0 || !taints.every(Boolean)) return "raise the pool's size";
  const [taint] = taints;
  const rejection = taint
    ? ({ filter: "taint", subject: taint.key } as const)
    : ({ filter: "node-affinity", subject: unmetLabel(nodeTerms ?? [], nodes) } as const);
  return fixFor({ pod, rejection }, true);
}

function findingOf(code: string, harms: readonly Harm[], context: Context): Finding[] {
  const certain = harms.filter(({ trial, breach }) => breach && trial.isCertain);
  const victims = harms.flatMap((it) => it.victims);
  const [pods, preemptors] = [victims.map(({ pod }) => pod), victims.map(({ by }) => by)];
  return ifAny([...certain, ...harms], ({ trial: { away }, first, victims: own, breach }) => {
    const others = [...new Set(pods.map(ownerOf))].filter((it) => it !== ownerOf(first.pod));
    const pending = own.filter(({ findsRoom }) => !findsRoom).length;
    const isLone = context.state.podsByWorkload.get(first.pod.workload ?? "").length <= 1;
    const unguarded = context.state.budgetsUnread ? "whose budget was not read" : "which has no budget";
    const usual = guardOf(first.pod, context.state) ? "within its budget" : unguarded;
    const harmless = isLone ? "which has no other replica" : usual;
    const message = [
      `pod ${qualifiedName(first.by)} would find no room ${away ? `while node ${away} is away` : "afterwards"}, and preempt ${ownerOf(first.pod)}`,
      `, ${breach?.words ?? harmless}`,
      pending > 0 ? `; ${pending} would stay Pending` : "",
      others.length > 0 ? `; also preempted: ${firstFew(others)}` : "",
    ];
    return {
      code,
      severity: severityFor(
        certain.flatMap((it) => it.victims.map(({ by }) => by)),
        context,
      ),
      message: message.join(""),
      fix: away
        ? "add a node first, or use the surge strategy with a rollout.maxSurge of 1 or more"
        : `${roomFor(first.by, context)}, or free the room that ${ownerOf(first.by)} needs`,
      objects: [
        ...new Set([
          ...workloadsOf(pods),
          ...harms.flatMap((it) => it.breach?.object ?? []),
          ...workloadsOf(preemptors),
          ...referencesTo("Pod", [...pods, ...preemptors]),
        ]),
      ],
    };
  });
}

export function preemptionFindings(context: Context, trials: readonly Trial[]): Finding[] {
  const harms = trials.flatMap((trial) => harmsOf(trial, context));
  const past = harms.filter(({ breach }) => breach);
  const reported = new Set(past.map(({ first }) => ownerOf(first.pod)));
  const within = harms.filter(({ breach, first }) => !breach && !reported.has(ownerOf(first.pod)));
  return [
    ...findingOf("preempts-past-budget", past, context),
    ...findingOf("preempts-pods", within, context),
  ];
}
