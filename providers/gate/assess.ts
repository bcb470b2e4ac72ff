// Plans a pool from inputs that a preview may not fully know.
import { isDeepStrictEqual } from "node:util";
import { keeping } from "../../engine/controller/following";
import { blockersIn, type Finding } from "../../engine/domain/findings";
import { MANAGED_CONTROL_PLANE } from "../../engine/domain/progress";
import { describeWait } from "../../engine/rings/admission";
import { outlinePool, planPool } from "../../engine/simulation/forecast";
import type { Outline } from "../../engine/simulation/forecast";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { parseStrategyName } from "../../engine/strategies";
import type { Environment } from "../../engine/ports/environment";
import { UNKNOWN_REVISION } from "../../engine/domain/revision";
import { countOf } from "../../engine/domain/settings";
import type { PoolSpec, RingWait } from "../../engine/domain/spec";
import type { PoolDiff } from "../../engine/domain/pool-diff";
import { UnreachableError, withEnvironment } from "../connections";
import type { Decision, GateInputs, Standstill } from "../state";
import { hasUnknowns, ifKnown, withoutUnknowns } from "../unknowns";
import { foreseenServerVersion, heldVersionFindings, mayWait, sharedRingWait, waitingBehind } from "./order";
import { ringVerdict, waitingPlan } from "./rings";

export interface Assessment extends Pick<Decision, "standstill" | "keep"> {
  /** With `pending`, it is only an outline. */
  readonly plan: PoolPlan;
  /** What a preview must leave unknown, since an update plan holds `pulumi up` to all the rest. */
  readonly undecided?: readonly ("standstill" | "keep")[];
  /** Only in a preview, where the pool is planned with the rest of the stack. */
  readonly pending?: {
    readonly spec: PoolSpec;
    readonly serverVersion?: string;
    readonly outline: Outline;
    /** Adds what only the gate knows. */
    finish(plan: PoolPlan): PoolPlan;
  };
}

function tupleChanges({ tuple }: PoolSpec, before: PoolSpec | undefined): boolean {
  return (
    ifKnown(tuple) !== undefined && before?.tuple !== undefined && !isDeepStrictEqual(tuple, before.tuple)
  );
}

/** An adopted group's revision is that of its template, which this run may be about to change. */
function awaitsTemplate(
  { spec, preview, beforeTemplate }: GateInputs,
  before: PoolSpec | undefined,
): boolean {
  if (spec.revision !== undefined || !(preview || beforeTemplate)) return false;
  const templates = (pool: PoolSpec): unknown[] => pool.groups.map(({ template }) => template);
  const changes = before !== undefined && !isDeepStrictEqual(templates(spec), templates(before));
  return changes || hasUnknowns(templates(spec)) || tupleChanges(spec, before);
}

/** Where the revision is not known, the plan is for the worst case: every node is replaced. */
function knownSpec(inputs: GateInputs, before: PoolSpec | undefined): PoolSpec {
  const { spec } = inputs;
  const unknown = hasUnknowns(spec.revision) || awaitsTemplate(inputs, before);
  return {
    ...spec,
    ...inputs.steering,
    revision: unknown ? UNKNOWN_REVISION : spec.revision,
    machine: ifKnown(spec.machine),
    tuple: ifKnown(spec.tuple),
    details: withoutUnknowns(spec.details),
    groups: spec.groups.map(({ zone, id, template }) => ({
      zone,
      id,
      template: unknown ? undefined : template,
    })),
  };
}

function unplanned(spec: PoolSpec, isNew: boolean, why: string): PoolPlan {
  const { size, settings } = spec;
  const nodes = size.kind === "fixed" ? size.size : size.kind === "range" ? size.min : 0;
  const finding: Finding = {
    code: "not-planned",
    severity: "warning",
    message: `this pool cannot be checked yet: ${why}`,
    fix: "`pulumi up` checks it at its turn, before it is touched",
    objects: [],
  };
  return {
    pool: spec.name,
    verdict: "ready",
    change: isNew ? "create" : "replace",
    strategy: parseStrategyName(settings.strategy),
    to: { revision: spec.revision ?? UNKNOWN_REVISION, tuple: spec.tuple },
    size: { before: isNew ? 0 : nodes, after: nodes, peak: nodes },
    maxSurge: countOf(settings.maxSurge, nodes, "up"),
    maxUnavailable: countOf(settings.maxUnavailable, nodes, "down"),
    nodes: [],
    remaining: [],
    workloads: [],
    findings: [finding],
  };
}

/** The revision may turn out unchanged, and then nothing is disrupted: `pulumi up` decides. */
function withoutBlockers(plan: PoolPlan): PoolPlan {
  const findings = plan.findings.map((finding): Finding => ({ ...finding, severity: "warning" }));
  return { ...plan, findings, verdict: plan.verdict === "blocked" ? "ready" : plan.verdict };
}

/** A zone that has no group yet gets what the others launch. Pulumi points no provider pool at anything. */
function liveTemplates({ spec, groups, providerPools }: PoolDiff): Record<string, string> | undefined {
  if (providerPools) return undefined;
  const entries = spec.groups.map(({ zone, id }) => [
    zone,
    (groups.find((group) => group.id === id) ?? groups[0])?.template.id,
  ]);
  return Object.fromEntries(entries.filter(([zone, template]) => zone && template));
}

function launchesTarget({ groups, target, providerPools }: PoolDiff): boolean {
  return providerPools !== undefined || groups.every(({ template }) => template.revision === target.revision);
}

