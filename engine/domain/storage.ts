import type { NodeTerms } from "./placement";

export interface Claim {
  readonly namespace: string;
  readonly name: string;
  readonly volume?: string;
  /** It is made for one pod and deleted with it. */
  readonly ephemeral?: boolean;
}

export interface Volume {
  readonly name: string;
  /** As Nodes list it: `kubernetes.io/csi/DRIVER^HANDLE`. */
  readonly handle?: string;
  readonly nodeTerms?: NodeTerms;
  /** Its data lives on one machine: `local`, `hostPath`, or affinity to a single host. */
  readonly local: boolean;
  /** It has been claimed, and its reclaim policy keeps the data after the claim. */
  readonly retained?: boolean;
  readonly createdAt?: number;
  /** Several nodes can mount it at once. */
  readonly shared: boolean;
  /** Its type, if `REMOVED_VOLUME_TYPES` has it. */
  readonly removedType?: string;
}

export interface Attachment {
  readonly name: string;
  readonly node: string;
  readonly volume: string;
}
