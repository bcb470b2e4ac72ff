// Which way a pod that serves leaves its node. The drain and preflight both ask here.
import type { ClusterState } from "../domain/cluster-state";
import { CORDON, HOSTNAME_LABEL, POD_MOVES, TEMPLATE_HASH_LABEL } from "../domain/marks";
import { matches, tolerates } from "../domain/matching";
import { qualifiedName } from "../domain/objects";
import type { DaemonSet, Labels, Pod, Selector, Workload } from "../domain/objects";
import { countOf } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import { selects } from "../scheduling/selectors";
import { labelsOfReplica, templateOf } from "./classify";
import { canAddReplica, isRaised, leavesPlace } from "./single-replica";

/** Why a pod is not handed over. `why` is a sentence about it, with no full stop. */
export interface Obstacle {
  readonly code:
    | "controller"
    | "opted-out"
    | "recreate"
    | "no-surge"
    | "volume"
    | "selector"
    | "same-node"
    | "anti-affinity"
    | "spread"
    | "budgets"
    | "release"
    | "permission";
  readonly why: string;
}

/** `obstacle` is absent where nobody asked for a handover. */
export type Way =
  { readonly kind: "handover" } | { readonly kind: "evict" | "scale-up"; readonly obstacle?: Obstacle };

const HANDOVER: Way = { kind: "handover" };
const EVICT: Way = { kind: "evict" };

/** The value of its `noderoll/pod-moves` annotation, or else of its workload's, as written. */
export function writtenChoiceOf(pod: Pod, state: ClusterState): string | undefined {
  return pod.annotations[POD_MOVES] ?? state.workloads.get(pod.workload ?? "")?.annotations[POD_MOVES];
}

/** Any other value counts as none. */
export function choiceOf(pod: Pod, state: ClusterState): "handover" | "evict" | undefined {
  const choice = writtenChoiceOf(pod, state)?.trim().toLowerCase();
  return choice === "handover" || choice === "evict" ? choice : undefined;
}

/** How many extra pods its owner has agreed to. One that is scaled to 0 wants none, whatever its budget keeps. */
export function maxSurgeOf({ maxSurge = "25%", replicas }: Workload): number {
  return replicas === 0 ? 0 : countOf(maxSurge, replicas, "up");
}

/** By `podMoves` or an annotation, and not only through `singleReplica`. */
export function asksForHandover(pod: Pod, state: ClusterState, { podMoves }: RolloutSettings): boolean {
  return podMoves === "handover" || choiceOf(pod, state) === "handover";
}

function asksForSecondPod(pod: Pod, state: ClusterState, { singleReplica }: RolloutSettings): boolean {
  return singleReplica === "scale-up" && state.workloads.get(pod.workload ?? "")?.replicas === 1;
}

/** `singleReplica: scale-up` promises that such a pod is not evicted before another is Ready. */
export function mustStayUp(pod: Pod, state: ClusterState, settings: RolloutSettings): boolean {
  return asksForSecondPod(pod, state, settings) && canAddReplica(pod, state);
}

/** A DaemonSet adopts a pod that it selects and that has no controller, and deletes it as one too many. */
function adopterOf({ namespace, labels }: Pod, state: ClusterState): DaemonSet | undefined {
  return [...state.daemonSets.values()].find(
    (it) => it.namespace === namespace && it.own?.selector && matches(it.own.selector, labels),
  );
}

function withoutHash(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => key !== TEMPLATE_HASH_LABEL));
}

function dependsOnHash(selector: Selector, labels: Labels): boolean {
  return matches(selector, labels) !== matches(selector, withoutHash(labels));
}

/** A Service or NetworkPolicy that would begin or cease to select the pod if it lost its hash. */
export function hashUserOf({ namespace, labels }: Pod, state: ClusterState): string | undefined {
  return [...state.hashUsers.values()].find(({ selectors }) =>
    selectors.some((it) => (it.namespace ?? namespace) === namespace && dependsOnHash(it.selector, labels)),
  )?.object;
}

function hashBudgetOf({ namespace, labels }: Pod, state: ClusterState): string | undefined {
  const budget = [labels, withoutHash(labels)]
    .flatMap((it) => state.budgetsOf({ namespace, labels: it }))
    .find(({ selector }) => selector && dependsOnHash(selector, labels));
  return budget && `PodDisruptionBudget/${qualifiedName(budget)}`;
}

