import { matchesNode } from "../domain/matching";
import type { Claim, Node, Volume } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import type { ObservedMachine } from "../domain/snapshot";
import type { Loss } from "../domain/waits";
import { hasFinished, staysOnNode } from "./classify";

/** Volumes still attached to or mounted on the node, but for those of pods that stay on it. */
export function lingeringVolumes(node: Node, state: ClusterState): string[] {
  const attachments = state.attachmentsByNode.get(node.name);
  if (attachments.length === 0 && node.volumeHandles.length === 0) return [];
  const kept = state.podsByNode
    .get(node.name)
    .filter((pod) => staysOnNode(pod, state) && !hasFinished(pod))
    .flatMap((pod) => state.volumesOf(pod));
  const attached = attachments
    .map(({ volume }) => volume)
    .filter((name) => !kept.some((it) => it.name === name));
  if (attached.length > 0) return attached;
  return node.volumeHandles.filter((handle) => !kept.some((it) => it.handle === handle));
}

/** A volume whose data is on one node, and is wanted. */
export interface LocalData {
  readonly volume: Volume;
  readonly claim?: Claim;
}

/** A volume that only these labels tie down is on storage that the replacement will reach too. */
const WIDER_THAN_HOST = /(zone|region|\/os|\/arch)$/;

/** Under `key=value`, for each node label that a volume's affinity asks for. */
function localDataByLabel(state: ClusterState): ReadonlyMap<string, readonly LocalData[]> {
  return state.memo.get("local data by label", state, [state.storageGeneration], () => {
    const byLabel = new Map<string, LocalData[]>();
    const local = [...state.volumes.values()].filter((volume) => volume.local);
    if (local.length === 0) return byLabel;
    const claims = new Map([...state.claims.values()].map((claim) => [claim.volume, claim]));
    for (const volume of local) {
      const data = { volume, claim: claims.get(volume.name) };
      if (!(data.claim ? !data.claim.ephemeral : volume.retained)) continue;
      for (const { key, operator, values = [] } of volume.nodeTerms?.flat() ?? []) {
        if (operator !== "In" || WIDER_THAN_HOST.test(key)) continue;
        for (const label of values.map((value) => `${key}=${value}`))
          byLabel.set(label, [...(byLabel.get(label) ?? []), data]);
      }
    }
    return byLabel;
  });
}

/** What would go with the node's machine, whether or not a pod uses it now. */
export function localDataOn(node: Node, state: ClusterState): readonly LocalData[] {
  const byLabel = localDataByLabel(state);
  if (byLabel.size === 0) return [];
  return state.memo.get("local data", node, [byLabel], () => {
    const labels = Object.entries({ ...node.labels, "metadata.name": node.name });
    const candidates = new Set(labels.flatMap(([key, value]) => byLabel.get(`${key}=${value}`) ?? []));
    return [...candidates].filter(({ volume }) => matchesNode(volume.nodeTerms, node));
  });
}

/**
 * Local data whose Node is gone, and that a machine with no Node may hold, whatever state its cloud reports.
 * Only one that this rollout launched after the volume was made cannot.
 */
export function orphanedLocalData(
  { instance, appearedAt }: Pick<ObservedMachine, "instance" | "appearedAt">,
  rolloutStartedAt: number,
  state: ClusterState,
): LocalData | undefined {
  const byLabel = localDataByLabel(state);
  if (byLabel.size === 0) return undefined;
  const orphans = state.memo.get("orphaned local data", state, [byLabel, state.nodes.generation], () => {
    const housed = new Set([...state.nodes.values()].flatMap((node) => localDataOn(node, state)));
    return [...byLabel.values()].flat().filter((data) => !housed.has(data));
  });
  const launchedAt = instance.launchedAt ?? appearedAt ?? -Infinity;
  const isNew = appearedAt !== undefined || launchedAt >= rolloutStartedAt;
  return orphans.find(({ volume }) => !isNew || launchedAt <= (volume.createdAt ?? Infinity));
}

/** The data that terminating the node would lose. Volumes count too, since pods soon leave a node that is down. */
export function localDataLoss(node: Node, state: ClusterState): Loss | undefined {
  for (const pod of state.podsByNode.get(node.name)) {
    const volume =
      pod.claims.length > 0 && !staysOnNode(pod, state) && state.volumesOf(pod).find(({ local }) => local);
    if (volume) return { pod, loss: `keeps volume ${volume.name} on its node`, setting: "localVolumes" };
  }
  const [data] = localDataOn(node, state);
  return data && { loss: `holds the data of volume ${data.volume.name}`, setting: "localVolumes" };
}
