// Whether every pod has somewhere to run, after the rollout and during it.
import { groupBy } from "../domain/group-by";
import { qualifiedName } from "../domain/objects";
import type { Pod, PodTerm } from "../domain/objects";
import { DEVICES } from "../domain/placement";
import { isJobPod } from "../pods/classify";
import type { Finding } from "../domain/findings";
import { ZONE_LABEL } from "../domain/marks";
import type { FilterName } from "../scheduling/filters";
import type { Unschedulable } from "../scheduling/first-fit";
import { selects } from "../scheduling/selectors";
import { fullestFirst, untriedFindings } from "./away";
import { allowedDown } from "./budget-terms";
import { hasOperator, isPinned, podsOf, severityFor, sortedObjectsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, listed } from "./phrases";
import type { Context } from "./context";
import { Packing, changeOf, returningOf } from "./packing";
import { uncheckedFitFindings } from "./fit-unchecked";
import { preemptionFindings, trialsWithoutSurge } from "./preemption";
import type { Trial } from "./preemption";
import { causeOf, fixFor, reasonOf } from "./rejections";

/** The filters that one more node like the others would get a pod past. */
const CAPACITY_FILTERS: readonly FilterName[] = ["resources", "host-port", "anti-affinity", "spread"];
/** Whether these reject a pod depends on where the simulation happened to put other workloads. */
const ORDER_DEPENDENT_FILTERS: readonly FilterName[] = ["affinity", "existing-anti-affinity"];

function failed({ rejection }: Unschedulable, filters: readonly FilterName[]): boolean {
  return rejection !== undefined && filters.includes(rejection.filter);
}

function byCause(
  unschedulable: readonly Unschedulable[],
): { first: Unschedulable; alike: Unschedulable[] }[] {
  const groups = groupBy(unschedulable, (it) => [causeOf(it)]);
  return [...groups.values()].flatMap((alike) => (alike[0] ? { first: alike[0], alike } : []));
}

/** A Job or an operator that put a pod on one named node may have no more use for it once the node has gone. */
function isMadeForItsNode(pod: Pod): boolean {
  return isPinned(pod) && (isJobPod(pod) || hasOperator(pod));
}

/** Whether the real scheduler would reject the pod too, in whatever order it took the pods. */
function certainty(context: Context, mayFindRoom: boolean): (it: Unschedulable) => boolean {
  const { state, earlier } = context;
  // No template says which devices a DRA driver will find.
  const knowsDevices = ![...earlier, context].some(({ changesMachines }) => changesMachines);
  const absent = new Map<PodTerm, boolean>();
  const isAbsent = (term: PodTerm): boolean => {
    if (!absent.has(term)) absent.set(term, ![...state.pods.values()].some((pod) => selects(term, pod)));
    return absent.get(term) ?? false;
  };
  return (it) => {
    if (isMadeForItsNode(it.pod)) return false;
    if (!knowsDevices && it.rejection?.subject?.startsWith(DEVICES)) return false;
    if (failed(it, ORDER_DEPENDENT_FILTERS)) return it.pod.placement.affinity?.some(isAbsent) ?? false;
    return !mayFindRoom || !failed(it, CAPACITY_FILTERS);
  };
}

/** What is found at one stage of the rollout. */
interface Stage {
  readonly findings: readonly Finding[];
  readonly trials: readonly Trial[];
}

const UNEVENTFUL: Stage = { findings: [], trials: [] };

function afterwards(context: Context, moves: readonly Move[]): Stage {
  const change = changeOf(context, moves);
  if (change.removed.size === 0 || change.pods.length + context.earlier.length === 0) return UNEVENTFUL;
  const { unschedulable, preempted } = Packing.before(context).tryOut(change);
  // An autoscaler adds nodes where room is all that is missing.
  const { size } = context.spec;
  const canGrow = size.kind === "range" && context.sizes.reduce((sum, count) => sum + count, 0) < size.max;
  // Halfway through, today's packing is broken up, and failing to find another proves nothing.
  const isResuming = context.journal?.run && !context.departures.some(({ reason }) => reason === "surplus");
  const isCertain = certainty(context, canGrow || !!isResuming);
  const poolStays = context.sizes.some((count) => count > 0);
  const findings = byCause(unschedulable).flatMap(({ alike }) => {
    const lasting = alike.filter(isCertain);
    const pods = alike.map(({ pod }) => pod);
    return ifAny([...lasting, ...alike], (first) => ({
      code: "pods-fit-nowhere",
      severity: severityFor(
        lasting.map((it) => it.pod),
        context,
      ),
      message: `${listed("pod", pods)} would fit on no node afterwards: ${pods.length > 1 ? `for ${qualifiedName(first.pod)}, ` : ""}${reasonOf(first)}`,
      fix: `${fixFor(first, poolStays)}; if new nodes will differ in a way that cannot be seen yet, add pods-fit-nowhere to rollout.ignore`,
      objects: sortedObjectsOf(pods),
    }));
  });
  return { findings, trials: [{ preempted, isCertain: !isResuming }] };
}

