// Why a replacement does not come, where neither the pod nor its workload says so.
import type { ClusterState } from "../../../engine/domain/cluster-state";
import type { Pod } from "../../../engine/domain/objects";
import { tellsOfMissingInput } from "../../../engine/domain/recreation";
import { excerpt } from "../../excerpt";
import { checkRecreation } from "./check";
import { KINDS } from "./kinds";
import type { Lookup } from "./lookup";

/** Newest first. */
async function eventsOf(lookup: Lookup, workload: string, pending?: Pod): Promise<string[]> {
  const [kind = "", namespace, name] = workload.split("/");
  const about = pending
    ? `reason=FailedMount,involvedObject.uid=${pending.uid}`
    : `reason=FailedCreate,involvedObject.kind=${kind.split(".")[0]},involvedObject.name=${name}`;
  const events = await lookup.list(KINDS.events, namespace, { fieldSelector: about }).catch(() => []);
  return events.toSorted((a, b) => b.at - a.at).map(({ message }) => excerpt(message));
}

export async function explainRecreation(
  lookup: Lookup,
  state: ClusterState,
  workload: string,
  pending?: Pod,
): Promise<string | undefined> {
  const events = await eventsOf(lookup, workload, pending);
  // Any other failure to mount may be the node's own.
  const told = pending ? events.find(tellsOfMissingInput) : events[0];
  if (told) return told;
  const pod = pending ?? state.podsByWorkload.get(workload)[0];
  const { refusals } = await checkRecreation(lookup, state, pod ? [pod] : []);
  // A pod that exists is past admission.
  return refusals.find((it) => (pending ? tellsOfMissingInput(it.message) : !it.pod))?.message;
}
