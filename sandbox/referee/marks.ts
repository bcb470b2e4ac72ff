import { keyOf, type KubeObject, type Node, type Pod } from "../kube/objects";
import { isLoose } from "./workloads";

const HANDOVER = "noderoll/handover";
const TAINTS = /^noderoll\/|^node\.kubernetes\.io\/out-of-service$/;
const LABELS = ["node.kubernetes.io/exclude-from-external-load-balancers", HANDOVER];
const ANNOTATIONS = [
  "noderoll/draining",
  "noderoll/terminating",
  "noderoll/shielded",
  "noderoll/scaled-up",
  HANDOVER,
  "cluster-autoscaler.kubernetes.io/scale-down-disabled",
];

/** Whatever a rollout puts on objects to steer pods, traffic or autoscalers, and must take off again. */
export function marksOn(
  nodes: Iterable<Node>,
  workloads: Iterable<KubeObject>,
  pods: Iterable<Pod> = [],
): string[] {
  const annotationsOn = ({ metadata: { annotations = {} } }: KubeObject): string[] =>
    ANNOTATIONS.filter((key) => key in annotations).map((key) => `has the annotation ${key}`);
  const labelsOn = ({ metadata: { labels = {} } }: KubeObject): string[] =>
    LABELS.filter((key) => key in labels).map((key) => `has the label ${key}`);
  const onPod = (pod: Pod): string[] =>
    pod.metadata.deletionTimestamp
      ? []
      : [...(isLoose(pod) ? ["is loose"] : []), ...labelsOn(pod), ...annotationsOn(pod)];
  const onNode = (node: Node): string[] => [
    ...(node.spec.unschedulable ? ["is cordoned"] : []),
    ...(node.spec.taints ?? [])
      .filter(({ key }) => TAINTS.test(key))
      .map(({ key }) => `has the taint ${key}`),
    ...labelsOn(node),
    ...annotationsOn(node),
  ];
  return [
    ...[...nodes].flatMap((node) => onNode(node).map((mark) => `node ${keyOf(node)} ${mark}`)),
    ...[...workloads].flatMap((it) => annotationsOn(it).map((mark) => `workload ${keyOf(it)} ${mark}`)),
    ...[...pods].flatMap((pod) => onPod(pod).map((mark) => `pod ${keyOf(pod)} ${mark}`)),
  ];
}
