import type {
  V1CSINode,
  V1PersistentVolume,
  V1PersistentVolumeClaim,
  V1VolumeAttachment,
} from "@kubernetes/client-node";
import type { Attachment, Claim, Labels, NodeTerms, Selector, Volume } from "../../../engine/domain/objects";
import { removedTypeOf } from "../../../engine/domain/release-removals";
import type { Raw } from "../connection/answers";
import { identityOf, nodeTermsOf, timeOf } from "./shared";

// Local CSI drivers each have a key of their own: `topology.topolvm.io/node`, `openebs.io/nodename`.
const HOST_KEY = /^metadata\.name$|\/(hostname|node|nodename|nodeid)$/i;

function namesOneHost(term: Selector): boolean {
  return term.some(
    ({ key, operator, values }) => HOST_KEY.test(key) && operator === "In" && values?.length === 1,
  );
}

const PLACE_KEYS = ["zone", "region"].flatMap((name) => [
  `topology.kubernetes.io/${name}`,
  `failure-domain.beta.kubernetes.io/${name}`,
]);

/** Volumes from before CSI have no affinity, and name their zones in labels. Those bind no node that has none. */
function labelledPlaceOf(labels: Labels = {}): NodeTerms | undefined {
  const term = PLACE_KEYS.flatMap((key): Selector => {
    const values = labels[key]?.split("__");
    return values ? [{ key: key.replace("failure-domain.beta", "topology"), operator: "In", values }] : [];
  });
  return term.length > 0 ? [term, PLACE_KEYS.map((key) => ({ key, operator: "DoesNotExist" }))] : undefined;
}

export function slimVolume({ metadata = {}, spec = {} }: Raw<V1PersistentVolume>): Volume {
  const nodeTerms = nodeTermsOf(spec.nodeAffinity?.required) ?? labelledPlaceOf(metadata.labels);
  const removedType = removedTypeOf(spec);
  return {
    name: metadata.name ?? "",
    handle: spec.csi && `kubernetes.io/csi/${spec.csi.driver}^${spec.csi.volumeHandle}`,
    nodeTerms,
    local: Boolean(spec.local ?? spec.hostPath) || (nodeTerms?.length === 1 && nodeTerms.every(namesOneHost)),
    retained: spec.persistentVolumeReclaimPolicy === "Retain" && spec.claimRef !== undefined,
    createdAt: timeOf(metadata.creationTimestamp),
    shared: spec.accessModes?.some((mode) => mode.endsWith("Many")) ?? false,
    ...(removedType && { removedType }),
  };
}

export function slimClaim(object: Raw<V1PersistentVolumeClaim>): Claim {
  const { namespace, name } = identityOf(object);
  const ephemeral = object.metadata?.ownerReferences?.some(
    ({ kind, controller }) => controller && kind === "Pod",
  );
  return { namespace, name, volume: object.spec?.volumeName, ...(ephemeral && { ephemeral }) };
}

export function slimAttachment({ metadata, spec }: Raw<V1VolumeAttachment>): Attachment {
  const name = metadata?.name ?? "";
  return { name, node: spec.nodeName, volume: spec.source.persistentVolumeName ?? name };
}

/** A driver that names no number has no limit. */
export function slimVolumeLimits({ metadata, spec }: Raw<V1CSINode>): {
  node: string;
  limits: [driver: string, count: number][];
} {
  const limits: [string, number][] = [];
  // The server sends null for a node with no drivers.
  for (const { name, allocatable } of (spec.drivers as typeof spec.drivers | null) ?? [])
    if (allocatable?.count !== undefined) limits.push([name, allocatable.count]);
  return { node: metadata?.name ?? "", limits };
}
