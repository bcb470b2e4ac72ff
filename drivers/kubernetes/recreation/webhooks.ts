// Fail-closed webhooks that cover a pod's creation, and have nobody to answer.
import type { V1Service, V1ValidatingWebhook } from "@kubernetes/client-node";
import type { ClusterState } from "../../../engine/domain/cluster-state";
import { NAMESPACE_NAME_LABEL } from "../../../engine/domain/marks";
import { matches, selectorOf } from "../../../engine/domain/matching";
import { qualifiedName } from "../../../engine/domain/objects";
import type { Refusal } from "../../../engine/domain/recreation";
import { MINUTE } from "../../../engine/domain/settings";
import { bodyOf } from "../connection/answers";
import { labelSelectorOf } from "../slim/shared";
import { KINDS } from "./kinds";
import { allInOrder } from "./lookup";
import type { Lookup } from "./lookup";
import { coversPodCreation } from "../webhooks";
import type { Manifest } from "./replacement";

/** A backend that is younger than this, and shows no problem, is taken to be on its way up. */
const START_ALLOWANCE = 5 * MINUTE;

export async function webhooksOf(lookup: Lookup): Promise<V1ValidatingWebhook[]> {
  const lists = await allInOrder([
    lookup.list(KINDS.mutatingWebhooks),
    lookup.list(KINDS.validatingWebhooks),
  ]);
  return lists.flat(2);
}

/** Only the server can evaluate `matchConditions`, so a webhook that has any is left to the dry run. */
async function surelyCovers(
  lookup: Lookup,
  webhook: V1ValidatingWebhook,
  { metadata }: Manifest,
): Promise<boolean> {
  const { namespace = "", labels = {} } = metadata;
  const { matchConditions, objectSelector = {}, namespaceSelector = {} } = webhook;
  if (matchConditions?.length || !matches(labelSelectorOf(objectSelector), labels)) return false;
  const selector = labelSelectorOf(namespaceSelector);
  if (selector.every(({ key }) => key === NAMESPACE_NAME_LABEL))
    return matches(selector, { [NAMESPACE_NAME_LABEL]: namespace });
  return matches(selector, (await lookup.find(KINDS.namespaces, undefined, namespace))?.labels ?? {});
}

/** Nothing where the backend works, or where that cannot be told. */
export function backendRefusal(
  lookup: Lookup,
  state: ClusterState,
  webhook: V1ValidatingWebhook,
): Promise<Refusal | undefined> {
  return lookup.cached(
    `backend of ${webhook.name} ${JSON.stringify(webhook.clientConfig.service)}`,
    async () => {
      const { service } = webhook.clientConfig;
      if (!service) return undefined;
      const refusal = (what: string): Refusal => ({
        code: "webhook-unavailable",
        message: `Service ${qualifiedName(service)} of webhook "${webhook.name}" ${what}`,
      });
      await lookup.require({ verb: "get", group: "", resource: "services" }, "webhooks' backends");
      const answer = await lookup.send({
        path: `/api/v1/namespaces/${service.namespace}/services/${service.name}`,
      });
      if (answer.status === 404) return refusal("does not exist");
      const labels = bodyOf<V1Service>(answer, `read Service ${qualifiedName(service)}`).spec?.selector;
      if (!labels) return undefined;
      const selector = selectorOf(labels);
      let isComing = false;
      for (const pod of state.pods.values()) {
        if (pod.namespace !== service.namespace || !matches(selector, pod.labels)) continue;
        const isLeaving = pod.deletionAt !== undefined;
        if (pod.ready && !isLeaving) return undefined;
        isComing ||= isLeaving || (!pod.problem && Date.now() - pod.createdAt < START_ALLOWANCE);
      }
      return { ...refusal("has no Ready pod"), ...(isComing && { mayPass: true }) };
    },
  );
}

export async function unavailableWebhooks(
  lookup: Lookup,
  state: ClusterState,
  pod: Manifest,
): Promise<Refusal[]> {
  const failClosed = (await webhooksOf(lookup)).filter(
    (it) => it.failurePolicy !== "Ignore" && it.rules?.some(coversPodCreation),
  );
  const refusals = await allInOrder(
    failClosed.map(async (webhook) => {
      const refusal = await backendRefusal(lookup, state, webhook);
      return refusal && (await surelyCovers(lookup, webhook, pod)) ? [refusal] : [];
    }),
  );
  return refusals.flat();
}
