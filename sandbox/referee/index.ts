// The referee judges rollouts, so it imports nothing from the engine or the drivers.
import { join } from "node:path";
import { KubeApi } from "../kube/api";
import { type Listener, Mirror } from "../kube/mirror";
import type { Attachment, KubeObject, Node, Pod } from "../kube/objects";
import { until } from "../wait";
import type { Budget } from "./budgets";
import { CloudFeed } from "./cloud-feed";
import { type InstanceEvent, MachineTally } from "./machines";
import { marksOn } from "./marks";
import type { Casualty, Verdict } from "./verdict";
import { type Workload, WorkloadTally } from "./workloads";

export type { InstanceEvent };
export { describeVerdict, type Verdict } from "./verdict";

function describeCasualty({ node, pods, volumes }: Casualty): string {
  const things = [...pods.map((name) => `pod ${name}`), ...volumes.map((name) => `volume ${name}`)];
  return `node ${node} was terminated with ${things.join(", ")} on it`;
}

/** Watches a sandbox's API server and cloud from `start` to `finish`. */
export class Referee {
  private readonly machines = new MachineTally();
  private readonly workloads = new WorkloadTally();
  private readonly mirrors: Pick<Mirror<KubeObject>, "start" | "stop" | "catchUp" | "gaps">[] = [];
  private readonly marks: () => string[];
  /** Ids of the instances that the sandbox's own cloud has told of. */
  private readonly fed = new Set<string>();
  private marksAtStart: string[] = [];
  private startedAt = 0;

  private constructor(
    private readonly api: KubeApi,
    private readonly feed: CloudFeed,
  ) {
    const { machines, workloads } = this;
    const nodes = this.watch<Node>("/api/v1/nodes", (it, gone) => machines.observeNode(it, gone));
    const pods = this.watch<Pod>("/api/v1/pods", (it, gone) => {
      machines.observePod(it, gone);
      workloads.observePod(it, gone);
    });
    this.watch<Attachment>("/apis/storage.k8s.io/v1/volumeattachments", (it, gone) =>
      machines.observeAttachment(it, gone),
    );
    this.watch<Budget>("/apis/policy/v1/poddisruptionbudgets", (it, gone) =>
      workloads.observeBudget(it, gone),
    );
    const scalable = [
      ...["Deployment", "StatefulSet"].map((kind) =>
        this.watch<Workload>(`/apis/apps/v1/${kind.toLowerCase()}s`, (it, gone) =>
          workloads.observeWorkload(kind, it, gone),
        ),
      ),
      this.watch("/apis/autoscaling/v2/horizontalpodautoscalers"),
    ];
    this.marks = () =>
      marksOn(
        nodes.values(),
        scalable.flatMap((items) => [...items.values()]),
        pods.values(),
      );
  }

  static async start(dir: string): Promise<Referee> {
    const referee = new Referee(KubeApi.fromKubeconfig(join(dir, "kubeconfig")), new CloudFeed(dir));
    await referee.begin().catch((error: unknown) => {
      referee.stop();
      throw error;
    });
    return referee;
  }

  /**
   * Tells of an instance of another cloud than the sandbox's: `present` for each at the start, then every
   * change. Await `terminating` right after the machine has lost power.
   */
  async observeInstance(event: InstanceEvent): Promise<void> {
    const asked = event.kind === "terminating" && event.clusterVersion === undefined;
    this.machines.observeInstance(
      asked ? { ...event, clusterVersion: await this.api.currentVersion() } : event,
    );
  }

  /** Judges all that happened until now, and stops watching. */
  async finish(): Promise<Verdict> {
    const seconds = (Date.now() - this.startedAt) / 1000;
    try {
      await Promise.all([this.catchUpWithCloud(), ...this.mirrors.map((mirror) => mirror.catchUp())]);
    } finally {
      this.stop();
    }
    const { workloads, movesPerPod, violations } = this.workloads.judge();
    const casualties = this.machines.casualties();
    const marksLeft = this.marks().filter((mark) => !this.marksAtStart.includes(mark));
    return {
      seconds,
      ...this.machines.counts(),
      workloads,
      movesPerPod,
      casualties,
      marksLeft,
      violations: [
        ...violations,
        ...casualties.filter((it) => !it.excused).map(describeCasualty),
        ...marksLeft,
      ],
      gaps: this.mirrors.reduce((sum, { gaps }) => sum + gaps, 0),
    };
  }

  /** Stops watching, with no verdict. */
  stop(): void {
    for (const mirror of this.mirrors) mirror.stop();
    this.feed.stop();
    this.api.close();
  }

  private watch<T extends KubeObject>(path: string, listener?: Listener<T>): Map<string, T> {
    const mirror = new Mirror(this.api, path, listener);
    this.mirrors.push(mirror);
    return mirror.items;
  }

  private async begin(): Promise<void> {
    const following = this.feed.follow((event) => {
      this.fed.add(event.instance.id);
      this.machines.observeInstance(event);
    });
    await Promise.all([following, ...this.mirrors.map((mirror) => mirror.start())]);
    this.machines.begin();
    this.workloads.begin();
    this.marksAtStart = this.marks();
    this.startedAt = Date.now();
  }

  private async catchUpWithCloud(): Promise<void> {
    await until("the cloud's events", async () => {
      const listed = await this.feed.instances();
      const known = [...this.machines.instances.values()].filter(({ id }) => this.fed.has(id));
      const agrees = ({ id, state }: { id: string; state: string }): boolean =>
        this.machines.instances.get(id)?.dying === (state === "terminating");
      return listed.length === known.length && listed.every(agrees);
    });
  }
}
