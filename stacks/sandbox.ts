import { sandboxCluster, sandboxMachines } from "../components/sandbox";
import type { ClusterRef } from "../engine/domain/spec";
import { defineCloud } from "./cloud";

export const cloud = defineCloud({
  stackKeys: {},
  poolKeys: {},
  defaultCluster: sandboxCluster,
  defaultZones: ["a"],
  machines(stack) {
    // A cloud is handed the stack's common keys beside its own.
    const { cluster } = stack as { cluster?: ClusterRef };
    return ({ zones }) => sandboxMachines({ zones, kubeconfig: cluster?.kubeconfig });
  },
});
