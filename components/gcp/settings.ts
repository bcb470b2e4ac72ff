// The settings of a pool's machines, shared by `gcpMachines` and the stack config.
import { z } from "zod";
import { pathOf } from "../../drivers/gcp/names";
import { kubeadmJoinFields, secretName } from "../bootstrap";
import {
  count,
  expected,
  flag,
  form,
  isMapping,
  listOf,
  Refusal,
  section,
  text,
} from "../../engine/config/forms";
import type { Problem } from "../../engine/config/problems";
import { gpuResources } from "../gpu-resources";

const NAME = "[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?";
const PROJECT = "[a-z0-9][a-z0-9.:-]*";
const RESERVED_METADATA = ["startup-script", "startup-script-url", "kube-env"];

const name = (example: string): z.ZodType<string, string> =>
  text({ pattern: new RegExp(`^${NAME}$`), is: `a name such as ${example}` });

/** A bare name, a path or a URL. */
function resource(collection: string): z.ZodType<string, string> {
  const is = `a name, or projects/PROJECT/${collection}/NAME`;
  const pattern = new RegExp(`^(projects/${PROJECT}/${collection.replace("REGION", NAME)}/)?${NAME}$`);
  return form({ form: "name or path", type: "string" }, (value) =>
    typeof value === "string" && pattern.test(pathOf(value)) ? pathOf(value) : expected(is, value),
  );
}

function mapping(
  key: RegExp,
  value: RegExp,
  is: string,
): z.ZodType<Record<string, string>, Record<string, string>> {
  return form({ form: "mapping", type: "object" }, (written) => {
    if (!isMapping(written)) return expected("a mapping of keys to values", written);
    const wrong = Object.entries(written).find(
      ([name, entry]) => !key.test(name) || typeof entry === "object" || !value.test(String(entry)),
    );
    if (wrong) return new Refusal(`the entry ${JSON.stringify(wrong[0].slice(0, 80))} is not ${is}`);
    return Object.fromEntries(Object.entries(written).map(([name, entry]) => [name, String(entry)]));
  });
}

const secret = secretName.refine(
  (written) => new RegExp(`^(projects/${PROJECT}/secrets/)?[\\w-]{1,255}$`).test(written),
  "must be a Secret Manager secret's name, or projects/PROJECT/secrets/NAME",
);

const script = z
  .string("must be the script's text")
  .trim()
  .min(1, "is empty")
  .overwrite((written) => written.replaceAll("\r\n", "\n"))
  .meta({ form: "script" });

const bootstrap = section({
  kubeadm: section({
    ...kubeadmJoinFields,
    tokenSecret: secret.describe("The Secret Manager secret that holds the join token."),
  })
    .optional()
    .describe("Install the tuple and run `kubeadm join`."),
  script: script.optional().describe("In place of `kubeadm`: your own script, which runs at every boot."),
  secret: secret.optional().describe("A Secret Manager secret to hand to `script`."),
})
  .refine(({ kubeadm, script }) => !kubeadm !== !script, "needs either kubeadm or script, and not both")
  .refine(({ kubeadm, secret }) => !(kubeadm && secret), "has a secret, which goes with script only");

export const gpuKeys = {
  type: name("nvidia-tesla-t4").describe("The accelerator type."),
  count: count(1, 16).describe("How many each machine gets."),
};

export const machineKeys = {
  machineType: name("n2-standard-4").describe("Required. The machine type."),
  serviceAccount: text({
    pattern: /^[\w.-]+@[\w.-]+\.gserviceaccount\.com$/,
    is: "a service account's email",
  }).describe("Required. The service account that the machines run as."),
  bootstrap: bootstrap.describe("Required. How a machine joins the cluster."),
  network: resource("global/networks").optional().describe("Left out: that of `subnetwork`, or `default`."),
  subnetwork: resource("regions/REGION/subnetworks")
    .optional()
    .describe("In the region of the pool's zones."),
  networkTags: listOf(name("nodes"), { max: 64, commas: true }).optional().describe("For firewall rules."),
  externalIp: flag.optional().describe("Give each machine a public address. Left out: none."),
  diskSizeGb: count(10, 65536).optional().describe("Of the boot disk. Left out: 100."),
  diskType: name("pd-ssd")
    .optional()
    .describe(
      "Of the boot disk. Left out: pd-balanced, or hyperdisk-balanced where the machine type needs it.",
    ),
  secureBoot: flag.optional().describe("Left out: on. Unsigned kernel modules need it off."),
  spot: flag.optional().describe("Use Spot machines."),
  gpus: section(gpuKeys).optional().describe("GPUs to attach. Machine types that bring their own need none."),
  gpuResources,
  reservation: resource("reservations").optional().describe("A reservation of this name in each zone."),
  metadata: mapping(/^[\w-]{1,128}$/, /^/, "text under a key of letters, digits, - and _")
    .refine(
      (entries) => !RESERVED_METADATA.some((key) => key in entries),
      `may not set ${RESERVED_METADATA.join(", ")}; use bootstrap.script`,
    )
    .optional()
    .describe("More instance metadata. A change replaces the nodes."),
  resourceLabels: mapping(
    /^(?!noderoll-)[a-z][a-z0-9_-]{0,62}$/,
    /^[a-z0-9_-]{0,63}$/,
    "a lowercase label of your own",
  )
    .optional()
    .describe("Google Cloud labels of new machines. A change replaces no node."),
};

