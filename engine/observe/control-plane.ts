// Keeps a recent report on the control plane during a run.
import { messageOf, TransientError } from "../domain/errors";
import type { ControlPlaneAccess, ControlPlaneReport } from "../ports/control-plane";
import type { Environment } from "../ports/environment";
import { SECOND } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { ControlPlaneFacts } from "../domain/control-plane";

const POLL = SECOND;
const STALE_AFTER = 20 * SECOND;

export class ControlPlaneView {
  private facts: ControlPlaneFacts;
  /** When the inspection behind `facts` began. */
  private inspectedAt = -Infinity;
  private failure?: unknown;
  private onChange?: () => void;
  private cancelPoll = (): void => undefined;

  private constructor(
    private readonly env: Environment,
    readonly access: ControlPlaneAccess,
  ) {
    const hasStandby = env.cloud.hasStandbyControlPlane ?? false;
    this.facts = { report: { servers: [] }, failingSince: new Map(), hasBackup: false, hasStandby };
  }

  static of({ role }: PoolSpec, env: Environment): ControlPlaneView | undefined {
    const access = env.cluster.controlPlane;
    return role === "control-plane" && access ? new ControlPlaneView(env, access) : undefined;
  }

  /** Nothing before the first inspection, and so nothing for a look that only reads the cache. */
  get known(): ControlPlaneFacts | undefined {
    return this.inspectedAt === -Infinity ? undefined : this.facts;
  }

  /** Why the facts cannot be acted on. Throws where waiting will not help. */
  staleness(): string | undefined {
    if (this.failure !== undefined && !(this.failure instanceof TransientError)) throw this.failure;
    if (this.failure !== undefined) return messageOf(this.failure);
    const fresh = this.env.clock.now() - this.inspectedAt < STALE_AFTER;
    return fresh ? undefined : "the control plane's members have not been inspected";
  }

  /** Returns a function that stops it. */
  follow(onChange: () => void): () => void {
    this.onChange = onChange;
    const poll = async (): Promise<void> => {
      this.failure = await this.inspect().then(
        () => undefined,
        (error: unknown) => error,
      );
      this.onChange?.();
      if (this.onChange) this.cancelPoll = this.env.clock.after(POLL, () => void poll());
    };
    void poll();
    return () => {
      this.onChange = undefined;
      this.cancelPoll();
    };
  }

  noteBackup(): void {
    this.facts = { ...this.facts, hasBackup: true };
  }

  /** Asks every member now. */
  async inspect(): Promise<ControlPlaneReport> {
    const startedAt = this.env.clock.now();
    const report = await this.access.inspect();
    if (startedAt < this.inspectedAt) return report;
    const failing = report.etcd?.members.filter(({ problem }) => problem) ?? [];
    const failingSince = new Map(failing.map(({ id }) => [id, this.facts.failingSince.get(id) ?? startedAt]));
    this.facts = { ...this.facts, report, failingSince };
    this.inspectedAt = startedAt;
    return report;
  }
}
