import { UserError } from "../engine/domain/errors";

/** `label` is how messages name the pool. */
interface Named {
  readonly label: string;
}

/** Keeps each pool's error for the end of the command, so that none stops the work on another pool. */
export class Failures {
  private readonly messages = new Set<string>();
  private readonly bugs: unknown[] = [];

  add({ label }: Named, error: unknown): void {
    if (!(error instanceof UserError)) return void this.bugs.push(error);
    const isNamed = [" ", ":"].some((next) => error.message.startsWith(`pool ${label}${next}`));
    this.messages.add(isNamed ? error.message : `pool ${label}: ${error.message}`);
  }

  /** Works on the pools side by side, and returns the results of those that did not fail. */
  async each<Pool extends Named, Result>(
    pools: readonly Pool[],
    work: (pool: Pool) => Promise<Result>,
  ): Promise<Result[]> {
    const attempts = pools.map((pool) =>
      work(pool).then(
        (result) => [result],
        (error: unknown) => (this.add(pool, error), []),
      ),
    );
    return (await Promise.all(attempts)).flat();
  }

  get any(): boolean {
    return this.messages.size + this.bugs.length > 0;
  }

  /** Runs a command, and then throws one error for all that has failed. */
  static async collect(command: (failures: Failures) => Promise<void>): Promise<void> {
    const failures = new Failures();
    const { messages, bugs } = failures;
    await command(failures).catch((error: unknown) =>
      error instanceof UserError ? messages.add(error.message) : bugs.push(error),
    );
    if (bugs.length > 0)
      throw messages.size > 0 ? new AggregateError(bugs, [...messages].join("\n")) : bugs[0];
    if (messages.size > 0) throw new UserError([...messages].join("\n"));
  }
}
