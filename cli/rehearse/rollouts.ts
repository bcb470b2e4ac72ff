// The real rollout of each pool in a replica, under the sandbox's referee.
import { openCluster } from "../../drivers";
import { openCloud } from "../../drivers/sandbox";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { readHistory, runRollout } from "../../engine";
import type { ClusterState } from "../../engine/domain/cluster-state";
import { StoppedError, TransientError, UserError } from "../../engine/domain/errors";
import { groupBy } from "../../engine/domain/group-by";
import { DRAINING } from "../../engine/domain/marks";
import type { PoolSpec } from "../../engine/domain/spec";
import { systemClock } from "../../engine/ports/clock";
import type { Environment } from "../../engine/ports/environment";
import { workloadOf } from "../../engine/simulation/forecast/pod-measurements";
import { silentHost } from "../../engine/simulation/host";
import { isUp } from "../../sandbox";
import { KubeApi } from "../../sandbox/kube/api";
import { Referee } from "../../sandbox/referee";
import { expireDisruptions } from "../../sandbox/replica/disruptions";
import type { Observed, PoolRun } from "./comparison";
import { rehearsedSettings } from "./settings";

export interface RolloutOptions {
  /** The source's. The sandbox may lack that release, and skew is judged as it would be there. */
  readonly serverVersions: readonly string[];
  readonly signal: AbortSignal;
  log(line: string): void;
}

type Ending = Omit<PoolRun, "nodesReplaced">;

/** The engine prints a line every few seconds, and at this pace most nodes come and go in between. */
function logDrains({ name }: PoolSpec, { cluster, host }: Environment): () => void {
  return cluster.state.nodes.subscribe((before, after) => {
    const [was, is] = [before, after].map((node) => node !== undefined && DRAINING in node.annotations);
    if (is && !was) host.log(`${name}: draining node ${after?.name}`);
  });
}

async function runPool(spec: PoolSpec, env: Environment): Promise<Ending> {
  const stopLogging = logDrains(spec, env);
  let ending: Pick<PoolRun, "result" | "message">;
  try {
    const { outcome, reason } = await runRollout(
      { ...spec, settings: rehearsedSettings(spec.settings) },
      env,
    );
    ending = { result: outcome, message: reason };
  } catch (error) {
    // Trouble with the sandbox itself says nothing of the rollout.
    if (!(error instanceof UserError) || error instanceof TransientError || error instanceof StoppedError)
      throw error;
    // What follows the cause tells how to carry on, which is of no use here. A refusal lists its blockers whole.
    const { message } = error;
    const prefix = `pool ${spec.name}: `;
    const cause = message.startsWith(prefix) ? message.slice(prefix.length).split("\n")[0] : message;
    ending = { result: "failed", message: cause };
  } finally {
    stopLogging();
  }
  return { pool: spec.name, ...ending, history: await readHistory(env.cluster, spec.name) };
}

/** By workload: the pods that the scheduler has turned down. One that was made a moment ago is not among them. */
function unschedulable({ pods }: ClusterState): Map<string, number> {
  const refused = [...pods.values()].filter(
    ({ node, problem }) => node === undefined && problem !== undefined,
  );
  return new Map([...groupBy(refused, (pod) => [workloadOf(pod)])].map(([key, { length }]) => [key, length]));
}

/** As in `pulumi up`, no pool starts after one that has failed. */
export async function runRollouts(
  dir: string,
  specs: readonly PoolSpec[],
  { serverVersions, signal, log }: RolloutOptions,
): Promise<Observed> {
  const stopReason = (): string | undefined =>
    signal.aborted ? "it was interrupted" : isUp(dir) ? undefined : "the sandbox has ended";
  const host = { ...silentHost(""), log, stopReason };
  const cluster = await openCluster({ kubeconfig: kubeconfigFile(dir) });
  cluster.serverVersions = async () => [...serverVersions];
  const api = KubeApi.fromKubeconfig(kubeconfigFile(dir));
  const stopExpiring = expireDisruptions(api);
  let referee: Referee | undefined;
  try {
    await cluster.sync();
    const pendingBefore = unschedulable(cluster.state);
    const unmanaged = [...cluster.state.pods.values()].filter((it) => it.ready && !it.workload && !it.mirror);
    referee = await Referee.start(dir);
    const endings: Ending[] = [];
    for (const spec of specs) {
      log(`rolling pool ${spec.name} (${endings.length + 1} of ${specs.length})`);
      const ending = await runPool(spec, { cluster, cloud: openCloud(spec.cloud), clock: systemClock, host });
      endings.push(ending);
      if (ending.result === "failed") break;
    }
    const verdict = await referee.finish();
    const runs = endings.map((ending) => {
      const { nodesRemoved = 0, nodesUpgradedInPlace = 0 } = verdict.pools[ending.pool] ?? {};
      return { ...ending, nodesReplaced: nodesRemoved + nodesUpgradedInPlace };
    });
    const leftPending = [...unschedulable(cluster.state)]
      .map(([workload, pods]) => ({ workload, pods: pods - (pendingBefore.get(workload) ?? 0) }))
      .filter(({ pods }) => pods > 0);
    const lost = unmanaged.filter(({ uid }) => !cluster.state.pods.get(uid)).map(workloadOf);
    return { runs, verdict, lost, leftPending };
  } finally {
    referee?.stop();
    stopExpiring();
    api.close();
    await cluster.close();
  }
}
