import { forgetPool } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { blockersIn, describeFinding } from "../../engine/domain/findings";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { nodeLines, shortPlan } from "../../engine/report/plan-text";
import { withEnvironment } from "../connections";
import { declared } from "../declared";
import type { Provider } from "../hosted";
import { poolIdOf } from "../identity";
import type { GateInputs, GateState, Standstill } from "../state";
import { differIn } from "../unknowns";
import { assess } from "./assess";
import { departureFromReview, planDirectory, recordPlan } from "./plan-files";

function describeBlockers({ pool, findings }: PoolPlan): string | undefined {
  const blockers = blockersIn(findings).map(describeFinding);
  return blockers.length > 0
    ? [`pool ${pool} is blocked, and was not touched`, ...blockers].join("\n")
    : undefined;
}

function show(plan: PoolPlan, standstill: Standstill | undefined): void {
  if (standstill) console.log(`warning: pool ${plan.pool} is ${standstill.outcome}: ${standstill.reason}`);
  // Blockers go into the error, in full.
  const findings = plan.findings.filter(({ severity }) => severity === "warning");
  const quiet = standstill ?? (plan.verdict === "no-change" && plan.remaining.length === 0);
  if (!quiet || findings.length > 0) console.log(shortPlan({ ...plan, findings }).join("\n"));
}

/** By position in the program. Pulumi checks a gate twice when it replaces it. */
const printed = new Set<number>();

/** Decides at the pool's turn, before its template or groups change, whether it may roll. */
export const gate: Provider<GateInputs, GateState> = {
  async check(olds, news) {
    const { format, cluster, preview, position, beforeTemplate } = news;
    // The first owner stays, so that a renamed stack keeps its pools.
    const spec = { ...news.spec, owner: olds.spec?.owner ?? news.spec.owner };
    const id = poolIdOf(news);
    const { standstill, keep, ...assessed } = await assess({ ...news, spec }, olds.spec);
    const plan = { ...assessed.plan, cluster: id.cluster };
    const checked = { format, cluster, spec, decision: { owner: spec.owner, standstill, keep } };

    if (!beforeTemplate) {
      declared.addPool(id, news.__stack);
      if (!printed.has(position)) show(plan, standstill);
      printed.add(position);
    }
    const blocked = standstill ? undefined : (describeBlockers(plan) ?? (await departureFromReview(plan)));
    if (!preview) {
      if (blocked) throw new UserError(blocked);
      return checked;
    }
    const decision = { ...checked.decision, blocked: planDirectory() ? undefined : blocked };
    if (beforeTemplate) return { ...checked, decision };
    const recorded = await recordPlan(position, plan);
    // Pulumi shows the inputs only of what changes, and the pool's rollout is about to.
    const shown = (plan.verdict !== "no-change" && !standstill) || differs(olds, checked);
    return { ...checked, decision, ...(shown && { nodes: nodeLines(plan), __plan: recorded }) };
  },

  diff: async (olds, news) => ({ changes: news.__plan !== undefined || differs(olds, news) }),

  create: async (inputs) => ({ id: inputs.spec.name, outs: inputs }),

  update: async (_id, inputs) => inputs,

  async delete(_id, state) {
    const { spec } = state;
    if (declared.hasPool(poolIdOf(state))) return;
    try {
      await withEnvironment(state, (env) => forgetPool(spec, env), { close: true });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      console.log(`warning: pool ${spec.name}: its records and templates were left behind: ${error.message}`);
    }
  },
};

function differs(olds: Partial<GateState>, news: GateState): boolean {
  return differIn(olds, JSON.parse(JSON.stringify(news)) as GateState, ["cluster", "spec", "decision"]);
}
