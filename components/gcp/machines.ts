import { createHash } from "node:crypto";
import type { Provider } from "@pulumi/gcp/provider";
import * as pulumi from "@pulumi/pulumi";
import { pathOf } from "../../drivers/gcp/names";
import { UserError } from "../../engine/domain/errors";
import { listOf, section, text } from "../../engine/config/forms";
import { parseArgs, problemsIn, refuse } from "../../engine/config/problems";
import { withoutSecretValues } from "../config/secrets";
import { isPlain } from "../inputs";
import type { Machines } from "../machines";
import { mayStoreName, refusingSecrets, withConfigValues } from "../secrets";
import { accountOf, cloudOf, TEMPLATE_TYPE } from "./account";
import type { GcpKubeadm, GcpMachinesArgs } from "./args";
import { detailsOf } from "./details";
import { loadSdk } from "./sdk";
import { definitionOf, machineKeys, regionOf, SECRET_KEYS, settingProblems, zoneProblems } from "./settings";
import type { MachineSettings } from "./settings";
import { refuseOversizedScript, secretPath } from "./startup";
import { namePart, templateFixes, templateInputs } from "./template";

const SUBJECT = "gcpMachines";
/** Of a resource's 63 characters, Pulumi's random suffix takes eight. */
const LONGEST_GROUP_NAME = 55;

const zonesSchema = section({ zones: listOf(text(), { min: 1, unique: true }) });

function parseSettings(written: unknown, zones: readonly string[]): MachineSettings {
  const { data, error } = section(machineKeys).safeParse(written);
  const problems = [...problemsIn(error), ...zoneProblems(zones), ...settingProblems(data ?? {}, zones)];
  if (!data || problems.length > 0) throw refuse(SUBJECT, withoutSecretValues(problems, SECRET_KEYS));
  refuseOversizedScript(data);
  return data;
}

const hashOf = (name: string): string => createHash("sha256").update(name).digest("hex");

/** The cloud's name for the group comes from this one. */
function groupName(name: string): string {
  if (/^[a-z]/.test(name) && name.length <= LONGEST_GROUP_NAME) return name;
  return `${namePart(name, LONGEST_GROUP_NAME - 7)}-${hashOf(name).slice(0, 6)}`;
}

/** A provider that the pool only inherits would make groups where the rollout does not look for them. */
function withProvider(
  opts: pulumi.CustomResourceOptions,
  pool: string,
  provider?: Provider,
): pulumi.CustomResourceOptions {
  if (!provider && opts.parent?.getProvider(TEMPLATE_TYPE)) {
    throw new UserError(`pool ${pool} has a GCP provider of its own: pass it to ${SUBJECT} as provider`);
  }
  return { ...opts, provider };
}

/** Compute Engine machines for a `NodePool`: an instance template per revision, and a managed group per zone. */
export function gcpMachines(args: GcpMachinesArgs): Machines {
  const { InstanceGroupManager, InstanceTemplate } = loadSdk();
  const {
    zones: writtenZones,
    provider,
    ...written
  } = refusingSecrets(SUBJECT, args, { secretKeys: SECRET_KEYS });
  const { zones } = parseArgs(SUBJECT, zonesSchema, { zones: writtenZones });
  const atHand = withConfigValues(written);
  const plain = isPlain(atHand) ? parseSettings(atHand, zones) : undefined;
  const settings = pulumi.output(written).apply((resolved) => plain ?? parseSettings(resolved, zones));
  const account = accountOf(provider);
  const { project } = account;
  const tokenSecret = (written.bootstrap as { kubeadm?: GcpKubeadm } | undefined)?.kubeadm?.tokenSecret;
  const storesName = mayStoreName(SUBJECT, "bootstrap.kubeadm.tokenSecret", tokenSecret);

  return {
    cloud: {
      ...cloudOf(account),
      expects: pulumi.unsecret(settings.apply(({ gpuResources }) => gpuResources)),
      launch: pulumi.unsecret(
        settings.apply(({ machineType, reservation }) => ({ machineType, reservation })),
      ),
      kubeadmSecret: pulumi.unsecret(
        pulumi
          .all([settings, project, storesName])
          .apply(([{ bootstrap }, id, named]) =>
            bootstrap.kubeadm && named ? secretPath(bootstrap.kubeadm.tokenSecret, id) : undefined,
          ),
      ),
    },
    zones,
    definition: { gcp: plain ? definitionOf(plain) : settings.apply(definitionOf) },
    details: plain ? detailsOf(plain) : settings.apply(detailsOf),

    fixes: (pool) => templateFixes(settings, pool),

    template(name, template, opts) {
      const inputs = templateInputs(settings, template, { project, region: regionOf(zones[0] ?? "") });
      const { selfLink } = new InstanceTemplate(name, inputs, withProvider(opts, template.pool, provider));
      // Undefined where `--target` leaves out a template that does not exist yet.
      return selfLink.apply((link?: string) => pathOf(link ?? ""));
    },

    group(name, { pool, zone, template }, opts) {
      return new InstanceGroupManager(
        groupName(name),
        {
          project,
          zone,
          // Cluster-autoscaler finds a machine's group by this prefix, and `web` is a prefix of `web-gpu`.
          baseInstanceName: `${namePart(pool, 49)}-${hashOf(pool).slice(0, 4)}`,
          versions: [{ instanceTemplate: template }],
          updatePolicy: {
            type: "OPPORTUNISTIC",
            minimalAction: "REPLACE",
            maxSurgeFixed: 1,
            maxUnavailableFixed: 0,
          },
        },
        // The rollout gives the group its later templates and its repair policy. The provider would send the
        // fingerprint in Pulumi's state, which Compute Engine refuses once anything else has changed the group.
        pulumi.mergeOptions(withProvider(opts, pool, provider), {
          ignoreChanges: ["targetSize", "versions", "instanceLifecyclePolicy"],
        }),
      ).id;
    },
  };
}
