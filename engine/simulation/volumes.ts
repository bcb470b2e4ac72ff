import type { Attachment, Pod, Volume } from "../domain/objects";
import { MINUTE } from "../domain/settings";
import { hasFinished } from "../pods/classify";
import type { WorldParts } from "./world-parts";

/** How long Kubernetes waits for a dead kubelet to confirm an unmount. */
const FORCED_DETACH_MS = 6 * MINUTE;

function holdsVolumes(pod: Pod | undefined): pod is Pod & { node: string } {
  if (pod?.node === undefined || pod.claims.length === 0 || hasFinished(pod)) return false;
  return pod.deletionAt === undefined || pod.containersRunning;
}

/** Attaches a volume where its pod starts, and detaches it after the pod has left. */
export class Volumes {
  private readonly byVolume;
  /** By volume: the UIDs of pods that wait for another node to let go of it. */
  private readonly waiting = new Map<string, Set<string>>();

  constructor(private readonly world: WorldParts) {
    const { state } = world;
    this.byVolume = state.attachments.index((attachment) => attachment.volume);
    state.pods.subscribe((before, after) => {
      if (holdsVolumes(before) && !holdsVolumes(after)) world.soon(() => this.release(before.node));
    });
  }

  /** False while another node holds one of the pod's volumes; the pod is resumed when that ends. */
  attach(pod: Pod, node: string): boolean {
    if (pod.claims.length === 0) return true;
    const { state } = this.world;
    const volumes = state.volumesOf(pod).filter((it) => !it.local);
    const held = volumes.find(
      (it) => !it.shared && this.byVolume.get(it.name).some((at) => at.node !== node),
    );
    if (held) {
      this.waiting.set(held.name, (this.waiting.get(held.name) ?? new Set<string>()).add(pod.uid));
      return false;
    }
    for (const volume of volumes) {
      if (volume.handle === undefined || this.byVolume.get(volume.name).some((at) => at.node === node))
        continue;
      state.attachments.set({ name: `${volume.name}-${node}`, node, volume: volume.name });
      this.report(node, volume, true);
    }
    return true;
  }

  /** Detaches, in due time, whatever no pod on the node uses. */
  release(node: string): void {
    for (const attachment of this.world.state.attachmentsByNode.get(node)) {
      if (!this.isUsed(attachment)) this.afterUnmount(node, attachment.volume, () => this.detach(attachment));
    }
    const [unmatched] = this.unmatchedHandles(node);
    if (unmatched !== undefined) this.afterUnmount(node, unmatched, () => this.dropUnmatched(node));
  }

  private afterUnmount(node: string, volume: string, step: () => void): void {
    const { clock, timings, nodes } = this.world;
    const usualMs = nodes.isAlive(node) ? timings.detach(volume) : FORCED_DETACH_MS;
    clock.after(nodes.isOutOfService(node) ? 0 : usualMs, step);
  }

  /** Those that no attachment accounts for. A node lists an in-tree volume by a handle that the volume lacks. */
  private unmatchedHandles(node: string): string[] {
    const { nodes, volumes, attachmentsByNode } = this.world.state;
    const matched = attachmentsByNode.get(node).map(({ volume }) => volumes.get(volume)?.handle);
    return nodes.get(node)?.volumeHandles.filter((handle) => !matched.includes(handle)) ?? [];
  }

  /** Which is whose cannot be told, so they go together, after the last pod with an in-tree disk. */
  private dropUnmatched(name: string): void {
    const { state, nodes } = this.world;
    const unmatched = this.unmatchedHandles(name);
    const held = state.podsByNode.get(name).flatMap((pod) => (holdsVolumes(pod) ? state.volumesOf(pod) : []));
    if (unmatched.length === 0 || held.some((it) => it.handle === undefined && !it.local && !it.shared))
      return;
    const volumeHandles = state.nodes.get(name)?.volumeHandles.filter((it) => !unmatched.includes(it)) ?? [];
    nodes.update(name, { volumeHandles });
  }

  private isUsed({ node, volume }: Attachment): boolean {
    const { state } = this.world;
    return state.podsByNode
      .get(node)
      .some((pod) => holdsVolumes(pod) && state.volumesOf(pod).some(({ name }) => name === volume));
  }

  private detach(attachment: Attachment): void {
    const { state, kubelets } = this.world;
    if (state.attachments.get(attachment.name) !== attachment || this.isUsed(attachment)) return;
    state.attachments.delete(attachment.name);
    this.report(attachment.node, state.volumes.get(attachment.volume), false);
    for (const uid of this.waiting.get(attachment.volume) ?? []) {
      const pod = state.pods.get(uid);
      if (pod) kubelets.resume(pod);
    }
    this.waiting.delete(attachment.volume);
  }

  private report(name: string, volume: Volume | undefined, attached: boolean): void {
    const handle = volume?.handle;
    if (handle === undefined) return;
    const others = this.world.state.nodes.get(name)?.volumeHandles.filter((it) => it !== handle) ?? [];
    this.world.nodes.update(name, { volumeHandles: attached ? [...others, handle] : others });
  }
}
