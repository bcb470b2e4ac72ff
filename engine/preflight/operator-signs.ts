// Tells a budget that an operator keeps shut, and acts behind, from one that nobody will ever meet.
import type { ClusterState } from "../domain/cluster-state";
import { NAMESPACE_NAME_LABEL } from "../domain/marks";
import { matches } from "../domain/matching";
import type { Budget, Pod, Requirement } from "../domain/objects";
import { isJobPod } from "../pods/classify";
import { hasOperator, isVirtualMachine, servesUntilStopped, standbysOf } from "../pods/operators";
import type { EvictionWebhook } from "../ports/eviction-webhook";
import { workloadName } from "./phrases";

const LEADING_ROLE = /^(primary|master|leader)$/i;

function namesNamespace({ key }: Requirement): boolean {
  return key === NAMESPACE_NAME_LABEL;
}

/** Namespaces are not read, so any label but their name is taken to match. */
export function seesEvictionsIn({ namespaces = [] }: EvictionWebhook, namespace: string): boolean {
  return matches(namespaces.filter(namesNamespace), { [NAMESPACE_NAME_LABEL]: namespace });
}

function isOnlyForSomeNamespaces({ namespaces = [] }: EvictionWebhook): boolean {
  return namespaces.some((it) => namesNamespace(it) && it.operator === "In");
}

/** Live migration needs volumes that two nodes can attach at once. */
export function cannotMigrate(pod: Pod, state: ClusterState): boolean {
  return isVirtualMachine(pod) && state.volumesOf(pod).some(({ shared }) => !shared);
}

/** Finds, in words, the sign that an operator will move a pod whose budget allows no eviction. */
export class OperatorSigns {
  private knownToHaveMachines?: boolean;
  private budgetsByOwner?: Map<string | undefined, number>;

  constructor(
    private readonly state: ClusterState,
    private readonly webhooks: readonly EvictionWebhook[],
  ) {}

  /** `selected`: how many pods the budget has. */
  of(pod: Pod, budget: Budget, selected: number): string | undefined {
    if (cannotMigrate(pod, this.state)) return undefined;
    const controller = hasOperator(pod) ? "its controller is a custom resource" : undefined;
    if (servesUntilStopped(pod)) return controller;
    if (!isJobPod(pod) && standbysOf(pod, budget, this.state).length > 0)
      return "it guards a role that another replica can take";
    const leads = budget.selector?.some(({ values = [] }) => values.some((it) => LEADING_ROLE.test(it)));
    // A primary with nobody to hand over to stays where it is.
    if (leads && selected === 1) return undefined;
    const webhook = this.webhooks.find((it) => this.mayActOn(it, pod, budget));
    if (webhook) return `webhook ${webhook.name} sees its evictions`;
    if (isJobPod(pod)) return undefined;
    // Many operators give a lone replica a budget, and never move it.
    const hasPeers = budget.owner !== undefined && (selected > 1 || this.budgetsOf(budget.owner) > 1);
    return controller ?? (hasPeers ? `${workloadName(budget.owner ?? "")} owns it` : undefined);
  }

  /** KubeVirt's webhook sees every eviction in the cluster, and does nothing for a plain Deployment or StatefulSet. */
  private mayActOn(webhook: EvictionWebhook, pod: Pod, { owner }: Budget): boolean {
    if (!seesEvictionsIn(webhook, pod.namespace)) return false;
    if (hasOperator(pod) || owner !== undefined || isOnlyForSomeNamespaces(webhook)) return true;
    return (pod.workload?.startsWith("StatefulSet/") ?? false) && !this.hasMachines();
  }

  /** Pods that look like virtual machines explain why a webhook is there. */
  private hasMachines(): boolean {
    const { podsByWorkload } = this.state;
    const isMachine = (pod: Pod): boolean =>
      hasOperator(pod) && !!pod.runsOnce && this.state.budgetKeysOf(pod).length > 0;
    return (this.knownToHaveMachines ??= [...podsByWorkload.keys()].some((key) =>
      podsByWorkload.some(key, isMachine),
    ));
  }

  private budgetsOf(owner: string): number {
    if (!this.budgetsByOwner) {
      this.budgetsByOwner = new Map();
      for (const it of this.state.budgets.values())
        this.budgetsByOwner.set(it.owner, (this.budgetsByOwner.get(it.owner) ?? 0) + 1);
    }
    return this.budgetsByOwner.get(owner) ?? 0;
  }
}
