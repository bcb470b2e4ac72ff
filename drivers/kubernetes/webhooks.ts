import type { V1RuleWithOperations, V1Service, V1ValidatingWebhook } from "@kubernetes/client-node";
import { selectorOf } from "../../engine/domain/matching";
import { qualifiedName } from "../../engine/domain/objects";
import type { FailClosedWebhook } from "../../engine/ports/cluster";
import { bodyOf } from "./connection/answers";
import type { Transport } from "./connection/transport";
import { list } from "./listing";

export const WEBHOOK_SOURCES = ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"].map(
  (name) => ({
    name,
    path: `/apis/admissionregistration.k8s.io/v1/${name}`,
    slim: ({ webhooks = [] }: { webhooks?: V1ValidatingWebhook[] }): V1ValidatingWebhook[] => webhooks,
  }),
);

export function coversCreation(
  { operations, apiGroups, resources, scope }: V1RuleWithOperations,
  ...anyOf: string[]
): boolean {
  const has = (values: string[] | undefined, ...wanted: string[]): boolean =>
    values?.some((value) => wanted.includes(value)) ?? false;
  return (
    scope !== "Cluster" &&
    has(operations, "CREATE", "*") &&
    has(apiGroups, "", "*") &&
    has(resources, ...anyOf)
  );
}

export function coversPodCreation(rule: V1RuleWithOperations): boolean {
  return coversCreation(rule, "pods", "*", "*/*");
}

/** Of those that cover pods or evictions, whatever their operations, failure policy and backend. */
export function podWebhookNames(webhooks: readonly V1ValidatingWebhook[]): string[] {
  const covers = (rule: V1RuleWithOperations): boolean =>
    coversCreation(
      { ...rule, operations: ["*"] },
      "pods",
      "*",
      "*/*",
      "pods/eviction",
      "pods/*",
      "*/eviction",
    );
  return [...new Set(webhooks.flatMap(({ name, rules }) => (rules?.some(covers) ? name : [])))].sort();
}

/** Both the validating and the mutating ones. */
export async function listWebhooks(transport: Transport): Promise<V1ValidatingWebhook[]> {
  const lists = await Promise.all(WEBHOOK_SOURCES.map((source) => list(transport, source)));
  return lists.flatMap(({ rows }) => rows.flat());
}

/** One for each Service, however many webhooks it serves. */
export async function failClosedWebhooks(
  transport: Transport,
  webhooks: readonly V1ValidatingWebhook[],
): Promise<FailClosedWebhook[]> {
  const services = new Map<string, { webhook: string; namespace: string; name: string }>();
  for (const { name, failurePolicy, rules, clientConfig } of webhooks) {
    const { service } = clientConfig;
    if (service && failurePolicy !== "Ignore" && rules?.some(coversPodCreation)) {
      services.set(qualifiedName(service), { ...service, webhook: name });
    }
  }

  const found = await Promise.all(
    [...services.values()].map(async ({ webhook, namespace, name }) => {
      const answer = await transport.read({ path: `/api/v1/namespaces/${namespace}/services/${name}` });
      if (answer.status === 404) return [];
      const selector = bodyOf<V1Service>(answer, `read Service ${namespace}/${name}`).spec?.selector;
      return selector ? [{ name: webhook, namespace, backends: selectorOf(selector) }] : [];
    }),
  );
  return found.flat();
}
