import { announceRetirement, runRollout, diffPool } from "../engine";
import { askedBy, keeping } from "../engine/controller/following";
import { queueChange } from "../engine/controller/queue";
import { UserError } from "../engine/domain/errors";
import { CLAIMS_RECORD, retiringClaims } from "../engine/domain/records/claims";
import type { Summary } from "../engine/domain/progress";
import type { PoolDiff } from "../engine/domain/pool-diff";
import { contentHash } from "../engine/domain/revision";
import { plainText } from "../engine/domain/words";
import { withEnvironment } from "./connections";
import { declared } from "./declared";
import { follow } from "./followed";
import type { Provider } from "./hosted";
import { poolIdOf } from "./identity";
import { print } from "./output";
import { isAbandoned, refuseUnreviewedRemoval, removeCarefully } from "./removal";
import type { RolloutInputs, RolloutState, Standstill } from "./state";
import { essentials } from "./state";
import { differIn, hasUnknowns } from "./unknowns";

function untouched(
  { spec, target, machines, departures, skipped }: PoolDiff,
  { outcome, reason }: Standstill,
): Summary {
  return {
    pool: spec.name,
    outcome,
    reason,
    revision: target.revision,
    tuple: target.tuple,
    nodes: machines.length,
    outdated: [...departures.filter(({ reason }) => reason !== "surplus"), ...skipped].length,
    added: 0,
    removed: 0,
    upgradedInPlace: 0,
    podsEvicted: 0,
    peakInstances: machines.length,
    seconds: 0,
  };
}

async function run(inputs: RolloutInputs): Promise<RolloutState> {
  const { standstill, __startedAt: startedAt, __change: change } = inputs;
  const spec = { ...inputs.spec, stack: inputs.__stack?.stack };
  const summary = standstill?.behind
    ? untouched(await withEnvironment(inputs, (env) => diffPool(spec, env)), standstill)
    : await withEnvironment(
        { ...inputs, spec },
        (env) =>
          runRollout(spec, env, {
            startedAt,
            change,
            purpose: "declared",
            wait: standstill?.ring,
            follow: () => follow(inputs.cluster, spec.settings),
          }),
        {
          close: true,
        },
      );
  return { ...inputs, summary };
}

function ownInputs(inputs: RolloutInputs): RolloutInputs {
  return { ...inputs, spec: essentials(inputs.spec) };
}

/** The rest of the work may have been done from elsewhere, which leaves the stored summary wrong. */
function isStale({ outcome }: Summary, { held, skipped }: PoolDiff): boolean {
  if (outcome === "partial") return skipped.length === 0;
  return outcome === "incomplete" || (outcome === "held" && held === undefined);
}

async function hasWork(olds: RolloutState, news: RolloutInputs): Promise<boolean> {
  const wait = news.standstill?.ring;
  // A refresh comes before the program, which may yet write the kubeconfig.
  const [diff, queued] = await withEnvironment(
    news,
    async (env) =>
      [
        await diffPool(wait ? keeping(news.spec) : news.spec, env),
        queueChange(env, askedBy(news.spec, wait)),
      ] as const,
    { tentative: true },
  );
  return (
    diff.needsRun ||
    queued !== undefined ||
    // A deleted journal is stored again, since `status` and `repair` find a pool by it.
    !diff.journal ||
    diff.groups.some(({ unprotected }) => unprotected) ||
    Boolean(diff.repairsToTakeOver?.length) ||
    retiringClaims(diff.state.records.get(CLAIMS_RECORD), diff.spec.groups).length > 0 ||
    (!wait && isStale(olds.summary, diff))
  );
}

/** Pulumi checks a resource before it compares it with the program, and after it refreshes it. */
const checked = new Set<string>();

const keyOf = ({ spec, cluster }: RolloutInputs): string => contentHash([spec.name, cluster]);

export const rollout: Provider<RolloutInputs, RolloutInputs, RolloutState> = {
  async check(_olds, news) {
    declared.addPool(poolIdOf(news));
    const { size, groups } = news.spec;
    if (size.kind === "adopted" && Array.isArray(news.spec.groups))
      for (const { id } of groups) if (id) declared.addAdoptedGroup(id);
    checked.add(keyOf(news));
    return news;
  },

  // Pulumi forgets an update that failed or was killed, so equal inputs prove nothing: the cluster is asked.
  async diff(olds, news) {
    const { cluster, spec, standstill } = news;
    if (
      hasUnknowns([cluster, spec, standstill]) ||
      differIn(ownInputs(olds), ownInputs(news), ["cluster", "spec", "standstill"])
    ) {
      return { changes: true };
    }
    const isRefresh = !checked.has(keyOf(news));
    if (standstill?.behind || (isRefresh && isAbandoned(spec.name, cluster))) return { changes: false };
    try {
      return { changes: await hasWork(olds, news) };
    } catch (error) {
      // A refresh passes the stored inputs, and may be part of the very run that corrects them.
      if (!isRefresh || !(error instanceof UserError)) throw error;
      print(
        plainText(
          `warning: pool ${spec.name} could not be compared with its stored config: ${error.message}`,
        ),
      );
      return { changes: true };
    }
  },

  create: async (inputs) => ({ id: inputs.spec.name, outs: await run(inputs) }),

  update: (_id, inputs) => run(inputs),

  async delete(_id, state) {
    const { cluster, spec } = state;
    // Machines that we did not make stay where they are.
    if (spec.size.kind === "adopted" || declared.hasPool(poolIdOf(state))) return;
    await refuseUnreviewedRemoval(state);
    if (isAbandoned(spec.name, cluster)) return;
    await removeCarefully(state, (env) => announceRetirement(spec, env));
  },
};
