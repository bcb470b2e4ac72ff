// The versions that a pool has finished and not gone back from. Later rings go by them.
import type { Finished, Journal, Release } from "../domain/records/journal";
import { isSameVersion } from "../domain/version-meaning";

const MOST_FINISHED = 12;

export function ranFor({ ranMs, since }: Finished, now: number): number {
  return ranMs + (since === undefined ? 0 : Math.max(0, now - since));
}

function entryOf({ tuple, image }: Release): Finished {
  return { tuple, image, ranMs: 0 };
}

/** The oldest first, and last the one that the pool runs. That counts from `now` if the journal does not list it yet. */
export function finishedBy(
  { finished, release, previous, completed }: Journal,
  now: number,
): readonly Finished[] {
  const done = [release, previous].find((it) => it?.tuple && it.revision === completed);
  if (!done) return finished ?? [];
  const known = finished ?? (previous?.tuple ? [entryOf(previous)] : []);
  const at = known.findLastIndex((it) => isSameVersion(it, done));
  const found = known[at];
  // Going back to a version disowns those that came after it.
  if (found)
    return [...known.slice(0, at), { ...found, image: done.image ?? found.image, since: found.since ?? now }];
  const ended = known.map((it) => ({ ...it, ranMs: ranFor(it, now), since: undefined }));
  return [...ended, { ...entryOf(done), since: now }].slice(-MOST_FINISHED);
}
