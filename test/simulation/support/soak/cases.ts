// Random stacks, and what happens to them. Most are small, since a soak's time goes on its nodes.
import * as fc from "fast-check";
import { MINUTE, SECOND } from "../../../../engine/domain/settings";
import type { RolloutSettings } from "../../../../engine/domain/settings";
import type { Method } from "../calls";
import { between, fields, leastPerZone, rarely, seconds, workload } from "../random-cases";
import type { PoolScenario, Scenario, WorkloadScenario } from "../scenario";

const NAMES = ["one", "two", "three", "four"];
const MOST_NODES = 40;
export const ZONES = ["a", "b", "c", "d"];

const oneOf = <T extends string>(...names: T[]) => fc.constantFrom(...names);
const flag = (oneIn: number) => rarely(fc.constant(true as const), oneIn);
/** Picks one of the pools, nodes or workloads that there are at the time. */
const pick = between(0, 59);

function weighted<T>(...choices: [weight: number, fc.Arbitrary<T>][]): fc.Arbitrary<T> {
  return fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
}

const hook = seconds(30, 300).map((timeoutMs) => ({ command: ["true"], timeoutMs }));

const tuned = fields<Partial<RolloutSettings>>({
  strategy: oneOf("surge", "surge", "blue-green", "in-place"),
  maxSurge: fc.constantFrom(1, 2, 3, "10%", "50%", 0),
  maxUnavailable: fc.constantFrom(1, 2, "34%"),
  joinTimeoutMs: seconds(300),
  drainTimeoutMs: seconds(600),
  recoveryTimeoutMs: rarely(seconds(240), 2),
  jobWaitMs: seconds(0, 120),
  repairAfterMs: rarely(seconds(150)),
  repairMaxUnhealthy: rarely(fc.constant("100%"), 2),
  soakMs: rarely(seconds(60, 240)),
  loadBalancerDelayMs: rarely(seconds(20), 8),
  onFailure: rarely(oneOf("rollback"), 2),
  onNoCapacity: rarely(oneOf("drain-first")),
  singleReplica: rarely(oneOf("scale-up")),
  podMoves: rarely(oneOf("handover")),
  unhealthyPods: rarely(oneOf("delete"), 8),
  waves: flag(6),
  oneZoneAtATime: flag(6),
  hooks: rarely(
    fields({ afterJoin: rarely(hook, 2), beforeDrain: rarely(hook, 2), beforeTerminate: rarely(hook, 3) }),
    2,
  ),
});

/** Half of all pools set nothing of their own. */
const settings = weighted<Partial<RolloutSettings>>(
  [11, fc.constant({})],
  [1, fc.constant({ onFailure: "rollback" })],
  [1, fc.constant({ strategy: "blue-green" })],
  [1, fc.constant({ strategy: "in-place", maxUnavailable: 1 })],
  [8, tuned],
);

const pool = fields({
  size: weighted([60, between(1, 4)], [8, between(5, 8)], [2, between(11, 16)], [1, between(17, MOST_NODES)]),
  zones: fc.constantFrom(1, 1, 2, 2, 3),
  sizing: oneOf("fixed", "fixed", "fixed", "range", "range", "adopted"),
  image: oneOf("a", "a", "x"),
  unbounded: flag(4),
  balancer: rarely(fc.constant({ admitMs: 15 * SECOND, drainMs: 30 * SECOND }), 8),
  settings,
}).map(({ sizing, zones, ...rest }): PoolScenario & { size: number } => {
  const adopted = sizing === "adopted" && rest.settings.strategy !== "in-place";
  const count = Math.min(zones, rest.size);
  const least = count * leastPerZone(rest.settings);
  const size = Math.max(least, rest.size);
  return {
    ...rest,
    size,
    zones: ZONES.slice(0, count),
    ...(adopted && { adopted, namesTemplate: zones > 1 }),
    ...(sizing === "range" && { range: { min: least, max: size + 6 } }),
  };
});

const CONTROL_PLANE = {
  role: "control-plane",
  size: 3,
  taints: [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }],
} satisfies PoolScenario;

const DEDICATED = { key: "dedicated", effect: "NoSchedule" } as const;

const podMoves = oneOf("handover", "evict").map((it) => ({ "noderoll/pod-moves": it }));

