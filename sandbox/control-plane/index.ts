import pLimit from "p-limit";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { KubeApi } from "../kube/api";
import type { Layout } from "../layout";
import type { Child, Supervisor } from "../processes";
import { ensureTools } from "../toolchain";
import { until } from "../wait";
import { Balancer } from "./balancer";
import { startControllers } from "./controllers";
import { createCredentials, writeKubeconfig } from "./credentials";
import { Member, type MemberOrder } from "./member";
import type { Site } from "./servers";

const BUILT_IN = "built-in";

/**
 * The cluster's control plane, behind one loopback address. A built-in member runs it until an instance of
 * a control-plane pool takes over, and again when the last of those leaves the balancer.
 */
export class ControlPlane {
  private readonly members = new Set<Member>();
  /** etcd takes one change of membership at a time. */
  private readonly inTurn = pLimit(1);
  private controllers: Child[] = [];

  private constructor(
    readonly api: KubeApi,
    private readonly builtIn: MemberOrder,
  ) {}

  static async start(layout: Layout, supervisor: Supervisor, kubernetes?: string): Promise<ControlPlane> {
    const tools = await ensureTools(["etcd", "kubernetes"], { kubernetes });
    const credentials = createCredentials(layout.data);
    const site = { layout, supervisor, credentials };
    const balancer = new Balancer();
    const server = await balancer.listen();
    const api = new KubeApi({ server, ca: credentials.ca.cert, token: credentials.adminToken });
    writeKubeconfig(kubeconfigFile(layout.dir), api.connection);

    const controlPlane = new ControlPlane(api, { site, balancer, tools, name: BUILT_IN });
    await controlPlane.add(controlPlane.builtIn);
    await controlPlane.runControllers(true);
    return controlPlane;
  }

  get site(): Site {
    return this.builtIn.site;
  }

  /** Stops or starts the controller manager and the scheduler. They act only once they have listed all there is. */
  async runControllers(running: boolean): Promise<void> {
    await Promise.all(this.controllers.splice(0).map((child) => child.stop()));
    if (running) this.controllers = await startControllers(this.site, this.builtIn.tools, this.api);
  }

  /** Like `kubeadm join`, it waits while etcd has a member that is down. Gives nothing if aborted before that. */
  async join(name: string, kubernetes: string, signal: AbortSignal): Promise<Member | undefined> {
    const tools = await ensureTools(["etcd", "kubernetes"], { kubernetes });
    const attempt = async (): Promise<Member | "aborted" | undefined> => {
      if (signal.aborted) return "aborted";
      const running = this.running();
      const voters = await running[0]?.etcdVoters().catch(() => undefined);
      if (!voters?.every((voter) => running.some((member) => member.name === voter))) return undefined;
      const member = await this.add({ ...this.builtIn, tools, name, sponsor: running[0] });
      await this.retireBuiltIn(member);
      return member;
    };
    const joined = await until("etcd to be healthy", () => this.inTurn(attempt), Infinity);
    return joined === "aborted" ? undefined : joined;
  }

  setServing(member: Member, serving: boolean): Promise<void> {
    return this.inTurn(async () => {
      const isLast = !this.running().some((other) => other !== member);
      if (!serving && isLast) await this.add({ ...this.builtIn, sponsor: member });
      await member.setServing(serving);
      if (serving) await this.retireBuiltIn(member);
    });
  }

  async stop(member: Member): Promise<void> {
    this.members.delete(member);
    await member.stop();
  }

  /** Kills every API server, and resolves once they serve again. */
  async restartApiServers(): Promise<void> {
    const restart = (member: Member): Promise<void> =>
      member.restartApiServer({ keepsPort: member.name !== BUILT_IN });
    await this.inTurn(() => Promise.all(this.running().map(restart)));
  }

  private running(): Member[] {
    return [...this.members].filter((member) => member.running);
  }

  private async add(order: MemberOrder): Promise<Member> {
    const member = await Member.start(order);
    this.members.add(member);
    await member.setServing(true);
    // A balancer's health check would drop an API server that has lost its etcd.
    void member.etcd.child.exited.then(() => member.setServing(false));
    return member;
  }

  private async retireBuiltIn(heir: Member): Promise<void> {
    const builtIn = this.running().find(({ name }) => name === BUILT_IN);
    if (!builtIn) return;
    await builtIn.handOverTo(heir);
    this.members.delete(builtIn);
  }
}
