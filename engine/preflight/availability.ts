// Services that a drain can take down although no budget is broken.
import { groupBy } from "../domain/group-by";
import { matches } from "../domain/matching";
import type { Pod } from "../domain/objects";
import { isJobPod, onlyHoldsRoom } from "../pods/classify";
import { isVirtualMachine, servesUntilStopped } from "../pods/operators";
import type { Finding } from "../domain/findings";
import { firstFew } from "../domain/words";
import type { FailClosedWebhook } from "../ports/cluster";
import { isLive } from "./budget-terms";
import { objectsOf, podsOf, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, listed, referencesTo, workloadName } from "./phrases";
import { ofCluster } from "./context";
import type { Context } from "./context";
import type { Ways } from "./ways";

export function unguardedFindings(context: Context, moves: readonly Move[], ways: Ways): Finding[] {
  const { state } = context;
  // Under a budget, its operator moves the work before the pod stops.
  const isMigrated = (pod: Pod): boolean => servesUntilStopped(pod) && state.budgetKeysOf(pod).length > 0;
  const serving = podsOf(moves).filter(
    (pod) =>
      pod.ready &&
      pod.workload &&
      !isJobPod(pod) &&
      !isMigrated(pod) &&
      !onlyHoldsRoom(pod, state) &&
      !ways.isReplacedFirst(pod),
  );
  const counts = new Map<string, number>();
  const replicasOf = (key: string): number => {
    const count = state.workloads.get(key)?.replicas ?? counts.get(key);
    if (count === undefined) counts.set(key, state.podsByWorkload.get(key).filter(isLive).length);
    return count ?? counts.get(key) ?? 0;
  };
  const lone = serving.filter((pod) => replicasOf(pod.workload ?? "") === 1);
  const unbudgeted = serving.filter(
    (pod) => replicasOf(pod.workload ?? "") > 1 && state.budgetKeysOf(pod).length === 0,
  );
  const named = (pods: readonly Pod[]): string => firstFew(workloadsOf(pods).map(workloadName));
  const settings = [
    { words: "set rollout.podMoves to handover", covered: lone.filter((pod) => ways.gainsByHandover(pod)) },
    {
      words: "set rollout.singleReplica to scale-up",
      covered: lone.filter((pod) => ways.gainsByScaleUp(pod)),
    },
  ].filter(({ covered }) => covered.length > 0);
  const byCover = groupBy(settings, ({ covered }) => [covered.length < lone.length ? named(covered) : ""]);
  const remedies = [
    !lone.every(isVirtualMachine) && "run two replicas",
    ...[...byCover].map(
      ([names, alike]) =>
        alike.map(({ words }) => words).join(", or ") +
        (names && `, ${alike.length > 1 ? "either of " : ""}which covers ${names}`),
    ),
    lone.some(isVirtualMachine) && "give virtual machines an evictionStrategy of LiveMigrate",
  ];
  return [
    ...ifAny(lone, () => ({
      code: "single-replica",
      severity: "warning",
      message: `there is only one replica of ${named(lone)}, so expect an outage while it moves`,
      fix: remedies.filter(Boolean).join(", or "),
      objects: workloadsOf(lone),
    })),
    ...ifAny(context.state.budgetsUnread ? [] : unbudgeted, () => ({
      code: "no-budget",
      severity: "warning",
      message: `no PodDisruptionBudget covers ${named(unbudgeted)}, so a quarter of the replicas, and at least one, will move at a time`,
      fix: "add a PodDisruptionBudget to set the pace yourself",
      objects: workloadsOf(unbudgeted),
    })),
  ];
}

export function webhookFindings(
  context: Context,
  moves: readonly Move[],
  webhooks: readonly FailClosedWebhook[],
  ways: Ways,
): Finding[] {
  if (webhooks.length === 0) return [];
  const moving = new Set(moves.map(({ pod }) => pod.uid));
  const serving = ofCluster(context, "serving pods", () =>
    groupBy(context.state.pods.values(), (pod) => (pod.ready && isLive(pod) ? [pod.namespace] : [])),
  );
  const exposed = webhooks.flatMap((webhook) => {
    const [pod, ...others] = (serving.get(webhook.namespace) ?? []).filter(({ labels }) =>
      matches(webhook.backends, labels),
    );
    return pod && others.length === 0 && moving.has(pod.uid) && !ways.isReplacedFirst(pod)
      ? { name: webhook.name, pod }
      : [];
  });
  const pods = exposed.map(({ pod }) => pod);
  return ifAny(exposed, () => ({
    code: "webhook-single-backend",
    severity: "warning",
    message: `fail-closed ${listed("webhook", exposed)} would lose the only backend, ${listed("pod", pods)}, and no pod that it covers can be created until that is back`,
    fix: "run two replicas, and exempt the webhook's own namespace from it so that they can always start",
    objects: [...referencesTo("Webhook", exposed), ...objectsOf(pods)],
  }));
}
