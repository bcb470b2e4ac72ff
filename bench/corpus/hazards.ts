// Workloads that make a rollout stall or do harm, if it moves them.
import { Namespace, SAFE_TO_EVICT, priorityClass } from "./manifests";
import type { Surroundings, System } from "./system";

export interface HazardSite extends Surroundings {
  /** A pool that the change touches, and its nodes before the change. */
  readonly pool: string;
  readonly nodes: number;
  /** The node label that names it. */
  readonly poolLabel: string;
}

export type Hazard = (site: HazardSite) => System;

const USUAL = { start: 12, stop: 3 };

export const closedBudget: Hazard = ({ random, apps }) => {
  const ns = new Namespace("legacy", apps);
  const [replicas, limit] = random.pick([
    [1, { minAvailable: 1 }],
    [2, { maxUnavailable: 0 }],
    [3, { minAvailable: "90%" }],
  ]);
  const kind = random.pick(["deployment", "statefulSet"]);
  const workload = ns[kind]("monolith", replicas, { ...USUAL, container: {} });
  return { manifests: [ns.itself(), workload, ns.budget("monolith", limit)] };
};

export const overlappingBudgets: Hazard = ({ apps }) => {
  const ns = new Namespace("overlap", apps);
  const budgets = [ns.budget("api", { maxUnavailable: 1 }), ns.budget("everything", { minAvailable: 1 }, {})];
  return { manifests: [ns.itself(), ns.deployment("api", 3, USUAL), ...budgets] };
};

/** Autoscalers are often installed with such a mark, so as not to remove their own node. */
export const markedPod: Hazard = ({ random, apps }) => {
  const ns = new Namespace("marked", apps);
  const [app, key, value] = random.pick([
    ["notebook", "karpenter.sh/do-not-disrupt", "true"],
    ["scaler", SAFE_TO_EVICT, "false"],
  ]);
  return { manifests: [ns.itself(), ns.deployment(app, 1, { ...USUAL, annotations: { [key]: value } })] };
};

export const handLabel: Hazard = ({ random, pool, poolLabel }) => {
  const nodeSelector = { [random.pick(["disk", "example.com/disk"])]: "fast" };
  const ns = new Namespace("indexing", {
    nodeSelector,
    tolerations: [{ key: "platform", operator: "Exists" }],
  });
  return {
    manifests: [ns.itself(), ns.deployment("indexer", 2, USUAL)],
    async prepare(api) {
      const nodes = [...api.state.nodes.values()].filter(({ labels }) => labels[poolLabel] === pool);
      for (const { name } of nodes) await api.labelNode(name, nodeSelector);
    },
  };
};

export const deletedServiceAccount: Hazard = ({ apps }) => {
  const ns = new Namespace("exports", apps);
  const account = ns.serviceAccount("uploader");
  const uploader = ns.deployment("uploader", 2, { ...USUAL, spec: { serviceAccountName: "uploader" } });
  return { manifests: [ns.itself(), account, uploader], operate: (api) => api.delete(account) };
};

export const stricterPodSecurity: Hazard = ({ apps }) => {
  const ns = new Namespace("builds", apps);
  const spec = { volumes: [{ name: "cache", hostPath: { path: "/var/cache/builds" } }] };
  return {
    manifests: [ns.itself(), ns.deployment("builder", 2, { ...USUAL, spec })],
    operate: (api) => api.apply(ns.itself({ "pod-security.kubernetes.io/enforce": "baseline" })),
  };
};

/** With no surge, the urgent pod finds room only by preempting the others, if at all. */
export const tightWithPriorities: Hazard = ({ random, pool, poolLabel, nodes }) => {
  const ns = new Namespace("tight", { nodeSelector: { [poolLabel]: pool } });
  const spec = { priorityClassName: "urgent" };
  return {
    manifests: [
      ns.itself(),
      priorityClass("urgent", 1000),
      ns.deployment("urgent", 1, { ...USUAL, cpu: 2400, spec }),
      ns.deployment("filler", random.integer(2, 3) * (nodes - 1), { ...USUAL, cpu: 900 }),
      ns.budget("filler", { maxUnavailable: 1 }),
    ],
  };
};

export const selectorForRemovedPool: Hazard = ({ pool, poolLabel }) => {
  const ns = new Namespace("pinned", { nodeSelector: { [poolLabel]: pool } });
  return { manifests: [ns.itself(), ns.deployment("pinned", 2, USUAL)] };
};

/** The change halves the machines, to two cores. The lighter of these still fits. */
export const smallerMachines: Hazard = ({ random, pool, poolLabel }) => {
  const ns = new Namespace("rendering", { nodeSelector: { [poolLabel]: pool } });
  const cpu = random.pick([1200, 2500]);
  return { manifests: [ns.itself(), ns.deployment("renderer", 1, { ...USUAL, cpu })] };
};
