// Compares versions across clusters, whose image ids differ by region and architecture.
import type { ImageFacts } from "./cloud";
import type { VersionTuple } from "./spec";

export const MEMBERS = ["kubelet", "kubeProxy", "runtime", "image"] as const;

/** A tuple, with what the cloud said of its image. */
export interface Described {
  readonly tuple?: VersionTuple;
  readonly image?: Pick<ImageFacts, "name">;
}

const ARCHITECTURE = /^(amd64|x86|arm64|aarch64)$/;

export function withoutArchitecture(image: string): string {
  const words = image
    .toLowerCase()
    .replace(/x86[-_]64/g, "x86")
    .split(/[-_/ ]/);
  return words.filter((word) => !ARCHITECTURE.test(word)).join("-");
}

/** Names decide where both have one: an EKS release has the same id in every AMI family. */
export function isSameImage(a: Described, b: Described): boolean {
  const ways = ({ tuple, image }: Described): string[] =>
    [image?.name, a.image && b.image ? undefined : tuple?.image].flatMap((it) =>
      it ? withoutArchitecture(it) : [],
    );
  return ways(a).some((it) => ways(b).includes(it));
}

/** Whether `ran` has every member that `wanted` names. */
export function covers(ran: Described, wanted: Described): boolean {
  return MEMBERS.every((key) => {
    const member = wanted.tuple?.[key];
    return member === undefined || (key === "image" ? isSameImage(ran, wanted) : member === ran.tuple?.[key]);
  });
}

export function isSameVersion(a: Described, b: Described): boolean {
  return covers(a, b) && covers(b, a);
}

/** `1.34.3 with containerd://2.1.4 and node-2026-12`. */
export function describeVersion({ tuple, image }: Described): string {
  if (!tuple) return "an unknown version";
  const proxy = tuple.kubeProxy === tuple.kubelet ? undefined : `kube-proxy ${tuple.kubeProxy}`;
  const rest = [proxy, tuple.runtime, image?.name ?? tuple.image].filter(Boolean);
  return rest.length > 0 ? `${tuple.kubelet} with ${rest.join(" and ")}` : tuple.kubelet;
}
