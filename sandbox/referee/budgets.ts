import type { KubeObject, Strings } from "../kube/objects";

export interface Budget extends KubeObject {
  spec: {
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    selector?: {
      matchLabels?: Strings;
      matchExpressions?: { key: string; operator: string; values?: string[] }[];
    };
  };
}

export function selects(
  { metadata, spec: { selector } }: Budget,
  namespace: string | undefined,
  labels: Strings,
): boolean {
  if (!selector || metadata.namespace !== namespace) return false;
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const value = labels[key];
      const found = value !== undefined && (values?.includes(value) ?? true);
      return found === (operator === "In" || operator === "Exists");
    })
  );
}

/** Kubernetes rounds a percentage up, in both kinds of budget and in `maxSurge`. */
export function countOf(amount: number | string, replicas: number): number {
  return typeof amount === "number" ? amount : Math.ceil((Number.parseFloat(amount) * replicas) / 100);
}

/** How many of these replicas may be down at once. */
export function allowance(budget: Budget | undefined, replicas: number): number {
  if (!budget) return Math.max(1, Math.floor(replicas / 4));
  const count = (amount: number | string): number => countOf(amount, replicas);
  const { minAvailable = 0, maxUnavailable } = budget.spec;
  return maxUnavailable === undefined ? Math.max(0, replicas - count(minAvailable)) : count(maxUnavailable);
}
