import type { Finding } from "../../../engine/domain/findings";
import type { PoolPlan } from "../../../engine/report/pool-plan";
import type { History } from "../../../engine/domain/progress";

export const OLD = { kubelet: "1.33.4", kubeProxy: "1.33.4", image: "node-a" };
export const NEW = { kubelet: "1.34.3", kubeProxy: "1.34.3", image: "node-a" };

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

export function finding(changes: Partial<Finding> = {}): Finding {
  return {
    code: "budget-never-met",
    severity: "blocker",
    message: "budget shop/db allows no disruption",
    fix: "raise its `maxUnavailable`",
    objects: ["PodDisruptionBudget/shop/db"],
    ...changes,
  };
}

export function samplePlan(changes: Partial<PoolPlan> = {}, nodes = 3, workloads = 2): PoolPlan {
  return {
    pool: "workers",
    verdict: "ready",
    change: "upgrade",
    strategy: "surge",
    from: { revision: "aaaa", tuple: OLD },
    to: { revision: "bbbb", tuple: NEW },
    size: { before: nodes, after: nodes, peak: nodes + 1 },
    maxSurge: 1,
    maxUnavailable: 0,
    nodes: times(nodes, (index) => ({
      name: `node-${index}`,
      zone: "a",
      reason: "outdated",
      pods: 4,
      drainStartSeconds: 60 + index * 90,
      doneSeconds: 90 + index * 90,
    })),
    remaining: [],
    workloads: times(workloads, (index) => ({
      workload: `Deployment/shop/web-${index}`,
      replicas: 6,
      podsMoved: 6,
      fewestReady: 5,
      budget: `shop/web-${index}`,
    })),
    pace: { kind: "budget", name: "shop/web-0" },
    seconds: nodes * 90,
    extraInstanceHours: nodes * 0.025,
    outcome: "complete",
    findings: [],
    ...changes,
  };
}

export function blockedPlan(changes: Partial<PoolPlan> = {}): PoolPlan {
  return samplePlan({ verdict: "blocked", seconds: undefined, findings: [finding()], ...changes });
}

export function sampleHistory(changes: Partial<History> = {}): History {
  return {
    pool: "workers",
    from: OLD,
    to: NEW,
    revision: "bbbb",
    startedAt: Date.UTC(2026, 0, 2, 3, 4, 5),
    durationMs: 100_000,
    result: "complete",
    peakInstances: 2,
    podsEvicted: 4,
    nodes: [
      {
        name: "old-1",
        zone: "a",
        reason: "outdated",
        steps: [
          [0, "queued"],
          [50_000, "draining"],
          [75_000, "terminating"],
          [90_000, "gone"],
        ],
      },
      {
        name: "new-1",
        zone: "a",
        steps: [
          [0, "launching"],
          [40_000, "proving"],
          [50_000, "current"],
        ],
      },
    ],
    workloads: [
      {
        workload: "Deployment/shop/web",
        replicas: 4,
        floor: 3,
        budget: "shop/web",
        evicted: 4,
        fewestReady: 3,
        ready: [
          [0, 4],
          [50_000, 3],
          [75_000, 4],
        ],
      },
    ],
    waitedMs: { boot: 50_000, budget: 25_000 },
    budgetWaitedMs: { "shop/web": 25_000 },
    ...changes,
  };
}
