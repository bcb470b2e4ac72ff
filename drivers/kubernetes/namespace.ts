import { NAMESPACE, NAMESPACE_LABELS } from "../../engine/domain/marks";
import { bodyOf } from "./connection/answers";
import type { Answer } from "./connection/answers";
import type { Call, Transport } from "./connection/transport";

/** Creates an object in our namespace, and first the namespace if it is missing. */
export async function createInNamespace(transport: Transport, call: Omit<Call, "method">): Promise<Answer> {
  const answer = await transport.attempt({ ...call, method: "POST" });
  if (answer.status !== 404) return answer;

  const metadata = { name: NAMESPACE, labels: NAMESPACE_LABELS };
  const created = await transport.attempt({ method: "POST", path: "/api/v1/namespaces", body: { metadata } });
  if (created.status !== 409) bodyOf(created, `create namespace ${NAMESPACE}`);
  return transport.attempt({ ...call, method: "POST" });
}