/** What only a Deployment has. */
const deployment = fields({
  maxSurge: rarely(fc.constantFrom(0, 1, 3, "100%"), 3),
  recreates: flag(10),
  minReadySeconds: rarely(fc.constantFrom(5, 30), 5),
  annotations: rarely(podMoves, 8),
  pod: rarely(fields({ annotations: podMoves }), 10),
  replicas: rarely(fc.constant(1), 6),
  volume: rarely(oneOf("zonal", "shared"), 10),
  zoneApart: flag(10),
});

const placed = fields({ workload, deployment, pool: rarely(pick, 3), apart: flag(8), local: flag(3) });

/** `zones` is how many it can run in. */
function deploymentOf({ workload: base, deployment: drawn }: ValueOf<typeof placed>, zones: number) {
  const { zoneApart, volume, replicas: fewer, ...own } = drawn;
  const replicas = Math.min(fewer ?? Infinity, zoneApart ? zones : Infinity, base.replicas!);
  const isLone = replicas === 1;
  return {
    ...base,
    ...own,
    replicas,
    ...(base.budget && "minAvailable" in base.budget && { budget: { minAvailable: replicas - 1 } }),
    ...(base.autoscaler && { autoscaler: { minReplicas: replicas, maxReplicas: replicas + 3 } }),
    ...(zoneApart && { apart: "zone" as const }),
    ...(isLone && volume && { volume }),
  };
}

function workloadOf(drawn: ValueOf<typeof placed>, name: string, pools: PoolScenario[]): WorkloadScenario {
  const { workload: base, pool: index, apart, local } = drawn;
  const workers = pools.filter(({ taints, absent }) => !taints && !absent);
  const inPlace = workers.find((it) => it.settings?.strategy === "in-place");
  const pinTo = (it: PoolScenario) => ({ nodeSelector: { team: it.name! } });
  // Anywhere but in place, a local volume blocks every upgrade.
  if (local && (inPlace || (apart && base.kind === "StatefulSet")))
    return { name, kind: "StatefulSet", replicas: 1, volume: "local", ...(inPlace && pinTo(inPlace)) };
  if (base.kind === "DaemonSet") return { name, ...base };
  const home = index === undefined ? undefined : workers[index % workers.length];
  const pinned = home && pinTo(home);
  if (base.kind !== "Deployment") return { name, ...base, ...pinned };
  const homes = home ? [home] : workers;
  const room = homes.reduce((sum, { size = 0 }) => sum + size, 0);
  const own = deploymentOf(drawn, Math.max(1, ...homes.map(({ zones = [] }) => zones.length)));
  return { name, ...own, ...pinned, ...(apart && own.replicas <= room && { apart: "host" }) };
}

const scenario = fields({
  pools: weighted(
    [5, fc.tuple(pool)],
    [3, fc.tuple(pool, pool)],
    [2, fc.array(pool, { minLength: 3, maxLength: 4 })],
  ),
  controlPlane: flag(20),
  firstIsTainted: flag(3),
  lastIsAbsent: flag(5),
  maxClusterDrains: rarely(fc.constantFrom(1, 1, 2), 3),
  handover: flag(3),
  workloads: fc.array(placed, { minLength: 1, maxLength: 4 }),
  agent: flag(2),
  timings: fields({
    bootMs: seconds(5, 60),
    terminateMs: seconds(0, 5, 70),
    callMs: fc.constantFrom(20, 400),
  }),
  pollMs: rarely(seconds(5)),
  nodeRemovalMs: rarely(seconds(5, 90), 2),
}).map(
  ({
    pools: drawn,
    controlPlane,
    firstIsTainted,
    lastIsAbsent,
    maxClusterDrains,
    handover,
    workloads,
    agent,
    ...rest
  }): Scenario => {
    let nodes = 0;
    const all = controlPlane ? [CONTROL_PLANE, ...drawn.slice(0, 3)] : drawn;
    const pools = all
      .filter(({ size }, index) => (nodes += size) <= MOST_NODES || index <= Number(!!controlPlane))
      .map((it: PoolScenario, index, { length }): PoolScenario => ({
        ...it,
        name: NAMES[index],
        labels: { team: NAMES[index]! },
        ...(firstIsTainted && index === 0 && length > 2 && !it.role && { taints: [DEDICATED] }),
        settings: {
          ...it.settings,
          ...(maxClusterDrains && length > 1 && { maxClusterDrains }),
          ...(handover && { podMoves: "handover" }),
        },
        ...(lastIsAbsent &&
          index === length - 1 &&
          index > Number(!!controlPlane) &&
          !it.adopted && { absent: true }),
      }));
    return {
      serverVersion: "1.34.5",
      // An adopted group's old Nodes have no label of ours, so only a cloud controller can clear a lost one away.
      ...(pools.some(({ adopted }) => adopted) && { nodeRemovalMs: MINUTE }),
      ...rest,
      pools,
      workloads: [
        ...workloads.map((it, index) => workloadOf(it, `app${index}`, pools)),
        ...(agent ? [{ name: "agent", kind: "DaemonSet" }] : []),
      ],
    };
  },
);

