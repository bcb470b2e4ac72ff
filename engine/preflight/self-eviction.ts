import { qualifiedName } from "../domain/objects";
import type { Finding } from "../domain/findings";
import { RESUMES_ELSEWHERE } from "../domain/marks";
import type { Move } from "./moves";
import { staysInPlace } from "./context";
import type { Context } from "./context";

/** A machine's hostname is often the first part of its node's name, or the other way round. */
const shortName = (name: string): string => name.toLowerCase().replace(/^([^.]*[a-z][^.]*)\..*/, "$1");

/** Kubernetes cuts a pod's name down to make its hostname. */
const hostnameOf = (podName: string): string => podName.slice(0, 63).replace(/[-.]+$/, "");

export function selfEvictionFindings(context: Context, moves: readonly Move[], hostname: string): Finding[] {
  const blocker = (where: string, objects: string[]): Finding[] => [
    {
      code: "evicts-itself",
      severity: "blocker",
      message: `this run is ${where}, which it would drain, so it would end itself halfway`,
      fix: "run it from outside this pool, or add evicts-itself to rollout.ignore and run it again each time it ends",
      objects,
    },
  ];

  const own = moves.find(({ pod }) => hostnameOf(pod.name) === hostname);
  if (own) {
    const { pod, from } = own;
    if (RESUMES_ELSEWHERE in pod.labels || !context.disrupted.has(from.node.name)) return [];
    return blocker(`in pod ${qualifiedName(pod)} on node ${from.node.name}`, [
      `Pod/${qualifiedName(pod)}`,
      `Node/${from.node.name}`,
    ]);
  }
  const host = context.leavers.find(
    (leaver) =>
      context.disrupted.has(leaver.node.name) &&
      !staysInPlace(leaver, context) &&
      shortName(leaver.node.name) === shortName(hostname),
  );
  return host ? blocker(`on node ${host.node.name}`, [`Node/${host.node.name}`]) : [];
}
