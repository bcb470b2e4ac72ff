// Where a handover is asked for and may not happen, for a reason that lies outside the workload.
import { groupBy } from "../domain/group-by";
import type { Finding } from "../domain/findings";
import { POD_MOVES, TEMPLATE_HASH_LABEL } from "../domain/marks";
import type { Pod } from "../domain/objects";
import { shortened } from "../domain/records/stored";
import { firstFew } from "../domain/words";
import { mustStay } from "../pods/budget-floor";
import { choiceOf, wayOf, writtenChoiceOf } from "../pods/handover-rules";
import { LONGEST_START } from "../pods/workloads";
import { TO_HAND_OVER } from "../ports/cluster";
import type { Cluster } from "../ports/cluster";
import type { Context } from "./context";
import { objectsOf, ownersOf, podsOf, severityFor, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { TO_EVICT } from "./permissions";
import { ifAny, listed, referencesTo } from "./phrases";
import type { Ways } from "./ways";

/** Whether the rollout may patch pods. */
export type PatchAccess = "granted" | "denied" | "unknown";

const GRANT = "allow `patch` on pods, as noderoll:inCluster does with `handover: true`";
const LONGEST_VALUE = 40;

function wanting({ state, spec }: Context, moves: readonly Move[]): Pod[] {
  return podsOf(moves).filter((pod) => wayOf(pod, state, spec.settings).kind === "handover");
}

/** A preview's credentials are the rollout's only if they may evict. Read-only ones say nothing of the rollout's. */
export async function readPatchAccess(
  context: Context,
  moves: readonly Move[],
  cluster: Cluster,
  isPreview: boolean,
): Promise<PatchAccess> {
  if (wanting(context, moves).length === 0) return "granted";
  const denied = await cluster.denied(isPreview ? [TO_HAND_OVER, TO_EVICT] : [TO_HAND_OVER]);
  const lacks = (resource: string): boolean => denied.some((it) => it.resource === resource);
  if (!lacks(TO_HAND_OVER.resource)) return "granted";
  return lacks(TO_EVICT.resource) ? "unknown" : "denied";
}

export function accessFindings(
  context: Context,
  moves: readonly Move[],
  access: PatchAccess,
  isPreview: boolean,
): Finding[] {
  const { state, spec } = context;
  const isRequired = spec.settings.podMoves === "handover";
  // Where it is required, a run that lacks it is blocked by `missing-permissions`, and so harms nothing.
  if (access === "granted" || (isRequired && (access === "unknown" || !isPreview))) return [];
  const pods = wanting(context, moves).filter(({ handover }) => !handover);
  const isRaisedInstead = (pod: Pod): boolean => wayOf(pod, state, spec.settings, false).kind === "scale-up";
  if (access === "denied") {
    const instead = [pods.some(isRaisedInstead) && "scaled up", !pods.every(isRaisedInstead) && "evicted"];
    const effect = isRequired
      ? "`pulumi up` with them is blocked by rollout.podMoves: handover"
      : `${ownersOf(pods)} will be ${instead.filter(Boolean).join(" or ")}, and not handed over`;
    return ifAny(pods, () => ({
      code: "handover-denied",
      severity: "warning",
      message: `the cluster's credentials lack the permission to patch pods, so ${effect}`,
      fix: GRANT,
      objects: workloadsOf(pods),
    }));
  }
  const atStake = pods.filter(
    (pod) => !isRaisedInstead(pod) || state.budgetsOf(pod).some((budget) => mustStay(budget, 2) >= 2),
  );
  return ifAny(atStake, () => ({
    code: "handover-unchecked",
    severity: "warning",
    message: `the plan takes ${ownersOf(atStake)} to be handed over, and cannot tell whether the rollout's credentials may patch pods`,
    fix: `for the rollout's credentials, ${GRANT}`,
    objects: workloadsOf(atStake),
  }));
}

function unreadFindings({ state }: Context, moves: readonly Move[], ways: Ways): Finding[] {
  const { hashUsersUnread: kinds } = state;
  const pods = kinds.length > 0 ? podsOf(moves).filter((pod) => ways.isHandedOver(pod)) : [];
  return ifAny(pods, () => ({
    code: "handover-unchecked",
    severity: "warning",
    message: `whether ${kinds.join(" or ")} select ${ownersOf(pods)} by ${TEMPLATE_HASH_LABEL}, which a pod loses during its handover, was not checked`,
    fix: `allow \`list\` on ${kinds.join(" and ")}, or annotate any workload that they select that way ${POD_MOVES}: evict`,
    objects: workloadsOf(pods),
  }));
}

/** The drain tries the patch even where it will find no room, and does not evict a pod whose patch is denied. */
function refusedFindings(context: Context, moves: readonly Move[], ways: Ways): Finding[] {
  const refused = moves.filter(
    ({ pod }) => ways.patchRefusalOf(pod) && ways.of(pod).obstacle?.code !== "permission",
  );
  const pods = wanting(context, refused);
  const causes = [...groupBy(pods, (pod) => [ways.patchRefusalOf(pod) ?? ""])];
  return ifAny(pods, () => ({
    code: "handover-refused",
    severity: severityFor(pods, context),
    message: `the patch that begins a handover is denied for ${firstFew(causes.map(([words, alike]) => `${ownersOf(alike)} (${words})`))}`,
    fix: `allow that patch, or annotate the Deployment ${POD_MOVES}: evict`,
    objects: workloadsOf(pods),
  }));
}

/** Where only a lock's holder is Ready, a replacement cannot get Ready beside the loose pod. */
function standbyFindings({ state, now }: Context, moves: readonly Move[], ways: Ways): Finding[] {
  const standsBy = ({ phase, problem, createdAt }: Pod): boolean =>
    phase === "Running" && !problem && now - createdAt > LONGEST_START;
  const pods = podsOf(moves).filter(
    (pod) => state.unreadyPodsByWorkload.some(pod.workload ?? "", standsBy) && ways.isHandedOver(pod),
  );
  return ifAny(pods, () => ({
    code: "handover-standby",
    severity: "warning",
    message: `${ownersOf(pods)} has replicas that run and are not Ready; if they are standbys, no replacement gets Ready during a handover, and the rollout fails`,
    fix: `if only one replica is Ready at a time, annotate the Deployment ${POD_MOVES}: evict`,
    objects: workloadsOf(pods),
  }));
}

function mistypedFindings({ state }: Context, moves: readonly Move[]): Finding[] {
  const pods = podsOf(moves).filter(
    (pod) => writtenChoiceOf(pod, state) !== undefined && !choiceOf(pod, state),
  );
  const valueOf = (pod: Pod): string =>
    JSON.stringify(shortened(writtenChoiceOf(pod, state) ?? "", LONGEST_VALUE));
  return ifAny(pods, () => ({
    code: "unknown-pod-moves",
    severity: "warning",
    message: `the annotation ${POD_MOVES} of ${ownersOf(pods)} is ${firstFew([...new Set(pods.map(valueOf))])}, which has no effect`,
    fix: "set it to handover or evict",
    objects: objectsOf(pods),
  }));
}

export function handoverFindings(context: Context, moves: readonly Move[], ways: Ways): Finding[] {
  return [
    ...refusedFindings(context, moves, ways),
    ...standbyFindings(context, moves, ways),
    ...mistypedFindings(context, moves),
    ...unreadFindings(context, moves, ways),
  ];
}

export function looseFindings({ state, spec }: Context): Finding[] {
  const pods = state.loosePodsByPool.get(spec.name);
  return ifAny(pods, () => ({
    code: "loose-pods",
    severity: "warning",
    message: `a run has begun the handover of ${listed("pod", pods)}, and no ReplicaSet controls such a pod until a run finishes or undoes that`,
    fix: "run `pulumi up`; if that is blocked, `noderoll repair` takes the pods back",
    objects: referencesTo("Pod", pods),
  }));
}
