// Asks once for each pod template whether its pods could be created again, since a snapshot has no server to ask.
import type { CapturedRecreation } from "../../../engine/capture/capture";
import type { ClusterState } from "../../../engine/domain/cluster-state";
import { groupBy } from "../../../engine/domain/group-by";
import type { Gap, Recreation, Refusal } from "../../../engine/domain/recreation";
import { systemClock } from "../../../engine/ports/clock";
import { everyTemplate, templateKey, withinLimits } from "../../../engine/preflight/recreation";
import { checkRecreation } from "../recreation/check";
import type { Lookup } from "../recreation/lookup";

function withoutQuote({ unquoted, ...refusal }: Refusal): Refusal {
  return { ...refusal, message: unquoted ?? refusal.message };
}

/** A permission that `unread` names already is not named again. */
function toKeep({ refusals, gaps, ofExtraPod }: Recreation, unread: readonly Gap[]): Recreation {
  const own = gaps
    .filter(({ needs }) => !needs || !unread.some((it) => it.needs === needs))
    .map(({ unquoted, ...gap }) => ({ ...gap, what: unquoted ?? gap.what }));
  return {
    refusals: refusals.map(withoutQuote),
    gaps: [...new Map(own.map((gap) => [gap.what, gap])).values()],
    ...(ofExtraPod && { ofExtraPod: withoutQuote(ofExtraPod) }),
  };
}

export async function readRecreation(
  lookup: Lookup,
  state: ClusterState,
  unread: readonly Gap[],
): Promise<CapturedRecreation[]> {
  const answers = await withinLimits(everyTemplate(state), systemClock, async (replicas, isDue) => {
    const [pod] = replicas;
    if (!isDue || !pod) return [];
    const answer = toKeep(await checkRecreation(lookup, state, replicas), unread);
    return { template: templateKey(pod), answer };
  });
  const alike = groupBy(answers.flat(), ({ answer }) => [JSON.stringify(answer)]);
  return [...alike].map(([answer, all]) => ({
    templates: all.map(({ template }) => template),
    ...(JSON.parse(answer) as Recreation),
  }));
}
