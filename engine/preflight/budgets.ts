import { groupBy } from "../domain/group-by";
import { qualifiedName } from "../domain/objects";
import type { Budget, Pod } from "../domain/objects";
import { TransientError, UserError } from "../domain/errors";
import { matches } from "../domain/matching";
import { deadlineOf, mayFinish } from "../pods/classify";
import { isOnlyFinalizing } from "../pods/drain";
import { IDENTITY_LABELS } from "../pods/operators";
import type { EvictionWebhook } from "../ports/eviction-webhook";
import { cannotMigrate, OperatorSigns, seesEvictionsIn } from "./operator-signs";
import type { Finding } from "../domain/findings";
import type { Environment } from "../ports/environment";
import { counted, firstFew, formatDuration } from "../domain/words";
import { expectedPods, isLive, isUncountable, termsOf } from "./budget-terms";
import { mustStay } from "../pods/budget-floor";
import { ownersOf, podsOf, severityFor, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, listed, referencesTo } from "./phrases";
import { ofCluster } from "./context";
import type { Context } from "./context";
import type { Hindrance, Ways } from "./ways";

/** A budget that stands in the way of some pods. */
interface Obstacle {
  readonly kind: "never" | "uncountable" | "operator" | "run-once" | "unhealthy" | "exhausted";
  readonly budget: Budget;
  readonly pods: readonly Pod[];
  readonly detail: string;
  /** It may clear by itself, so it only warns. */
  readonly passing?: boolean;
  /** How many pods the budget selects. */
  readonly selected: number;
  readonly replicaHelps?: boolean;
  readonly scaleUpHelps?: boolean;
  readonly handoverHelps?: boolean;
  /** What keeps its pods from a handover that is asked for, and would pass it. */
  readonly hindrance?: Hindrance;
}

/** A budget that picks out some of a workload's pods gains nothing from one more. */
function selectsNewReplicas({ selector = [] }: Budget, all: readonly Pod[], { state }: Context): boolean {
  if (selector.some(({ key, operator }) => operator === "In" && IDENTITY_LABELS.includes(key))) return false;
  return workloadsOf(all).every((key) =>
    state.podsByWorkload.get(key).every((pod) => !isLive(pod) || matches(selector, pod.labels)),
  );
}

