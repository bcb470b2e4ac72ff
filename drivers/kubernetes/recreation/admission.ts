// What admission would say of a pod, as far as the objects that it reads can tell without a dry run.
import type { VersionInfo } from "@kubernetes/client-node";
import type { ClusterState } from "../../../engine/domain/cluster-state";
import type { Pod } from "../../../engine/domain/objects";
import { MINUTE } from "../../../engine/domain/settings";
import { bodyOf } from "../connection/answers";
import { KINDS } from "./kinds";
import { allInOrder } from "./lookup";
import type { Lookup } from "./lookup";
import { enforcesPodSecurity, podSecurityViolation } from "./pod-security";
import { limitRangeViolation, quotaViolation, withDefaults } from "./quotas";
import { admissionReferences } from "./references";
import type { Check } from "./references";
import { containersOf, copyOf, runningSpec } from "./replacement";
import type { PodSpec, Replacement } from "./replacement";
import { unavailableWebhooks } from "./webhooks";

const DEFAULTED_ANNOTATION = "kubernetes.io/limit-ranger";

function serverMinor(lookup: Lookup): Promise<number> {
  const read = async (): Promise<number> => {
    const { gitVersion } = bodyOf<VersionInfo>(
      await lookup.send({ path: "/version" }),
      "read the API server's version",
    );
    return Number(/^v?1\.(\d+)/.exec(gitVersion)?.[1] ?? Infinity);
  };
  return lookup.cached("version", read, MINUTE);
}

/** The running pod shows what mutating webhooks make of its template. */
function asMutated(lookup: Lookup, pod: Pod, replacement: Replacement): Promise<Replacement> {
  return replacement.from === "template" ? copyOf(lookup, pod) : Promise.resolve(replacement);
}

async function checkNamespace(lookup: Lookup, pod: Pod, replacement: Replacement): Check {
  const namespace = await lookup.find(KINDS.namespaces, undefined, pod.namespace);
  if (namespace?.terminating)
    return [{ code: "namespace-terminating", message: `namespace ${pod.namespace} is being terminated` }];
  if (!namespace || !enforcesPodSecurity(namespace.labels)) return [];
  // Exemptions are in the API server's own config. A pod that was admitted under these labels meets them or has one.
  if (pod.createdAt > namespace.enforcedSince && replacement.from !== "new-template") return [];
  const [mutated, minor] = await allInOrder([asMutated(lookup, pod, replacement), serverMinor(lookup)]);
  const message = podSecurityViolation(mutated, namespace.labels, minor);
  return message ? [{ code: "pod-security", message }] : [];
}

/** The defaults that a LimitRange once gave the running pod may have changed since, so the template's values count. */
async function beforeDefaults(lookup: Lookup, pod: Pod, replacement: Replacement): Promise<PodSpec> {
  const { metadata, spec } = await asMutated(lookup, pod, replacement);
  if (!metadata.annotations?.[DEFAULTED_ANNOTATION]) return spec;
  const declared = new Map(containersOf(replacement.spec).map((it) => [it.name, it]));
  return {
    ...spec,
    containers: spec.containers.map((it) => declared.get(it.name) ?? it),
    initContainers: spec.initContainers?.map((it) => declared.get(it.name) ?? it),
  };
}

export async function checkQuotas(lookup: Lookup, pod: Pod, replacement: Replacement): Check {
  const [quotas, ranges] = await allInOrder([
    lookup.list(KINDS.quotas, pod.namespace),
    lookup.list(KINDS.limitRanges, pod.namespace),
  ]);
  if (quotas.length + ranges.length === 0) return [];
  const spec = withDefaults(ranges, await beforeDefaults(lookup, pod, replacement));
  const message =
    limitRangeViolation(ranges, spec) ?? quotaViolation(quotas, spec, await runningSpec(lookup, pod));
  if (message) return [{ code: "quota-refuses", message }];
  const full = quotaViolation(quotas, spec);
  return full ? [{ code: "quota-refuses", message: full, onlyExtra: true }] : [];
}

export function readAdmission(
  lookup: Lookup,
  state: ClusterState,
  pod: Pod,
  replacement: Replacement,
): Check[] {
  return [
    checkNamespace(lookup, pod, replacement),
    ...admissionReferences(lookup, replacement),
    checkQuotas(lookup, pod, replacement),
    unavailableWebhooks(lookup, state, replacement),
  ];
}
