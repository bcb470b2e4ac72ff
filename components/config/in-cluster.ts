import { z } from "zod";
import { imageName, objectName } from "./addons";
import { flag, listOf, oneOf, section, text } from "../../engine/config/forms";
import { schedule } from "./gates";

const MOST_GROUPS = 50;
const groups = listOf(text(), { max: MOST_GROUPS, unique: true }).optional();

// Kubernetes reads fewer cron forms than maintenance windows do.
const cronJobSchedule = schedule.refine(
  (fields) => !/[#+]|\b\d*(?:l|w|lw)\b/i.test(fields) && !/\b7\b[^ ]*$/.test(fields),
  "uses L, W, #, + or 7 for Sunday, which a CronJob does not take",
);

const annotationKey = text({ pattern: /^(?:[a-z0-9.-]+\/)?[\w.-]{1,63}$/, is: "a Kubernetes key" });

export const repairSchema = section({
  image: imageName.describe("Built from noderoll's Dockerfile, at the version that the stack uses."),
  schedule: cronJobSchedule.default("*/5 * * * *").describe("When to look for work."),
  hooks: oneOf(["run", "skip"])
    .optional()
    .describe(
      "What to do with hooks, notifications, and checks that run a command or send a credential. Left out: a pool that has hooks is not repaired, and an upgrade with such checks is not finished.",
    ),
  envSecret: objectName
    .optional()
    .describe("A Secret in `noderoll-system` whose keys become environment variables."),
});

export const inClusterKeys = {
  repair: repairSchema
    .optional()
    .describe("Runs `noderoll repair` as a CronJob. Left out: only the roles are installed."),
  serviceAccountAnnotations: z
    .record(annotationKey, text())
    .optional()
    .describe(
      "For the `noderoll` service account: its cloud identity, such as `eks.amazonaws.com/role-arn`.",
    ),
  upgradeKubeProxy: flag
    .optional()
    .describe("Lets the role for rollouts change the kube-proxy DaemonSet, which is root on every node."),
  handover: flag
    .optional()
    .describe(
      "Lets the role for rollouts patch pods, as `podMoves: handover` does: for `singleReplica: scale-up` and pods that opt in.",
    ),
  optionalReads: flag
    .optional()
    .describe("Lets both roles list what a plan's further checks read, every ConfigMap among it."),
  rolloutGroups: groups.describe("Kubernetes groups that get the role for rollouts."),
  previewGroups: groups.describe("Kubernetes groups that get the read-only role for previews."),
};

export const inClusterSchema = section(inClusterKeys);
