import type { Pod } from "../../engine/domain/objects";
import { TransientError } from "../../engine/domain/errors";
import type { EvictionAnswer } from "../../engine/ports/cluster";
import { failureOf, hasCause, isAdmissionDenial, statusOf, succeeded } from "./connection/answers";
import type { Answer } from "./connection/answers";

// None of these has a reason or a cause of its own: only the words tell them apart.
const OTHER_UID = /precondition failed: UID|the UID in the precondition/i;
const TWO_BUDGETS = /more than one PodDisruptionBudget/i;
const OVERDRAWN_BUDGET = /disruptions allowed is negative|DisruptedPods map too big/i;

export function namesAnotherObject(answer: Answer): boolean {
  return answer.status === 409 && OTHER_UID.test(statusOf(answer).message ?? "");
}

export function readEviction(answer: Answer, pod: Pod): EvictionAnswer {
  if (succeeded(answer)) return { kind: "accepted" };
  const message = statusOf(answer).message ?? "";
  if (isAdmissionDenial(answer) || TWO_BUDGETS.test(message)) return { kind: "refused", message };
  if (answer.status === 404 || namesAnotherObject(answer)) return { kind: "gone" };
  if (hasCause(answer, "DisruptionBudget") || OVERDRAWN_BUDGET.test(message))
    return { kind: "budget-exhausted" };
  // The namespace controller is about to delete the pod itself.
  if (hasCause(answer, "NamespaceTerminating")) return { kind: "refused", message };

  const failure = failureOf(answer, `evict pod ${pod.namespace}/${pod.name}`);
  // Any other conflict was over the budget's status, and no swap of ours was lost.
  throw answer.status === 409 ? new TransientError(failure.message) : failure;
}