/** These reach only the template's metadata, so they may be Pulumi secrets. */
export const SECRET_KEYS = [
  "bootstrap.script",
  "bootstrap.secret",
  ...["endpoint", "caCertHash", "tokenSecret"].map((key) => `bootstrap.kubeadm.${key}`),
  "metadata",
];

export type MachineSettings = z.output<z.ZodObject<typeof machineKeys>>;

export const DEFAULT_DISK_GB = 100;

export function regionOf(zone: string): string {
  return zone.replace(/-[^-]+$/, "");
}

export function zoneProblems(zones: readonly string[]): Problem[] {
  const problem = (message: string): Problem[] => [{ path: ["zones"], message }];
  const wrong = zones.find((zone) => !/^[a-z]+-[a-z-]+\d+-[a-z][a-z0-9]*$/.test(zone));
  if (wrong !== undefined) return problem(expected("zones in full, such as europe-west1-b", wrong).message);
  const regions = [...new Set(zones.map(regionOf))];
  return regions.length > 1 ? problem(`must be in one region, not ${regions.join(" and ")}`) : [];
}

/** The rules across settings. */
export function settingProblems(settings: Partial<MachineSettings>, zones: readonly string[]): Problem[] {
  const problems: Problem[] = [];
  if (settings.spot && settings.reservation) {
    problems.push({ path: ["reservation"], message: "does not go with spot, which cannot use one" });
  }
  const region = /regions\/([^/]+)/.exec(settings.subnetwork ?? "")?.[1];
  if (region && zones.some((zone) => regionOf(zone) !== region)) {
    problems.push({ path: ["subnetwork"], message: `is in ${region}, and the pool's zones are not` });
  }
  return problems;
}

/** What is wrong with a tuple's image, if anything. */
export function imageProblem(image: string | undefined): string | undefined {
  if (!image) return "is required on GCP: projects/PROJECT/global/images/NAME";
  const path = pathOf(image);
  if (new RegExp(`^(projects/${PROJECT}/global/images/)?${NAME}$`).test(path)) return undefined;
  const [, project, family] =
    new RegExp(`^(?:projects/(${PROJECT})/)?(?:global/images/)?family/(${NAME})$`).exec(path) ?? [];
  if (!family)
    return expected("projects/PROJECT/global/images/NAME, or a name in the stack's project", image).message;
  return (
    `is an image family, which moves; pin the result of: gcloud compute images describe-from-family ` +
    `${family}${project ? ` --project ${project}` : ""} --format 'value(selfLink)'`
  );
}

/** What makes the machine: see `Machines.definition`. Never change what this gives for existing settings. */
export function definitionOf(settings: MachineSettings): Record<string, unknown> {
  const { kubeadm, script } = settings.bootstrap;
  const { networkTags = [], metadata = {} } = settings;
  return {
    machineType: settings.machineType,
    serviceAccount: settings.serviceAccount,
    kubeadm: kubeadm && {
      endpoint: kubeadm.endpoint,
      caCertHash: kubeadm.caCertHash,
      externalCloudProvider: kubeadm.externalCloudProvider || undefined,
    },
    script,
    network: settings.network,
    subnetwork: settings.subnetwork,
    networkTags: networkTags.length > 0 ? [...new Set(networkTags)].sort() : undefined,
    externalIp: settings.externalIp || undefined,
    diskSizeGb: settings.diskSizeGb === DEFAULT_DISK_GB ? undefined : settings.diskSizeGb,
    diskType: settings.diskType,
    secureBoot: settings.secureBoot === false ? false : undefined,
    spot: settings.spot || undefined,
    gpus: settings.gpus,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  };
}
