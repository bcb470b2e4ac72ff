import { eksAddons, eksVersion } from "../components/config/managed";
import { EksAddons, EksControlPlane, eksMachines, type EksMachinesArgs } from "../components/eks";
import { machineProblems, markProblems, versionProblems } from "../components/eks/problems";
import {
  clusterName,
  type Machine,
  machineKeys,
  makesTemplate,
  nodeGroupNameIn,
  SECRET_KEYS,
  subnets,
  TEMPLATE_KEYS,
} from "../components/eks/schema";
import { gpuResources } from "../components/gpu-resources";
import { updateTimeout } from "../components/managed-control-plane";
import { section } from "../engine/config/forms";
import type { Problem } from "../engine/config/problems";
import { defineCloud } from "./cloud";
import { controlPlaneKeys, writtenDuration } from "./managed";
import { subnetProblems } from "./subnets";

const { nodeRole, securityGroups, bootstrap, tags } = machineKeys;

const overriding = (key: string): string => `In place of \`eks.${key}\`, for this pool.`;

type Subnets = Readonly<Record<string, string>>;
type Own = Omit<Machine, "clusterName"> & { readonly subnets?: Subnets };
type Shared = Pick<Machine, "clusterName" | "nodeRole" | "securityGroups" | "bootstrap" | "tags"> & {
  readonly subnets?: Subnets;
};

/** A pool that adopts takes only the cluster from the stack, and one with its own template nothing that goes in one. */
function machineOf(shared: Shared, pool: Own): Machine {
  const keys = Object.keys(machineKeys) as (keyof typeof machineKeys)[];
  const applies = (key: string): boolean =>
    !pool.adopt && (makesTemplate(pool) || !TEMPLATE_KEYS.some((it) => it === key));
  const inherited: Partial<Machine> = Object.fromEntries(
    Object.entries(shared).filter(([key]) => applies(key)),
  );
  return {
    ...Object.fromEntries(keys.map((key) => [key, pool[key] ?? inherited[key]])),
    tags: { ...inherited.tags, ...pool.tags },
    clusterName: shared.clusterName,
  };
}

function placementProblems(shared: Shared, pool: Own & { zones: readonly string[] }): Problem[] {
  if (!pool.adopt) return subnetProblems(pool, shared.subnets, "noderoll:eks.subnets");
  const given = [...(pool.zones.length > 0 ? ["zones"] : []), ...(pool.subnets ? ["subnets"] : [])];
  return given.map((key) => ({
    path: [key],
    message: "does not go with adopt, which keeps the node group's subnets",
  }));
}

export const cloud = defineCloud({
  stackKeys: {
    eks: section({
      clusterName,
      nodeRole,
      subnets,
      securityGroups,
      bootstrap,
      tags,
      ...controlPlaneKeys(eksVersion),
      addons: eksAddons
        .optional()
        .describe(
          "[Managed add-ons](workloads.md#ekss-managed-add-ons) and their versions, set after the pools.",
        ),
      addonTimeout: updateTimeout.optional().describe("How long to wait for each add-on. Left out: 30m."),
    }).describe(
      "The cluster, and what all pools share but those that `adopt`. The region, profile and role are those of the `aws:` keys.",
    ),
  },
  poolKeys: {
    ...machineKeys,
    gpuResources,
    nodeRole: nodeRole.describe(overriding("nodeRole")),
    subnets: subnets.describe(overriding("subnets")),
    securityGroups: securityGroups.describe(overriding("securityGroups")),
    bootstrap: bootstrap.describe(overriding("bootstrap")),
    tags: tags.describe("Added to `eks.tags`, for this pool. A change replaces the nodes."),
  },
  secretKeys: SECRET_KEYS,
  managed: { adoptsByZone: false, nameIn: nodeGroupNameIn },

  check: ({ eks }, pool) => [
    ...machineProblems(machineOf(eks, pool)),
    ...placementProblems(eks, pool),
    ...markProblems(pool),
    ...versionProblems(pool.version, makesTemplate(pool), pool.amiType),
  ],

  beforePools({ eks }, { cluster, rollout }) {
    const { clusterName, controlPlaneVersion: version } = eks;
    if (version === undefined) return undefined;
    const timeout = writtenDuration(eks.controlPlaneTimeout);
    return new EksControlPlane("control-plane", { cluster, clusterName, version, rollout, timeout }).version;
  },

  afterPools({ eks }, { controlPlaneVersion, rollout }, after) {
    const { clusterName, addons } = eks;
    if (addons === undefined) return;
    const timeout = writtenDuration(eks.addonTimeout);
    new EksAddons("eks-addons", { clusterName, addons, after, controlPlaneVersion, rollout, timeout });
  },

  machines:
    ({ eks }) =>
    (pool) => {
      const byZone = pool.subnets ?? eks.subnets;
      return eksMachines({
        ...(machineOf(eks, pool) as EksMachinesArgs),
        subnets: pool.adopt
          ? undefined
          : Object.fromEntries(pool.zones.map((zone) => [zone, byZone?.[zone] ?? ""])),
        gpuResources: pool.gpuResources,
      });
    },
});
