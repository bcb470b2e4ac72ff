// The courses that a run can be on. Each is a policy for the same planner.
import type { Course } from "../planner/world";
import type { Hold, Release } from "../domain/records/journal";
import type { Purpose } from "./lease";
import type { Situation } from "./situation";

type Basis = Pick<Situation, "spec" | "journal" | "retiring" | "groups">;

/** The release that is known to work: the declared one, unless that is still on trial. */
export function homeRelease({ journal: { release, previous, completed }, groups }: Basis): Release {
  if (completed === release.revision || !previous) return release;
  // A zone added since has no template of its own from that time.
  const [any] = Object.values(previous.templates);
  const templates = groups.flatMap(({ id }) => {
    const template = previous.templates[id] ?? any;
    return template === undefined ? [] : [[id, template] as const];
  });
  return { ...previous, templates: Object.fromEntries(templates) };
}

/** Whether a failure has a revision to hold and one to go back to. */
export function isOnTrial({ release, previous, completed }: Situation["journal"]): boolean {
  return previous !== undefined && completed !== release.revision;
}

/** A repair changes no template: it replaces broken machines with whatever their group launches now. */
function launchedRelease({ journal: { release, previous }, groups }: Basis): Release {
  const revision = groups[0]?.template.revision ?? release.revision;
  const known = [release, previous].find((it) => it?.revision === revision);
  return { ...known, revision, templates: {} };
}

export function forwardCourse(basis: Basis, purpose: Purpose): Course {
  const { spec, journal, retiring } = basis;
  const course = { spec, retiring, phase: "rolling", admits: "all", repairs: spec.settings.repair } as const;
  if (purpose === "retire")
    return { ...course, release: launchedRelease(basis), replaces: "none", repairs: false };
  const upgrades =
    purpose === "declared" || (journal.run?.revision === journal.release.revision && !journal.hold);
  return upgrades
    ? { ...course, release: journal.release, replaces: "all" }
    : { ...course, release: launchedRelease(basis), replaces: "none" };
}

/** Uncordons, removes our marks, and gives back such surge as no pod has moved to. */
export function stopCourse({ spec, retiring, journal }: Basis, release: Release): Course {
  const givesBack = { revision: journal.release.revision, movesPods: false };
  return {
    spec,
    retiring,
    release,
    phase: "stopping",
    admits: "all",
    replaces: "none",
    repairs: false,
    givesBack,
  };
}

export function undoCourse(basis: Basis, { revision, undo }: Hold): Course {
  const stop = stopCourse(basis, homeRelease(basis));
  if (undo === "rollback")
    return { ...stop, phase: "rolling-back", replaces: { revision }, givesBack: undefined };
  if (undo !== "abort") return stop;
  // Nodes that are kept for the sake of going back return to service; other drains in flight finish.
  const { strategy, soakMs } = basis.spec.settings;
  const finishesDrains = basis.journal.run?.trusted || (strategy !== "blue-green" && soakMs === 0);
  return { ...stop, givesBack: { revision, movesPods: true, finishesDrains } };
}
