import { NAMESPACE, UPGRADE_CHECK_LABEL, UPGRADE_LABEL } from "../../engine/domain/marks";
import { LONGEST_TIMER } from "../../engine/ports/clock";
import type { KubeApi } from "../kube/api";
import { controllerOf, hasEnded, isReady, type Pod, podPath, versionOf } from "../kube/objects";
import { isReadyAt, podStatus, type Stage } from "./pod-status";

/** What a pod needs of the node that it runs on. */
export interface PodHost {
  readonly api: KubeApi;
  readonly address: string;
  readonly image: string | undefined;
  /** Whether its kubelet runs. */
  readonly active: boolean;
  nextPodAddress(): string;
  /** Claims the pod's volumes, and tells whether all are attached yet. */
  mount(pod: Pod): boolean;
  unmount(pod: Pod): void;
  /** Resolves to the reason if it failed. */
  upgrade(kubelet: string, kubeProxy: string | undefined): Promise<string | undefined>;
}

/** A stage shorter than this goes unreported, as with a real kubelet, which looks once a second. */
const BRIEF_MS = 500;
const [EXIT_KILLED, EXIT_TERMINATED] = [137, 143];

/** Takes one pod through its life. `sync` may be called at any time, and does what is due. */
export class PodWorker {
  private readonly admittedAt: number;
  /** For a pod that stands for one that was already running. */
  private readonly runningSince: number | undefined;
  private readonly podIP: string;
  private startedAt: number | undefined;
  private stoppingAt: number | undefined;
  private end: Stage | undefined;
  private reported: Stage["kind"] | undefined;
  private timer: NodeJS.Timeout | undefined;
  private busy = false;
  private finished = false;

  constructor(
    private readonly host: PodHost,
    public pod: Pod,
  ) {
    this.podIP = pod.status.podIP ?? (pod.spec.hostNetwork ? host.address : host.nextPodAddress());
    // A replica of a cluster gives its pods their age this way. Such a pod is Ready at once.
    this.runningSince = Date.parse(this.annotation("running-since") ?? "") || undefined;
    this.admittedAt = this.runningSince ?? Date.now();
  }

  update(pod: Pod): void {
    // The answer to our own write can be ahead of the watch.
    if (versionOf(pod) >= versionOf(this.pod)) this.pod = pod;
    if (pod.metadata.deletionTimestamp) this.stoppingAt ??= Date.now();
    this.sync();
  }

  /** The pod has left the API. */
  forget(): void {
    this.finished = true;
    clearTimeout(this.timer);
    this.host.unmount(this.pod);
  }

  sync(): void {
    clearTimeout(this.timer);
    if (this.busy || this.finished || !this.host.active) return;
    const step = this.nextStep();
    if (typeof step === "function") {
      this.busy = true;
      void step().then(() => {
        this.busy = false;
        this.sync();
      });
    } else if (step !== Infinity) {
      this.timer = setTimeout(() => this.sync(), Math.min(step - Date.now(), LONGEST_TIMER)).unref();
    }
  }

  /** What to do now, or else when to look again. */
  private nextStep(): (() => Promise<void>) | number {
    const { pod } = this;
    if (hasEnded(pod) || this.reported === "ended") {
      this.host.unmount(pod);
      return this.stoppingAt === undefined ? Infinity : () => this.remove();
    }
    const now = Date.now();
    const { stage, until } = this.end ? { stage: this.end, until: Infinity } : this.stageAt(now);
    if (stage === "upgrade") return () => this.upgrade();
    const brief = stage.kind === "starting" && this.reported === undefined && until - now <= BRIEF_MS;
    const current = stage.kind === this.reported && isReady(pod) === isReadyAt(pod, stage);
    return brief || current ? until : () => this.report(stage);
  }

