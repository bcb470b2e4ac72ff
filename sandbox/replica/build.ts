// Builds a captured cluster in an empty sandbox. The controllers are stopped while its pods are put on their
// nodes, so that they find each workload whole and change nothing.
import { once } from "node:events";
import { openCluster } from "../../drivers/kubernetes";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { SandboxClient } from "../../drivers/sandbox/client";
import type { Capture } from "../../engine/capture/capture";
import type { Question } from "../../engine/capture/plan";
import type { ClusterState } from "../../engine/domain/cluster-state";
import type { Budget, Pod } from "../../engine/domain/objects";
import type { PoolSpec } from "../../engine/domain/spec";
import { KubeApi } from "../kube/api";
import type { KubeObject } from "../kube/objects";
import { until } from "../wait";
import { checkSize } from "./limit";
import { acceptedNodes, Groups } from "./nodes";
import type { NotReproduced } from "./omissions";
import { CustomOwners, partsOf } from "./owners";
import { priorityClassesOf } from "./placement";
import { isEphemeral, podManifest, releaseOf } from "./pods";
import { autoscalerManifests, budgetManifest, budgetsToBuild, hashUserManifest } from "./policies";
import { podName, podsToBuild } from "./selection";
import { budgetDifferences, nodeDifferences, noteAdditions, podDifferences, settle } from "./settle";
import { readSource } from "./source";
import type { Pace, Source } from "./source";
import { claimManifest, volumeManifests } from "./volumes";
import { Workloads } from "./workloads";
import type { Owners } from "./workloads";
import { referenceTo, Writer } from "./writer";
import type { Created, Manifest } from "./writer";

export interface ReplicaProgress {
  readonly step: "nodes" | "volumes" | "workloads" | "pods" | "settling";
  readonly done: number;
  readonly total: number;
}

export interface ReplicaOptions extends Pace {
  readonly signal?: AbortSignal;
  onProgress?(progress: ReplicaProgress): void;
}

export interface Replica {
  /** One for each pool of the question, with its settings as they are. Every node of each is outdated. */
  readonly specs: PoolSpec[];
  readonly notReproduced: NotReproduced[];
  /** What did not come to be as it is in the source. */
  readonly unsettled: string[];
}

class Build {
  private readonly customOwners = new CustomOwners();
  private readonly workloads: Workloads;
  private readonly pods: { pod: Pod; made: Created }[] = [];
  private readonly budgets: Budget[] = [];

  constructor(
    private readonly source: Source,
    private readonly writer: Writer,
    private readonly client: SandboxClient,
    private readonly onProgress: (progress: ReplicaProgress) => void,
  ) {
    this.workloads = new Workloads(source, writer, this.customOwners);
  }

  async run(): Promise<Replica> {
    const { source, writer, client } = this;
    const nodes = await acceptedNodes(source, writer);
    const byWorkload = podsToBuild(source, nodes);
    await this.addFoundations([...byWorkload.values()].flat());
    await this.workloads.addRevisions(byWorkload);

    await client.call("runControllers", { running: false });
    const specs = await this.addNodes(nodes);
    const claims = [...source.state.claims.values()].filter(({ ephemeral }) => !ephemeral);
    const volumes = [...volumeManifests(source), ...claims.map((it) => claimManifest(it, source))];
    await this.each("volumes", volumes, (it) => writer.create(it));
    await this.addWorkloads(byWorkload);
    await this.addPolicies();
    await client.call("startStandIn", {});
    await client.call("runControllers", { running: true });

    const cluster = await openCluster({ kubeconfig: kubeconfigFile(client.dir) });
    try {
      await cluster.sync();
      const unsettled = await this.settle(nodes, cluster.state);
      await this.release();
      return { specs, notReproduced: source.omissions.list(), unsettled };
    } finally {
      await cluster.close();
    }
  }

  private async addFoundations(pods: readonly Pod[]): Promise<void> {
    const { source, writer } = this;
    const { daemonSets, budgets, claims, autoscalers, hashUsers } = source.state;
    const named = [pods, ...[daemonSets, budgets, claims, autoscalers].map((it) => [...it.values()])].flat();
    const namespaces = await writer.addNamespaces(
      [...named, ...[...hashUsers.keys()].map(partsOf)].map(({ namespace }) => namespace),
    );
    await this.createAll(priorityClassesOf(pods.map(({ placement }) => placement)));
    await this.customOwners.create(source, writer);
    await until("each namespace's service account", async () => {
      writer.signal.throwIfAborted();
      const path = "/api/v1/serviceaccounts?fieldSelector=metadata.name=default";
      return (await writer.api.list<KubeObject>(path)).length >= namespaces.size;
    });
  }

  private async addNodes(nodes: ReadonlySet<string>): Promise<PoolSpec[]> {
    const groups = new Groups(this.source, this.client, nodes, this.counter("nodes", nodes.size));
    const specs = [];
    for (const diff of this.source.diffs) specs.push(await groups.addPool(diff));
    await groups.addOthers();
    return specs;
  }

