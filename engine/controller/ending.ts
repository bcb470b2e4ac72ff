// How a run's end is stored and told.
import { isDeepStrictEqual } from "node:util";
import { UserError } from "../domain/errors";
import type { Outcome, Summary } from "../domain/progress";
import { isEmpty } from "../domain/provider-pools";
import type { Journal } from "../domain/records/journal";
import type { Request } from "../domain/records/pool-record";
import type { RingWait } from "../domain/spec";
import { ownersBounds } from "../observe/provider-pools";
import { withRetries } from "../ports/retry";
import { aftermath, describeSummary, summaryOf, waitingSummary } from "../report/summary";
import { holdOf } from "../rollout/phase";
import { displacedIn, holdIn } from "./journal-writer";
import type { Loop } from "./loop";
import { checksAfter } from "./stored-checks";

function closingEntries(
  { status, latest, observer, reporter, pool, journal }: Loop,
  outcome: Outcome,
): Partial<Journal> {
  const { run, phase } = status;
  const hold = holdIn(status);
  const succeeded = run.upgrades && phase.name === "Complete" && !hold;
  const isTidy = phase.name !== "Stopped" || phase.tidy;
  const moved = latest?.inventory.machines.toArray().map(({ revision }) => revision === run.release.revision);
  const allMoved = moved?.every(Boolean);
  const hasSurge = [...observer.cloud.ledgers.values()].some((it) => it.expected !== it.base || it.doubt);
  // The owner's bounds are kept for as long as the groups themselves would not tell them.
  const unsettled = [...observer.cloud.ledgers].filter(([set, { own }]) => {
    const groups = observer.cloud.groupsOf(set);
    const inUse = groups.filter((it) => !isEmpty(it));
    return (
      own && (inUse.length > 1 || !isDeepStrictEqual(own, ownersBounds(inUse.length > 0 ? inUse : groups)))
    );
  });
  // An inherited one is not passed on again, so a workload that never recovers does not stop every revision.
  const displaced = Object.fromEntries(
    Object.entries(displacedIn(status)).filter(([, { inherited }]) => !inherited),
  );
  return {
    timings: reporter.recorder.timings(pool.journal.timings),
    checks: succeeded
      ? undefined
      : checksAfter(journal.checks, !isTidy || (moved?.some(Boolean) ?? true), !!hold),
    ...(run.upgrades && {
      stopped: succeeded ? undefined : { displaced, held: !!hold, startedAt: run.rolloutStartedAt },
    }),
    ...(succeeded && allMoved && { completed: run.release.revision }),
    ...(isTidy && outcome !== "incomplete" && { run: undefined, hold: hold && { ...hold, undo: undefined } }),
    ...(isTidy && !hasSurge && { ledgers: Object.fromEntries(unsettled) }),
  };
}

/** Stores the end of the run. Throws if it failed, or if it was `pulumi up` that an operator stopped. */
export async function conclude(loop: Loop, undoWasPending: boolean, wait?: RingWait): Promise<Summary> {
  const {
    env,
    pool: { spec },
    status,
    latest,
    reporter,
  } = loop;
  const { purpose } = status.run;
  const summary = summaryOf(spec.name, status, latest?.inventory, reporter.recorder, env.clock.now());
  const hold = holdOf(status.phase);
  // The pools after this one must not start on an upgrade that was just called off.
  const isCalledOff = hold !== undefined && purpose === "declared" && !undoWasPending;
  const errors = status.errors.length === 0 && isCalledOff ? [hold.reason] : status.errors;
  const hasFinished =
    errors.length === 0 && reporter.recorder.done > 0 && ["complete", "partial"].includes(summary.outcome);
  const pause: Request | undefined =
    spec.settings.pauseAfter && purpose === "declared" && hasFinished
      ? { format: 1, kind: "pause", by: "rollout.pauseAfter", at: env.clock.now(), after: true }
      : undefined;
  await reporter.saveRollout(status, summary);
  await withRetries(env.clock, () => loop.journal.save(closingEntries(loop, summary.outcome), pause));
  if (errors.length > 0) {
    const message = [...errors, ...aftermath(status, latest?.inventory, summary)].join("\n  ");
    await reporter.saveHistory("failed", message);
    await reporter.finish("failure", message);
    throw new UserError(`pool ${spec.name}: ${message}`);
  }
  await reporter.saveHistory(summary.outcome, summary.reason);
  const told = describeSummary(
    wait && summary.outcome === "complete" ? waitingSummary(summary, wait) : summary,
  );
  await reporter.finish("completion", told);
  if (purpose !== "retire") env.host.log(`${spec.name}: ${told}`);
  return summary;
}
