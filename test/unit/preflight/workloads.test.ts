import { selectorOf } from "../../../engine/domain/matching";
import { UserError } from "../../../engine/domain/errors";
import {
  CLUSTER_API_DRAIN_LABEL,
  DO_NOT_DISRUPT,
  SAFE_TO_EVICT,
  SAFE_TO_EVICT_VOLUMES,
} from "../../../engine/domain/marks";
import { NOW, table, type AppCase, type Case } from "./support";

const app = (given: AppCase, more: Case = {}): Case => ({ apps: [given], ...more });
const resuming: Case = {
  journal: {
    run: {
      revision: "new",
      startedAt: NOW,
      displaced: { "Deployment/shop/web": { node: "n1", tolerated: 0, pods: 2 } },
    },
  },
};

describe("preflight: budgets", () => {
  const NEVER = ["blocker budget-never-met"];
  const lone = (budget: object, more: AppCase = {}): AppCase => ({ on: ["n1"], budgets: [budget], ...more });
  const scaleUp: Case = { settings: { singleReplica: "scale-up" } };
  const LONE_NEVER = [...NEVER, "warning single-replica"];
  const firstMoves: Case = { nodes: [{ fate: "stays" }, {}, {}] };

  table([
    ["passes a budget with room", app({}), []],
    [
      "names a budget that can never be met, its workload and the fix",
      app(lone({ minAvailable: 1 })),
      LONE_NEVER,
      /PodDisruptionBudget shop\/web-pdb \(minAvailable 1\) keeps 1 of the 1 pod of Deployment shop\/web/,
      /singleReplica to scale-up/,
    ],
    ...[
      { maxUnavailable: 0 },
      { maxUnavailable: "0%" },
      { minAvailable: "100%" },
      { minAvailable: "51%" },
      { minAvailable: 3 },
    ].map((budget): [string, Case, string[]] => [
      `finds no room in ${JSON.stringify(budget)}`,
      app({ budgets: [budget] }),
      NEVER,
    ]),
    ["rounds a percentage of unavailable pods up", app({ budgets: [{ maxUnavailable: "1%" }] }), []],
    [
      "reads an empty selector as the whole namespace",
      app({ budgets: [{ selector: [], maxUnavailable: 0 }] }),
      NEVER,
    ],
    [
      "reads no selector as no pod",
      app({ budgets: [{ selector: undefined, maxUnavailable: 0 }] }),
      ["warning no-budget"],
    ],
    [
      "counts a replica that is being recreated",
      app({ replicas: 3, budgets: [{ minAvailable: 2 }] }),
      ["warning budget-exhausted"],
    ],
    [
      "knows that a Job has no replica count",
      app({ kind: "Job" }),
      ["warning budget-never-met", "warning running-jobs"],
      /needs a replica count/,
    ],
    ["lets scale-up meet the budget", app(lone({ minAvailable: 1 }), scaleUp), []],
    [
      "knows that a raised count cannot meet maxUnavailable 0",
      app(lone({ maxUnavailable: 0 }, { owner: { maxSurge: 0 } }), scaleUp),
      NEVER,
    ],
    [
      "knows that a StatefulSet is not scaled up",
      app(lone({ minAvailable: 1 }, { kind: "StatefulSet" }), scaleUp),
      LONE_NEVER,
    ],
    [
      "knows that an autoscaler can forbid a second replica",
      app(lone({ minAvailable: 1 }, { maxReplicas: 1, owner: { maxSurge: 0 } }), scaleUp),
      LONE_NEVER,
    ],
    [
      "knows that a second replica cannot share a disk",
      app(lone({ minAvailable: 1 }, { volume: "zonal" }), scaleUp),
      LONE_NEVER,
    ],
    ["ignores a budget whose pods stay", app(lone({ minAvailable: 1 }), firstMoves), []],
    ["ignores a budget over a DaemonSet", app({ kind: "DaemonSet", budgets: [{ maxUnavailable: 0 }] }), []],
    [
      "ignores budgets over pods that have not started",
      app({ pod: { phase: "Pending", ready: false }, budgets: [{ maxUnavailable: 0 }, {}] }),
      [],
    ],
    [
      "names both budgets of a pod",
      app({ budgets: [{ maxUnavailable: 1 }, { minAvailable: 1 }] }),
      ["blocker budget-overlap"],
      /shop\/web-0 is under shop\/web-pdb and shop\/web-pdb1/,
    ],
    [
      "tells an unhealthy app from a tight budget",
      app({ unready: 2 }),
      ["blocker unhealthy-pods"],
      /AlwaysAllow/,
    ],
    [
      "lets unhealthy pods go under AlwaysAllow",
      app({ unready: 2, budgets: [{ maxUnavailable: 1, evictsUnhealthy: true }] }),
      [],
    ],
    ["lets unhealthy pods go by opt-in", app({ unready: 2 }, { settings: { unhealthyPods: "delete" } }), []],
    [
      "lets an unhealthy pod go while its budget is met",
      app({ unready: 1 }, { nodes: [{}, { fate: "stays" }] }),
      [],
    ],
    [
      "gives replicas that an interrupted run moved time to start",
      app({ unready: 2 }, resuming),
      ["warning unhealthy-pods"],
    ],
    [
      "warns of a budget used up by a replica that is starting",
      app({ unready: 1 }, firstMoves),
      ["warning budget-exhausted"],
    ],
    [
      "blocks on a budget used up by a replica that crashes and stays",
      app({ unready: 1, pod: { problem: "CrashLoopBackOff" } }, firstMoves),
      ["blocker budget-exhausted"],
      /pod shop\/web-0 failing \(CrashLoopBackOff\)/,
    ],
    [
      "warns of a workload with no budget",
      app({ budgets: [] }),
      ["warning no-budget"],
      /Deployment shop\/web/,
    ],
    ["warns of a lone replica", app({ on: ["n1"] }), ["warning single-replica"]],
  ]);
});