  private async addWorkloads(byWorkload: ReadonlyMap<string, readonly Pod[]>): Promise<void> {
    const { state, omissions } = this.source;
    for (const workload of state.workloads.values()) {
      const key = state.workloads.keyOf(workload);
      if (workload.replicas > 0 && !byWorkload.has(key)) omissions.add("podless", key);
    }
    const owned: [Pod, Owners][] = [];
    await this.each("workloads", [...byWorkload], async ([key, pods]) => {
      const owners = await this.workloads.add(key, pods);
      for (const pod of pods) owned.push([pod, owners]);
    });
    await this.each("pods", owned, ([pod, owners]) => this.addPod(pod, owners));
  }

  private async addPod(pod: Pod, owners: Owners): Promise<void> {
    const { source, writer } = this;
    const ownership = owners(pod);
    if (!ownership) return source.omissions.add("refused", `${podName(pod)}: its controller was refused`);
    const made = await writer.create(podManifest(pod, ownership, source));
    if (!made) return;
    const { apiVersion, kind, metadata } = made;
    this.pods.push({ pod, made: { apiVersion, kind, metadata } });
    for (const name of pod.claims.filter((it) => isEphemeral(pod, it, source))) {
      const claim = source.state.claims.get(`${pod.namespace}/${name}`);
      if (claim) await writer.create(claimManifest(claim, source, referenceTo(made)));
    }
  }

  private async addPolicies(): Promise<void> {
    const { source, writer } = this;
    const addBudget = async (budget: Budget): Promise<unknown> =>
      (await writer.create(budgetManifest(budget, this.customOwners))) && this.budgets.push(budget);
    await Promise.all(budgetsToBuild(source).map(addBudget));
    await this.createAll([
      ...autoscalerManifests(source),
      ...[...source.state.hashUsers.values()].map(hashUserManifest),
    ]);
  }

  private async settle(names: ReadonlySet<string>, state: ClusterState): Promise<string[]> {
    const { source, writer, client } = this;
    const nodes = [...source.state.nodes.values()].filter(({ name }) => names.has(name));
    const pods = new Map(this.pods.map(({ pod, made }) => [made.metadata.uid, pod]));
    const differences = (): string[] => {
      const left = podDifferences(pods, state);
      this.onProgress({ step: "settling", done: pods.size - left.length, total: pods.size });
      return left;
    };
    const unreachable = nodes.filter(({ health }) => health === "unreachable");
    if (unreachable.length > 0) await settle(state, differences, writer.signal);
    for (const { name } of unreachable) await client.fault({ kind: "stop-kubelet", node: name });
    const unsettled = await settle(
      state,
      () => [...nodeDifferences(nodes, state), ...budgetDifferences(this.budgets, state), ...differences()],
      writer.signal,
    );
    noteAdditions(pods, state, source.omissions);
    return unsettled;
  }

  /** From here on, time passes for the pods. */
  private async release(): Promise<void> {
    const { source, writer } = this;
    const seconds = source.waitSeconds(source.timings.detach(""), (it) => it.volumeTimeoutMs);
    await this.client.fault({ kind: "slow-detach", seconds });
    const patches = this.pods.map(({ pod, made }) => {
      const annotations = releaseOf(pod, made.metadata.annotations ?? {}, source);
      return annotations && writer.patch(made, { metadata: { annotations } });
    });
    await Promise.all(patches);
  }

  private async createAll(manifests: readonly Manifest[]): Promise<void> {
    await Promise.all(manifests.map((it) => this.writer.create(it)));
  }

  private async each<T>(
    step: ReplicaProgress["step"],
    items: readonly T[],
    work: (item: T) => Promise<unknown>,
  ): Promise<void> {
    const count = this.counter(step, items.length);
    await Promise.all(items.map((item) => work(item).then(() => count(1))));
  }

  private counter(step: ReplicaProgress["step"], total: number): (more: number) => void {
    let done = 0;
    this.onProgress({ step, done, total });
    return (more) => this.onProgress({ step, done: (done += more), total });
  }
}

/** `dir` holds a running, empty sandbox with simulated nodes. Rejects with the signal's reason once that aborts. */
export async function buildReplica(
  dir: string,
  capture: Capture,
  question: Question,
  options: ReplicaOptions,
): Promise<Replica> {
  const { signal = new AbortController().signal, onProgress = (): void => undefined } = options;
  checkSize(capture);
  const source = await readSource(capture, question, options);
  signal.throwIfAborted();
  const api = KubeApi.fromKubeconfig(kubeconfigFile(dir));
  const build = new Build(
    source,
    new Writer(api, source.omissions, signal),
    new SandboxClient(dir),
    onProgress,
  );
  const aborted = once(signal, "abort").then(() => Promise.reject(signal.reason));
  return Promise.race([aborted, build.run()]).finally(() => api.close());
}
