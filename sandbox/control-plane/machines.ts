// Instances of control-plane pools: a real API server and etcd member each, under a simulated kubelet.
import { CONTROL_PLANE_LABEL } from "../../engine/domain/marks";
import type { BootOrder, Machine, Machines } from "../cloud/machine";
import type { Node } from "../kube/objects";
import type { SimulatedKubelets } from "../kubelet";
import { nodeSpecOf } from "../kubelet/machines";
import { installableKubernetes } from "../toolchain";
import type { ControlPlane } from ".";
import type { Member } from "./member";

/** The pods by which a kubelet shows kubeadm's static pods in the API. */
function mirrorPods({ metadata: { name: node, uid } }: Node, member: Member, version: string): object[] {
  const pod = (component: string, image: string, annotations: object): object => ({
    metadata: {
      name: `${component}-${node}`,
      labels: { component, tier: "control-plane" },
      annotations: { "kubernetes.io/config.mirror": uid, ...annotations },
      ownerReferences: [{ apiVersion: "v1", kind: "Node", name: node, uid, controller: true }],
    },
    spec: {
      nodeName: node,
      hostNetwork: true,
      tolerations: [{ operator: "Exists" }],
      containers: [{ name: component, image }],
    },
  });
  return [
    pod("etcd", "etcd", { "kubeadm.kubernetes.io/etcd.advertise-client-urls": member.etcd.url.origin }),
    pod("kube-apiserver", `kube-apiserver:v${version}`, {
      "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": member.apiServer.url.host,
    }),
  ];
}

class ControlPlaneMachine implements Machine {
  private readonly power = new AbortController();
  private readonly booted: Promise<void>;
  private member: Member | undefined;
  private kubelet: Machine | undefined;
  private turns: Promise<void>;

  constructor(
    private readonly controlPlane: ControlPlane,
    private readonly kubelets: SimulatedKubelets,
    private readonly order: BootOrder,
  ) {
    this.turns = this.booted = this.boot().catch((error: unknown) => this.complain(error));
  }

  async stopKubelet(): Promise<void> {
    await this.kubelet?.stopKubelet();
  }

  async startKubelet(): Promise<void> {
    await this.kubelet?.startKubelet();
  }

  async powerOff(): Promise<void> {
    this.power.abort();
    await this.booted;
    await Promise.all([this.kubelet?.powerOff(), this.member && this.controlPlane.stop(this.member)]);
  }

  setServing(serving: boolean): void {
    const { order, controlPlane } = this;
    order.onBalancer(serving ? "joining" : "draining");
    const turn = async (): Promise<void> => {
      if (this.power.signal.aborted) return;
      if (this.member) await controlPlane.setServing(this.member, serving);
      order.onBalancer(serving ? "serving" : "out");
    };
    this.turns = this.turns.then(turn).catch((error: unknown) => this.complain(error));
  }

  private async boot(): Promise<void> {
    const { order, controlPlane } = this;
    const { api } = controlPlane;
    const spec = nodeSpecOf(order);
    const version = installableKubernetes(spec.kubelet);
    const member = (this.member = await controlPlane.join(spec.name, version, this.power.signal));
    if (!member || this.power.signal.aborted) return;
    order.onBalancer("serving");
    const taints = [
      ...(spec.taints ?? []).filter(({ key }) => key !== CONTROL_PLANE_LABEL),
      { key: CONTROL_PLANE_LABEL, effect: "NoSchedule" } as const,
    ];
    this.kubelet = await this.kubelets.boot({
      ...spec,
      labels: { ...spec.labels, [CONTROL_PLANE_LABEL]: "" },
      taints,
    });
    const on = (): boolean => !this.power.signal.aborted;
    const node = await api.insist(() => api.get<Node>(`/api/v1/nodes/${spec.name}`), on);
    for (const pod of node ? mirrorPods(node, member, version) : []) {
      await api.insist(() => api.post("/api/v1/namespaces/kube-system/pods", pod), on);
    }
  }

  private complain(error: unknown): void {
    console.error(`${this.order.instance.node}: ${String(error)}`);
  }
}

/** Boots control-plane instances itself, and leaves the others to `workers`. */
export function withControlPlanePools(
  workers: Machines,
  controlPlane: ControlPlane,
  kubelets: SimulatedKubelets,
): Machines {
  return {
    check(template) {
      if (template.role === "control-plane") installableKubernetes(template.tuple.kubelet);
      else workers.check?.(template);
    },
    boot: async (order) =>
      order.template.role === "control-plane"
        ? new ControlPlaneMachine(controlPlane, kubelets, order)
        : workers.boot(order),
  };
}
