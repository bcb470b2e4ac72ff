import { DRAINING, HOSTNAME_LABEL, POOL_LABEL, SCALED_UP, UPGRADE_CHECK_LABEL, UPGRADE_LABEL } from "./marks";
import { matches } from "./matching";
import { qualifiedName, workloadKey } from "./objects";
import type * as k8s from "./objects";
import { Memo } from "./memo";
import { Table } from "./table";

/** What is known of a cluster. The Kubernetes driver fills it from watches, the model from its own rules. */
export class ClusterState {
  readonly nodes = new Table<k8s.Node>((node) => node.name);
  readonly pods = new Table<k8s.Pod>((pod) => pod.uid);
  readonly budgets = new Table<k8s.Budget>(qualifiedName);
  readonly workloads = new Table<k8s.Workload>((it) => workloadKey(it.kind, it.namespace, it.name));
  readonly daemonSets = new Table<k8s.DaemonSet>((it) => workloadKey("DaemonSet", it.namespace, it.name));
  readonly autoscalers = new Table<k8s.Autoscaler>(qualifiedName);
  readonly claims = new Table<k8s.Claim>(qualifiedName);
  readonly volumes = new Table<k8s.Volume>((volume) => volume.name);
  readonly attachments = new Table<k8s.Attachment>((attachment) => attachment.name);
  readonly hashUsers = new Table<k8s.HashUser>(({ object }) => object);
  readonly records = new Table<k8s.StoredRecord>((record) => record.name);

  readonly podsByNode = this.pods.index((pod) => pod.node);
  /** The pods that tell how a node itself is doing: of DaemonSets, static, or upgrading it. */
  readonly agentsByNode = this.pods.index(({ node, mirror, workload, labels }) =>
    mirror || workload?.startsWith("DaemonSet/") || UPGRADE_LABEL in labels || UPGRADE_CHECK_LABEL in labels
      ? node
      : undefined,
  );
  readonly podsByWorkload = this.pods.index((pod) => pod.workload);
  /** Pods that their controller counts as replicas, and that are not Ready. */
  readonly unreadyPodsByWorkload = this.pods.index(({ workload, ready, deletionAt, phase }) =>
    ready || deletionAt !== undefined || phase === "Succeeded" || phase === "Failed" ? undefined : workload,
  );
  /** The pods that one with the default priority may preempt. */
  readonly podsByNegativePriority = this.pods.index(({ placement: { priority = 0 } }) =>
    priority < 0 ? String(priority) : undefined,
  );
  /** By node: the pods that keep others off more nodes than their own. */
  readonly widelyRepellingPods = this.pods.index(({ node, placement }) =>
    placement.antiAffinity.some(({ topologyKey }) => topologyKey !== HOSTNAME_LABEL) ? node : undefined,
  );
  readonly attachmentsByNode = this.attachments.index((attachment) => attachment.node);
  readonly autoscalersByWorkload = this.autoscalers.index((autoscaler) => autoscaler.workload);

  // Our own marks, by the pool that they name.
  readonly nodesByPool = this.nodes.index((node) => node.labels[POOL_LABEL]);
  readonly loosePodsByPool = this.pods.index(({ handover, deletionAt }) =>
    deletionAt === undefined ? handover?.pool : undefined,
  );
  readonly workloadsByRaiser = this.workloads.index(({ annotations }) => annotations[SCALED_UP]);
  readonly autoscalersByRaiser = this.autoscalers.index(({ annotations }) => annotations[SCALED_UP]);
  private readonly nodesByDraining = this.nodes.index((node) => String(DRAINING in node.annotations));
  private readonly nodesByReadiness = this.nodes.index(({ health }) =>
    health === "ready" ? undefined : "down",
  );

  private readonly budgetsByRoom = this.budgets.index(({ disruptionsAllowed }) =>
    disruptionsAllowed === 0 ? "none" : undefined,
  );

