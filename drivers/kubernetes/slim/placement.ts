import type {
  V1Container,
  V1PodAffinityTerm,
  V1PodSpec,
  V1TopologySpreadConstraint,
} from "@kubernetes/client-node";
import { NAMESPACE_NAME_LABEL } from "../../../engine/domain/marks";
import { selectorOf } from "../../../engine/domain/matching";
import type {
  HostPort,
  Labels,
  Placement,
  PodTerm,
  Preferences,
  Resources,
  Selector,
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

/** What a term with no `labelSelector` selects. */
const NO_POD: Selector = [{ key: "", operator: "In", values: [] }];
/** The second is a profile of kube-scheduler with the same filters. */
const KUBE_SCHEDULER = /^(default-scheduler|gke\.io\/optimize-utilization-scheduler)$/;

interface Owner {
  readonly namespace: string;
  readonly labels: Labels | undefined;
}

/** The API server merges the label keys into a pod's selector, but not into a template's, nor in every version. */
function podSelectorOf(
  term: Pick<V1PodAffinityTerm, "labelSelector" | "matchLabelKeys" | "mismatchLabelKeys">,
  { labels }: Owner,
): Selector {
  if (!term.labelSelector) return NO_POD;
  const own = (keys: readonly string[] = []): Selector =>
    selectorOf(pickKeys(labels, (key) => keys.includes(key)));
  return [
    ...labelSelectorOf(term.labelSelector),
    ...own(term.matchLabelKeys),
    ...own(term.mismatchLabelKeys).map((it) => ({ ...it, operator: "NotIn" as const })),
  ];
}

function podTermOf(term: V1PodAffinityTerm, owner: Owner, kind: "affinity" | "anti-affinity"): PodTerm {
  const { topologyKey, namespaces: named = [], namespaceSelector } = term;
  const pods = { topologyKey, selector: podSelectorOf(term, owner) };
  if (!namespaceSelector) return { ...pods, namespaces: named.length > 0 ? named : [owner.namespace] };
  const selector = labelSelectorOf(namespaceSelector);
  const [first] = selector;
  if (!first) return pods;
  if (selector.length === 1 && first.key === NAMESPACE_NAME_LABEL && first.operator === "In")
    return { ...pods, namespaces: [...named, ...(first.values ?? [])] };
  return { ...pods, ...(kind === "anti-affinity" && { namespaces: named }), unresolved: { named, selector } };
}

function spreadTermOf(rule: V1TopologySpreadConstraint, owner: Owner): PodTerm & { maxSkew: number } {
  const selector = podSelectorOf(rule, owner);
  return {
    topologyKey: rule.topologyKey,
    // In a spread, kube-scheduler counts no pod for an empty selector.
    selector: selector.length > 0 ? selector : NO_POD,
    namespaces: [owner.namespace],
    maxSkew: rule.maxSkew,
  };
}

function spreadOf({ topologySpreadConstraints = [] }: Raw<V1PodSpec>, owner: Owner): Spread[] {
  return topologySpreadConstraints
    .filter((rule) => rule.whenUnsatisfiable === "DoNotSchedule")
    .map((rule) => ({
      ...spreadTermOf(rule, owner),
      minDomains: rule.minDomains ?? 1,
      honoursAffinity: rule.nodeAffinityPolicy !== "Ignore",
      honoursTaints: rule.nodeTaintsPolicy === "Honor",
    }));
}

function preferencesOf(spec: Raw<V1PodSpec>, owner: Owner): Preferences | undefined {
  if (!spec.affinity && !spec.topologySpreadConstraints) return undefined;
  const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const nodes = (nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
    ({ weight, preference }) => ({ weight, terms: nodeTermsOf({ nodeSelectorTerms: [preference] }) ?? [] }),
  );
  const pods = [
    ...(podAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((it) => ({
      ...podTermOf(it.podAffinityTerm, owner, "affinity"),
      weight: it.weight,
    })),
    ...(podAntiAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((it) => ({
      ...podTermOf(it.podAffinityTerm, owner, "anti-affinity"),
      weight: -it.weight,
    })),
  ];
  const spread = (spec.topologySpreadConstraints ?? [])
    .filter((rule) => rule.whenUnsatisfiable === "ScheduleAnyway")
    .map((rule) => spreadTermOf(rule, owner));
  return nodes.length + pods.length + spread.length > 0 ? { nodes, pods, spread } : undefined;
}

/** An init container's ports count only if it is a sidecar. */
function hostPortsOf({ containers, initContainers = [], hostNetwork }: Raw<V1PodSpec>): HostPort[] {
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === "Always");
  return [...sidecars, ...containers].flatMap(({ ports = [] }) =>
    ports.flatMap(({ hostPort, containerPort, protocol = "TCP", hostIP }) => {
      const port = hostPort || (hostNetwork ? containerPort : 0);
      if (!port) return [];
      return {
        port,
        ...(protocol !== "TCP" && { protocol }),
        ...(hostIP && hostIP !== "0.0.0.0" && { ip: hostIP }),
      };
    }),
  );
}

export function placementOf(spec: Raw<V1PodSpec>, namespace: string, labels: Labels | undefined): Placement {
  const owner = { namespace, labels };
  const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const { priority, preemptionPolicy, schedulerName } = spec;
  const affinity = (podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) =>
    podTermOf(term, owner, "affinity"),
  );
  const spread = spreadOf(spec, owner);
  const preferences = preferencesOf(spec, owner);
  return {
    requests: requestsOf(spec),
    nodeTerms: nodeTermsOf(nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution, spec.nodeSelector),
    tolerations: (spec.tolerations ?? []).map(
      ({ key, operator, value, effect }) => ({ key, operator, value, effect }) as Toleration,
    ),
    antiAffinity: (podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) =>
      podTermOf(term, owner, "anti-affinity"),
    ),
    ...(affinity.length > 0 && { affinity }),
    ...(spread.length > 0 && { spread }),
    hostPorts: hostPortsOf(spec),
    ...(preferences && { preferences }),
    ...(!!priority && { priority }),
    ...(preemptionPolicy === "Never" && { preemptionPolicy }),
    ...(!!spec.resourceClaims?.length && { uncountedDevices: true }),
    ...(!!schedulerName && !KUBE_SCHEDULER.test(schedulerName) && { scheduler: schedulerName }),
  };
}
