import { RELEASES } from "../../engine/domain/release-table";
import { section } from "./page";

export function releaseTable(): string {
  return section(
    "Kubernetes releases",
    RELEASES.map((it) => [
      `1.${it.minor}`,
      it.endOfLife,
      it.containerd.join(", "),
      it.cgroupV1,
      it.kubeadm.writes,
    ]),
    ["Release", "Upstream end of life", "containerd, at least", "cgroup v1", "kubeadm stores"],
  ).join("\n");
}
