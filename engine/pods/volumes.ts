import { matchesNode } from "../domain/matching";
import type { Claim, Node, Volume } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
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

interface Shelves {
  readonly generation: string;
  /** Under `key=value`, for each node label that a volume's affinity asks for. */
  readonly byLabel: Map<string, LocalData[]>;
  readonly byNode: WeakMap<Node, readonly LocalData[]>;
}

const shelves = new WeakMap<ClusterState, Shelves>();

function shelvesOf(state: ClusterState): Shelves {
  const generation = `${state.volumes.generation} ${state.claims.generation}`;
  const known = shelves.get(state);
  if (known?.generation === generation) return known;
  const claims = new Map([...state.claims.values()].map((claim) => [claim.volume, claim]));
  const byLabel = new Map<string, LocalData[]>();
  for (const volume of state.volumes.values()) {
    const data = { volume, claim: claims.get(volume.name) };
    if (!volume.local || !(data.claim ? !data.claim.ephemeral : volume.retained)) continue;
    for (const { key, operator, values = [] } of volume.nodeTerms?.flat() ?? []) {
      if (operator !== "In" || WIDER_THAN_HOST.test(key)) continue;
      for (const label of values.map((value) => `${key}=${value}`))
        byLabel.set(label, [...(byLabel.get(label) ?? []), data]);
    }
  }
  const made = { generation, byLabel, byNode: new WeakMap() };
  shelves.set(state, made);
  return made;
}

/** What would go with the node's machine, whether or not a pod uses it now. */
export function localDataOn(node: Node, state: ClusterState): readonly LocalData[] {
  const { byLabel, byNode } = shelvesOf(state);
  const known = byLabel.size === 0 ? [] : byNode.get(node);
  if (known) return known;
  const labels = Object.entries({ ...node.labels, "metadata.name": node.name });
  const candidates = new Set(labels.flatMap(([key, value]) => byLabel.get(`${key}=${value}`) ?? []));
  const found = [...candidates].filter(({ volume }) => matchesNode(volume.nodeTerms, node));
  byNode.set(node, found);
  return found;
}

/** Goes by the volumes too, since Kubernetes soon takes the pods off a node that is down. */
export function holdsLocalVolume(node: Node, state: ClusterState): boolean {
  if (state.podsByNode.get(node.name).some((pod) => state.volumesOf(pod).some(({ local }) => local)))
    return true;
  return localDataOn(node, state).length > 0;
}
