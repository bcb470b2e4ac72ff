import * as pulumi from "@pulumi/pulumi";
import { setId, clusterNameIn, nodeGroupNameIn } from "../../drivers/eks/names";
import { isMapping, section, validKeys } from "../../engine/config/forms";
import { parseArgs, type Problem, problemsIn, refuse } from "../../engine/config/problems";
import { withProvider } from "../aws/identity";
import { zoneList } from "../config/pool";
import { brokenRules } from "../config/rules";
import { withoutSecretValues } from "../config/secrets";
import { gpuResources } from "../gpu-resources";
import { derive, problemsNow } from "../inputs";
import type { ManagedMachines } from "../machines";
import { refusingSecrets, withConfigValues } from "../secrets";
import type { EksMachinesArgs } from "./args";
import { eksCloud } from "./cloud";
import { definitionOf, detailsOf, requestOf } from "./node-group";
import { machineProblems, markProblems, versionProblems } from "./problems";
import { clusterName, type Machine, machineKeys, makesTemplate, SECRET_KEYS, subnets } from "./schema";
import { launchTemplate } from "./template";

const SUBJECT = "eksMachines";

function parseMachine(written: unknown, others: readonly Problem[]): Machine {
  const { data, error } = section({ clusterName, ...machineKeys }).safeParse(written);
  const problems = [...problemsIn(error), ...(data ? machineProblems(data) : []), ...others];
  if (!data || problems.length > 0) throw refuse(SUBJECT, withoutSecretValues(problems, SECRET_KEYS));
  return data;
}

/** The zones decide which resources there are, so only the subnets' ids may be Outputs. */
function zoneProblems({ adopt, subnets: byZone }: EksMachinesArgs): Problem[] {
  if (adopt)
    return brokenRules([[byZone, "subnets", "does not go with adopt, which keeps the node group's"]]);
  return isMapping(byZone) && !pulumi.Output.isInstance(byZone)
    ? problemsNow("subnets", zoneList, Object.keys(byZone))
    : [{ path: ["subnets"], message: "is required: a plain mapping of zones to subnet ids" }];
}

/** EKS managed node groups as a `NodePool`'s machines: one for each zone and revision, which the rollout makes. */
export function eksMachines(args: EksMachinesArgs): ManagedMachines {
  const given = refusingSecrets(SUBJECT, args, { secretKeys: SECRET_KEYS });
  const { subnets: writtenSubnets, gpuResources: expects, provider, ...written } = given;
  const parse = (it: unknown): Machine => parseMachine(it, zoneProblems(given));
  const machine = derive(withConfigValues(written), parse);
  const from = <Out>(compute: (known: Machine) => Out): Out | pulumi.Output<Out> =>
    pulumi.Output.isInstance<Machine>(machine) ? pulumi.unsecret(machine.apply(compute)) : compute(machine);
  // Apart from the machine, so that an unknown subnet leaves the revision known to a preview.
  const byZone = derive(
    writtenSubnets,
    (it) => parseArgs(SUBJECT, section({ subnets }), { subnets: it }).subnets,
  );
  const cluster = derive(
    written.clusterName,
    (it) => parseArgs(SUBJECT, section({ clusterName }), { clusterName: it }).clusterName,
  );
  const ownsTemplate = makesTemplate(written);
  const { amiType } = validKeys({ amiType: machineKeys.amiType }, written);

  return {
    cloud: {
      ...eksCloud(cluster, provider),
      adopt: from(({ adopt }) => adopt && nodeGroupNameIn(adopt)),
      nodeGroup: from(requestOf),
      subnets: byZone,
      expects: derive(
        expects,
        (it) => parseArgs(SUBJECT, section({ gpuResources }), { gpuResources: it }).gpuResources,
      ),
    },
    zones: Object.keys(writtenSubnets ?? {}),
    adopts: Boolean(written.adopt),
    definition: { eks: from(definitionOf) },
    details: from(detailsOf),
    ...(ownsTemplate && {
      template: (name, template, opts) =>
        launchTemplate(
          name,
          pulumi.output(written).apply(parse),
          template,
          withProvider(SUBJECT, opts, provider),
        ),
    }),
    setId: (owner, zone) =>
      derive({ cluster, byZone }, (known) =>
        setId({ cluster: clusterNameIn(known.cluster), owner, zone, subnet: zone && known.byZone?.[zone] }),
      ),
    markProblems,
    versionProblems: (tuple) => versionProblems(tuple, ownsTemplate, amiType),
  };
}
