// Pulumi checks the gates one by one, in one process. In a preview, the last of them plans the whole stack.
import { clusterIdOf, clusterNameOf } from "../../drivers";
import { readJournal } from "../../engine";
import { mayBeSamePool, ownerOf } from "../../engine/domain/pool-id";
import { CLAIMS_RECORD, claimsIn } from "../../engine/domain/records/claims";
import type { ClusterRef, PoolSpec } from "../../engine/domain/spec";
import { counted, plainText } from "../../engine/domain/words";
import type { Environment } from "../../engine/ports/environment";
import { withRetries } from "../../engine/ports/retry";
import { previewLines } from "../../engine/report/plan-text";
import { NO_CHANGE_LINE } from "../../engine/report/pool-plan";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { planStack } from "../../engine/simulation/forecast";
import type { StackPool } from "../../engine/simulation/forecast";
import { isPartialRun, pulumiCommand } from "../command-line";
import { withEnvironment } from "../connections";
import { idOf, poolIdOf } from "../identity";
import { previewedPlans } from "../managed-plans";
import { print } from "../output";
import { isAbandoned } from "../removal";
import { STATE_FORMAT } from "../state";
import type { GateInputs } from "../state";
import { hasUnknowns } from "../unknowns";
import type { Assessment } from "./assess";
import { planDirectory, recordPlans } from "./plan-files";
import { departureFromReview } from "./review";

interface Gate extends Assessment {
  readonly inputs: GateInputs;
}

interface RemovedPool {
  readonly cluster: ClusterRef;
  readonly spec: PoolSpec;
}

/** Empty while gates are still to come, and where nothing changes. */
export interface PreviewResult {
  /** As JSON. */
  readonly plans?: string;
  readonly report?: string;
  /** Why the preview fails. */
  readonly blocked?: string;
}

export function inCluster(plan: PoolPlan, ref: ClusterRef): PoolPlan {
  return hasUnknowns(ref) ? plan : { ...plan, cluster: clusterIdOf(ref), clusterName: clusterNameOf(ref) };
}

export function blockedLine({ pool, removed, providerPools }: PoolPlan): string {
  const fate = providerPools
    ? "leaves its provider pools running"
    : "deletes any machine that the stack still has in it undrained";
  const override = removed ? `; NODEROLL_ABANDON=${pool} skips its checks, and ${fate}` : "";
  return `pool ${pool} is blocked, and was not touched${override}`;
}

/** A preview closes no connection, so the environment stays usable. */
function environmentOf(cluster: ClusterRef, spec: PoolSpec): Promise<Environment> {
  return withEnvironment({ format: STATE_FORMAT, cluster, spec }, async (env) => ({
    ...env,
    clusterId: clusterIdOf(cluster),
  }));
}

/** Pulumi tells no provider what a preview would delete, but the cluster knows which pools are this stack's. */
async function removedPools(gates: readonly Gate[]): Promise<RemovedPool[]> {
  const known = gates.map(({ inputs }) => poolIdOf(inputs));
  const removed: RemovedPool[] = [];
  for (const { inputs } of gates.filter(({ pending, standstill }) => pending ?? standstill)) {
    const { cluster, __stack: stack } = inputs;
    const env = await environmentOf(cluster, inputs.spec);
    for (const { pool, owner } of claimsIn(env.cluster.state.records.get(CLAIMS_RECORD))) {
      const id = idOf(cluster, pool);
      if (!stack || owner !== ownerOf(stack, pool) || known.some((it) => mayBeSamePool(it, id))) continue;
      known.push(id);
      const spec = (await readJournal(env.cluster, pool))?.spec;
      if (spec?.owner !== owner || isAbandoned(pool, cluster)) continue;
      // Records can outlive their pool.
      const { cloud } = await environmentOf(cluster, spec);
      const groups = await withRetries(env.clock, () =>
        cloud.describe(spec.groups.flatMap(({ id }) => id ?? [])),
      );
      if (groups.length > 0) removed.push({ cluster, spec });
    }
  }
  return removed;
}

