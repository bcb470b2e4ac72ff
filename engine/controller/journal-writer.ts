// Stores what must outlive a run in the pool's journal, one write at a time.
import type { Action } from "../domain/actions";
import type { Displacement, Journal, Ledger, Run } from "../domain/records/journal";
import type { Request } from "../domain/records/pool-record";
import { fitting, shortened } from "../domain/records/stored";
import { lookUp } from "../domain/sharded-map";
import type { Status } from "../domain/status";
import type { ResolvedPool } from "../observe/pool";
import type { ClusterStore } from "../ports/cluster";
import { writeJournal } from "../ports/records";
import { finishedBy } from "../rings/finished";
import { holdOf } from "../rollout/phase";
import { storedChecks } from "./stored-checks";

// A ConfigMap holds 1 MiB, and a journal may have two lists of workloads.
const WORKLOAD_BYTES = 200_000;
const CANARY_BYTES = 32_000;
const LONGEST_REASON = 4000;

/** The workloads that are not back, as many as fit. */
export function displacedIn({ recovering, workloads }: Status): Record<string, Displacement> {
  const entries = recovering.flatMap((workload) => {
    const known = lookUp(workloads, workload);
    return known ? [[workload, known] as const] : [];
  });
  return Object.fromEntries(fitting(entries, WORKLOAD_BYTES));
}

function canaryEntries({ canary }: Status): Partial<Run> {
  if (!("inconclusive" in canary)) return canary.name === "Promoted" ? { trusted: true } : {};
  const { trial, inconclusive } = canary;
  return {
    canary: trial?.node,
    canaryWorkloads: trial && fitting(trial.workloads, CANARY_BYTES),
    inconclusive: inconclusive.length > 0 ? inconclusive : undefined,
    ...(canary.name === "Soaking" &&
      canary.begun && { soakingSince: canary.since, soakedMs: canary.soakedMs, soaked: true }),
  };
}

export function holdIn({ phase, run }: Status): Journal["hold"] {
  const hold = holdOf(phase) ?? run.hold;
  return hold && { ...hold, reason: shortened(hold.reason, LONGEST_REASON) };
}

/** The parts of the status that must be stored before any further action, in a form that can be compared. */
function essenceOf(status: Status): string {
  return JSON.stringify([
    holdIn(status),
    status.completed,
    status.obeyedAt,
    status.zoneSizes,
    canaryEntries(status),
    status.checks && [
      status.checks.drained,
      status.checks.triedAt,
      status.checks.each.map((it) => [!it.baseline, !it.unwatched]),
    ],
  ]);
}

/** It removes a drain mark, and so the baselines of the workloads that left that node. */
function endsDrain(action: Action): boolean {
  return action.kind === "terminate" || (action.kind === "patch-node" && action.drain?.starts === false);
}

export class JournalWriter {
  private saved?: { essence: string; status: Status; recovering: ReadonlySet<string> };
  private finished?: Journal["finished"];
  private writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: ClusterStore,
    private readonly journal: ResolvedPool["journal"],
    private readonly sources: {
      status(): Status;
      ledgers: ReadonlyMap<string, Ledger>;
      fence(): void;
      now(): number;
    },
  ) {}

  /** Whether the journal must be written before these actions are carried out. */
  isBehind(actions: readonly Action[]): boolean {
    const { saved } = this;
    const status = this.sources.status();
    if (status.run.purpose === "retire") return false;
    if (!saved) return true;
    const isSame = (["phase", "canary", "checks", "obeyedAt", "zoneSizes"] as const).every(
      (key) => status[key] === saved.status[key],
    );
    if (!isSame && essenceOf(status) !== saved.essence) return true;
    return actions.some(endsDrain) && status.recovering.some((workload) => !saved.recovering.has(workload));
  }

  /** As they stand now. A run that reads none passes on what it found. */
  get checks(): Journal["checks"] {
    const { checks } = this.sources.status();
    return checks ? storedChecks(checks, this.journal.spec.settings) : this.journal.checks;
  }

  /** A group's removal stores nothing, since its spec is not the pool's: it has one group, and a size of zero. */
  save(change: Partial<Journal> = {}, request?: Request): Promise<void> {
    if (this.sources.status().run.purpose === "retire") return Promise.resolve();
    const done = this.writing.then(() => this.write(change, request));
    this.writing = done.catch(() => undefined);
    return done;
  }

  private async write(change: Partial<Journal>, request: Request | undefined): Promise<void> {
    const { journal, sources } = this;
    const status = sources.status();
    const hold = holdIn(status);
    const surging = [...sources.ledgers].filter(
      ([, it]) => it.expected !== it.base || it.doubt || it.max || it.own,
    );
    const run: Run = {
      // A repair that is cut short must not look like an upgrade that was.
      revision: status.run.upgrades || hold ? journal.release.revision : "",
      startedAt: status.run.rolloutStartedAt,
      ...canaryEntries(status),
      replaced: status.done,
      zoneSizes: status.zoneSizes,
      displaced: displacedIn(status),
    };
    // A fixed size needs no ledger to be told from its surge.
    const ledgers = Object.fromEntries(journal.spec.size.kind === "fixed" ? [] : surging);
    const hasObeyed = status.obeyedAt !== this.saved?.status.obeyedAt;
    sources.fence();
    const next = {
      ...journal,
      completed: status.completed,
      hold,
      run,
      checks: this.checks,
      ledgers,
      ...change,
    };
    const finished = finishedBy({ ...next, finished: this.finished ?? journal.finished }, sources.now());
    await writeJournal(this.store, { ...next, finished }, request ?? (hasObeyed ? null : undefined));
    this.finished = finished;
    this.saved = { essence: essenceOf(status), status, recovering: new Set(status.recovering) };
  }
}
