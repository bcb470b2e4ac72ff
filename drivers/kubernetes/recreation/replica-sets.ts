// Most ReplicaSets are old revisions, which have no pods. Those that have some are listed by their pods' hashes.
import type { ClusterState } from "../../../engine/domain/cluster-state";
import { groupBy } from "../../../engine/domain/group-by";
import { TEMPLATE_HASH_LABEL } from "../../../engine/domain/marks";
import type { Pod } from "../../../engine/domain/objects";
import type { Lookup } from "./lookup";

/** In one selector, which then stays under the 8 kB that proxies allow a URL. */
const MOST_HASHES = 300;
const HASH = /^[a-z0-9]{1,10}$/;

function hashOf({ labels }: Pod): string {
  return labels[TEMPLATE_HASH_LABEL] ?? "";
}

/** By hash: a label selector for the ReplicaSets of that hash, and of as many of the pods' others as fit. */
export function selectorsByHash(pods: readonly Pod[]): Map<string, string> {
  const hashes = [...new Set(pods.map(hashOf))].filter((hash) => HASH.test(hash));
  const selectors = new Map<string, string>();
  while (hashes.length > 0) {
    const some = hashes.splice(0, MOST_HASHES);
    const selector = `${TEMPLATE_HASH_LABEL} in (${some.join()})`;
    for (const hash of some) selectors.set(hash, selector);
  }
  return selectors;
}

/** For the pod's ReplicaSet and others of its namespace that have pods. */
export async function selectorAround(
  lookup: Lookup,
  state: ClusterState,
  pod: Pod,
): Promise<string | undefined> {
  const byNamespace = await lookup.cached("selectors of ReplicaSets", async () => {
    const pods = groupBy(state.pods.values(), ({ namespace }) => [namespace]);
    return new Map([...pods].map(([namespace, some]) => [namespace, selectorsByHash(some)]));
  });
  return byNamespace.get(pod.namespace)?.get(hashOf(pod));
}
