import type { z } from "zod";
import { followedList } from "../../engine/config/cluster";
import { withoutV } from "../../engine/domain/revision";
import {
  DEFAULT_CONCURRENT_HOOKS,
  DEFAULT_SETTINGS,
  HOUR,
  MINUTE,
  type RolloutSettings,
  SECOND,
} from "../../engine/domain/settings";
import { url } from "../../engine/config/calls";
import {
  amount,
  count,
  duration,
  flag,
  isMapping,
  listOf,
  MOST_NODES,
  oneOf,
  section,
  text,
} from "../../engine/config/forms";
import { checkList } from "./checks";
import { hook, maintenanceWindow, notifications } from "./gates";
import { codeList, findingSettings, ignoreList } from "./ignore";
import { only } from "./nodes";
import type { Problem } from "../../engine/config/problems";
import { canSurge, STRATEGY_NAMES, upgradesInPlace } from "../../engine/strategies";

const deadline = duration({ atLeast: "1s" });

/** Absent until `resolveRollout`, so that a pool's settings can be laid over the stack's. */
function setting<Out, In>(
  schema: z.ZodType<Out, In>,
  description: string,
): z.ZodOptional<z.ZodType<Out, In>> {
  return schema.optional().describe(description);
}

export const rolloutKeys = {
  strategy: setting(
    oneOf(STRATEGY_NAMES),
    "Replace nodes in a sliding window, bring up a whole new side first, or upgrade each machine where it stands.",
  ),
  maxSurge: setting(amount, "Instances above the pool's size. A percent is rounded up."),
  maxUnavailable: setting(
    amount,
    "Nodes below the pool's size. A percent is rounded down. Left out, it is 1 where `maxSurge` is 0 or the strategy is in-place.",
  ),
  joinTimeout: setting(deadline, "How long a new machine has to become a proven node."),
  drainTimeout: setting(deadline, "How long a drain may wait for one pod or budget with no progress."),
  recoveryTimeout: setting(
    deadline,
    "How long a moved workload has to be Ready again. Left out: as `drainTimeout`.",
  ),
  volumeTimeout: setting(deadline, "How long the volumes of evicted pods have to detach."),
  jobWait: setting(duration(), "How long a Job's pod may run on before it is evicted."),
  soak: setting(
    duration(),
    "How long the canary (in blue-green, the whole new side) must stay healthy under load.",
  ),
  loadBalancerDelay: setting(
    duration(),
    "How long a load balancer that the cloud's group does not know of takes to admit or drop a node.",
  ),
  leaseDuration: setting(deadline, "How long after a run dies the next one may take the pool over."),
  maxDuration: setting(
    deadline,
    "Counted from the start of `pulumi up`. Drains in flight then finish, and the run ends `incomplete`.",
  ),
  onFailure: setting(
    oneOf(["stop", "rollback"]),
    "What happens when a workload does not recover on new nodes.",
  ),
  onNoCapacity: setting(oneOf(["stop", "drain-first"]), "What happens when the cloud has no room to surge."),
  unmanagedPods: setting(oneOf(["block", "delete"]), "Pods that no controller would bring back."),
  emptyDir: setting(
    oneOf(["delete", "block"]),
    "Pods whose emptyDir data would be lost. The plan lists them.",
  ),
  localVolumes: setting(oneOf(["block", "delete"]), "Pods with a volume that lives on the node."),
  unhealthyPods: setting(
    oneOf(["block", "delete"]),
    "Pods that are not Ready and that their budget protects all the same.",
  ),
  singleReplica: setting(
    oneOf(["evict", "scale-up"]),
    "With scale-up, a Deployment of one gets a second pod before its first is evicted: by handover, or else by raising its replicas.",
  ),
  podMoves: setting(
    oneOf(["evict", "handover"]),
    "With [handover](workloads.md#handover), a Deployment's pod leaves only once its replacement is available.",
  ),
  only: setting(
    only,
    "Limits the rollout to nodes that are named here or match one of the selectors. It then ends `partial`.",
  ),
  waves: setting(flag, "Go in waves that double in size."),
  oneZoneAtATime: setting(flag, "Finish one zone before starting the next."),
  maxUnreadyNodes: setting(
    amount,
    "Start no drain while more of the cluster's nodes than this are not Ready.",
  ),
  maxConcurrentHooks: setting(count(1, MOST_NODES), "Hooks that one pool runs at once."),
  maxClusterDrains: setting(
    count(1, MOST_NODES),
    "Nodes being drained at once, over all pools that roll side by side.",
  ),
  windows: setting(listOf(maintenanceWindow, { max: 50 }), "Drains start only while one of these is open."),
  hooks: setting(
    section({
      afterJoin: setting(hook, "Must pass before a new node counts."),
      beforeDrain: setting(hook, "Must pass before a node is drained."),
      beforeTerminate: setting(hook, "Must pass before a drained node's machine is terminated."),
    }),
    "Commands or HTTP calls, for each node.",
  ),
  checks: setting(
    checkList,
    "[Metrics, alerts and commands](checks.md) that must pass throughout an upgrade. A pool's list replaces the stack's.",
  ),
  repair: setting(flag, "Replace nodes that stay NotReady, and instances that never joined."),
  repairAfter: setting(duration(), "How long a node must be NotReady before it is replaced."),
  repairMaxUnhealthy: setting(
    amount,
    "Repair stops when more of the pool than this is unhealthy. It also bounds the dead nodes that a soak excuses.",
  ),
  follows: setting(
    followedList,
    "The clusters that must [finish and bake](fleet.md#rings) a version first. A pool's list replaces the stack's.",
  ),
  skipFollowsFor: setting(
    listOf(text(), { max: 20, commas: true }),
    "For an urgent fix: the new kubelet, runtime, image or control-plane version that does not wait for them.",
  ),
  hold: setting(flag, "Leave the pool alone. Drift and blockers only warn."),
  pauseAfter: setting(flag, "After this pool has rolled, wait for `noderoll resume` before the next."),
  pauseTimeout: setting(deadline, "How long a pause may last before the run ends `incomplete`."),
  ignore: setting(
    ignoreList,
    "Findings that neither block nor show, by code or for one object. A pool's list replaces the stack's.",
  ),
  blockOn: setting(codeList, "Codes of warnings that should block. A pool's list replaces the stack's."),
  notify: setting(notifications, "A webhook that is told of start, stall, failure and completion."),
  inPlace: setting(
    section({
      mirror: setting(url, "Where nodes download Kubernetes from, in place of the official releases."),
      image: setting(text(), "The image of the pod that upgrades a node."),
    }),
    "For the in-place strategy.",
  ),
};

