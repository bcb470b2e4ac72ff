// Keeps a recent report on the control plane during a run, and makes the run's changes to etcd.
import type { Node } from "../domain/objects";
import { messageOf, TransientError } from "../domain/errors";
import { REVISION_LABEL } from "../domain/marks";
import type { ControlPlaneAccess, ControlPlaneReport, EtcdMember } from "../ports/control-plane";
import type { Environment } from "../ports/environment";
import { SECOND } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import { etcdMemberOn, isSound, quorumObjection } from "../checks/control-plane";
import type { ControlPlaneFacts } from "../checks/control-plane";

const POLL = SECOND;
const STALE_AFTER = 20 * SECOND;

export class ControlPlaneView {
  private facts: ControlPlaneFacts;
  /** When the inspection behind `facts` began. */
  private inspectedAt = -Infinity;
  private failure?: unknown;
  private onChange?: () => void;
  private cancelPoll = (): void => undefined;
  private changing: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly pool: string,
    private readonly env: Environment,
    private readonly access: ControlPlaneAccess,
  ) {
    const hasStandby = env.cloud.hasStandbyControlPlane ?? false;
    this.facts = { report: { servers: [] }, failingSince: new Map(), hasSnapshot: false, hasStandby };
  }

  static of({ name, role }: PoolSpec, env: Environment): ControlPlaneView | undefined {
    const access = env.cluster.controlPlane;
    return role === "control-plane" && access ? new ControlPlaneView(name, env, access) : undefined;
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

  follow(onChange: () => void): void {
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
  }

  close(): void {
    this.onChange = undefined;
    this.cancelPoll();
  }

  async saveSnapshot(from: EtcdMember): Promise<void> {
    const place = await this.access.saveSnapshot(from, this.pool);
    this.facts = { ...this.facts, hasSnapshot: true };
    this.env.host.log(`${this.pool}: etcd snapshot saved to ${place}`);
  }

  /** `fence` throws if this run may no longer act. */
  removeOrphan(orphan: EtcdMember, fence: () => void): Promise<void> {
    return this.change(async ({ etcd }) => {
      const member = etcd?.members.find(({ id }) => id === orphan.id);
      const through = etcd?.members.find(isSound);
      if (!member?.problem || !through) return;
      fence();
      await this.access.removeMember(member, through);
      this.env.host.log(
        `${this.pool}: removed etcd member ${member.name || member.id}, which was down and had no node`,
      );
      await this.inspect();
    });
  }

  /**
   * Readies a machine for termination: its member leaves etcd. Nothing here may need the API afterwards,
   * since the API server that this run talks to may be the one that has just lost its etcd.
   */
  release(node: Node | undefined, fence: () => void): Promise<void> {
    return this.change(async (report) => {
      const objection = node
        ? quorumObjection(node.name, { ...this.facts, report })
        : this.strangerAtRisk(report);
      if (objection) throw new TransientError(objection);
      const member = node && etcdMemberOn(node.name, report);
      if (!member) return;
      const heir = this.heirOf(member, node, report);
      if (!heir) throw new TransientError(`${member.name} is etcd's last member`);
      fence();
      // An election would stall every write for seconds.
      if (member.leader) await this.access.moveLeader(member, heir);
      await this.access.removeMember(member, heir);
    });
  }

  /** A machine that never became a Node may have joined etcd all the same, under a name that we cannot know. */
  private strangerAtRisk({ etcd }: ControlPlaneReport): string | undefined {
    const voters = etcd?.members.filter(({ learner }) => !learner) ?? [];
    const sound = voters.filter(isSound);
    const stranger = sound.find(({ name }) => !this.env.cluster.state.nodes.get(name));
    if (!stranger || sound.length - 1 > voters.length / 2) return etcd?.problem;
    return `etcd member ${stranger.name} has no node and may be on this machine, and quorum depends on it`;
  }

  /** Where possible one of another revision than the leaver's, so that the lead moves once. */
  private heirOf(member: EtcdMember, node: Node, { etcd }: ControlPlaneReport): EtcdMember | undefined {
    const others = etcd?.members.filter((other) => other !== member && isSound(other)) ?? [];
    const revisionOf = (name: string): string | undefined =>
      this.env.cluster.state.nodes.get(name)?.labels[REVISION_LABEL];
    return others.find(({ name }) => revisionOf(name) !== node.labels[REVISION_LABEL]) ?? others[0];
  }

  /** One change of membership at a time, each decided on an inspection of its own. */
  private change(work: (report: ControlPlaneReport) => Promise<void>): Promise<void> {
    const done = this.changing.then(async () => work(await this.inspect()));
    this.changing = done.catch(() => undefined);
    return done;
  }

  private async inspect(): Promise<ControlPlaneReport> {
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
