// How a run's end is stored and told.
import { UserError } from "../domain/errors";
import { counted, firstFew, formatDuration } from "../report/plan-text";
import type { Outcome, Summary } from "../domain/progress";
import type { Journal } from "../domain/records/journal";
import type { Request } from "../domain/records/pool-record";
import type { PoolDiff } from "../domain/pool-diff";
import type { Purpose } from "./lease";
import { patiently } from "./retry";
import type { Session } from "./session";

type Verdict = Pick<Summary, "outcome" | "reason">;

function partial(left: readonly { name: string; why?: string }[]): Verdict {
  const [first] = left;
  if (!first) return { outcome: "complete" };
  const names = firstFew(left.map(({ name }) => name));
  return {
    outcome: "partial",
    reason: `left ${names} alone: ${first.why ?? "only `pulumi up` replaces outdated nodes"}`,
  };
}

/** For a run that had nothing to do. */
export function summaryOf({ spec, target, machines, skipped, held }: PoolDiff, outdated: number): Summary {
  const left = skipped.map(({ node, instance, why }) => ({ name: node?.name ?? instance.id, why }));
  const verdict: Verdict = held ? { outcome: "held", reason: held } : partial(left);
  const untouched = { added: 0, removed: 0, upgradedInPlace: 0, podsEvicted: 0, seconds: 0 };
  const { revision, tuple } = target;
  return {
    pool: spec.name,
    ...verdict,
    revision,
    tuple,
    nodes: machines.length,
    outdated,
    peakInstances: machines.length,
    ...untouched,
  };
}

function summarise({ helm, decision, recorder, spec, env }: Session): Summary {
  const { release, hold } = helm.journal;
  const members = decision?.roster.members ?? [];
  const outdated = members.filter(({ revision }) => revision !== release.revision);
  const left = members.filter(({ skipped, revision }) => skipped ?? revision !== release.revision);
  let verdict = partial(left.map(({ name, skipped }) => ({ name, why: skipped })));
  if (hold) verdict = { outcome: "held", reason: hold.reason };
  if (helm.outOfTime) verdict = { outcome: "incomplete", reason: helm.outOfTime };
  const { added, removed, upgradedInPlace, podsEvicted, peakInstances, startedAt } = recorder;
  return {
    pool: spec.name,
    ...verdict,
    revision: release.revision,
    tuple: release.tuple,
    nodes: members.length,
    outdated: outdated.length,
    ...{ added, removed, upgradedInPlace, podsEvicted, peakInstances },
    seconds: Math.round((env.clock.now() - startedAt) / 100) / 10,
  };
}

function describe({
  outcome,
  reason,
  nodes,
  outdated,
  revision,
  added,
  removed,
  upgradedInPlace,
  podsEvicted,
  seconds,
}: Summary): string {
  const changes = [
    added > 0 && `${added} added`,
    removed > 0 && `${removed} removed`,
    upgradedInPlace > 0 && `${upgradedInPlace} upgraded in place`,
    podsEvicted > 0 && `${counted(podsEvicted, "pod")} moved`,
  ].filter(Boolean);
  const did = changes.length > 0 ? ` (${changes.join(", ")}) in ${formatDuration(seconds * 1000)}` : "";
  return `${outcome}: ${nodes - outdated}/${nodes} nodes on revision ${revision}${did}${reason ? `; ${reason}` : ""}`;
}

/** What a failed or stopped run has left behind, and how to go on. */
function aftermath({ helm, decision }: Session, { nodes, outdated }: Summary): string[] {
  const { hold, previous } = helm.journal;
  if (!decision?.done) return ["the pool could not be tidied up; the next run carries on from here"];
  const extra = nodes - decision.roster.size;
  const surge =
    extra > 0
      ? [
          `${counted(extra, "extra node")} with pods on ${extra > 1 ? "them stay" : "it stays"} for the next run`,
        ]
      : [];
  if (!hold)
    return [
      ...surge,
      `${nodes - outdated} of ${nodes} nodes are on the revision; \`pulumi up\` carries on from here`,
    ];
  const others = decision.roster.members.filter(({ revision }) => revision !== previous?.revision);
  const except = others.length > 0 ? `, except ${firstFew(others.map(({ name }) => name))}` : "";
  const back =
    hold.undo === "rollback"
      ? `rolled back to revision ${previous?.revision}${except}`
      : `stopped with ${nodes - outdated} of ${nodes} nodes on the revision`;
  const launches =
    previous && helm.journal.completed !== hold.revision
      ? `, and new machines launch from revision ${previous.revision}`
      : "";
  return [
    ...surge,
    `${back}${hold.undo === "rollback" ? "" : launches}`,
    `revision ${hold.revision} is held: fix or revert the config, or try it again after \`noderoll resume\``,
  ];
}

function closingEntries({ helm, decision, recorder, observer }: Session, outcome: Outcome): Partial<Journal> {
  const { hold, release, timings } = helm.journal;
  const succeeded = helm.upgrading && helm.troubles.length === 0 && !hold && !helm.outOfTime;
  const allMoved = decision?.roster.members.every(({ revision }) => revision === release.revision);
  const ledgers = [...observer.cloud.ledgers].filter(([, it]) => it.expected !== it.base || it.doubt);
  // An inherited one is not passed on again, so a workload that never recovers does not stop every revision.
  const owed = Object.entries(observer.run.displaced).filter(([, { inherited }]) => !inherited);
  return {
    timings: recorder.timings(timings),
    ...(helm.upgrading && {
      stopped: succeeded ? undefined : { displaced: Object.fromEntries(owed), held: !!hold },
    }),
    ...(succeeded && allMoved && { completed: release.revision }),
    ...(decision?.done &&
      outcome !== "incomplete" && { run: undefined, hold: hold && { ...hold, undo: undefined } }),
    ...(decision?.done && ledgers.length === 0 && { ledgers: {} }),
  };
}

/** Stores the end of the run. Throws if it failed, or if it was `pulumi up` that an operator stopped. */
export async function conclude(
  session: Session,
  purpose: Purpose,
  undoWasPending: boolean,
): Promise<Summary> {
  const { helm, env, spec, reporter, recorder } = session;
  const summary = summarise(session);
  const { hold } = helm.journal;
  // The pools after this one must not start on an upgrade that was just called off.
  const calledOff = hold?.undo !== undefined && purpose === "declared" && !undoWasPending;
  const troubles = helm.troubles.length === 0 && calledOff ? [hold.reason] : helm.troubles;
  const pauses =
    spec.settings.pauseAfter &&
    purpose === "declared" &&
    troubles.length === 0 &&
    recorder.done > 0 &&
    ["complete", "partial"].includes(summary.outcome);
  const pause: Request | undefined = pauses
    ? { format: 1, kind: "pause", by: "rollout.pauseAfter", at: env.clock.now(), after: true }
    : undefined;
  await patiently(env.clock, () => session.scribe.save(closingEntries(session, summary.outcome), pause));
  if (troubles.length > 0) {
    const message = [...troubles, ...aftermath(session, summary)].join("\n  ");
    await session.scribe.saveHistory("failed", message);
    await reporter.finish("failure", message);
    throw new UserError(`pool ${spec.name}: ${message}`);
  }
  await session.scribe.saveHistory(summary.outcome, summary.reason);
  await reporter.finish("completion", describe(summary));
  if (purpose !== "retire") env.host.log(`${spec.name}: ${describe(summary)}`);
  return summary;
}
