import type { Labels, Taint } from "../../engine/domain/objects";

export interface NodeSpec {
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
  /** @default "amd64" */
  readonly architecture?: string;
  /** Quantities, over the default of 4 CPUs, 16 GiB and 110 pods. */
  readonly allocatable?: Labels;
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

export function healthyConditions(): object[] {
  const now = new Date().toISOString();
  return HEALTHY.map(([type, status, reason, message]) => ({
    type,
    status,
    reason,
    message,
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
    spec: { providerID: spec.providerId, taints: spec.taints },
    status: {
      capacity: resources,
      allocatable: resources,
      conditions: healthyConditions(),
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
