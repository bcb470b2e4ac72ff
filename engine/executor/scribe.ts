// Writes a run's progress to the cluster, one write at a time.
import { UserError } from "../domain/errors";
import type { Environment } from "../ports/environment";
import type { History } from "../domain/progress";
import { writeHistory } from "../domain/records/history";
import type { Journal } from "../domain/records/journal";
import { writeJournal } from "../domain/records/pool-record";
import type { Request } from "../domain/records/pool-record";
import type { Helm } from "./helm";
import type { Observer } from "./observer";
import type { Recorder } from "./recorder";
import type { Briefing } from "./session";

export class Scribe {
  /** Whether the journal must be written before anything more is done. */
  behind = true;
  /** A request has been taken up, and goes with the next write. */
  clearsRequest = false;
  private writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly env: Environment,
    private readonly briefing: Briefing,
    private readonly sources: {
      readonly helm: Helm;
      readonly observer: Observer;
      readonly recorder: Recorder;
    },
  ) {}

  /** A guard's run stores nothing: it knows only one of the pool's groups, and its size is to be zero. */
  private get silent(): boolean {
    return this.briefing.purpose === "retire";
  }

  save(change: Partial<Journal> = {}, request?: Request): Promise<void> {
    const done = this.writing.then(() => (this.silent ? undefined : this.write(change, request)));
    this.writing = done.catch(() => undefined);
    return done;
  }

  /** Best effort: a report is not worth a rollout. */
  async saveHistory(result: History["result"], message?: string): Promise<void> {
    const { recorder } = this.sources;
    if (this.silent || !recorder.hasStory) return;
    const { spec, journal, request } = this.briefing.situation;
    const onlyGoesBack = journal.hold?.undo === "rollback" || request?.kind === "rollback";
    const [from, to] =
      onlyGoesBack && journal.previous
        ? [journal.release, journal.previous]
        : [journal.previous, journal.release];
    const heading = {
      pool: spec.name,
      from: from?.tuple,
      to: to.tuple,
      revision: to.revision,
      result,
      message,
    };
    try {
      await writeHistory(this.env.cluster, recorder.history(heading, this.env.clock.now()));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }

  private async write(change: Partial<Journal>, request: Request | undefined): Promise<void> {
    const { helm, observer } = this.sources;
    const { clearsRequest } = this;
    const surging = [...observer.cloud.ledgers].filter(
      ([, it]) => it.expected !== it.base || it.doubt || it.max,
    );
    // A fixed size needs no ledger to be told from its surge.
    const ledgers = Object.fromEntries(helm.journal.spec.size.kind === "fixed" ? [] : surging);
    // A repair that is cut short must not look like an upgrade that was.
    const run = helm.upgrading || helm.journal.hold ? observer.run : { ...observer.run, revision: "" };
    this.briefing.lease.fence();
    await writeJournal(
      this.env.cluster,
      { ...helm.journal, run, ledgers, ...change },
      request ?? (clearsRequest ? null : undefined),
    );
    if (clearsRequest) this.clearsRequest = false;
  }
}
