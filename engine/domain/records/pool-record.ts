// A pool's record has three keys, so that an operator's write and the rollout's never overwrite each other.
import type { StoredRecord } from "../objects";
import type { Cluster } from "../../ports/cluster";
import type { Journal } from "./journal";
import { parseStored } from "./stored";

const PREFIX = "pool-";

export interface Request {
  readonly format: 1;
  readonly kind: "pause" | "abort" | "rollback";
  readonly by: string;
  readonly at: number;
  /** Set by `pauseAfter`: the pool is done, and those after it wait. */
  readonly after?: boolean;
}

/** Voids the hold that was placed at this time. */
interface Lift {
  readonly format: 1;
  readonly holdAt: number;
}

export function poolRecordName(pool: string): string {
  return PREFIX + pool;
}

export function poolOf({ name }: StoredRecord): string | undefined {
  return name.startsWith(PREFIX) ? name.slice(PREFIX.length) : undefined;
}

export function journalIn(record: StoredRecord | undefined): Journal | undefined {
  const journal = parseStored<Journal>(record, "journal");
  const lifted = journal?.hold && parseStored<Lift>(record, "lift")?.holdAt === journal.hold.at;
  if (!journal || !lifted) return journal;
  return {
    ...journal,
    hold: undefined,
    stopped: { displaced: journal.stopped?.displaced ?? {}, held: true },
  };
}

export function requestIn(record: StoredRecord | undefined): Request | undefined {
  return parseStored<Request>(record, "request");
}

/** `request: null` clears the request in the same write. */
export function writeJournal(cluster: Cluster, journal: Journal, request?: Request | null): Promise<void> {
  return cluster.writeRecord(poolRecordName(journal.spec.name), {
    journal: JSON.stringify(journal),
    ...(request !== undefined && { request: request && JSON.stringify(request) }),
  });
}

export function writeRequest(
  cluster: Cluster,
  pool: string,
  request: Request | null,
  lifts?: Journal["hold"],
): Promise<void> {
  const lift: Lift | undefined = lifts && { format: 1, holdAt: lifts.at };
  return cluster.writeRecord(poolRecordName(pool), {
    request: request && JSON.stringify(request),
    ...(lift && { lift: JSON.stringify(lift) }),
  });
}