async function planAll(gates: readonly Gate[], removed: readonly RemovedPool[]): Promise<PoolPlan[]> {
  const pending = gates.flatMap((gate) => (gate.pending ? { ...gate.pending, gate } : []));
  const pools: StackPool[] = [];
  for (const { gate, spec, serverVersion, outline } of pending) {
    const earlier = gate.inputs.earlier.map(({ cluster, name }) => idOf(cluster, name));
    const after = pending
      .slice(0, pools.length)
      .flatMap((it, index) =>
        earlier.some((id) => mayBeSamePool(id, poolIdOf(it.gate.inputs))) ? index : [],
      );
    pools.push({ spec, serverVersion, outline, after, env: await environmentOf(gate.inputs.cluster, spec) });
  }
  for (const { cluster, spec } of removed)
    pools.push({ spec, removed: true, env: await environmentOf(cluster, spec) });
  const otherFindings = previewedPlans.flatMap(({ findings }) => findings);
  const plans = await planStack(pools, { readOnly: true, otherFindings });
  const next = (): PoolPlan => plans.shift() as PoolPlan;
  return [
    ...gates.map(({ inputs, plan, pending }) =>
      inCluster(pending ? pending.finish(next()) : plan, inputs.cluster),
    ),
    ...removed.map(({ cluster }) => inCluster(next(), cluster)),
  ];
}

/** An entry of `ignore` may match in a pool that the run leaves out. */
function asPart(plan: PoolPlan): PoolPlan {
  return { ...plan, findings: plan.findings.filter(({ code }) => code !== "unused-ignore") };
}

async function refusalOf(plan: PoolPlan): Promise<string | undefined> {
  return plan.verdict === "blocked" ? blockedLine(plan) : departureFromReview(plan);
}

export class StackPreview {
  /** By position in the program. Pulumi checks a gate twice when it replaces it. */
  private readonly gates = new Map<number, Gate>();
  private readonly results = new Map<number, Promise<PreviewResult>>();
  private expected = 0;
  private isPartial?: boolean;

  add(inputs: GateInputs, assessment: Assessment): Promise<PreviewResult> {
    const known = this.results.get(inputs.position);
    if (known) return known;
    this.gates.set(inputs.position, { ...assessment, inputs });
    this.expected = Math.max(this.expected, inputs.program?.gates ?? 0);
    // With `--target`, any gate may be the last.
    this.isPartial ??= isPartialRun(pulumiCommand());
    const isLast = this.gates.size >= this.expected;
    const result = isLast || this.isPartial ? this.plan(inputs) : Promise.resolve({});
    this.results.set(inputs.position, result);
    return result;
  }

  /** A `RolloutGate` speaks for its pool only where the pool has no gate of its own. */
  private inOrder(): Gate[] {
    const gates = [...this.gates].sort(([a], [b]) => a - b).map(([, gate]) => gate);
    const pools = gates.flatMap(({ inputs }) => (inputs.beforeTemplate ? [] : poolIdOf(inputs)));
    return gates.filter(
      ({ inputs }) => !inputs.beforeTemplate || !pools.some((it) => mayBeSamePool(it, poolIdOf(inputs))),
    );
  }

  private async plan({ program, position }: GateInputs): Promise<PreviewResult> {
    const { size } = this.gates;
    const gates = this.inOrder();
    const all = this.isPartial
      ? (await planAll(gates, [])).map(asPart)
      : await planAll(gates, await removedPools(gates));
    const json = await recordPlans(size, all);
    // In a partial run, each gate speaks for its own pool.
    const plans = this.isPartial ? all.filter((_, index) => gates[index]?.inputs.position === position) : all;
    // A control plane speaks for itself, but the stack is not ready to roll while it is blocked.
    const stopped = previewedPlans.filter(({ verdict }) => verdict === "blocked");
    const report = plainText(previewLines(plans, stopped).join("\n"));
    // A program of the user's own may yet declare a pool that seems to be removed.
    const certain = plans.filter(({ removed }) => !removed || program?.isComplete);
    const refusals = (await Promise.all(certain.map(refusalOf))).filter((it) => it !== undefined);
    const blocked = refusals.length > 0 && !planDirectory() ? plainText(refusals.join("\n")) : undefined;
    if (plans.some(({ verdict }) => verdict === "ready" || verdict === "blocked"))
      return { plans: json, report, blocked };
    // Anything that a gate returns shows as a change, which `--expect-no-changes` would refuse.
    const isQuiet = plans.every(
      (it) => it.verdict === "no-change" && it.findings.length + it.remaining.length === 0,
    );
    if (!isQuiet) print(report);
    print(`${NO_CHANGE_LINE} ${counted(plans.length, "pool")}`);
    return {};
  }
}
