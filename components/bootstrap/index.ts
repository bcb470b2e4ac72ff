export { kubeadmScript } from "./kubeadm";
export type { MachineCommands } from "./machine";
export {
  bootstrapFixes,
  labelsFlag,
  maxPodsIn,
  refuseOversized,
  refuseReservedLabels,
  taintsFlag,
  type JoiningNode,
} from "./node";
export { kubeadmJoinFields, secretName } from "./schema";
export { quote } from "../../engine/domain/shell";
export { userScript } from "./user-script";
