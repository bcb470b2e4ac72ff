// What the list and the report say of a rollout.
import { changesRevision, type Rollout, type RolloutVersion } from "../../engine/domain/records/rollouts";
import type { VersionTuple } from "../../engine/domain/spec";
import { formatSecond } from "../../engine/domain/time";
import { tupleChanges } from "../../engine/report/plan-text/changes";
import { REASON_PHRASES } from "../../engine/report/plan-text/phrases";

export type Mood = "good" | "warn" | "bad";

/** Enough of a message to know it again where it was cut short. */
const OPENING = 200;

export function moodOf({ outcome, failures }: Pick<Rollout, "outcome" | "failures">): Mood {
  if (outcome === "complete") return "good";
  return failures.length > 0 || outcome === "failed" || outcome === "interrupted" ? "bad" : "warn";
}

function named(version: RolloutVersion | undefined): VersionTuple | undefined {
  const { tuple, imageName } = version ?? {};
  const isNamed = tuple?.image !== undefined && imageName !== undefined && !tuple.image.endsWith(imageName);
  return isNamed ? { ...tuple, image: `${imageName} (${tuple.image})` } : tuple;
}

/** What the rollout set out to change. */
export function changesOf(rollout: Rollout): string[] {
  const { from, to, size, reasons } = rollout;
  const resized = size ? [`size ${size.from} -> ${size.to}`] : [];
  const revision = `revision ${from?.revision ? `${from.revision} -> ` : ""}${to.revision ?? "unknown"}`;
  if (changesRevision(rollout) || from) {
    // One image may have been named at one time and not at another.
    const [before, after] =
      from?.tuple?.image === to.tuple?.image ? [from?.tuple, to.tuple] : [named(from), named(to)];
    return [...tupleChanges(before, after), ...resized, revision];
  }
  const why = reasons.map((reason) => REASON_PHRASES[reason]).join(", ");
  return [...resized, ...(why ? [`nodes that left: ${why}`] : []), revision];
}

/** Why it ended as it did, and each failure or undoing that this does not tell. */
export function causesOf({ outcome, cause, failures, undone, supersededBy }: Rollout): string[] {
  const isTold = (text: string): boolean => cause?.includes(text.slice(0, OPENING)) === true;
  const deed = undone && `${undone.kind === "abort" ? "aborted" : "rolled back"} by ${undone.by}`;
  return [
    cause,
    ...failures.map(({ at, message }) => !isTold(message) && `failed at ${formatSecond(at)}: ${message}`),
    deed &&
      !isTold(deed) &&
      `${deed} at ${formatSecond(undone.at)}${undone.reason ? `: ${undone.reason}` : ""}`,
    outcome === "interrupted" && "its last run was killed, or lost the cluster",
    supersededBy && `superseded by revision ${supersededBy}`,
  ].filter((line) => typeof line === "string");
}
