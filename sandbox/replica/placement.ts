// A pod's scheduling constraints as Kubernetes spells them: the inverse of drivers/kubernetes/slim/placement.ts.
import { createHash } from "node:crypto";
import type { V1PodSpec } from "@kubernetes/client-node";
import type {
  HostPort,
  Labels,
  NodeTerms,
  Placement,
  PodTerm,
  Resources,
  Selector,
} from "../../engine/domain/objects";
import { DEVICES, VOLUME_SLOTS } from "../../engine/domain/placement";
import type { Manifest } from "./writer";

const SYSTEM_CLASSES = new Map([
  [2_000_000_000, "system-cluster-critical"],
  [2_000_001_000, "system-node-critical"],
]);

/** A DRA driver's devices become an extended resource, which the scheduler counts alike. */
export function quantitiesOf(resources: Resources): Labels {
  return Object.fromEntries(
    Object.entries(resources)
      .filter(([name]) => !name.startsWith(VOLUME_SLOTS))
      .map(([name, amount]) => [
        name.startsWith(DEVICES) ? `${name.slice(DEVICES.length)}/devices` : name,
        name === "cpu" ? `${amount}m` : `${amount}`,
      ]),
  );
}

/** A requirement with no key stands for a selector that is absent, and so selects nothing. */
export function labelSelectorOf(selector: Selector | undefined): object | undefined {
  return !selector || selector.some(({ key }) => key === "") ? undefined : { matchExpressions: selector };
}

function nodeTermOf(term: Selector): object {
  return {
    matchExpressions: term.filter(({ key }) => key !== "metadata.name"),
    matchFields: term.filter(({ key }) => key === "metadata.name"),
  };
}

/** To Kubernetes an empty term matches no node, and to us it matches all. */
export function nodeSelectorOf(terms: NodeTerms | undefined): object | undefined {
  if (!terms || terms.some((term) => term.length === 0)) return undefined;
  return { nodeSelectorTerms: terms.length > 0 ? terms.map(nodeTermOf) : [{}] };
}

function podTermOf({ topologyKey, selector, namespaces }: PodTerm): object {
  return {
    topologyKey,
    labelSelector: namespaces?.length === 0 ? undefined : labelSelectorOf(selector),
    ...(namespaces ? { namespaces } : { namespaceSelector: {} }),
  };
}

function affinityOf({ nodeTerms, affinity = [], antiAffinity, preferences }: Placement): object {
  const both = (required: unknown, preferred: unknown): object => ({
    requiredDuringSchedulingIgnoredDuringExecution: required,
    preferredDuringSchedulingIgnoredDuringExecution: preferred,
  });
  const weighted = (sign: number): object[] =>
    (preferences?.pods ?? [])
      .filter(({ weight }) => Math.sign(weight) === sign)
      .map((term) => ({ weight: Math.abs(term.weight), podAffinityTerm: podTermOf(term) }));
  const nodes = preferences?.nodes.map(({ weight, terms: [term = []] }) => ({
    weight,
    preference: nodeTermOf(term),
  }));
  return {
    nodeAffinity: both(nodeSelectorOf(nodeTerms), nodes),
    podAffinity: both(affinity.map(podTermOf), weighted(1)),
    podAntiAffinity: both(antiAffinity.map(podTermOf), weighted(-1)),
  };
}

function spreadOf({ spread = [], preferences }: Placement): object[] {
  const common = ({ topologyKey, selector, maxSkew }: PodTerm & { maxSkew: number }): object => ({
    topologyKey,
    maxSkew,
    labelSelector: labelSelectorOf(selector),
  });
  return [
    ...spread.map((rule) => ({
      ...common(rule),
      whenUnsatisfiable: "DoNotSchedule",
      minDomains: rule.minDomains,
      nodeAffinityPolicy: rule.honoursAffinity ? "Honor" : "Ignore",
      nodeTaintsPolicy: rule.honoursTaints ? "Honor" : "Ignore",
    })),
    ...(preferences?.spread ?? []).map((rule) => ({ ...common(rule), whenUnsatisfiable: "ScheduleAnyway" })),
  ];
}

/** The scheduler only compares addresses, so a made-up one does for the source's. */
function portOf({ port, protocol, ip }: HostPort): object {
  const hostIP = ip && `127.${createHash("sha256").update(ip).digest().subarray(0, 3).join(".")}`;
  return { containerPort: port, hostPort: port, protocol, hostIP };
}

function classNameOf({ priority = 0, preemptionPolicy }: Placement): string | undefined {
  if (priority === 0 && !preemptionPolicy) return undefined;
  return (
    SYSTEM_CLASSES.get(priority) ??
    `priority.${priority}${preemptionPolicy ? ".never" : ""}`.replace("-", "minus-")
  );
}

/** Those that a cluster does not have from the start. */
export function priorityClassesOf(placements: readonly Placement[]): Manifest[] {
  const byName = new Map(placements.map((placement) => [classNameOf(placement), placement]));
  return [...byName].flatMap(([name, { priority: value = 0, preemptionPolicy }]) =>
    name === undefined || SYSTEM_CLASSES.has(value)
      ? []
      : {
          apiVersion: "scheduling.k8s.io/v1",
          kind: "PriorityClass",
          metadata: { name },
          value,
          preemptionPolicy,
        },
  );
}

/** `container` is the pod's only one. */
export function podSpecOf(
  placement: Placement,
  container: object,
): Partial<Record<keyof V1PodSpec, unknown>> {
  // Extended resources and huge pages need a limit that equals their request.
  const quantities = quantitiesOf(placement.requests);
  const resources = { requests: quantities, limits: quantities };
  return {
    containers: [{ ...container, resources, ports: placement.hostPorts.map(portOf) }],
    tolerations: placement.tolerations,
    affinity: affinityOf(placement),
    topologySpreadConstraints: spreadOf(placement),
    priorityClassName: classNameOf(placement),
  };
}