const WRITES: Method[] = [
  "grow",
  "terminate",
  "patchNode",
  "evict",
  "writeRecord",
  "writeLease",
  "deleteNode",
  "scaleWorkload",
];
const READS: Method[] = [
  "describe",
  "listPodsOn",
  "readNode",
  "listVolumes",
  "isOff",
  "readLease",
  "readRecord",
];

/** So long after the run's start, or after its Nth cordon. A fault that follows a cordon may strike that node. */
const when = fc.oneof(
  fields({ ms: between(0, 400 * SECOND) }),
  fields({ cordon: between(1, 5), ms: seconds(0, 1, 5, 30), there: flag(2) }),
);
/** After the cordon of a node that has the most to lose: local data, or a pod that must not be evicted. */
const atWorst = fields({
  cordon: fc.constant(1),
  ms: seconds(1, 10, 31, 45),
  there: fc.constant(true as const),
  delicate: fc.constant(true as const),
});
const spell = seconds(20, 200, 3600);

/** These are there when the run starts. */
const standing = weighted<StandingFault>(
  [
    3,
    fields({
      kind: oneOf("stale-nodes", "stale-pods", "stale-budgets", "stale-cloud", "flickering-cloud"),
      pick,
      ms: seconds(1, 4),
    }),
  ],
  [3, fields({ kind: oneOf("never-joins", "one-never-joins", "dies-booting"), pick, ms: seconds(30, 200) })],
  [
    6,
    fields({
      kind: oneOf("app-fails", "app-fails", "app-fails", "apps-flap", "agent-crashes-late"),
      pick,
      ms: seconds(4, 30, 100),
    }),
  ],
  [2, fields({ kind: oneOf("quota", "sold-out", "sold-out-beside-autoscaler"), pick, ms: seconds(0) })],
  [
    3,
    fields({
      kind: oneOf("hook-fails", "hook-fails-once", "hook-hangs", "hook-is-slow"),
      pick,
      ms: seconds(20),
    }),
  ],
  [2, fields({ kind: oneOf("protected-pods"), pick, ms: seconds(200, 3600) })],
  [
    3,
    fields({
      kind: oneOf("cordoned", "do-not-disrupt", "replace", "dead-kubelet", "dead-over-local-volume"),
      pick,
      ms: seconds(60, 600),
    }),
  ],
  [
    2,
    fields({ kind: oneOf("old-template", "records-deleted", "all-records-deleted"), pick, ms: seconds(0) }),
  ],
);

export interface StandingFault {
  readonly kind: string;
  readonly pick: number;
  readonly ms: number;
}

/** These strike while it runs. */
const sudden = weighted<SuddenFault>(
  [3, fields({ kind: oneOf("reclaim", "stop-kubelet", "scale-down", "scale-up"), when, pick })],
  [3, fields({ kind: oneOf("not-ready-blip", "unreachable-blip"), when, pick, ms: seconds(2, 60, 100) })],
  [3, fields({ kind: oneOf("stop-kubelet", "not-ready-blip"), when: atWorst, pick, ms: seconds(2, 60) })],
  [
    3,
    fields({
      kind: oneOf("cordon", "cordon", "protect-pods", "replace", "scale-app", "foreign-annotation"),
      when,
      pick,
      ms: spell,
    }),
  ],
  [2, fields({ kind: oneOf("bad-release", "bad-agent", "pod-crashes"), when, pick, ms: spell })],
  [2, fields({ kind: oneOf("outage", "cloud-outage", "freeze"), when, pick, ms: seconds(3, 20, 120) })],
  [3, fields({ kind: oneOf("pause", "abort", "rollback", "repair", "orphaned"), when, pick })],
  [4, fields({ kind: oneOf("crash"), when, pick })],
  [1, fields({ kind: oneOf("lost-answer"), when, pick, method: fc.constantFrom(...WRITES) })],
  [1, fields({ kind: oneOf("failed-call"), when, pick, method: fc.constantFrom(...WRITES, ...READS) })],
);