  private stageAt(now: number): { stage: Stage | "upgrade"; until: number } {
    const { pod, stoppingAt } = this;
    const isJob = controllerOf(pod)?.kind === "Job";
    if (stoppingAt !== undefined) {
      const graceMs = (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
      const stopMs = this.startedAt === undefined ? 0 : this.duration("stop-seconds", 0.1);
      const until = stoppingAt + Math.min(stopMs, graceMs);
      if (now < until) return { stage: { kind: this.liveKind() }, until };
      const exitCode = stopMs > graceMs ? EXIT_KILLED : isJob ? EXIT_TERMINATED : 0;
      return { stage: { kind: "ended", exitCode }, until: Infinity };
    }

    const isMounted = this.startedAt !== undefined || this.host.mount(pod);
    const [phase, reason] = this.annotation("stuck")?.split(" ") ?? [];
    if (!isMounted || phase === "Pending") return { stage: { kind: "creating", reason }, until: Infinity };
    this.startedAt ??= this.runningSince ?? now;
    if (phase === "Running") return { stage: { kind: reason ? "crashing" : "starting" }, until: Infinity };
    const readyAt = this.runningSince ?? this.startedAt + this.duration("start-seconds", 0.2);
    if (now < readyAt) return { stage: { kind: "starting" }, until: readyAt };
    const failsOn = this.annotation("fails-on-image");
    if (failsOn && failsOn === this.host.image) return { stage: { kind: "crashing" }, until: Infinity };
    if (this.isOurs(UPGRADE_LABEL)) return { stage: "upgrade", until: Infinity };
    if (this.isOurs(UPGRADE_CHECK_LABEL)) return { stage: { kind: "ended", exitCode: 0 }, until: Infinity };

    const runMs =
      pod.spec.restartPolicy === "Always" ? Infinity : this.duration("run-seconds", isJob ? 1 : Infinity);
    if (now < readyAt + runMs) return { stage: { kind: "ready" }, until: readyAt + runMs };
    return { stage: { kind: "ended", exitCode: 0 }, until: Infinity };
  }

  /** A pod that is told to stop stays as it was until it exits. */
  private liveKind(): "starting" | "ready" | "crashing" {
    return this.reported === "ready" || this.reported === "crashing" ? this.reported : "starting";
  }

  private annotation(name: string): string | undefined {
    return this.pod.metadata.annotations?.[`sandbox.noderoll/${name}`];
  }

  private duration(annotation: string, defaultSeconds: number): number {
    const seconds = Number.parseFloat(this.annotation(annotation) ?? "");
    return (seconds >= 0 ? seconds : defaultSeconds) * 1000;
  }

  private variable(name: string): string | undefined {
    return this.pod.spec.containers.flatMap(({ env = [] }) => env).find((it) => it.name === name)?.value;
  }

  private isOurs(label: string): boolean {
    const { namespace, labels = {} } = this.pod.metadata;
    return namespace === NAMESPACE && label in labels;
  }

  private async upgrade(): Promise<void> {
    const kubelet = this.variable("KUBELET_VERSION");
    const message = kubelet
      ? await this.host.upgrade(kubelet, this.variable("KUBE_PROXY_VERSION"))
      : "KUBELET_VERSION is not set";
    this.end = { kind: "ended", exitCode: message ? 1 : 0, message };
  }

  private async report(stage: Stage): Promise<void> {
    const { pod, host, podIP, admittedAt, startedAt } = this;
    const since = this.reported === undefined ? this.runningSince : undefined;
    const status = podStatus(pod, stage, { hostIP: host.address, podIP, admittedAt, startedAt, since });
    const patch = { metadata: { uid: pod.metadata.uid }, status };
    const written = await host.api.insist(
      () => host.api.patch<Pod>(`${podPath(pod)}/status`, patch, "strategic"),
      () => host.active,
    );
    if (written) {
      this.reported = stage.kind;
      this.update(written);
    } else if (host.active) {
      this.finished = true;
    }
  }

  private async remove(): Promise<void> {
    await removePod(this.host.api, this.pod, () => this.host.active);
    this.finished ||= this.host.active;
  }
}

export async function removePod(api: KubeApi, pod: Pod, wanted?: () => boolean): Promise<void> {
  const options = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
  await api.insist(() => api.delete(podPath(pod), options), wanted);
}