/** `extra`: how many pods the budget has beyond its workloads' replicas when an eviction is asked for. */
function obstacleIn(
  budget: Budget,
  moving: readonly Pod[],
  all: readonly Pod[],
  context: Context,
  extra = 0,
): Obstacle | undefined {
  const { state, spec, journal, now } = context;
  const name = `${qualifiedName(budget)} (${termsOf(budget)})`;
  const selected = all.length;
  const guarded = moving.filter(({ ready }) => ready || !budget.evictsUnhealthy);
  const ready = guarded.filter((pod) => pod.ready);
  const unready = guarded.filter((pod) => !pod.ready);
  if (ready.length > 0 && isUncountable(budget, all)) {
    const detail = `${name} needs a replica count, and there is none for ${ownersOf(all)}`;
    return { kind: "uncountable", budget, selected, pods: ready, detail };
  }
  if (ready.length > 0 && budget.failure !== undefined) {
    return {
      kind: "uncountable",
      budget,
      selected,
      pods: ready,
      detail: `${name} cannot be worked out (${budget.failure})`,
    };
  }

  // A budget may have pods in every pool.
  const expected = context.memo.get("expected pods", all, [], () => expectedPods(budget, all, state));
  const floor = mustStay(budget, expected);
  const replicaHelps = (): boolean =>
    mustStay(budget, expected + 1) <= floor && selectsNewReplicas(budget, all, context);
  if (ready.length > 0 && floor >= expected + extra) {
    const oneMoreHelps = replicaHelps() && floor === expected;
    const why = ready.some((pod) => cannotMigrate(pod, state))
      ? ", which cannot migrate without ReadWriteMany volumes"
      : "";
    const detail = `${name} keeps ${floor} of the ${counted(expected, "pod")} of ${ownersOf(all)}${why}`;
    return {
      kind: "never",
      budget,
      selected,
      pods: ready,
      detail,
      replicaHelps: oneMoreHelps && !why,
    };
  }

  const healthy = all.filter((pod) => pod.ready).length;
  const detail = `${name} has ${healthy} of the ${counted(expected, "pod")} of ${ownersOf(all)} Ready and needs ${floor}`;
  // Replicas that an interrupted run has moved may still be starting.
  const recovering = all.some(({ workload = "" }) => journal?.run?.displaced[workload]);
  if (unready.length > 0 && healthy < floor && spec.settings.unhealthyPods === "block") {
    return { kind: "unhealthy", budget, selected, pods: unready, detail, passing: recovering };
  }
  if (ready.length === 0 || healthy + extra > floor) return undefined;

  // A replica that crashes on a node that stays will not make room however long the drain waits.
  const movingUids = new Set(moving.map(({ uid }) => uid));
  const stuck = all.filter(
    ({ ready, node, problem, uid }) => !ready && node && problem && !movingUids.has(uid),
  );
  // Nor can a StatefulSet replace a pod that a finalizer keeps.
  const kept = workloadsOf(all)
    .filter((key) => key.startsWith("StatefulSet/"))
    .flatMap((key) => state.podsByWorkload.get(key).filter((pod) => isOnlyFinalizing(pod, now)));
  const cause =
    (stuck[0] ? `, with ${listed("pod", stuck)} failing (${stuck[0].problem})` : "") +
    (kept[0] ? `, with ${listed("pod", kept)} kept by finalizer ${kept[0].finalizers.join(", ")}` : "");
  return {
    kind: "exhausted",
    budget,
    selected,
    pods: ready,
    detail: detail + cause,
    passing: recovering || expected + extra - stuck.length - kept.length > floor,
    replicaHelps: replicaHelps(),
  };
}

/** What a budget stands in the way of if its pods are evicted, and what if their replacements come first. */
interface Sums {
  readonly evicted: Obstacle;
  readonly handedOver?: Obstacle;
}

function sumsOf(budget: Budget, moving: readonly Pod[], all: readonly Pod[], context: Context): Sums[] {
  const evicted = obstacleIn(budget, moving, all, context);
  if (!evicted) return [];
  const gains = selectsNewReplicas(budget, all, context);
  return [{ evicted, handedOver: gains ? obstacleIn(budget, moving, all, context, 1) : evicted }];
}

/** What is left of the obstacle, given the way that each pod leaves. */
function givenWays({ evicted, handedOver }: Sums, ways: Ways): Obstacle | undefined {
  const oneMoreHelps = evicted.kind === "never" && evicted.replicaHelps === true;
  const others = evicted.pods.filter((pod) => !ways.isHandedOver(pod));
  if (others.length === 0) return handedOver;
  const pods = others.filter((pod) => !(oneMoreHelps && ways.of(pod).kind === "scale-up"));
  const [first] = pods;
  if (!first) return undefined;
  const hindrance = handedOver ? undefined : ways.of(first).obstacle;
  return {
    ...evicted,
    pods,
    detail: evicted.detail + (hindrance ? `, and there is no handover, since ${hindrance.why}` : ""),
    hindrance,
    scaleUpHelps: oneMoreHelps && pods.every((pod) => ways.gainsByScaleUp(pod)),
    handoverHelps: !handedOver && pods.every((pod) => ways.gainsByHandover(pod)),
  };
}

