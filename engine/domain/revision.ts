// A revision names what a machine is. Nodes carry it as a label, so any change to what is hashed here
// would replace every node of every user: add only members that are absent unless someone sets them.
import { createHash } from "node:crypto";
import type { Labels, Taint } from "./objects";
import type { VersionTuple } from "./spec";

const FORMAT = 1;
const LENGTH = 12;

/** Stands in during a preview, while an input of the revision is not known yet. */
export const UNKNOWN_REVISION = "unknown";

export interface MachineInputs {
  readonly tuple: Omit<VersionTuple, "kubeProxy"> & { readonly kubeProxy?: string };
  readonly role?: "worker" | "control-plane";
  readonly labels?: Labels;
  readonly taints?: readonly Taint[];
  /** The cloud's part: machine type, disk, bootstrap. */
  readonly definition?: unknown;
}

/** Keys sorted. A key that is absent, null, or an empty list or mapping is left out. */
function canonical(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) {
    return value.length > 0 ? `[${value.map((item) => canonical(item) ?? "null").join(",")}]` : undefined;
  }
  const members = Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([key, member]) => {
      const text = canonical(member);
      return text === undefined ? [] : [`${JSON.stringify(key)}:${text}`];
    });
  return members.length > 0 ? `{${members.join(",")}}` : undefined;
}

/** A short hash of JSON that ignores the order of keys. */
export function contentHash(value: unknown): string {
  return createHash("sha256")
    .update(canonical(value) ?? "")
    .digest("hex")
    .slice(0, LENGTH);
}

export function withoutV(version: string): string {
  return version.trim().replace(/(^|:\/\/)v(?=\d)/i, "$1");
}

export function canonicalTuple({ kubelet, kubeProxy, runtime, image }: MachineInputs["tuple"]): VersionTuple {
  return {
    kubelet: withoutV(kubelet),
    kubeProxy: withoutV(kubeProxy ?? kubelet),
    ...(runtime !== undefined && { runtime: withoutV(runtime) }),
    ...(image !== undefined && { image }),
  };
}

/** `machine` leaves out kubelet and kube-proxy: it is what an in-place upgrade cannot change. */
export function revisionOf(inputs: MachineInputs): { revision: string; machine: string } {
  const { kubelet, kubeProxy, runtime, image } = canonicalTuple(inputs.tuple);
  const machine = {
    format: FORMAT,
    runtime,
    image,
    role: inputs.role === "worker" ? undefined : inputs.role,
    labels: inputs.labels,
    taints: inputs.taints?.map(({ key, value, effect }) => `${key}=${value ?? ""}:${effect}`).sort(),
    definition: inputs.definition,
  };
  return { revision: contentHash({ ...machine, kubelet, kubeProxy }), machine: contentHash(machine) };
}