/** Those with more pods that fit nowhere than may be down at once: their node could never be emptied. */
function stalledWorkloads(
  unschedulable: readonly Unschedulable[],
  { state, spec, machines, sizes }: Context,
): ReadonlySet<string> {
  // A pool that is short of nodes gets them first.
  const working = machines.filter(({ node }) => node?.health === "ready").length;
  if (working < sizes.reduce((sum, size) => sum + size, 0)) return new Set();
  // An autoscaler adds nodes where room is all that is missing.
  const lasting = unschedulable.filter(
    (it) =>
      !isMadeForItsNode(it.pod) &&
      !failed(it, ORDER_DEPENDENT_FILTERS) &&
      !(spec.size.kind === "range" && failed(it, ["resources"])),
  );
  const ready = lasting.map(({ pod }) => pod).filter((pod) => pod.ready && !isJobPod(pod));
  const stalled = [...groupBy(ready, (it) => (it.workload ? [it.workload] : []))].filter(
    ([, [pod, ...others]]) => pod && others.length >= allowedDown(pod, state),
  );
  return new Set(stalled.map(([workload]) => workload));
}

/** Without a surge, a node's pods need room on the others until it is back. The fullest of each zone is tried. */
function meanwhile(context: Context, moves: readonly Move[]): Stage {
  if (context.maxSurge > 0) return UNEVENTFUL;
  const replaced = moves.filter(
    ({ from }) => from.reason !== "surplus" && context.disrupted.has(from.node.name),
  );
  const byNode = fullestFirst(podsOf(replaced));
  const zoneOf = ({ node }: { node: string }): string[] => [
    context.state.nodes.get(node)?.labels[ZONE_LABEL] ?? "",
  ];
  if (byNode.length === 0) return UNEVENTFUL;
  const packing = Packing.before(context);
  const trials = [...groupBy(byNode, zoneOf).values()].flatMap(([fullest]) => {
    if (!fullest) return [];
    const { unschedulable } = packing.tryWithout(new Set([fullest.node]), fullest.pods);
    const stuck = stalledWorkloads(unschedulable, context);
    return byCause(unschedulable).map(({ first, alike }) => ({
      node: fullest.node,
      first,
      alike,
      stuck: alike.find(({ pod }) => stuck.has(pod.workload ?? ""))?.pod.workload,
    }));
  });
  const findings = [...groupBy(trials, ({ first }) => [causeOf(first)]).values()].flatMap((same) =>
    ifAny([...same.filter(({ stuck }) => stuck), ...same], ({ node, first, alike, stuck }) => {
      const pods = alike.map(({ pod }) => pod);
      const all = same.flatMap((trial) => trial.alike.map(({ pod }) => pod));
      return {
        code: "no-spare-room",
        severity: stuck ? "blocker" : "warning",
        message: `with no surge, ${listed("pod", pods)} would be Pending while node ${node} is away${stuck ? `, more than the budget of ${stuck} allows` : ""}: ${reasonOf(first)}`,
        fix: "add a node first, or use the surge strategy with a rollout.maxSurge of 1 or more",
        objects: [...sortedObjectsOf(all), ...same.map((trial) => `Node/${trial.node}`)],
      };
    }),
  );
  const untried = untriedFindings(
    context,
    byNode,
    (pod) => packing.mayPreempt(pod),
    "a moved pod preempts others",
  );
  return { findings: [...findings, ...untried], trials: trialsWithoutSurge(context, packing, byNode) };
}

export function spareRoomFindings(context: Context, moves: readonly Move[]): Finding[] {
  const { findings, trials } = meanwhile(context, returningOf(context, moves));
  return [...findings, ...preemptionFindings(context, trials)];
}

export function fitFindings(context: Context, moves: readonly Move[]): Finding[] {
  const returning = returningOf(context, moves);
  const during = meanwhile(context, returning);
  const after = afterwards(context, returning);
  return [
    ...after.findings,
    ...during.findings,
    ...preemptionFindings(context, [...after.trials, ...during.trials]),
    ...uncheckedFitFindings(context.state, podsOf(returning)),
  ];
}
