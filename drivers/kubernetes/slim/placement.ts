import type { V1Container, V1PodAffinityTerm, V1PodSpec } from "@kubernetes/client-node";
import { selectorOf } from "../../../engine/domain/matching";
import type {
  Labels,
  Placement,
  PodTerm,
  Resources,
  Spread,
  Toleration,
} from "../../../engine/domain/objects";
import type { Raw } from "../connection/answers";
import { labelSelectorOf, nodeTermsOf, pickKeys, resourcesOf } from "./shared";

function combine(a: Resources, b: Resources, operation: (a: number, b: number) => number): Resources {
  const result = { ...a };
  for (const [name, amount] of Object.entries(b)) result[name] = operation(result[name] ?? 0, amount);
  return result;
}

const sum = (a: Resources, b: Resources): Resources => combine(a, b, (x, y) => x + y);
const most = (a: Resources, b: Resources): Resources => combine(a, b, Math.max);

/** In a template, a limit with no request has not been copied into one yet. */
function requestedBy({ resources }: Raw<V1Container>): Resources {
  return resourcesOf({ ...resources?.limits, ...resources?.requests });
}

/** The scheduler's sum: an init container runs beside the sidecars that started before it, and no others. */
function requestsOf(spec: Raw<V1PodSpec>): Resources {
  let sidecars: Resources = {};
  let whileStarting: Resources = {};
  for (const container of spec.initContainers ?? []) {
    const together = sum(sidecars, requestedBy(container));
    if (container.restartPolicy === "Always") sidecars = together;
    whileStarting = most(whileStarting, together);
  }
  const ofContainers = most(spec.containers.map(requestedBy).reduce(sum, sidecars), whileStarting);
  return sum({ ...ofContainers, ...resourcesOf(spec.resources?.requests) }, resourcesOf(spec.overhead));
}

function coversNamespace({ namespaces, namespaceSelector }: V1PodAffinityTerm, namespace: string): boolean {
  if (namespaces?.includes(namespace)) return true;
  return namespaceSelector ? labelSelectorOf(namespaceSelector).length === 0 : !namespaces?.length;
}

function affinityOf({ affinity }: Raw<V1PodSpec>, namespace: string): PodTerm[] {
  const required = affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return required.flatMap(({ topologyKey, labelSelector, namespaces, namespaceSelector }) => {
    if (!labelSelector) return [];
    const named = namespaces?.length ? namespaces : [namespace];
    // Namespaces' labels are not read, so a selector of them is taken to match all.
    const selector = labelSelectorOf(labelSelector);
    return { topologyKey, selector, namespaces: namespaceSelector ? undefined : named };
  });
}

function spreadOf(spec: Raw<V1PodSpec>, namespace: string, labels: Labels | undefined): Spread[] {
  return (spec.topologySpreadConstraints ?? []).flatMap((rule) => {
    if (rule.whenUnsatisfiable !== "DoNotSchedule" || !rule.labelSelector) return [];
    const alike = pickKeys(labels, (key) => rule.matchLabelKeys?.includes(key) ?? false);
    return {
      topologyKey: rule.topologyKey,
      selector: [...labelSelectorOf(rule.labelSelector), ...selectorOf(alike)],
      namespaces: [namespace],
      maxSkew: rule.maxSkew,
      minDomains: rule.minDomains ?? 1,
      honoursAffinity: rule.nodeAffinityPolicy !== "Ignore",
      honoursTaints: rule.nodeTaintsPolicy === "Honor",
    };
  });
}

export function placementOf(spec: Raw<V1PodSpec>, namespace: string, labels: Labels | undefined): Placement {
  const { nodeAffinity, podAntiAffinity } = spec.affinity ?? {};
  const affinity = affinityOf(spec, namespace);
  const spread = spreadOf(spec, namespace, labels);
  return {
    requests: requestsOf(spec),
    nodeTerms: nodeTermsOf(nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution, spec.nodeSelector),
    tolerations: (spec.tolerations ?? []).map(
      ({ key, operator, value, effect }) => ({ key, operator, value, effect }) as Toleration,
    ),
    antiAffinity: (podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).flatMap((term) =>
      term.labelSelector && coversNamespace(term, namespace)
        ? { topologyKey: term.topologyKey, selector: labelSelectorOf(term.labelSelector) }
        : [],
    ),
    ...(affinity.length > 0 && { affinity }),
    ...(spread.length > 0 && { spread }),
    hostPorts: spec.containers.flatMap(({ ports = [] }) =>
      ports.flatMap(({ hostPort, containerPort }) => hostPort || (spec.hostNetwork ? containerPort : [])),
    ),
  };
}
