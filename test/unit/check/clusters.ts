import { CAPTURED_NAMES } from "../../../engine/capture/capture";
import type { Capture } from "../../../engine/capture/capture";
import { planCapture } from "../../../engine/capture/plan";
import { REVISION_LABEL, POOL_LABEL } from "../../../engine/domain/marks";
import { readInquiry } from "../../../cli/check/question";
import type { QuestionOptions } from "../../../cli/check/question";
import { type Case, diffOf, NOW } from "../preflight/support";

export const eks = (name: string) => ({ "eks.amazonaws.com/nodegroup": name });
export const CONTROL_PLANE = { labels: { "node-role.kubernetes.io/control-plane": "" } };

/** The case's cluster, with no mark of noderoll's. */
export function captureOf(given: Case): Capture {
  const { state } = diffOf(given);
  const tables = Object.fromEntries(CAPTURED_NAMES.map((name) => [name, [...state[name].values()]]));
  const nodes = [...state.nodes.values()].map((node, index) => {
    const labels = Object.entries(node.labels).filter(
      ([key]) => key !== REVISION_LABEL && key !== POOL_LABEL,
    );
    return { ...node, labels: { ...Object.fromEntries(labels), ...given.nodes?.[index]?.labels } };
  });
  return {
    takenAt: NOW,
    clusterName: "prod",
    serverVersions: given.servers ?? ["v1.34.3"],
    tables: { ...tables, nodes },
    hashUsersUnread: [],
    devicesForbidden: false,
    failClosedWebhooks: [],
    evictionWebhooks: [],
    unread: [],
  } as Capture;
}

export function ask(given: Case, options: QuestionOptions = {}) {
  return readInquiry(options, async () => captureOf(given));
}

export async function plansOf(given: Case, options: QuestionOptions = {}) {
  const { capture, question } = await ask(given, options);
  return planCapture(capture, question);
}
