// Kubernetes objects with every field that the client's models list, and a secret in each string but names and enums.
import * as k8s from "@kubernetes/client-node";
import type { Random } from "../../../bench/corpus/random";

type Model = { attributeTypeMap?: { baseName: string; type: string }[] };

const TIME = "2026-01-01T00:00:00Z";

/** Each makes a secret look like something that the engine reads, and that redaction might therefore keep. */
const DISGUISES = [
  ...[
    "@",
    "@",
    "@",
    "postgres@",
    "user:@\\100registry.example/@/redis:1.2.3-@",
    "@/pause:@",
    "kube-proxy:v1.2.3+@",
  ],
  ...["/tmp/@", "/var/cache/@data", "node.kubernetes.io/@", "noderoll/@", "devices of @", "5m @", "true,@"],
  ...['secret "@" not found', "exceeded quota: @", "exit code 1@", "aws:///@/@", "gce://@", "azure:///@"],
];

/** Fields that name an object, a volume, a container or a key of a ConfigMap or Secret. */
const NAMES =
  /^(ObjectMeta\.(name|namespace|uid|resourceVersion)|(Ephemeral)?Container\.name|Volume(Mount)?\.name|PodSpec\.(nodeName|serviceAccountName|priorityClassName|runtimeClassName)|PodAffinityTerm\.namespaces|\w+\.(claimName|secretName)|(ConfigMap|Secret|LocalObject)\w*\.(name|key)|KeyToPath\.key|CSIPersistentVolumeSource\.driver)$/;

/** Fields for which a server accepts only some values. */
const ENUMS: Record<string, readonly unknown[]> = {
  "PodStatus.phase": ["Pending", "Running", "Failed"],
  "PodCondition.type": ["Ready", "PodScheduled"],
  "PodCondition.status": ["True", "False"],
  "NodeCondition.type": ["Ready"],
  "NodeAddress.type": ["InternalIP"],
  "DeploymentCondition.type": ["ReplicaFailure"],
  "DeploymentCondition.status": ["True"],
  "Condition.reason": ["SyncFailed"],
  "StatefulSetStatus.updatedReplicas": [0],
  "RollingUpdateDeployment.maxSurge": [1, "25%"],
  "ContainerPort.protocol": ["TCP", "UDP"],
  "Toleration.operator": ["Equal", "Exists"],
  "Toleration.effect": ["NoSchedule"],
  "LabelSelectorRequirement.operator": ["In", "NotIn"],
  "NodeSelectorRequirement.operator": ["In", "NotIn", "Gt"],
  "TopologySpreadConstraint.whenUnsatisfiable": ["DoNotSchedule", "ScheduleAnyway"],
  "ObjectMeta.deletionTimestamp": [undefined],
  "ObjectMeta.ownerReferences": [undefined],
};

/** The first of these that a pod has hides the others from the driver. */
const SOMETIMES =
  /^(PodStatus\.(reason|message)|ContainerState\.waiting|Volume\.ephemeral|LifecycleHandler\.sleep)$/;

export class Planter {
  /** By secret: its field. */
  private readonly fields = new Map<string, string>();

  constructor(private readonly random: Random) {}

  /** Letters and digits alone, so that it would pass for a name, a label or a tag. */
  secret(field: string) {
    const secret = `zq${this.fields.size}qz`;
    this.fields.set(secret, field);
    return this.random.pick(DISGUISES).replaceAll("@", secret).replace("\\100", "@");
  }

  /** The fields whose secrets the text holds. */
  foundIn(text: string) {
    return [...new Set(text.match(/zq\d+qz/gi)?.map((it) => this.fields.get(it.toLowerCase())))];
  }

  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  make(type: string, field = type): any {
    if (field in ENUMS) return this.random.pick(ENUMS[field]!);
    if (SOMETIMES.test(field) && this.random.chance(0.6)) return undefined;
    const item = /^Array<(.*)>$/.exec(type)?.[1];
    if (item) return [this.make(item, field)];
    if (type.startsWith("{") || type === "any") return { [this.secret(field)]: this.secret(field) };
    if (type === "Date") return TIME;
    if (type === "number") return this.random.integer(1, 3);
    if (type === "boolean") return this.random.chance(0.5);
    const { attributeTypeMap } = (k8s as unknown as Record<string, Model>)[type] ?? {};
    if (!attributeTypeMap) return NAMES.test(field) ? "named" : this.secret(field);
    const owner = type.replace(/^V\d/, "");
    return Object.fromEntries(
      attributeTypeMap.map((it) => [it.baseName, this.make(it.type, `${owner}.${it.baseName}`)]),
    );
  }
}