export interface SuddenFault {
  readonly kind: string;
  readonly when: {
    readonly ms: number;
    readonly cordon?: number;
    readonly handover?: number;
    readonly there?: true;
    readonly delicate?: true;
  };
  readonly pick: number;
  readonly ms?: number;
  readonly method?: Method;
}

/** So long after the Nth pod is made loose. The fault strikes that pod's Deployment, and may strike its node. */
const inMidMove = fields({
  handover: fc.constantFrom(1, 1, 2, 3),
  ms: fc.constantFrom(0, 300, 2000, 9500),
  there: flag(2),
});

/** Only for a stack that hands pods over. */
const handoverFaults = fields({
  standing: rarely(
    fields({
      kind: oneOf("no-pod-patches", "pod-quota", "pod-quota", "reconciler", "autoscaling"),
      pick,
      ms: seconds(3, 20),
    }),
    3,
  ),
  sudden: rarely(
    weighted<SuddenFault>(
      [
        6,
        fields({
          kind: oneOf("release", "stalled-release", "rescale-app", "rescale-app", "stop-app", "delete-app"),
          when: inMidMove,
          pick,
          ms: spell,
        }),
      ],
      [
        3,
        fields({
          kind: oneOf("replacement-fails", "replacement-node-dies", "pod-crashes", "protect-pods"),
          when: inMidMove,
          pick,
          ms: spell,
        }),
      ],
      [
        2,
        fields({
          kind: oneOf("stop-kubelet", "reclaim", "not-ready-blip"),
          when: inMidMove,
          pick,
          ms: seconds(2, 60),
        }),
      ],
      [
        5,
        fields({
          kind: oneOf("crash", "crash", "pause", "abort", "rollback", "repair", "orphaned"),
          when: inMidMove,
          pick,
        }),
      ],
      [1, fields({ kind: oneOf("outage", "freeze"), when: inMidMove, pick, ms: seconds(3, 20, 120) })],
      [
        2,
        fields({
          kind: oneOf("lost-answer", "failed-call"),
          when: fields({ ms: seconds(0) }),
          pick,
          method: oneOf("handOver", "takeBack", "evict"),
        }),
      ],
    ),
    2,
  ),
});

const edit = fields({
  kind: oneOf(
    "grow",
    "shrink",
    "add-zone",
    "remove-zone",
    "swap-zone",
    "swap-zone",
    "remove-pool",
    "remove-two-pools",
    "remove-two-pools",
  ),
  pick,
});

/** One change of the config, and one `pulumi up`. A pool that is absent is added by the first. */
const step = fields({
  /** Which of three releases the config names. Zero is the one that the pools began on. */
  release: fc.constantFrom(1, 1, 1, 2, 0),
  edit: rarely(edit, 2),
  standing: fc.array(standing, { maxLength: 2 }),
  sudden: fc.array(sudden, { maxLength: 2 }),
  crashAt: rarely(fields({ call: between(1, 250), when: oneOf("before", "after") }), 5),
  thenWaitMs: seconds(0, 20, 600),
  ifHandover: handoverFaults,
});

function mayHandOver({ pools = [], workloads = [] }: Scenario): boolean {
  const asked = (it: WorkloadScenario) =>
    pools.some(({ settings: own }) => own?.podMoves ?? own?.singleReplica) || it.annotations || it.pod;
  return workloads.some((it) => it.kind === "Deployment" && asked(it));
}

function stepOf({ ifHandover, ...own }: ValueOf<typeof step>, handsOver: boolean) {
  const more = handsOver ? ifHandover : {};
  return {
    ...own,
    standing: own.standing.concat(more.standing ?? []),
    sudden: own.sudden.concat(more.sudden ?? []),
  };
}

export const cases = fields({
  scenario,
  inOrder: fc.boolean(),
  steps: weighted([3, fc.tuple(step)], [3, fc.tuple(step, step)], [1, fc.tuple(step, step, step)]),
}).map((it) => ({ ...it, steps: it.steps.map((each) => stepOf(each, mayHandOver(it.scenario))) }));

type ValueOf<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type Edit = ValueOf<typeof edit>;
export type Step = ReturnType<typeof stepOf>;
export type Case = ValueOf<typeof cases>;
