// The keys of the stack config that every cloud shares.
import { z } from "zod";
import { addons } from "../components/config/addons";
import { followedList } from "../engine/config/cluster";
import { flag, listOf, oneOf } from "../engine/config/forms";
import { inClusterSchema } from "../components/config/in-cluster";
import { clusterSchema } from "../engine/config/cluster";
import { poolKeys, poolName, versionOverrides, zoneList } from "../components/config/pool";
import { rolloutSchema } from "../components/config/rollout";
import { CLOUD_NAMES } from "./cloud";

const MOST_POOLS = 100;

export const stackKeys = {
  cloud: oneOf([...CLOUD_NAMES, "none"]).describe(
    "Where the machines are. With none, every pool has a `nodeSelector`.",
  ),
  cluster: clusterSchema.optional().describe("Required, except in the sandbox, which knows its own."),
  version: versionOverrides.optional().describe("The tuple that nodes should run."),
  rollout: rolloutSchema
    .optional()
    .describe("Rollout settings for every pool. A pool's own go over them, key by key."),
  follows: followedList
    .optional()
    .describe("Short for `rollout.follows`: the [rings](fleet.md#rings) before this stack."),
  pools: listOf(z.unknown(), { max: MOST_POOLS }).describe("The pools, in the order that they roll."),
  addons: addons
    .optional()
    .describe("Installed [add-ons](workloads.md#add-ons) to update once the pools have rolled."),
  inCluster: inClusterSchema
    .optional()
    .describe(
      "[Roles](cluster-access.md#roles) and [a repair CronJob](cluster-access.md#the-repair-cronjob) inside the cluster.",
    ),
};

export const stackPoolKeys = {
  name: poolName.describe(
    "Nodes carry it as `noderoll/pool`. A new name makes a new pool, and drains the old one.",
  ),
  zones: zoneList
    .optional()
    .describe("One group is made in each. Required, except in the sandbox and with `adopt` on EKS."),
  version: versionOverrides.optional().describe("Overrides single members of `noderoll:version`."),
  ...poolKeys,
  after: listOf(poolName, { max: MOST_POOLS, commas: true, unique: true })
    .optional()
    .describe(
      "The earlier pools that this one waits for; it rolls beside the others. Left out: all of them. Control-plane pools and those with `pauseAfter` are always waited for.",
    ),
  pauseAfter: flag.optional().describe("Short for `rollout.pauseAfter`."),
};
