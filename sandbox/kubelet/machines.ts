import type { BootOrder, Machines } from "../cloud/machine";
import type { NodeSpec, SimulatedKubelets } from ".";

export function nodeSpecOf({ instance, template, providerId, labels }: BootOrder): NodeSpec {
  const architecture = labels["kubernetes.io/arch"];
  return {
    ...template.tuple,
    name: instance.node,
    providerId,
    labels,
    taints: template.taints,
    architecture,
    ...template.hardware,
  };
}

export function simulatedMachines(kubelets: SimulatedKubelets): Machines {
  return { boot: (order) => kubelets.boot(nodeSpecOf(order)) };
}
