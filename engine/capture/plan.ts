// What replacing the nodes of a capture would do, by the planner and the preflight of `pulumi up`.
import type { Group } from "../domain/cloud";
import type { ClusterState } from "../domain/cluster-state";
import type { Finding } from "../domain/findings";
import { POOL_LABEL } from "../domain/marks";
import type { RolloutSettings } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { PoolPlan } from "../report/pool-plan";
import { VirtualClock } from "../simulation";
import { planStack } from "../simulation/forecast";
import type { StackPool } from "../simulation/forecast";
import { silentHost } from "../simulation/host";
import { splitterFor } from "./alike-nodes";
import type { Capture } from "./capture";
import { capturedCloud, groupOf } from "./cloud";
import { capturedCluster } from "./cluster";
import type { FoundPool } from "./pools";
import { readinessFindings, tupleOf } from "./readiness";
import { unreadFindings } from "./unread";

/** What is asked of a capture. */
export interface Question {
  /** Those to replace, in order. */
  readonly pools: readonly FoundPool[];
  /** The cluster's other pools. */
  readonly otherPools?: readonly FoundPool[];
  readonly settings: RolloutSettings;
  /** Of the new nodes, as `1.34.0`. Absent: that of the old ones. */
  readonly kubelet?: string;
}

/** Much less than a preview's, which gates a rollout. It plays several hundred moves of a pod. */
const TOTAL_WORK_LIMIT = 90_000;
/** Up to this size, a cluster is planned as in a preview. */
const SMALL = { nodes: 50, pods: 900 };
const PLAY_MORE = "`noderoll check --thorough` plays as much as a preview does, which takes longer";

/** As for adopted groups: nothing is known of their template but what their nodes show. */
function specOf(
  pool: FoundPool,
  groups: readonly Group[],
  { settings, kubelet }: Question,
  state: ClusterState,
): PoolSpec {
  const { name, role } = pool;
  return {
    name,
    owner: name,
    role,
    cloud: { kind: "capture" },
    size: { kind: "adopted" },
    groups: groups.map(({ id }) => ({ id })),
    tuple: kubelet === undefined ? undefined : tupleOf(state, pool, kubelet),
    settings,
    details: { likeToday: true },
  };
}

/** The planner knows a node's pool by our label, which adoption would give it. */
function withPoolLabels(capture: Capture, { pools, otherPools = [] }: Question): Capture {
  const names = new Map(
    [...pools, ...otherPools].flatMap(({ name, nodes }) => nodes.map((it) => [it.name, name])),
  );
  const nodes = capture.tables.nodes.map((node) => {
    const pool = names.get(node.name);
    return pool === undefined ? node : { ...node, labels: { [POOL_LABEL]: pool, ...node.labels } };
  });
  return { ...capture, tables: { ...capture.tables, nodes } };
}

/** No template has changed, and today's kube-proxy was only guessed from the kubelet. */
function asAnswer({ from, ...plan }: PoolPlan, { clusterName }: Capture): PoolPlan {
  const { tuple } = plan.to;
  const kubelet = from?.tuple?.kubelet;
  const isAnother = tuple && from && kubelet && kubelet !== tuple.kubelet;
  return {
    ...plan,
    clusterName,
    change: plan.change === "upgrade" && !isAnother ? "replace" : plan.change,
    changes: [],
    ...(isAnother
      ? { from: { ...from, tuple: { ...tuple, kubelet } } }
      : { to: { revision: plan.to.revision } }),
  };
}

/** The question's pools, behind the ports. */
export function stackOf(capture: Capture, question: Question): StackPool[] {
  const cluster = capturedCluster(withPoolLabels(capture, question));
  const shared = { cluster, clock: new VirtualClock(capture.takenAt), host: silentHost("") };
  const split = splitterFor(capture);
  return question.pools.map((pool, index) => {
    const groups = split(pool.nodes).map((nodes, kind) => groupOf(`${pool.name}-${kind + 1}`, nodes));
    const findings = (): Finding[] => [
      ...unreadFindings(capture.unread),
      ...readinessFindings(capture, pool, question.kubelet, cluster.state),
    ];
    return {
      spec: specOf(pool, groups, question, cluster.state),
      env: { ...shared, cloud: capturedCloud(groups, findings) },
      after: index > 0 ? [index - 1] : [],
    };
  });
}

function withWayToPlayMore(plan: PoolPlan): PoolPlan {
  const findings = plan.findings.map((it) =>
    it.code === "dry-run-partial" ? { ...it, fix: PLAY_MORE } : it,
  );
  return { ...plan, findings };
}

/** One plan for each pool, in the same order. `thorough`: with all the work of a preview, whatever the size. */
export async function planCapture(
  capture: Capture,
  question: Question,
  { thorough = false } = {},
): Promise<PoolPlan[]> {
  const { nodes, pods } = capture.tables;
  const isLimited = !thorough && (nodes.length > SMALL.nodes || pods.length > SMALL.pods);
  const plans = await planStack(stackOf(capture, question), {
    readOnly: true,
    totalWorkLimit: isLimited ? TOTAL_WORK_LIMIT : undefined,
    // People ask about a release before their control plane has it.
    playsPast: ["version-skew"],
  });
  return plans.map((plan) => asAnswer(isLimited ? withWayToPlayMore(plan) : plan, capture));
}
