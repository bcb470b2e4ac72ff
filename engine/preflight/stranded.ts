// In place, a pod that can run on no other node is down until its own is back.
import { groupBy } from "../domain/group-by";
import { tolerates } from "../domain/matching";
import type { Pod } from "../domain/objects";
import { isJobPod } from "../pods/classify";
import type { Finding } from "../domain/findings";
import { CORDON } from "../domain/marks";
import { allowedDown } from "./budget-terms";
import { localClaimsOf } from "./losses";
import { isPinned, podsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, listed, referencesTo, workloadName } from "./phrases";
import { staysInPlace } from "./context";
import type { Context } from "./context";

export function strandedFindings(context: Context, moves: readonly Move[]): Finding[] {
  const { state, disrupted } = context;
  const tied = podsOf(
    moves.filter(({ from }) => staysInPlace(from, context) && disrupted.has(from.node.name)),
  )
    .filter((pod) => pod.ready && !tolerates(pod.placement.tolerations, CORDON))
    .filter((pod) => isPinned(pod) || localClaimsOf(pod, context).length > 0);
  const guardOf = (pod: Pod): string | undefined => {
    const [budget] = state.budgetKeysOf(pod);
    if (budget) return `PodDisruptionBudget ${budget}`;
    return pod.workload && !isJobPod(pod) ? `the implied budget of ${workloadName(pod.workload)}` : undefined;
  };
  const sets = groupBy(tied, (pod) => (guardOf(pod) ? [`${pod.node} ${guardOf(pod)}`] : []));
  const stuck = [...sets.values()].flatMap((pods) => {
    const [first] = pods;
    return first && pods.length > allowedDown(first, state) ? { first, pods } : [];
  });
  return ifAny(stuck, ({ first, pods }) => ({
    code: "in-place-pods-stranded",
    severity: "blocker",
    message: `${listed("pod", pods)} can run only on node ${first.node}, so all would be down while it is upgraded, and ${guardOf(first)} lets ${allowedDown(first, state)} go at a time`,
    fix: "give them a PodDisruptionBudget that lets that many go, or spread them over more nodes",
    objects: referencesTo(
      "Pod",
      stuck.flatMap((it) => it.pods),
    ),
  }));
}
