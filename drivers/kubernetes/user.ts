import type { V1SelfSubjectReview } from "@kubernetes/client-node";
import { UserError } from "../../engine/domain/errors";
import { SECOND } from "../../engine/domain/settings";
import { bodyOf } from "./connection/answers";
import type { Transport } from "./connection/transport";

/** As `kubectl auth whoami`, which Kubernetes allows every user. */
export async function userName(transport: Transport): Promise<string | undefined> {
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  try {
    const answer = await transport.attempt({ method: "POST", path, body, timeoutMs: 2 * SECOND });
    return bodyOf<V1SelfSubjectReview>(answer, "review the user").status?.userInfo?.username;
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
