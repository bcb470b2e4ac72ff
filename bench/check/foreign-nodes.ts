// Nodes as other tools make them, with no mark of noderoll's.
import pLimit from "p-limit";
import { ZONE_LABEL } from "../../engine/domain/marks";
import type { NodeSpec, SimulatedKubelets } from "../../sandbox/kubelet";

const ZONES = ["a", "b", "c"];

const onAws = (zone: string, serial: number): string =>
  `aws:///${zone}/i-${String(serial).padStart(17, "0")}`;

export const MANAGERS = {
  eks: { label: "eks.amazonaws.com/nodegroup", providerId: onAws },
  karpenter: { label: "karpenter.sh/nodepool", providerId: onAws },
  gke: {
    label: "cloud.google.com/gke-nodepool",
    providerId: (zone: string, serial: number) => `gce://project/${zone}/gke-${serial}`,
  },
};

export interface ForeignPool extends Pick<NodeSpec, "kubelet" | "labels" | "taints"> {
  readonly name: string;
  readonly manager: keyof typeof MANAGERS;
  readonly size: number;
}

export async function bootForeignNodes(
  kubelets: SimulatedKubelets,
  pools: readonly ForeignPool[],
): Promise<void> {
  const members = pools.flatMap((pool) => Array.from({ length: pool.size }, () => pool));
  await pLimit(8).map(members, ({ name, manager, kubelet, labels, taints }, serial) => {
    const zone = ZONES[serial % ZONES.length] as string;
    const { label, providerId } = MANAGERS[manager];
    return kubelets.boot({
      ...{ name: `${name}-${serial}`, providerId: providerId(zone, serial), kubelet, taints },
      labels: { ...labels, [label]: name, [ZONE_LABEL]: zone },
    });
  });
}