export const rolloutSchema = section(rolloutKeys);

/** How a pool rolls. Durations are written `"15m"`, and amounts `2` or `"10%"`. */
export type RolloutArgs = z.input<typeof rolloutSchema>;
export type RolloutChoices = z.output<typeof rolloutSchema>;

/** The settings that the engine takes in milliseconds, under the same name with `Ms`. */
const DURATIONS = [
  "joinTimeout",
  "drainTimeout",
  "recoveryTimeout",
  "volumeTimeout",
  "jobWait",
  "soak",
  "loadBalancerDelay",
  "leaseDuration",
  "maxDuration",
  "repairAfter",
  "pauseTimeout",
] as const;

function isDuration(key: string): key is (typeof DURATIONS)[number] {
  return (DURATIONS as readonly string[]).includes(key);
}

/** A setting's default, as a user would write it. */
export function writtenDefault(key: keyof typeof rolloutKeys): unknown {
  if (key === "maxConcurrentHooks") return DEFAULT_CONCURRENT_HOOKS;
  if (key === "podMoves") return "evict";
  const value = isDuration(key) ? DEFAULT_SETTINGS[`${key}Ms`] : DEFAULT_SETTINGS[key];
  if (typeof value === "object") return undefined;
  if (!isDuration(key) || typeof value !== "number") return value;
  return value >= HOUR ? `${value / HOUR}h` : value >= MINUTE ? `${value / MINUTE}m` : `${value / SECOND}s`;
}

function given(value: unknown): Record<string, unknown> {
  const entries = isMapping(value) ? Object.entries(value) : [];
  return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined && entry !== null));
}

/** Lays a pool's settings over the stack's, as written or as parsed. Hooks and `inPlace` merge by key. */
export function mergeRollout<Settings extends RolloutArgs | RolloutChoices>(
  under?: Settings,
  over?: Settings,
): Settings {
  const merged = { ...given(under), ...given(over) };
  for (const key of ["hooks", "inPlace"] as const) {
    if (key in merged) merged[key] = { ...given(under?.[key]), ...given(over?.[key]) };
  }
  return merged as Settings;
}

function cannotSurge({ strategy, maxSurge }: RolloutChoices): boolean {
  return !canSurge({
    strategy: strategy ?? DEFAULT_SETTINGS.strategy,
    maxSurge: maxSurge ?? DEFAULT_SETTINGS.maxSurge,
  });
}

export function rolloutProblems(choices: RolloutChoices): Problem[] {
  if (!cannotSurge(choices) || choices.maxUnavailable !== 0) return [];
  const message =
    choices.strategy && upgradesInPlace({ strategy: choices.strategy })
      ? "is 0, but an in-place upgrade takes a node out of service; set it to 1 or more"
      : "is 0 and so is maxSurge, so no node could ever be replaced; raise either";
  return [{ path: ["rollout", "maxUnavailable"], message }];
}

export function ringSettings({ follows = [], skipFollowsFor = [] }: RolloutChoices = {}): Pick<
  RolloutSettings,
  "follows" | "skipFollowsFor"
> {
  if (follows.length === 0) return {};
  return {
    follows: follows.map(({ cluster, bake = 0 }) => ({ cluster, bakeMs: bake })),
    ...(skipFollowsFor.length > 0 && { skipFollowsFor: skipFollowsFor.map(withoutV) }),
  };
}

export function resolveRollout({
  ignore,
  blockOn,
  checks = [],
  podMoves,
  follows,
  skipFollowsFor,
  ...choices
}: RolloutChoices): RolloutSettings {
  const chosen = Object.entries(given(choices)).map(([key, value]) => [
    isDuration(key) ? `${key}Ms` : key,
    value,
  ]);
  return {
    ...DEFAULT_SETTINGS,
    ...(cannotSurge(choices) && { maxUnavailable: 1 }),
    ...Object.fromEntries(chosen),
    ...(checks.length > 0 && { checks }),
    ...(podMoves === "handover" && { podMoves }),
    ...findingSettings(ignore, blockOn),
    ...ringSettings({ follows, skipFollowsFor }),
  };
}
