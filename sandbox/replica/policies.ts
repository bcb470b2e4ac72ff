// What governs a replica's workloads: budgets, autoscalers, and the selectors that rule out a handover.
import { qualifiedName } from "../../engine/domain/objects";
import type { Budget, HashUser } from "../../engine/domain/objects";
import { partsOf } from "./owners";
import type { CustomOwners } from "./owners";
import { labelSelectorOf } from "./placement";
import type { Source } from "./source";
import type { Manifest } from "./writer";

/** With no operator to open it, a budget would end the rehearsal at the first node with such a pod. */
export function budgetsToBuild({ state, behindOperators, omissions }: Source): Budget[] {
  return [...state.budgets.values()].filter((budget) => {
    const name = `PodDisruptionBudget/${qualifiedName(budget)}`;
    if (behindOperators.has(name)) omissions.add("operatorBudgets", name);
    return !behindOperators.has(name);
  });
}

export function budgetManifest(budget: Budget, owners: CustomOwners): Manifest {
  const { namespace, name, owner, minAvailable, maxUnavailable } = budget;
  return {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { namespace, name, ownerReferences: owner && [owners.referenceTo(owner)] },
    spec: {
      ...{ minAvailable, maxUnavailable, selector: labelSelectorOf(budget.selector) },
      unhealthyPodEvictionPolicy: budget.evictsUnhealthy ? "AlwaysAllow" : undefined,
    },
  };
}

/** With no metrics, each only keeps its workload within its bounds. */
export function autoscalerManifests({ state, omissions }: Source): Manifest[] {
  return [...state.autoscalers.values()].flatMap(
    ({ namespace, name, workload, minReplicas, maxReplicas }) => {
      omissions.add("metrics", `HorizontalPodAutoscaler/${namespace}/${name}`);
      const target = state.workloads.get(workload);
      if (!target?.replicas) return [];
      const spec = {
        scaleTargetRef: { apiVersion: "apps/v1", kind: target.kind, name: target.name },
        minReplicas: Math.min(minReplicas, target.replicas),
        maxReplicas: Math.max(maxReplicas, target.replicas),
      };
      return {
        apiVersion: "autoscaling/v2",
        kind: "HorizontalPodAutoscaler",
        metadata: { namespace, name },
        spec,
      };
    },
  );
}

export function hashUserManifest({ object, selectors }: HashUser): Manifest {
  const { kind, namespace, name } = partsOf(object);
  const metadata = { namespace, name };
  if (kind === "Service") {
    const labels = selectors[0]?.selector.map(({ key, values = [] }) => [key, values[0]]) ?? [];
    return {
      apiVersion: "v1",
      kind,
      metadata,
      spec: { clusterIP: "None", selector: Object.fromEntries(labels) },
    };
  }
  const from = selectors.map((it) => ({
    podSelector: labelSelectorOf(it.selector),
    namespaceSelector: it.namespace === undefined ? {} : undefined,
  }));
  const spec = { podSelector: {}, ingress: [{ from }] };
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec };
}
