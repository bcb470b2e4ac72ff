import { forgetPool } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { blockersIn, describeFinding } from "../../engine/domain/findings";
import { plainText } from "../../engine/domain/words";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { nodeLines, shortPlan } from "../../engine/report/plan-text";
import { withEnvironment } from "../connections";
import { declared } from "../declared";
import type { Provider } from "../hosted";
import { poolIdOf } from "../identity";
import { print } from "../output";
import { carriedInPreview, shownInPreview, textOf } from "../preview-only";
import { essentials } from "../state";
import type { GateInputs, GateState } from "../state";
import { differIn, unknownAt } from "../unknowns";
import { assess } from "./assess";
import type { Assessment } from "./assess";
import { departureFromReview } from "./review";
import { announceTurns } from "./rings";
import { blockedLine, inCluster, StackPreview } from "./stack-preview";
import { templateFaultsOf, templateFormatsOf } from "./template-format";

const stackPreview = new StackPreview();

/** By position in the program. Pulumi checks a gate twice when it replaces it. */
const printed = new Set<number>();

function show({ plan }: Assessment): void {
  // Blockers go into the error, in full.
  const findings = plan.findings.filter(({ severity }) => severity === "warning");
  const quiet = plan.verdict === "held" || (plan.verdict === "no-change" && plan.remaining.length === 0);
  if (!quiet || findings.length > 0) print(plainText(shortPlan({ ...plan, findings }).join("\n")));
}

async function refuseIfBlocked(plan: PoolPlan): Promise<void> {
  const blockers = blockersIn(plan.findings).map(describeFinding);
  const refusal =
    blockers.length > 0 ? [blockedLine(plan), ...blockers].join("\n") : await departureFromReview(plan);
  if (refusal) throw new UserError(refusal);
}

/** Decides at the pool's turn, before its template or groups change, whether it may roll. */
export const gate: Provider<GateInputs, GateState> = {
  async check(olds, news) {
    const { format, cluster, preview, position, beforeTemplate } = news;
    // The first owner stays, so that a renamed stack keeps its pools.
    const spec = { ...news.spec, owner: olds.spec?.owner ?? news.spec.owner };
    const formats = templateFormatsOf(olds, news);
    const inputs = { ...news, spec: { ...spec, templateFaults: templateFaultsOf(news, formats) } };
    const assessment = await assess(inputs, olds.spec);
    const { plan, standstill, keep } = assessment;
    const managed = new Set([...(olds.decision?.managedSettings ?? []), ...(news.groupSettings ?? [])]);
    const managedSettings = managed.size > 0 ? [...managed] : undefined;
    const decision = { owner: spec.owner, standstill, keep, managedSettings, ...formats };
    const checked = { format, cluster, spec, decision, nodes: {}, __plans: {}, __report: {} };

    if (!beforeTemplate) declared.addPool(poolIdOf(news), news.__stack);
    if (!beforeTemplate && !printed.has(position)) {
      const state = standstill?.ring ? "keeps its revision" : `is ${standstill?.outcome}`;
      if (standstill) print(plainText(`warning: pool ${plan.pool} ${state}: ${standstill.reason}`));
      if (!preview) show(assessment);
      printed.add(position);
    }
    if (!preview) {
      if (!standstill || standstill.ring) await refuseIfBlocked(inCluster(plan, cluster));
      if (!beforeTemplate) await announceTurns(inputs, standstill?.ring);
      return checked;
    }
    const { plans, report, blocked } = await stackPreview.add(inputs, assessment);
    // Pulumi shows the inputs only of what changes, and the pool's rollout is about to.
    const shown =
      !beforeTemplate &&
      ((plan.verdict !== "no-change" && plan.verdict !== "held") || differs(olds, checked));
    return {
      ...checked,
      decision: { ...decision, ...unknownAt(assessment.undecided), blocked },
      nodes: shownInPreview(shown ? nodeLines(plan) : []),
      __plans: carriedInPreview(plans),
      __report: carriedInPreview(report),
    };
  },

  diff: async (olds, news) => ({
    changes: [news.nodes, news.__plans].some((it) => textOf(it) !== undefined) || differs(olds, news),
  }),

  create: async (inputs) => ({ id: inputs.spec.name, outs: inputs }),

  update: async (_id, inputs) => inputs,

  async delete(_id, state) {
    const { spec } = state;
    if (declared.hasPool(poolIdOf(state))) return;
    try {
      await withEnvironment(state, (env) => forgetPool(spec, env), { close: true });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      print(`warning: pool ${spec.name}: its records and templates were left behind: ${error.message}`);
    }
  },
};

function differs(olds: Partial<GateState>, news: GateState): boolean {
  const comparable = ({ cluster, spec, decision }: Partial<GateState>): Record<string, unknown> =>
    JSON.parse(JSON.stringify({ cluster, spec: spec && essentials(spec), decision })) as Record<
      string,
      unknown
    >;
  return differIn(comparable(olds), comparable(news), ["cluster", "spec", "decision"]);
}