function undecidedIn(diff: PoolDiff): Assessment["undecided"] {
  return launchesTarget(diff) ? ["standstill"] : ["standstill", "keep"];
}

function withFindings(plan: PoolPlan, added: readonly Finding[]): PoolPlan {
  const verdict = blockersIn(added).length > 0 ? "blocked" : plan.verdict;
  return added.length === 0 ? plan : { ...plan, verdict, findings: [...added, ...plan.findings] };
}

/** What the plan would be, for a pool that this run does not roll. */
function untouched(plan: PoolPlan, standstill: Standstill): PoolPlan {
  return {
    ...withoutBlockers(plan),
    verdict: "held",
    outcome: standstill.outcome,
    reason: standstill.reason,
    nodes: [],
    workloads: [],
    stall: undefined,
    moves: undefined,
  };
}

/** The pool keeps its revision, and a preview also tells what the rollout will meet once the wait is over. */
async function assessWaiting(
  inputs: GateInputs,
  spec: PoolSpec,
  env: Environment,
  outline: Outline,
  ring: RingWait,
): Promise<Assessment> {
  const standstill: Standstill = { outcome: "incomplete", reason: describeWait(ring), ring };
  const serverVersion = foreseenServerVersion(inputs);
  // A control plane that goes first may be waiting too.
  const hasOwnServers = inputs.earlier.some((it) => it.controlPlane || it.name === MANAGED_CONTROL_PLANE);
  const byThen = { readOnly: true, serverVersion: hasOwnServers ? spec.tuple?.kubelet : serverVersion };
  const later = untouched(
    inputs.preview ? await planPool(spec, env, { ...byThen, outline }) : outline.plan,
    standstill,
  );
  const finish = (plan: PoolPlan): PoolPlan => waitingPlan(plan, later, ring);
  const keep = liveTemplates(outline.diff);
  // Nodes that noderoll has never run have no revision to be repaired on.
  if (!outline.diff.journal)
    return { plan: finish(later), standstill: { ...standstill, behind: spec.name }, keep };
  const kept = keeping(spec);
  if (!inputs.preview) return { plan: finish(await planPool(kept, env)), standstill, keep };
  const ofKept = await outlinePool(kept, env);
  const pending = { spec: kept, serverVersion, outline: ofKept, finish };
  return { plan: finish(ofKept.plan), standstill, keep, pending };
}

async function assessLive(
  inputs: GateInputs,
  spec: PoolSpec,
  env: Environment,
  soften: (plan: PoolPlan) => PoolPlan,
): Promise<Assessment> {
  const foreseen = inputs.preview ? { readOnly: true, serverVersion: foreseenServerVersion(inputs) } : {};
  const outline = await outlinePool(spec, env);
  const { diff } = outline;
  const fullPlan = (): Promise<PoolPlan> => planPool(spec, env, { ...foreseen, outline });
  // Only its checks tell whether a pool with no work is blocked, and so waits behind an earlier one.
  const idle = !inputs.preview && outline.plan.verdict === "no-change" ? await fullPlan() : undefined;
  const first = idle ?? outline.plan;
  const waiting = waitingBehind(inputs, first, diff.journal);
  if (first.verdict !== "held" && !waiting) {
    const shared = sharedRingWait(inputs, first, diff.journal);
    const { wait, findings } = await ringVerdict(inputs, diff, env, shared);
    if (wait) return assessWaiting(inputs, spec, env, outline, wait);
    const finish = (plan: PoolPlan): PoolPlan =>
      soften(withFindings(plan, [...heldVersionFindings(inputs, plan), ...findings]));
    if (!inputs.preview) return { plan: finish(idle ?? (await fullPlan())) };
    const isOpen = mayWait(inputs, first) || (spec.settings.follows && !spec.tuple);
    const pending = { spec, serverVersion: foreseen.serverVersion, outline, finish };
    return { plan: first, pending, undecided: isOpen ? undecidedIn(diff) : [] };
  }
  const plan = soften(idle ?? (await fullPlan()));
  const standstill: Standstill | undefined =
    diff.held === undefined ? waiting : { outcome: "held", reason: diff.held };
  if (!standstill?.behind) return { plan, standstill, keep: liveTemplates(diff) };
  return {
    plan: untouched(plan, standstill),
    standstill,
    keep: launchesTarget(diff) ? undefined : liveTemplates(diff),
  };
}

/** `before` is the pool as the last run declared it. */
export async function assess(inputs: GateInputs, before: PoolSpec | undefined): Promise<Assessment> {
  const spec = knownSpec(inputs, before);
  if (hasUnknowns([inputs.cluster, spec])) {
    return {
      plan: unplanned(
        spec,
        !before,
        "its cluster, cloud or groups depend on resources that this run changes",
      ),
      undecided: before ? ["standstill", "keep"] : ["standstill"],
    };
  }
  try {
    const uncertain = spec.revision === UNKNOWN_REVISION && !tupleChanges(spec, before);
    const soften = (plan: PoolPlan): PoolPlan => (uncertain ? withoutBlockers(plan) : plan);
    return await withEnvironment(inputs, (env) => assessLive(inputs, spec, env, soften));
  } catch (error) {
    // This same run may be about to create the cluster.
    if (error instanceof UnreachableError && inputs.preview && !before)
      return { plan: unplanned(spec, true, error.message), undecided: ["standstill"] };
    throw error;
  }
}