  // A budget is filed under one label that it requires, so a pod is compared with few budgets.
  private readonly budgetsByLabel = this.budgets.index(({ namespace, selector }) => {
    if (!selector) return undefined;
    const exact = selector.find(({ operator, values }) => operator === "In" && values?.length === 1);
    return exact ? `${namespace} ${exact.key}=${exact.values?.[0]}` : namespace;
  });
  private budgetKeys = new WeakMap<k8s.Labels, { namespace: string; keys: string[] }>();

  /** Why the nodes' `allocatable` says nothing of how many volumes they can attach. */
  volumeLimitsUnread?: string;
  /** The kinds of `hashUsers` that may not be listed: `services`. */
  hashUsersUnread: readonly string[] = [];
  /** Budgets may not be listed, so a pod that seems to have none may have one. Only a capture can do without them. */
  budgetsUnread = false;
  /** ResourceSlices may not be followed, so a new node's `allocatable` lacks its DRA devices. */
  devicesForbidden = false;

  /** Results that were worked out from this state. */
  readonly memo = new Memo();
  /** Rises when a budget selects other pods, or a DaemonSet other nodes; not when only their status changes. */
  selectorGeneration = 0;

  constructor() {
    this.daemonSets.subscribe((before, after) => {
      if (JSON.stringify(before?.placement) !== JSON.stringify(after?.placement)) this.selectorGeneration++;
    });
    this.budgets.subscribe((before, after) => {
      const sameSelector =
        before?.selector === after?.selector ||
        JSON.stringify(before?.selector) === JSON.stringify(after?.selector);
      if (sameSelector) return;
      this.budgetKeys = new WeakMap();
      this.selectorGeneration++;
    });
  }

  /** Rises with every change. */
  get generation(): number {
    return this.tables().reduce((sum, { generation }) => sum + generation, 0);
  }

  /** Rises when a volume or a claim changes. */
  get storageGeneration(): number {
    return this.volumes.generation + this.claims.generation;
  }

  get unreadyNodes(): readonly k8s.Node[] {
    return this.nodesByReadiness.get("down");
  }

  /** Of every pool. */
  get drainingNodes(): readonly k8s.Node[] {
    return this.nodesByDraining.get("true");
  }

  /** Those that allow no disruption at present. */
  get closedBudgets(): readonly k8s.Budget[] {
    return this.budgetsByRoom.get("none");
  }

  /** The `qualifiedName` of each budget that selects the pod. */
  budgetKeysOf({ namespace, labels }: Pick<k8s.Pod, "namespace" | "labels">): readonly string[] {
    const known = this.budgetKeys.get(labels);
    if (known?.namespace === namespace) return known.keys;
    const keys = [namespace, ...Object.entries(labels).map(([key, value]) => `${namespace} ${key}=${value}`)]
      .flatMap((filedUnder) => this.budgetsByLabel.get(filedUnder))
      .filter(({ selector }) => selector && matches(selector, labels))
      .map(qualifiedName);
    this.budgetKeys.set(labels, { namespace, keys });
    return keys;
  }

  budgetsOf(pod: Pick<k8s.Pod, "namespace" | "labels">): k8s.Budget[] {
    return this.budgetKeysOf(pod)
      .map((key) => this.budgets.get(key))
      .filter((budget) => budget !== undefined);
  }

  volumesOf({ namespace, claims }: k8s.Pod): k8s.Volume[] {
    return claims.flatMap((name) => {
      const claim = this.claims.get(qualifiedName({ namespace, name }));
      const volume = this.volumes.get(claim?.volume ?? "");
      // The next pod gets a new one wherever it lands, so this one ties it to nothing.
      if (volume && claim?.ephemeral) return { ...volume, local: false, nodeTerms: undefined };
      return volume ?? [];
    });
  }

  /** Calls the listener after any change; returns a function that ends the subscription. */
  subscribe(listener: () => void): () => void {
    const endings = this.tables().map((table) => table.subscribe(listener));
    return () => endings.forEach((end) => end());
  }

  private tables(): Table<unknown>[] {
    return Object.values(this).filter((field): field is Table<unknown> => field instanceof Table);
  }
}
