// What replacing the nodes of a capture would do, by the planner and the preflight of `pulumi up`.
import type { Finding } from "../domain/findings";
import type { RolloutSettings } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { PoolPlan } from "../report/pool-plan";
import { VirtualClock } from "../simulation";
import { planStack } from "../simulation/forecast";
import { silentHost } from "../simulation/host";
import type { Capture } from "./capture";
import { capturedCloud } from "./cloud";
import { capturedCluster } from "./cluster";
import type { FoundPool } from "./pools";

/** What is asked of a capture. */
export interface Question {
  /** Those to replace, in order. */
  readonly pools: readonly FoundPool[];
  readonly settings: RolloutSettings;
  /** Of the new nodes, as `1.34.0`. Absent: that of the old ones. */
  readonly kubelet?: string;
}

/** As for an adopted group: nothing is known of its template but what its nodes show. */
export function specOf({ name }: FoundPool, { settings, kubelet }: Question): PoolSpec {
  return {
    name,
    owner: name,
    role: "worker",
    cloud: { kind: "capture" },
    size: { kind: "adopted" },
    groups: [{ id: name }],
    tuple: kubelet === undefined ? undefined : { kubelet, kubeProxy: kubelet },
    settings,
  };
}

/** One plan for each pool, in the same order. */
export async function planCapture(capture: Capture, question: Question): Promise<PoolPlan[]> {
  const shared = {
    cluster: capturedCluster(capture),
    clock: new VirtualClock(capture.takenAt),
    host: silentHost(""),
  };
  const findings = (): Finding[] => [];
  const pools = question.pools.map((pool, index) => ({
    spec: specOf(pool, question),
    env: { ...shared, cloud: capturedCloud(pool, findings) },
    after: index > 0 ? [index - 1] : [],
  }));
  const plans = await planStack(pools, { readOnly: true });
  return plans.map((plan) => ({ ...plan, clusterName: capture.clusterName }));
}
