// Which of the other pools with a drain mark on a node have no live run. Their drains go nowhere.
import { UserError } from "../domain/errors";
import { drainMarkOf } from "../domain/records/drain-mark";
import { SECOND } from "../domain/settings";
import type { Environment } from "../ports/environment";
import { readLiveLease } from "../ports/records";

const POLL = 2 * SECOND;

export class DeadPools {
  names: ReadonlySet<string> = new Set();

  constructor(
    private readonly pool: string,
    private readonly env: Environment,
  ) {}

  /** Returns a function that stops it. */
  follow(onChange: () => void): () => void {
    let cancel: (() => void) | undefined = this.env.clock.after(0, () => void poll());
    const poll = async (): Promise<void> => {
      const names = await this.read();
      if (!cancel) return;
      const hasChanged = names.join() !== [...this.names].join();
      this.names = new Set(names);
      if (hasChanged) onChange();
      cancel = this.env.clock.after(POLL, () => void poll());
    };
    return () => {
      cancel?.();
      cancel = undefined;
    };
  }

  /** A pool whose Lease cannot be read counts as live. */
  private async read(): Promise<string[]> {
    const { cluster, clock } = this.env;
    const pools = new Set(cluster.state.drainingNodes.flatMap((node) => drainMarkOf(node)?.pool ?? []));
    pools.delete(this.pool);
    try {
      const leases = await Promise.all([...pools].map((pool) => readLiveLease(cluster, pool, clock.now())));
      return [...pools].filter((_, index) => !leases[index]);
    } catch (error) {
      if (error instanceof UserError) return [];
      throw error;
    }
  }
}
