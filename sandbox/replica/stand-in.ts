// Stands in for the operators of a replica: a pod with its label comes back once it is gone, wherever it fits.
import type { KubeApi } from "../kube/api";
import { Mirror } from "../kube/mirror";
import type { Pod } from "../kube/objects";

export const RECREATED_LABEL = "sandbox.noderoll/recreated";

/** These hold a pod as it was in the source. */
const OF_THE_ORIGINAL = /^sandbox\.noderoll\/(running-since|stuck)$/;

export async function startStandIn(api: KubeApi): Promise<void> {
  const recreate = ({ metadata, spec }: Pod): void => {
    const { name, namespace, labels, ownerReferences } = metadata;
    const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => !OF_THE_ORIGINAL.test(key));
    const pod = {
      metadata: { name, labels, ownerReferences, annotations: Object.fromEntries(kept) },
      spec: { ...spec, nodeName: undefined },
    };
    void api.insist(() => api.post(`/api/v1/namespaces/${namespace}/pods`, pod));
  };
  const path = `/api/v1/pods?labelSelector=${RECREATED_LABEL}`;
  await new Mirror<Pod>(api, path, (pod, gone) => gone && recreate(pod)).start();
}
