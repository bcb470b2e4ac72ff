// What a machine's keys become: the driver's request, the revision's input, and what plans show.
import { clusterNameIn, nodeGroupNameIn } from "../../drivers/eks/names";
import { hidden, valuesOf } from "../../engine/domain/fields";
import type { PoolDetails } from "../../engine/domain/spec";
import { storageTag } from "../aws/group";
import type { Bootstrap } from "../aws/schema";
import { DEFAULTS, rootDeviceOf } from "../aws/template";
import { maxPodsIn } from "../bootstrap";
import { kubeletInNodeConfig, kubeletInText } from "../bootstrap/kubelet-settings";
import { type Machine, makesTemplate } from "./schema";

type NodeGroup = Pick<Machine, "nodeRole" | "instanceTypes" | "amiType" | "launchTemplate" | "tags"> & {
  readonly capacityType?: "SPOT" | "ON_DEMAND";
};

/** An adopted node group gets no default, since it keeps what the pool does not give. */
function nodeGroupOf(machine: Machine): NodeGroup {
  const {
    adopt,
    nodeRole,
    instanceTypes,
    spot = adopt ? undefined : false,
    launchTemplate,
    tags = {},
  } = machine;
  return {
    nodeRole,
    // Their order means something only to On-Demand.
    instanceTypes: spot ? instanceTypes?.toSorted() : instanceTypes,
    capacityType: spot === undefined ? undefined : spot ? "SPOT" : "ON_DEMAND",
    amiType: machine.amiType,
    launchTemplate,
    tags: Object.keys(tags).length > 0 ? tags : undefined,
  };
}

const diskSizeOf = ({ disk }: Machine): number => disk?.sizeGiB ?? DEFAULTS.sizeGiB;

/** `EksRef.nodeGroup`. cluster-autoscaler reads the tag, to know what a node will have while the group is empty. */
export function requestOf(machine: Machine): NodeGroup {
  const nodeGroup = nodeGroupOf(machine);
  if (!makesTemplate(machine)) return nodeGroup;
  return {
    ...nodeGroup,
    tags: { ...Object.fromEntries([storageTag(diskSizeOf(machine))]), ...nodeGroup.tags },
  };
}

export function bootstrapOf({ amiType, bootstrap }: Machine): Bootstrap {
  const { settings = {} } = bootstrap ?? {};
  return {
    type: amiType?.startsWith("BOTTLEROCKET") ? "bottlerocket" : "nodeadm",
    settings: Object.keys(settings).length > 0 ? settings : undefined,
  };
}

/** With every default filled in, so that writing one out changes nothing. */
function templateSettingsOf(machine: Machine): Record<string, unknown> {
  if (!makesTemplate(machine)) return {};
  const { disk = {} } = machine;
  return {
    securityGroups: machine.securityGroups?.toSorted(),
    metadataHops: machine.metadataHops ?? DEFAULTS.metadataHops,
    "disk.sizeGiB": diskSizeOf(machine),
    "disk.type": disk.type ?? DEFAULTS.diskType,
    "disk.iops": disk.iops,
    "disk.throughput": disk.throughput,
    "disk.kmsKey": disk.kmsKey,
    "disk.rootDevice": rootDeviceOf({ disk, bootstrap: bootstrapOf(machine) }),
  };
}

/** What a revision is the hash of. Changing its form, or a default, would replace every node of every user. */
export function definitionOf(machine: Machine): Record<string, unknown> {
  return {
    clusterName: clusterNameIn(machine.clusterName),
    adopt: machine.adopt && nodeGroupNameIn(machine.adopt),
    nodeGroup: nodeGroupOf(machine),
    template: templateSettingsOf(machine),
    settings: bootstrapOf(machine).settings,
  };
}

/** The settings behind `definitionOf`, under their names in the config. */
export function detailsOf(machine: Machine): PoolDetails {
  const { nodeRole, instanceTypes, capacityType, amiType, launchTemplate, tags } = nodeGroupOf(machine);
  const { type, settings } = bootstrapOf(machine);
  const own = JSON.stringify(settings ?? {});
  const maxPods = maxPodsIn(own);
  const kubelet = type === "nodeadm" ? kubeletInNodeConfig(settings ?? {}) : kubeletInText(own);
  return {
    fields: valuesOf({
      clusterName: clusterNameIn(machine.clusterName),
      adopt: machine.adopt && nodeGroupNameIn(machine.adopt),
      nodeRole,
      // As text, since a list would be sorted.
      instanceTypes: instanceTypes?.join(", "),
      spot: capacityType && capacityType === "SPOT",
      amiType,
      launchTemplate: launchTemplate && `${launchTemplate.id} version ${launchTemplate.version}`,
      ...templateSettingsOf(machine),
      "bootstrap.settings": hidden(settings),
      tags: hidden(tags),
    }),
    ...(instanceTypes && { machineTypes: instanceTypes }),
    ...(makesTemplate(machine) && { diskGiB: diskSizeOf(machine) }),
    ...((launchTemplate || own.includes("node-labels")) && { ownBootstrap: true }),
    ...(maxPods && { maxPods }),
    ...(kubelet && { kubelet }),
  };
}
