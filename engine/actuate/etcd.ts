// A run's changes to etcd.
import { etcdMemberOn, isSound, quorumObjection } from "../checks/control-plane";
import type { ControlPlaneReport, EtcdMember } from "../domain/control-plane";
import { TransientError } from "../domain/errors";
import { REVISION_LABEL } from "../domain/marks";
import type { Node } from "../domain/objects";
import type { ControlPlaneView } from "../observe/control-plane";
import type { Environment } from "../ports/environment";

export class Etcd {
  private changing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly pool: string,
    private readonly env: Environment,
    private readonly view: ControlPlaneView,
    /** Throws if this run may no longer act. */
    private readonly fence: () => void,
  ) {}

  async backUp(from: EtcdMember): Promise<void> {
    const place = await this.view.access.saveSnapshot(from, this.pool);
    this.view.noteBackup();
    this.env.host.log(`${this.pool}: etcd snapshot saved to ${place}`);
  }

  removeOrphan(orphan: EtcdMember): Promise<void> {
    return this.change(async ({ etcd }) => {
      const member = etcd?.members.find(({ id }) => id === orphan.id);
      const through = etcd?.members.find(isSound);
      if (!member?.problem || !through) return;
      this.fence();
      await this.view.access.removeMember(member, through);
      this.env.host.log(
        `${this.pool}: removed etcd member ${member.name || member.id}, which was down and had no node`,
      );
      await this.view.inspect();
    });
  }

  /**
   * Readies a machine for termination: its member leaves etcd. Nothing may need the API afterwards, since
   * the API server that this run talks to may be the one that has just lost its etcd.
   */
  release(node: Node | undefined): Promise<void> {
    return this.change(async (report) => {
      const hasStandby = this.env.cloud.hasStandbyControlPlane ?? false;
      const objection = node
        ? quorumObjection(node.name, { report, hasStandby })
        : this.unknownMemberAtRisk(report);
      if (objection) throw new TransientError(objection);
      const member = node && etcdMemberOn(node.name, report);
      if (!member) return;
      const successor = this.successorOf(member, node, report);
      if (!successor) throw new TransientError(`${member.name} is etcd's last member`);
      this.fence();
      // An election would stall every write for seconds.
      if (member.leader) await this.view.access.moveLeader(member, successor);
      await this.view.access.removeMember(member, successor);
    });
  }

  /** A machine that never became a Node may have joined etcd all the same, under a name that we cannot know. */
  private unknownMemberAtRisk({ etcd }: ControlPlaneReport): string | undefined {
    const voters = etcd?.members.filter(({ learner }) => !learner) ?? [];
    const sound = voters.filter(isSound);
    const unknown = sound.find(({ name }) => !this.env.cluster.state.nodes.get(name));
    if (!unknown || sound.length - 1 > voters.length / 2) return etcd?.problem;
    return `etcd member ${unknown.name} has no node and may be on this machine, and quorum depends on it`;
  }

  /** Where possible one of another revision than the leaver's, so that the lead moves once. */
  private successorOf(member: EtcdMember, node: Node, { etcd }: ControlPlaneReport): EtcdMember | undefined {
    const others = etcd?.members.filter((other) => other !== member && isSound(other)) ?? [];
    const revisionOf = (name: string): string | undefined =>
      this.env.cluster.state.nodes.get(name)?.labels[REVISION_LABEL];
    return others.find(({ name }) => revisionOf(name) !== node.labels[REVISION_LABEL]) ?? others[0];
  }

  /** One change of membership at a time, each decided on an inspection of its own. */
  private change(work: (report: ControlPlaneReport) => Promise<void>): Promise<void> {
    const done = this.changing.then(async () => work(await this.view.inspect()));
    this.changing = done.catch(() => undefined);
    return done;
  }
}
