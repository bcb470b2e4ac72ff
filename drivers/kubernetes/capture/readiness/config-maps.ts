import type { V1ConfigMap } from "@kubernetes/client-node";
import { bodyOf } from "../../connection/answers";
import type { Transport } from "../../connection/transport";

/** Of a ConfigMap in kube-system. Nothing, if there is none. */
export async function readSystemConfig(
  transport: Transport,
  name: string,
): Promise<Readonly<Record<string, string>> | undefined> {
  const answer = await transport.read({ path: `/api/v1/namespaces/kube-system/configmaps/${name}` });
  return answer.status === 404
    ? undefined
    : (bodyOf<V1ConfigMap>(answer, `read ConfigMap ${name}`).data ?? {});
}
