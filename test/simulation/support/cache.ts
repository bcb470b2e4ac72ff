import { ClusterState } from "../../../engine/domain/cluster-state";
import type { World } from "../../../engine/simulation";
import { TABLE_NAMES, copyState, tableOf } from "../../../engine/simulation/copy";
import type { TableName } from "../../../engine/simulation/copy";

interface Change {
  readonly due: number;
  readonly key: string;
  readonly row: unknown;
}

/** One run's view of the cluster: each kind of object arrives in order, through a watch of its own that may lag. */
export class Cache {
  readonly state = new ClusterState();
  private readonly queues = new Map<TableName, Change[]>();
  private endings?: (() => void)[];

  constructor(
    private readonly world: World,
    private readonly lagOf: (table: TableName) => number,
  ) {}

  sync(): void {
    if (this.endings) return;
    copyState(this.world.state, this.state);
    this.endings = TABLE_NAMES.map((name) => {
      const table = tableOf(this.world.state, name);
      return table.subscribe((before, row) => {
        const lag = this.lagOf(name);
        const queue = this.queues.get(name) ?? [];
        this.queues.set(name, queue);
        queue.push({ due: this.world.clock.now() + lag, key: table.keyOf(row ?? before), row });
        this.world.clock.after(lag, () => this.deliver(name));
      });
    });
  }

  /** The answer to a write overtakes the watch. */
  refresh(name: TableName, key: string): void {
    if (!this.endings) return;
    this.queues.set(name, this.queues.get(name)?.filter((change) => change.key !== key) ?? []);
    this.apply(name, key, tableOf(this.world.state, name).get(key));
  }

  close(): void {
    for (const end of this.endings ?? []) end();
    this.queues.clear();
  }

  private deliver(name: TableName): void {
    const queue = this.queues.get(name) ?? [];
    const late = queue.findIndex(({ due }) => due > this.world.clock.now());
    for (const { key, row } of queue.splice(0, late < 0 ? queue.length : late)) this.apply(name, key, row);
  }

  private apply(name: TableName, key: string, row: unknown): void {
    if (row === undefined) tableOf(this.state, name).delete(key);
    else tableOf(this.state, name).set(row);
  }
}
