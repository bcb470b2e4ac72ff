// Which of a workload's pods keep it up. An operator may own run-once pods, such as backups, beside its members.
import type { ClusterState } from "../../domain/cluster-state";
import type { Pod } from "../../domain/objects";
import { isJobPod } from "../../pods/classify";
import { isActive } from "../pods";

export type IsMember = (pod: Pod) => boolean;

/** Run-once pods count only in a workload that has no others. `state` is the real cluster's, not the model's. */
export function membersIn(state: ClusterState): IsMember {
  const members = new Map<string, Pod | undefined>();
  const serves = (pod: Pod): boolean => isActive(pod) && !isJobPod(pod);
  return (pod) => {
    const { workload, uid } = pod;
    if (workload === undefined || !isJobPod(pod)) return true;
    if (!members.has(workload)) members.set(workload, state.podsByWorkload.get(workload).find(serves));
    const member = members.get(workload);
    // A member that never restarts is known only by its age, which its replacement lacks.
    return !member || (member.outlived === true && !state.pods.get(uid));
  };
}
