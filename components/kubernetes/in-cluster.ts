import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { checkPermissions } from "../../drivers/checks";
import { NAMESPACE, NAMESPACE_LABELS } from "../../engine/domain/marks";
import { OPTIONAL_READS, READ_PERMISSIONS, rolloutPermissions } from "../../engine/preflight/permissions";
import { listOf } from "../../engine/config/forms";
import { inClusterKeys, type inClusterSchema } from "../config/in-cluster";
import { resolveRollout, type RolloutArgs, rolloutSchema } from "../config/rollout";
import { parseInput, problemsNow } from "../inputs";
import type { ClusterArgs } from "../stage";
import { repairCronJob } from "./repair-job";
import { grant } from "./roles";
import { checkArgs, k8s, optionsFor } from "./sdk";
import type { Permission } from "../../engine/ports/cluster";
import { TO_HAND_OVER, TO_UPGRADE_KUBE_PROXY } from "../../engine/ports/cluster";

export interface InClusterArgs extends Omit<z.input<typeof inClusterSchema>, "serviceAccountAnnotations"> {
  readonly cluster: pulumi.Input<ClusterArgs>;
  /** The `rollout` of each pool, so that the role allows what they need and no more. @default the default settings */
  readonly rollouts?: readonly RolloutArgs[];
  /** The cloud identity of the `noderoll` service account, such as `eks.amazonaws.com/role-arn`. */
  readonly serviceAccountAnnotations?: pulumi.Input<Record<string, pulumi.Input<string>>>;
}

const ROLLOUT_ACCOUNT = "noderoll";
const PREVIEW_ACCOUNT = "noderoll-preview";

/** To find what selects pods by the label that a handover removes. */
const TO_CHECK_HANDOVER: readonly Permission[] = [
  { verb: "list", group: "", resource: "services" },
  { verb: "list", group: "networking.k8s.io", resource: "networkpolicies" },
];

const keys = {
  ...inClusterKeys,
  rollouts: listOf(rolloutSchema).default([]),
  // Often a role's ARN, so it may hold Outputs.
  serviceAccountAnnotations: z
    .unknown()
    .check(({ value, issues }) => {
      for (const { path, message } of problemsNow("", inClusterKeys.serviceAccountAnnotations, value)) {
        issues.push({ code: "custom", path: path.slice(1), message, input: value });
      }
    })
    .optional(),
};

/** Roles for rollouts and previews, and a CronJob that repairs pools. A cluster has room for one. */
export class InCluster extends pulumi.ComponentResource {
  constructor(name: string, args: InClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    const subject = `InCluster ${name}`;
    const {
      cluster,
      repair,
      rollouts,
      rolloutGroups = [],
      previewGroups = [],
      ...rest
    } = checkArgs(subject, args, keys);
    super("noderoll:kubernetes:InCluster", name, {}, opts);

    // A rollout may have made the namespace already, and its records must outlive this component.
    const namespace = new k8s.core.v1.Namespace(
      name,
      { metadata: { name: NAMESPACE, labels: NAMESPACE_LABELS } },
      { ...optionsFor(this, `${name}-namespace`, cluster, { adopt: true }), retainOnDelete: true },
    );
    const options = { ...optionsFor(this, name, cluster), dependsOn: namespace };
    const annotations = parseInput(
      subject,
      inClusterKeys.serviceAccountAnnotations,
      rest.serviceAccountAnnotations ?? {},
    );
    const addAccount = (account: string, metadata = {}): pulumi.Resource =>
      new k8s.core.v1.ServiceAccount(
        `${name}-${account}`,
        { metadata: { namespace: NAMESPACE, name: account, ...metadata } },
        options,
      );

    addAccount(PREVIEW_ACCOUNT);
    const pools = rollouts.map(resolveRollout);
    const handsOver = !!rest.handover || pools.some(({ podMoves }) => podMoves === "handover");
    const optional = [...(rest.optionalReads ? OPTIONAL_READS : []), ...(handsOver ? TO_CHECK_HANDOVER : [])];
    const ofChecks = pools.flatMap(({ checks }) => checkPermissions(checks));
    const reads = [...READ_PERMISSIONS, ...optional, ...ofChecks.filter(({ verb }) => verb === "get")];
    grant(name, PREVIEW_ACCOUNT, previewGroups, reads, options);
    const permissions = [...rolloutPermissions(pools), ...optional, ...ofChecks];
    if (handsOver) permissions.push(TO_HAND_OVER);
    if (rest.upgradeKubeProxy) permissions.push(TO_UPGRADE_KUBE_PROXY);
    const access = [
      addAccount(ROLLOUT_ACCOUNT, { annotations }),
      ...grant(name, ROLLOUT_ACCOUNT, rolloutGroups, permissions, options),
    ];
    if (repair) {
      const metadata = { namespace: NAMESPACE, name: "noderoll-repair" };
      new k8s.batch.v1.CronJob(
        name,
        { metadata, spec: repairCronJob(repair, ROLLOUT_ACCOUNT) },
        { ...options, dependsOn: access },
      );
    }
    this.registerOutputs({});
  }
}
