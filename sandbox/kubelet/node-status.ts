import type { Hardware } from "../../drivers/sandbox/api";
import type { Labels, Taint } from "../../engine/domain/objects";

export interface NodeSpec extends Hardware {
  readonly name: string;
  readonly providerId?: string;
  /** Hostname, OS and architecture labels are added. */
  readonly labels?: Labels;
  readonly annotations?: Labels;
  readonly taints?: readonly Taint[];
  readonly kubelet: string;
  readonly kubeProxy?: string;
  readonly runtime?: string;
  /** Reported as `osImage`. */
  readonly image?: string;
  readonly cordoned?: boolean;
  /** The types of the conditions that are not as on a healthy node. */
  readonly troubles?: readonly string[];
  readonly address?: string;
}

const HEALTHY = [
  ["MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"],
  ["DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
  ["PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"],
  ["Ready", "True", "KubeletReady", "kubelet is posting ready status"],
] as const;

export function asReported(version: string): string {
  return version.startsWith("v") ? version : `v${version}`;
}

export function conditionsOf({ troubles = [] }: NodeSpec): object[] {
  const now = new Date().toISOString();
  return HEALTHY.map(([type, status, reason, message]) => ({
    type,
    ...(troubles.includes(type)
      ? { status: status === "True" ? "False" : "True" }
      : { status, reason, message }),
    lastHeartbeatTime: now,
    lastTransitionTime: now,
  }));
}

/** What the node controller writes about a kubelet that has gone silent. */
export function unknownConditions(): object[] {
  return HEALTHY.map(([type]) => ({
    type,
    status: "Unknown",
    reason: "NodeStatusUnknown",
    message: "Kubelet stopped posting node status.",
    lastTransitionTime: new Date().toISOString(),
  }));
}

export function csiNodeManifest({ name, volumeLimits = {} }: NodeSpec): object | undefined {
  const drivers = Object.entries(volumeLimits).map(([driver, count]) => ({
    name: driver,
    nodeID: name,
    allocatable: { count },
  }));
  return drivers.length > 0 ? { metadata: { name }, spec: { drivers } } : undefined;
}

export function nodeManifest(spec: NodeSpec, address: string): object {
  const { name, architecture = "amd64" } = spec;
  const resources = {
    cpu: "4",
    memory: "16Gi",
    pods: "110",
    "ephemeral-storage": "100Gi",
    ...spec.allocatable,
  };
  return {
    metadata: {
      name,
      labels: {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        ...spec.labels,
      },
      annotations: { "volumes.kubernetes.io/controller-managed-attach-detach": "true", ...spec.annotations },
    },
    spec: { providerID: spec.providerId, taints: spec.taints, unschedulable: spec.cordoned },
    status: {
      capacity: resources,
      allocatable: resources,
      conditions: conditionsOf(spec),
      addresses: [
        { type: "InternalIP", address },
        { type: "Hostname", address: name },
      ],
      nodeInfo: {
        kubeletVersion: asReported(spec.kubelet),
        kubeProxyVersion: asReported(spec.kubeProxy ?? spec.kubelet),
        containerRuntimeVersion: spec.runtime ?? "containerd://2.1.4",
        osImage: spec.image ?? "sandbox",
        operatingSystem: "linux",
        architecture,
      },
    },
  };
}
