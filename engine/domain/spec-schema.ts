// Checks a spec that was read back from a record. The config has its own, friendlier, schema.
import { Cron } from "croner";
import { z } from "zod";
import type { Taint } from "./objects";
import { LONGEST_CHECK_NAME, MOST_CHECKS } from "./settings";
import type { Amount, RolloutSettings } from "./settings";
import type { CloudRef, PoolSpec, RingWait, VersionTuple } from "./spec";
import { time } from "./time";

function isSchedule({ schedule, timeZone }: { schedule: string; timeZone: string }): boolean {
  try {
    new Cron(schedule, { timezone: timeZone }).nextRun();
    return true;
  } catch {
    return false;
  }
}

const text = z.string();
const count = z.number().int().nonnegative();
const ms = z.number().nonnegative();
const amount: z.ZodType<Amount> = z.union([count, z.templateLiteral([z.number(), "%"])]);
const consent = z.enum(["block", "delete"]);

const selector = z.array(
  z.object({
    key: text,
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
    values: z.array(text).optional(),
  }),
);

const hook = z
  .union([
    z.object({ timeoutMs: ms, command: z.array(text) }),
    z.object({ timeoutMs: ms, url: text, tokenEnv: text.optional() }),
  ])
  .optional();

const check = z.object({
  name: text.max(LONGEST_CHECK_NAME),
  source: z.looseObject({ kind: text }),
  min: z.number().optional(),
  max: z.number().optional(),
  intervalMs: ms.positive(),
  failures: count.positive(),
  timeoutMs: ms.positive(),
  needs: z.array(z.enum(["oldNodes", "newNodes"])).optional(),
});

const settings: z.ZodType<RolloutSettings> = z.object({
  strategy: text,
  maxSurge: amount,
  maxUnavailable: amount,
  joinTimeoutMs: ms,
  drainTimeoutMs: ms,
  recoveryTimeoutMs: ms.optional(),
  volumeTimeoutMs: ms,
  jobWaitMs: ms,
  soakMs: ms,
  loadBalancerDelayMs: ms,
  leaseDurationMs: ms.positive(),
  maxDurationMs: ms.optional(),
  onFailure: z.enum(["stop", "rollback"]),
  onNoCapacity: z.enum(["stop", "drain-first"]),
  unmanagedPods: consent,
  emptyDir: consent,
  localVolumes: consent,
  unhealthyPods: consent,
  singleReplica: z.enum(["evict", "scale-up"]),
  podMoves: z.enum(["evict", "handover"]).optional(),
  only: z.object({ names: z.array(text), selectors: z.array(selector) }).optional(),
  waves: z.boolean(),
  oneZoneAtATime: z.boolean(),
  maxUnreadyNodes: amount.optional(),
  maxClusterDrains: count.optional(),
  windows: z.array(
    z
      .object({ schedule: text, durationMs: ms, timeZone: text })
      .refine(isSchedule, "is no cron schedule in a known time zone"),
  ),
  hooks: z.object({ afterJoin: hook, beforeDrain: hook, beforeTerminate: hook }),
  maxConcurrentHooks: count.positive().optional(),
  checks: z.array(check).max(MOST_CHECKS).optional(),
  repair: z.boolean(),
  repairAfterMs: ms,
  repairMaxUnhealthy: amount,
  hold: z.boolean(),
  pauseAfter: z.boolean(),
  pauseTimeoutMs: ms,
  ignore: z.array(text),
  ignoreEntries: z
    .array(z.object({ code: text, object: text.optional(), reason: text.optional() }))
    .optional(),
  blockOn: z.array(text).optional(),
  follows: z.array(z.object({ cluster: z.object({}), bakeMs: ms })).optional(),
  skipFollowsFor: z.array(text).optional(),
  notify: z.object({ urlEnv: text, format: z.enum(["slack", "json"]) }).optional(),
  inPlace: z.object({ mirror: text.optional(), image: text.optional() }),
});

export const tupleSchema: z.ZodType<VersionTuple> = z.object({
  kubelet: text,
  kubeProxy: text,
  runtime: text.optional(),
  image: text.optional(),
});

export const ringWaitSchema: z.ZodType<RingWait> = z.object({
  reason: text,
  until: time.min(0).optional(),
  clusters: z.array(text).optional(),
});

export const cloudRefSchema: z.ZodType<CloudRef> = z.object({ kind: text });

export const taintsSchema: z.ZodType<readonly Taint[]> = z.array(
  z.object({
    key: text,
    value: text.optional(),
    effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
  }),
);

export const specSchema: z.ZodType<PoolSpec> = z.object({
  name: text,
  owner: text,
  stack: text.optional(),
  role: z.enum(["worker", "control-plane"]),
  cloud: cloudRefSchema,
  size: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("fixed"), size: count }),
    z.object({ kind: z.literal("range"), min: count, max: count }),
    z.object({ kind: z.literal("adopted") }),
  ]),
  groups: z.array(z.object({ zone: text.optional(), id: text.optional(), template: text.optional() })),
  nodeSelector: selector.optional(),
  revision: text.optional(),
  machine: text.optional(),
  tuple: tupleSchema.optional(),
  labels: z.record(text, text).optional(),
  taints: taintsSchema.optional(),
  settings,
  keepsRevision: z.literal(true).optional(),
  details: z
    .object({
      fields: z.record(text, text).optional(),
      machineTypes: z.array(text).optional(),
      diskGiB: count.optional(),
      gpus: count.optional(),
      ownBootstrap: z.boolean().optional(),
      maxPods: z.union([count, z.literal("eni")]).optional(),
      kubelet: z
        .object({
          mentions: z.array(text).optional(),
          certain: z.boolean().optional(),
          bootsCgroupV1: z.boolean().optional(),
          allowsCgroupV1: z.boolean().optional(),
        })
        .optional(),
    })
    .optional(),
  laterPools: z.array(z.object({ name: text, revision: text })).optional(),
  otherPools: z.array(text).optional(),
});
