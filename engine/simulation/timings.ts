import type { Node, Pod } from "../domain/objects";
import type { Instance } from "../ports/cloud";

/** How long things take in a model, in milliseconds. Infinity means never. */
export interface Timings {
  /** From the launch until the Node is Ready. */
  boot(instance: Instance): number;
  /** From the call until the machine is off. */
  terminate(instance: Instance): number;
  /** From the start of its containers until it is Ready. */
  podStart(pod: Pod, node: Node): number;
  /** From its deletion until its containers have stopped. The grace period caps it. */
  podStop(pod: Pod): number;
  /** From being Ready until it has finished by itself. */
  podRun(pod: Pod): number;
  /** From the end of a volume's last pod on a node until it is detached. */
  detach(volume: string): number;
  /** An upgrade in place. */
  upgrade(node: Node, kubelet: string): number;
}
