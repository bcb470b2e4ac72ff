import type {
  V1PersistentVolume,
  V1PersistentVolumeClaim,
  V1VolumeAttachment,
} from "@kubernetes/client-node";
import type { Attachment, Claim, Selector, Volume } from "../../../engine/domain/objects";
import { ZONE_LABEL } from "../../../engine/domain/marks";
import type { Raw } from "../connection/answers";
import { identityOf, nodeTermsOf, timeOf } from "./shared";

// Local CSI drivers each have a key of their own: `topology.topolvm.io/node`, `openebs.io/nodename`.
const HOST_KEY = /^metadata\.name$|\/(hostname|node|nodename|nodeid)$/i;

function namesOneHost(term: Selector): boolean {
  return term.some(
    ({ key, operator, values }) => HOST_KEY.test(key) && operator === "In" && values?.length === 1,
  );
}

export function slimVolume({ metadata = {}, spec = {} }: Raw<V1PersistentVolume>): Volume {
  // Volumes from before CSI have no affinity, and name their zones in a label.
  const zones = metadata.labels?.[ZONE_LABEL]?.split("__");
  const nodeTerms =
    nodeTermsOf(spec.nodeAffinity?.required) ??
    (zones && [[{ key: ZONE_LABEL, operator: "In", values: zones }]]);
  return {
    name: metadata.name ?? "",
    handle: spec.csi && `kubernetes.io/csi/${spec.csi.driver}^${spec.csi.volumeHandle}`,
    nodeTerms,
    local: Boolean(spec.local ?? spec.hostPath) || (nodeTerms?.length === 1 && nodeTerms.every(namesOneHost)),
    retained: spec.persistentVolumeReclaimPolicy === "Retain" && spec.claimRef !== undefined,
    createdAt: timeOf(metadata.creationTimestamp),
    shared: spec.accessModes?.some((mode) => mode.endsWith("Many")) ?? false,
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