/** A budget that allows nothing is no blocker where its pods leave by other means. */
function withWayOut(obstacle: Obstacle, signs: OperatorSigns, { now, spec }: Context): Obstacle {
  const { kind, budget, pods, selected, detail } = obstacle;
  if (kind !== "never" && kind !== "uncountable") return obstacle;
  const examples = [...new Map(pods.map((pod) => [pod.workload, pod])).values()];
  const found = examples.map((pod) => signs.of(pod, budget, selected));
  if (found.every(Boolean))
    return { ...obstacle, kind: "operator", detail: `${detail}, and ${found[0]}`, passing: true };
  const ends = (pod: Pod): boolean => mayFinish(pod) || deadlineOf(pod) - now <= spec.settings.drainTimeoutMs;
  return pods.every(ends) ? { ...obstacle, kind: "run-once", passing: true } : obstacle;
}

/** Where they may not be listed, `webhooks-unchecked` says so. */
async function readWebhooks({ cluster }: Environment): Promise<EvictionWebhook[]> {
  try {
    return (await cluster.evictionWebhooks?.()) ?? [];
  } catch (error) {
    if (!(error instanceof UserError) || error instanceof TransientError) throw error;
    return [];
  }
}

function webhooksUnasked(webhooks: readonly EvictionWebhook[], pods: readonly Pod[]): Finding[] {
  const namespaces = webhooks.length > 0 ? [...new Set(pods.map(({ namespace }) => namespace))] : [];
  const concerned = webhooks.filter((it) => namespaces.some((namespace) => seesEvictionsIn(it, namespace)));
  return ifAny(concerned, () => ({
    code: "evictions-unchecked",
    severity: "warning",
    message: `${listed("webhook", concerned)} may deny an eviction, which was not tried; the drain asks again until rollout.drainTimeout`,
    fix: "see that whatever denies an eviction also moves the pod",
    objects: referencesTo("Webhook", concerned),
  }));
}

function remediesFor(obstacles: readonly Obstacle[]): string {
  const which = (some: readonly Obstacle[]): string =>
    some.length < obstacles.length ? ` for ${ownersOf(some.flatMap(({ pods }) => pods))}` : "";
  const short = obstacles.filter(({ replicaHelps }) => replicaHelps);
  const scalable = obstacles.filter(({ scaleUpHelps }) => scaleUpHelps);
  const movable = obstacles.filter(({ handoverHelps }) => handoverHelps);
  const cramped = obstacles.filter(
    ({ hindrance }) => hindrance?.code === "room" || hindrance?.code === "quota",
  );
  return [
    short.length > 0 ? `, or add a replica${which(short)}` : "",
    cramped.length > 0 ? `, or make room for one more pod${which(cramped)}` : "",
    movable.length > 0 ? `, or set rollout.podMoves to handover${which(movable)}` : "",
    scalable.length > 0 ? `, or set rollout.singleReplica to scale-up${which(scalable)}` : "",
  ].join("");
}

function report(
  context: Context,
  code: string,
  obstacles: readonly Obstacle[],
  headline: (pods: string) => string,
  fix: string,
): Finding[] {
  const pods = obstacles.flatMap((obstacle) => obstacle.pods);
  const lasting = obstacles.filter(({ passing }) => !passing);
  const details = [...lasting, ...obstacles.filter(({ passing }) => passing)].map(
    ({ detail }) => `PodDisruptionBudget ${detail}`,
  );
  const budgets = obstacles.map(({ budget }) => budget);
  return ifAny(obstacles, () => ({
    code,
    severity: severityFor(
      lasting.flatMap((obstacle) => obstacle.pods),
      context,
    ),
    message: `${headline(listed("pod", pods))}: ${firstFew(details)}`,
    fix,
    objects: [
      ...referencesTo("PodDisruptionBudget", budgets),
      ...workloadsOf(pods),
      ...referencesTo("Pod", pods),
    ],
  }));
}

function overlaps(context: Context, pods: readonly Pod[]): Finding[] {
  const budgets = pods.flatMap((pod) => context.state.budgetsOf(pod));
  return ifAny(pods, (first) => ({
    code: "budget-overlap",
    severity: severityFor(pods, context),
    message: `more than one PodDisruptionBudget selects ${listed("pod", pods)}, so the API server would refuse the eviction: ${qualifiedName(first)} is under ${context.state.budgetKeysOf(first).toSorted().join(" and ")}`,
    fix: "narrow or delete budgets until each pod is under one",
    objects: [
      ...referencesTo("PodDisruptionBudget", budgets),
      ...workloadsOf(pods),
      ...referencesTo("Pod", pods),
    ],
  }));
}

