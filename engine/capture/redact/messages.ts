// What is kept of the words of a kubelet, a controller, a webhook or a container, which may quote anything.
import { tellsOfMissingInput } from "../../domain/recreation";

const REDACTED = "(redacted)";

/** Kubernetes' own reasons and phrases. */
const PHRASES = [
  // Of a pod
  ...[
    "Unschedulable",
    "SchedulingGated",
    "Evicted",
    "Preempting",
    "DeadlineExceeded",
    "NodeShutdown",
    "NodeLost",
  ],
  ...[
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "ErrImageNeverPull",
    "InvalidImageName",
    "OOMKilled",
  ],
  ...["CreateContainerConfigError", "CreateContainerError", "RunContainerError", "UnexpectedAdmissionError"],
  ...[
    "Insufficient cpu",
    "Insufficient memory",
    "Too many pods",
    "untolerated taint",
    "didn't have free ports",
  ],
  ...["didn't match Pod's node affinity/selector", "didn't match pod anti-affinity rules"],
  ...["didn't match pod topology spread constraints", "volume node affinity conflict"],
  "unbound immediate PersistentVolumeClaims",
  // Of a workload
  ...[
    "exceeded quota",
    "failed quota",
    "violates PodSecurity",
    "failed calling webhook",
    "denied the request",
  ],
  ...[
    "ValidatingAdmissionPolicy",
    "error looking up service account",
    "no PriorityClass",
    "is being terminated",
  ],
  // Of a budget
  ...["does not implement the scale subresource", "found no controllers for pod"],
  // Of a node
  ...["Kubelet stopped posting node status", "Kubelet never posted node status", "PLEG is not healthy"],
  ...["container runtime network not ready", "container runtime is down", "node is shutting down"],
];

const EXIT_CODE = /^exit code -?\d{1,3}\b/;
const INPUT = /\b(configmap|secret|persistentvolumeclaim)\b/i;

export function knownPhrasesOf(message: string): string {
  const input = INPUT.exec(message)?.[0].toLowerCase();
  const kept = [
    EXIT_CODE.exec(message)?.[0],
    ...PHRASES.filter((phrase) => message.includes(phrase)),
    tellsOfMissingInput(message) && (input ? `${input} ${REDACTED} not found` : "couldn't find key"),
  ];
  return kept.filter(Boolean).join(", ") || (message && REDACTED);
}