describe("preflight: kinds of pod", () => {
  const bare = (pod: AppCase["pod"] = {}): AppCase => ({ kind: "Pod", on: ["n3"], budgets: [], pod });
  const scratch = (annotations = {}): AppCase => ({ pod: { emptyDirs: ["cache"], annotations } });
  const local: AppCase = { kind: "StatefulSet", volume: "local" };

  table([
    [
      "blocks on a bare pod",
      app(bare()),
      ["blocker unmanaged-pods"],
      /pod shop\/web-0/,
      /unmanagedPods to delete/,
    ],
    [
      "still lists bare pods that may be deleted",
      app(bare(), { settings: { unmanagedPods: "delete" } }),
      ["warning unmanaged-pods"],
    ],
    [
      "blocks on a pod whose DaemonSet is gone",
      app(bare({ workload: "DaemonSet/shop/gone", ready: false })),
      ["blocker unmanaged-pods"],
    ],
    ["accepts a controller of any kind", app({ kind: "Cluster.postgresql.cnpg.io" }), []],
    ["takes safe-to-evict as consent", app(bare({ annotations: { [SAFE_TO_EVICT]: "true" } })), []],
    ["passes over a mirror pod", app(bare({ mirror: true })), []],
    ["passes over a finished pod", app(bare({ phase: "Succeeded" })), []],
    ["passes over a pod that is leaving anyway", app(bare({ deletionAt: NOW })), []],
    [
      "lists pods that lose scratch data",
      app(scratch()),
      ["warning scratch-volumes"],
      /Deployment shop\/web \(cache\)/,
    ],
    [
      "blocks on scratch data if told to",
      app(scratch(), { settings: { emptyDir: "block" } }),
      ["blocker empty-dir"],
    ],
    [
      "takes consent for a named volume",
      app(scratch({ [SAFE_TO_EVICT_VOLUMES]: "cache" }), { settings: { emptyDir: "block" } }),
      [],
    ],
    [
      "blocks on a node-local volume, naming the claim",
      app(local),
      ["blocker local-volumes"],
      /claims shop\/data-web-0/,
    ],
    [
      "still lists local volumes that may be lost",
      app(local, { settings: { localVolumes: "delete" } }),
      ["warning local-volumes"],
    ],
    ["keeps local volumes in place", app(local, { settings: { strategy: "in-place" } }), []],
    [
      "does not keep them where an in-place pool shrinks",
      app(local, { settings: { strategy: "in-place" }, nodes: [{ fate: "surplus" }, {}] }),
      ["blocker local-volumes"],
    ],
    [
      "reports every problem of one pod",
      app({ ...bare({ emptyDirs: ["data"] }), volume: "local" }),
      ["blocker unmanaged-pods", "blocker local-volumes", "warning empty-dir"],
    ],
    [
      "warns of a grace period past the drain timeout",
      app({ pod: { gracePeriodSeconds: 3600 } }),
      ["warning long-grace-period"],
      /1h.*30m/,
    ],
    ["accepts a grace period within it", app({ pod: { gracePeriodSeconds: 1800 } }), []],
    [
      "blocks on Karpenter's mark",
      app({ pod: { annotations: { [DO_NOT_DISRUPT]: "true" } } }),
      ["blocker do-not-disrupt"],
    ],
    [
      "blocks on the autoscaler's mark",
      app({ pod: { annotations: { [SAFE_TO_EVICT]: "false" } } }),
      ["blocker do-not-disrupt"],
    ],
    [
      "blocks on Cluster API's mark",
      app({ pod: { labels: { [CLUSTER_API_DRAIN_LABEL]: "wait-completed" } } }),
      ["blocker do-not-disrupt"],
    ],
    ["passes over a mark that has run out", app({ pod: { annotations: { [DO_NOT_DISRUPT]: "10m" } } }), []],
    ["warns of running Jobs", app({ kind: "Job", budgets: [] }), ["warning running-jobs"]],
    [
      "warns of pods that tolerate the cordon",
      app({ tolerations: [{ operator: "Exists" }] }),
      ["warning tolerates-cordon"],
    ],
    ["expects that of a DaemonSet", app({ kind: "DaemonSet", tolerations: [{ operator: "Exists" }] }), []],
  ]);
});

describe("preflight: webhooks", () => {
  const webhook = { name: "policy.example.com", namespace: "shop", backends: selectorOf({ app: "web" }) };
  const cluster = { failClosedWebhooks: async () => [webhook] };
  const forbidden = { failClosedWebhooks: () => Promise.reject(new UserError("forbidden")) };

  table([
    [
      "warns of a lone backend that moves",
      app({ on: ["n1"] }, { cluster }),
      ["warning webhook-single-backend", "warning single-replica"],
      /policy.example.com/,
    ],
    ["passes two backends", app({}, { cluster }), []],
    [
      "passes a lone backend that stays",
      { apps: [{ on: ["n1"] }, { name: "api", on: ["n2", "n2"] }], nodes: [{ fate: "stays" }, {}], cluster },
      [],
    ],
    [
      "passes a lone backend that is scaled up first",
      app({ on: ["n1"] }, { cluster, settings: { singleReplica: "scale-up" } }),
      [],
    ],
    ["says when it may not look", app({}, { cluster: forbidden }), ["warning webhooks-unchecked"]],
  ]);
});
