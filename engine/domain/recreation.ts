// Whether a pod's controller could create it again.
import type { ADMISSION_CODES } from "./finding-codes/admission";

export type RefusalCode = Exclude<keyof typeof ADMISSION_CODES, "recreation-unchecked">;

/** Why a pod's replacement would not be admitted, or could not start on any node. */
export interface Refusal {
  readonly code: RefusalCode;
  /** In the API server's words, where it was asked. */
  readonly message: string;
  /** In place of a message that quotes the server, whose words can quote any part of the pod. */
  readonly unquoted?: string;
  /** The UID of the one replica that it concerns. Absent: all of them. */
  readonly pod?: string;
  /** It holds now, and may pass by itself. It delays an eviction, and does not block a plan. */
  readonly mayPass?: true;
}

/** Something that could not be checked. */
export interface Gap {
  /** A noun phrase: `Secrets`. */
  readonly what: string;
  /** In place of a `what` that quotes the server. */
  readonly unquoted?: string;
  /** The permission that is lacking: `list secrets`. */
  readonly needs?: string;
}

export interface Recreation {
  readonly refusals: readonly Refusal[];
  readonly gaps: readonly Gap[];
  /** Why one more pod would be refused while all of today's still run: a quota is full. */
  readonly ofExtraPod?: Refusal;
}

/** Where `Snapshot.failingCalls` says why a workload's missing pods, or a Pending pod by its UID, do not come. */
export function recreationKey(workloadOrPod: string): string {
  return `recreate ${workloadOrPod}`;
}

const MISSING_INPUT =
  /\b(configmap|secret|persistentvolumeclaim) \S+ (not found|does not exist|is being deleted|has no key)|couldn't find key|non-existent (config|secret) key/i;

/** Whether the words, of the kubelet, the scheduler or a refusal, say that a ConfigMap, Secret, key or claim is missing. */
export function tellsOfMissingInput(words: string): boolean {
  return MISSING_INPUT.test(words);
}