function ofSelectors(replica: Pod, state: ClusterState): Obstacle | undefined {
  const user = hashBudgetOf(replica, state) ?? hashUserOf(replica, state);
  if (user) return { code: "selector", why: `${user} selects on ${TEMPLATE_HASH_LABEL}` };
  const adopter = adopterOf(replica, state);
  return (
    adopter && { code: "selector", why: `DaemonSet/${qualifiedName(adopter)} selects it, and would adopt it` }
  );
}

function unsharedClaimOf({ namespace, claims }: Pod, state: ClusterState): string | undefined {
  return claims.find((name) => {
    const claim = state.claims.get(qualifiedName({ namespace, name }));
    return !claim?.ephemeral && !state.volumes.get(claim?.volume ?? "")?.shared;
  });
}

/** The scheduler would count the loose pod in its zone, so the replacement could go to another and stay there. */
function skewedKeyOf(replica: Pod): string | undefined {
  return replica.placement.spread?.find(
    (term) =>
      term.topologyKey !== HOSTNAME_LABEL &&
      selects(term, replica) &&
      !term.selector.some(({ key }) => key === TEMPLATE_HASH_LABEL),
  )?.topologyKey;
}

function ofPlacement(pod: Pod, workload: Workload, state: ClusterState): Obstacle | undefined {
  if (workload.nodeName || tolerates(pod.placement.tolerations, CORDON))
    return { code: "same-node", why: "its replacement could start on the cordoned node" };
  if (!leavesPlace(pod, state))
    return { code: "anti-affinity", why: "its anti-affinity leaves no place for one more pod" };
  const key = workload.replicas > 1 && choiceOf(pod, state) !== "handover" ? skewedKeyOf(pod) : undefined;
  if (key === undefined) return undefined;
  const why = `it could end outside its spread over ${key}, which lacks matchLabelKeys: [${TEMPLATE_HASH_LABEL}]`;
  return { code: "spread", why };
}

/** What rules a handover out, whatever the settings say. Room and quota are found out by trying. */
function obstacleTo(pod: Pod, state: ClusterState): Obstacle | undefined {
  const workload = state.workloads.get(pod.workload ?? "");
  if (!workload && pod.workload?.startsWith("Deployment/"))
    return { code: "controller", why: "nothing is known of its Deployment" };
  if (workload?.kind !== "Deployment" || templateOf(pod) === undefined)
    return { code: "controller", why: "it is not of a Deployment" };
  if (choiceOf(pod, state) === "evict") return { code: "opted-out", why: `it has ${POD_MOVES}: evict` };
  if (workload.recreates) return { code: "recreate", why: "its strategy is Recreate" };
  if (maxSurgeOf(workload) === 0) return { code: "no-surge", why: "its strategy has a maxSurge of 0" };
  const claim = unsharedClaimOf(pod, state);
  if (claim && state.volumesOf({ ...pod, claims: [claim] }).length === 0)
    return { code: "volume", why: `nothing is known of the volume of its claim ${claim}` };
  if (claim) return { code: "volume", why: `only one node can mount its claim ${claim}` };
  const replica = pod.handover ? { ...pod, labels: labelsOfReplica(pod) } : pod;
  const ofSelector = state.memo.get(
    "selector obstacle",
    pod.labels,
    [pod.namespace, pod.handover, state.selectorGeneration, state.hashUsers.generation],
    () => ofSelectors(replica, state),
  );
  if (ofSelector) return ofSelector;
  if (state.budgetKeysOf(pod).length > 1) return { code: "budgets", why: "several budgets select it" };
  const obstacle = ofPlacement(replica, workload, state);
  if (obstacle || !workload.releasing) return obstacle;
  return { code: "release", why: "its Deployment is in the middle of a release" };
}

export function wayOf(pod: Pod, state: ClusterState, settings: RolloutSettings, mayPatchPods = true): Way {
  if (!pod.ready) return EVICT;
  if (!asksForSecondPod(pod, state, settings) && !asksForHandover(pod, state, settings)) return EVICT;
  // A run that was cut short has added a replica already.
  if (isRaised(pod.workload ?? "", state)) return { kind: "scale-up" };
  const obstacle: Obstacle | undefined =
    obstacleTo(pod, state) ??
    (mayPatchPods ? undefined : { code: "permission", why: "noderoll may not patch pods" });
  if (!obstacle) return HANDOVER;
  return { kind: mustStayUp(pod, state, settings) ? "scale-up" : "evict", obstacle };
}
