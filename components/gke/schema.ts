// The keys of a pool's node pools, shared by `gkeMachines` and the stack config.
import { z } from "zod";
import {
  count,
  expected,
  form,
  listOf,
  oneOf,
  Refusal,
  section,
  text,
  withRules,
} from "../../engine/config/forms";
import { machineKeys as gcpKeys, gpuKeys } from "../gcp/settings";
import { passthroughProblems } from "./passthrough";

const NAME = /^[a-z](?:[a-z0-9-]{0,38}[a-z0-9])?$/;
const SCOPES = "https://www.googleapis.com/auth/";

/** A path or a kubeconfig context also names a project and a location, which would go unheeded. */
function shortName(what: string): z.ZodType<string, string> {
  return form({ form: `${what}'s name`, type: "string" }, (value) => {
    if (typeof value === "string" && NAME.test(value)) return value;
    const last = /^(?:gke_.*_|.*\/)([^_/]+)$/.exec(String(value))?.[1] ?? "";
    const { message } = expected(`${what}'s name`, value);
    return new Refusal(NAME.test(last) ? `${message}; did you mean ${last}?` : message);
  });
}

/** gcloud's aliases, such as storage-ro, are not the last part of any scope. */
const scope = text({
  pattern: /^(https:\/\/www\.googleapis\.com\/auth\/[\w./-]+|cloud-platform|[a-z_.]+)$/,
  is: `a scope's URL, or what follows ${SCOPES}`,
}).transform((written) => (written.startsWith(SCOPES) ? written : SCOPES + written));

export const clusterKeys = {
  clusterName: shortName("a cluster").describe("The GKE cluster."),
  location: text({
    pattern: /^[a-z]+-[a-z-]+\d+(-[a-z][a-z0-9]*)?$/,
    is: "a region or zone, such as europe-west1",
  }).describe("The cluster's region, or its zone if it is zonal."),
};

/** Those that a stack may give for all its pools. */
export const settingKeys = {
  machineType: gcpKeys.machineType.optional().describe("Required, except with `adopt`."),
  serviceAccount: gcpKeys.serviceAccount
    .optional()
    .describe("The service account that the nodes run as. Left out: Compute Engine's default one."),
  oauthScopes: listOf(scope, { min: 1, max: 50, commas: true })
    .optional()
    .describe("Left out: cloud-platform with `serviceAccount`, and otherwise gcloud's `gke-default`."),
  spot: gcpKeys.spot,
  diskSizeGb: gcpKeys.diskSizeGb,
  diskType: gcpKeys.diskType.describe("Of the boot disk. Left out: GKE's choice for the machine type."),
  imageType: oneOf(["COS_CONTAINERD", "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD"])
    .optional()
    .describe("Left out: COS_CONTAINERD."),
  gpus: section({
    ...gpuKeys,
    driver: oneOf(["default", "latest", "disabled"])
      .optional()
      .describe("The driver that GKE installs. Left out: default."),
  })
    .optional()
    .describe("The GPUs of each node."),
  networkTags: gcpKeys.networkTags,
  resourceLabels: gcpKeys.resourceLabels.describe(
    "Google Cloud labels of the machines. A change replaces the nodes.",
  ),
  maxPods: count(8, 512).optional().describe("The most pods on a node. Left out: the cluster's default."),
  nodePool: withRules(z.record(z.string(), z.json(), { error: "must be a mapping" }), passthroughProblems)
    .optional()
    .describe(
      "Further fields of the API's `NodePool`, such as `config.kubeletConfig`. They are stored in plain text.",
    ),
};

export const machineKeys = {
  adopt: shortName("a node pool")
    .optional()
    .describe(
      "A node pool to [take over](strategies.md#adopting-one), in exactly the pool's `zones`. Only this pool's own keys go over its settings, and a size is optional.",
    ),
  ...settingKeys,
};

export type Machine = z.output<z.ZodObject<typeof clusterKeys & typeof machineKeys>>;
