// A budget names each evicted pod in `status.disruptedPods`, and counts it as unhealthy until the disruption
// controller has seen it go, or for two minutes. With time scaled down, a StatefulSet's pod can be back under the
// same name before a busy controller looks, and those two minutes would outlast every timeout.
import type { KubeApi } from "../kube/api";
import { isReady, type KubeObject, type Pod } from "../kube/objects";
import { succeeds } from "../wait";

interface Budget extends KubeObject {
  status?: { disruptedPods?: Record<string, string> };
}

/** By then the eviction has deleted its pod, so a Ready one of that name is another. */
const EXPIRY_MS = 5000;
const EVERY_MS = 2000;

async function expireIn(api: KubeApi, { metadata, status }: Budget): Promise<void> {
  const { namespace, name, resourceVersion } = metadata;
  for (const [podName, evictedAt] of Object.entries(status?.disruptedPods ?? {})) {
    if (Date.now() - Date.parse(evictedAt) < EXPIRY_MS) continue;
    const pod = await api.get<Pod>(`/api/v1/namespaces/${namespace}/pods/${podName}`);
    if (!isReady(pod) || pod.metadata.deletionTimestamp) continue;
    await api.patch(`/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets/${name}/status`, {
      metadata: { resourceVersion },
      status: { disruptedPods: { [podName]: null } },
    });
  }
}

/** Clears such entries early. What fails is tried again at the next look. Returns a function that stops it. */
export function expireDisruptions(api: KubeApi): () => void {
  const look = async (): Promise<void> => {
    const budgets = await api.list<Budget>("/apis/policy/v1/poddisruptionbudgets");
    await Promise.allSettled(budgets.map((budget) => expireIn(api, budget)));
  };
  const timer = setInterval(() => void succeeds(look()), EVERY_MS);
  return () => clearInterval(timer);
}
