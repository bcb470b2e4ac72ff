import type { V1LabelSelector, V1NodeSelector } from "@kubernetes/client-node";
import { selectorOf } from "../../../engine/domain/matching";
import type { Labels, NodeTerms, Requirement, Resources, Selector } from "../../../engine/domain/objects";
import type { ApiObject } from "../listing";

export const NO_LABELS: Labels = {};

const QUANTITY = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?$/;

function multiplierOf(suffix: string): number {
  if (suffix.endsWith("i")) return 1024 ** ("KMGTPE".indexOf(suffix.charAt(0)) + 1);
  return 1000 ** ("num kMGTPE".indexOf(suffix) - 3);
}

export function resourcesOf(quantities: Readonly<Record<string, string>> = {}): Resources {
  const resources: Record<string, number> = {};
  for (const [name, quantity] of Object.entries(quantities)) {
    const [, digits = "0", suffix = " "] = QUANTITY.exec(quantity) ?? [];
    resources[name] = Math.round(Number(digits) * multiplierOf(suffix) * (name === "cpu" ? 1000 : 1));
  }
  return resources;
}

export function timeOf(text: string | null | undefined): number | undefined {
  return text ? Date.parse(text) : undefined;
}

export function identityOf({ metadata = {} }: ApiObject): {
  namespace: string;
  name: string;
  resourceVersion: string;
} {
  return {
    namespace: metadata.namespace ?? "",
    name: metadata.name ?? "",
    resourceVersion: metadata.resourceVersion ?? "",
  };
}

export function pickKeys(labels: Labels | undefined, wanted: (key: string) => boolean): Labels {
  const kept = Object.entries(labels ?? NO_LABELS).filter(([key]) => wanted(key));
  return kept.length > 0 ? Object.fromEntries(kept) : NO_LABELS;
}

export function ownAnnotations({ metadata }: ApiObject): Labels {
  return pickKeys(metadata?.annotations, (key) => key.startsWith("noderoll/"));
}

export function labelSelectorOf({ matchLabels = {}, matchExpressions = [] }: V1LabelSelector): Selector {
  return [...selectorOf(matchLabels), ...(matchExpressions as Requirement[])];
}

/** Both the labels and one of the terms must hold. */
export function nodeTermsOf(
  required: V1NodeSelector | undefined,
  labels: Labels = NO_LABELS,
): NodeTerms | undefined {
  const always = selectorOf(labels);
  if (!required) return always.length > 0 ? [always] : undefined;
  return (
    required.nodeSelectorTerms
      .map(
        ({ matchExpressions = [], matchFields = [] }) =>
          [...matchExpressions, ...matchFields] as Requirement[],
      )
      // To Kubernetes an empty term matches nothing.
      .filter((term) => term.length > 0)
      .map((term) => [...always, ...term])
  );
}