export async function budgetFindings(
  context: Context,
  moves: readonly Move[],
  env: Environment,
  foreseen: Promise<Ways>,
): Promise<Finding[]> {
  if (moves.length === 0) return [];
  const { state, spec } = context;
  // The API server lets a pod that has not started go, whatever its budgets say.
  const started = podsOf(moves).filter(({ phase }) => phase !== "Pending");
  const underOne = started.filter((pod) => state.budgetKeysOf(pod).length === 1);
  const moving = groupBy(underOne, (pod) => state.budgetKeysOf(pod));
  const selectedBy = (key: string): Pod[] | undefined =>
    ofCluster(context, "pods by budget", () =>
      groupBy(state.pods.values(), (pod) => (isLive(pod) ? state.budgetKeysOf(pod) : [])),
    ).get(key);

  const found = [...moving.keys()].sort().flatMap((key) => {
    const budget = state.budgets.get(key);
    return (budget && sumsOf(budget, moving.get(key) ?? [], selectedBy(key) ?? [], context)) ?? [];
  });
  const overlapping = overlaps(
    context,
    started.filter((pod) => state.budgetKeysOf(pod).length > 1),
  );
  // The cluster's state moves on during this wait, so the sums come first.
  const [webhooks, ways] = await Promise.all([readWebhooks(env), foreseen]);
  const signs = new OperatorSigns(state, webhooks);
  const obstacles = found
    .flatMap((it) => givenWays(it, ways) ?? [])
    .map((it) => withWayOut(it, signs, context));
  const timeout = `rollout.drainTimeout (${formatDuration(spec.settings.drainTimeoutMs)})`;
  const ofKind = (kind: Obstacle["kind"]): Obstacle[] =>
    obstacles.filter((obstacle) => obstacle.kind === kind);
  const remedies = [
    ofKind("never").length > 0 && `loosen the budget until it lets one pod go${remediesFor(ofKind("never"))}`,
    ofKind("uncountable").length > 0 &&
      "give the budget a whole number as minAvailable, below the number of its pods, or select only pods whose controller has a replica count",
  ];
  return [
    ...report(
      context,
      "budget-never-met",
      [...ofKind("never"), ...ofKind("uncountable")],
      (pods) => `${pods} can never be evicted`,
      remedies.filter(Boolean).join("; "),
    ),
    ...report(
      context,
      "budget-never-met",
      ofKind("run-once"),
      (pods) =>
        `run-once ${pods} cannot be evicted, so the drain waits for that work to finish, for rollout.jobWait and then ${timeout} at most, and then fails`,
      "let the pods finish first, raise rollout.drainTimeout, or delete the budget",
    ),
    ...report(
      context,
      "operator-budget",
      ofKind("operator"),
      (pods) =>
        `an operator is expected to move ${pods}; if it has not within ${timeout}, the rollout stops and uncordons the node`,
      "make sure that the operator acts on a cordon or on an eviction request, or move the pods first",
    ),
    ...overlapping,
    ...report(
      context,
      "unhealthy-pods",
      ofKind("unhealthy"),
      (pods) => `a budget holds on to unhealthy ${pods} until the app recovers`,
      "mend the app, set unhealthyPodEvictionPolicy: AlwaysAllow on the budget, or set rollout.unhealthyPods to delete",
    ),
    ...report(
      context,
      "budget-exhausted",
      ofKind("exhausted"),
      (pods) => `${pods} cannot be evicted until more replicas are Ready`,
      `mend the replicas that are not Ready${remediesFor(ofKind("exhausted"))}`,
    ),
    ...webhooksUnasked(webhooks, started),
  ];
}
