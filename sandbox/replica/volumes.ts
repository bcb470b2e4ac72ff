// Volumes and their claims. Kubernetes' own controllers bind and attach them.
import type { Claim, Volume } from "../../engine/domain/objects";
import { contentHash } from "../../engine/domain/revision";
import { DRIVER_SUFFIX } from "../storage";
import { nodeSelectorOf } from "./placement";
import { CLAIM_SPEC } from "./pods";
import type { Source } from "./source";
import type { Manifest, OwnerReference } from "./writer";

export function simulatedDriver(driver: string): string {
  const name = driver + DRIVER_SUFFIX;
  return name.length <= 63 ? name : contentHash(driver) + DRIVER_SUFFIX;
}

function driverOf({ handle }: Volume): string | undefined {
  return handle && /^kubernetes\.io\/csi\/([^^]+)\^/.exec(handle)?.[1];
}

function accessModesOf({ shared }: Volume): string[] {
  return [shared ? "ReadWriteMany" : "ReadWriteOnce"];
}

/** The drivers of which some volume is attached. Others, such as those of file systems, attach nothing. */
function attachingDrivers({ state }: Source): Set<string | undefined> {
  const names = new Set([...state.attachments.values()].map(({ volume }) => volume));
  const handles = new Set<string | undefined>([...state.nodes.values()].flatMap((it) => it.volumeHandles));
  return new Set(
    [...state.volumes.values()].filter((it) => names.has(it.name) || handles.has(it.handle)).map(driverOf),
  );
}

/** None has the source's handle, path or server. No simulated kubelet mounts anything. */
export function volumeManifests(source: Source): Manifest[] {
  const { volumes, claims } = source.state;
  const attaching = attachingDrivers(source);
  const claimOf = new Map([...claims.values()].map((claim) => [claim.volume, claim]));
  return [...volumes.values()].map((volume) => {
    const { name, local, retained, nodeTerms } = volume;
    const driver = driverOf(volume);
    const claim = claimOf.get(name);
    const required = nodeSelectorOf(nodeTerms);
    const unattached = local
      ? { hostPath: { path: "/none" } }
      : { nfs: { server: "none.invalid", path: "/" } };
    const spec = {
      ...(driver && attaching.has(driver)
        ? { csi: { driver: simulatedDriver(driver), volumeHandle: name } }
        : unattached),
      capacity: CLAIM_SPEC.resources.requests,
      accessModes: accessModesOf(volume),
      nodeAffinity: required && { required },
      persistentVolumeReclaimPolicy: retained ? "Retain" : "Delete",
      claimRef: claim
        ? { namespace: claim.namespace, name: claim.name }
        : (retained && { namespace: "default", name: "deleted", uid: "deleted" }) || undefined,
    };
    return { apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec };
  });
}

/** One with no volume gets a disk of the sandbox's once a pod uses it. `pod` owns an ephemeral one. */
export function claimManifest(
  { namespace, name, volume: volumeName }: Claim,
  { state }: Source,
  pod?: OwnerReference,
): Manifest {
  const volume = state.volumes.get(volumeName ?? "");
  return {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { namespace, name, ownerReferences: pod && [pod] },
    spec: {
      ...CLAIM_SPEC,
      ...(volume && { volumeName, storageClassName: "", accessModes: accessModesOf(volume) }),
    },
  };
}
