// Keeps a recent reading of a pool's groups, and the ledgers in step with it.
import { messageOf, TransientError, UserError } from "../domain/errors";
import { reconcile } from "../planner/ledger";
import { machineKey } from "../planner/world";
import type { Course, Memory } from "../planner/world";
import type { Group } from "../ports/cloud";
import type { Environment } from "../ports/environment";
import type { Ledger } from "../domain/records/journal";
import { SECOND } from "../domain/settings";

export class CloudView {
  readonly ledgers = new Map<string, Ledger>();
  /** When the read behind `groups` began. */
  readAt: number;
  /** Provider ids to ask about with each read: is the machine off? */
  private probes: readonly string[] = [];
  private failure?: unknown;
  private reading?: Promise<void>;
  private next?: Promise<void>;
  /** Counts the starts and ends of our writes to each group: odd while one is under way. */
  private readonly writes = new Map<string, number>();
  private readonly known: Set<string>;
  private endings: (() => void)[] = [];
  private cancelPoll = (): void => undefined;
  private onChange?: () => void;

  constructor(
    private readonly env: Environment,
    private readonly sizing: Pick<Course, "spec" | "retiring">,
    private readonly memory: Memory,
    public groups: readonly Group[],
    stored: Readonly<Record<string, Ledger>>,
  ) {
    this.readAt = env.clock.now();
    this.known = new Set(groups.flatMap(({ instances }) => instances.map(machineKey)));
    // A run that wrote a stored ledger has been dead for a Lease's time, so no read is stale on its account.
    const read = { readAt: this.readAt, staleMs: 0 };
    for (const group of groups) {
      const ledger = stored[group.id];
      this.ledgers.set(
        group.id,
        reconcile(
          sizing,
          ledger && { ...ledger, doubt: ledger.doubt && { ...ledger.doubt, since: 0 } },
          group,
          read,
        ),
      );
    }
  }

  /** Why the reading cannot be acted on. Throws where waiting will not help. */
  staleness(): string | undefined {
    if (this.failure === undefined) return undefined;
    if (!(this.failure instanceof TransientError)) throw this.failure;
    return messageOf(this.failure);
  }

  follow(onChange: () => void): void {
    this.onChange = onChange;
    const { cloud, cluster } = this.env;
    const refresh = (): void => void this.refresh();
    this.endings = [
      cloud.watch?.(refresh) ?? (() => undefined),
      // A Node that comes or goes is news of its machine, sooner than the next poll.
      cluster.state.nodes.subscribe((before, after) => {
        if (!cloud.watch && (!before || !after) && this.env.clock.now() - this.readAt > SECOND) refresh();
      }),
    ];
    this.poll();
  }

  close(): void {
    this.onChange = undefined;
    this.cancelPoll();
    for (const end of this.endings) end();
  }

  ask(probes: readonly string[]): void {
    const anyNew = probes.some((id) => !this.probes.includes(id));
    this.probes = probes;
    if (anyNew) void this.refresh();
  }

  /** Resolves after a read that began after this call. Never rejects: see `staleness`. */
  refresh(): Promise<void> {
    if (!this.reading) return (this.reading = this.read().finally(() => (this.reading = undefined)));
    return (this.next ??= this.reading.then(() => {
      this.next = undefined;
      return this.refresh();
    }));
  }

  /** Reads that overlap the write are kept away from the group's ledger. */
  async writing(groupId: string, write: () => Promise<void>): Promise<void> {
    const count = (): unknown => this.writes.set(groupId, (this.writes.get(groupId) ?? 0) + 1);
    count();
    try {
      await write();
    } finally {
      count();
      await this.refresh();
    }
  }

  private poll(): void {
    this.cancelPoll();
    const { clock, cloud } = this.env;
    const doubts = [...this.ledgers.values()].flatMap(({ doubt }) =>
      doubt ? doubt.since + cloud.staleMs - clock.now() : [],
    );
    const urgent = this.failure !== undefined || this.probes.length > 0 ? 2 * SECOND : Infinity;
    const delay = Math.min(cloud.pollMs, urgent, ...doubts.map((ms) => Math.max(ms, 100)));
    if (this.onChange) this.cancelPoll = clock.after(delay, () => void this.refresh());
  }

  private async read(): Promise<void> {
    if (!this.onChange) return;
    const { cloud, clock } = this.env;
    const readAt = clock.now();
    const writes = new Map(this.writes);
    try {
      const groups = await cloud.describe(this.groups.map(({ id }) => id));
      const lost = this.groups.find(({ id }) => !groups.some((group) => group.id === id));
      if (lost) throw new UserError(`group ${lost.id} no longer exists`);
      for (const group of groups) {
        const count = this.writes.get(group.id) ?? 0;
        if (count % 2 === 1 || count !== (writes.get(group.id) ?? 0)) continue;
        this.ledgers.set(
          group.id,
          reconcile(this.sizing, this.ledgers.get(group.id), group, { readAt, staleMs: cloud.staleMs }),
        );
      }
      this.accept(groups, readAt);
      await Promise.all(this.probes.map((providerId) => this.probe(providerId)));
      this.failure = undefined;
    } catch (error) {
      this.failure = error;
    }
    this.poll();
    this.onChange?.();
  }

  private accept(groups: readonly Group[], readAt: number): void {
    this.groups = groups;
    this.readAt = readAt;
    for (const key of groups.flatMap(({ instances }) => instances.map(machineKey))) {
      if (this.known.has(key)) continue;
      this.known.add(key);
      this.memory.appeared.set(key, this.env.clock.now());
    }
  }

  private async probe(providerId: string): Promise<void> {
    const { off } = this.memory;
    if (!off.has(providerId) && (await this.env.cloud.isOff(providerId)))
      off.set(providerId, this.env.clock.now());
  }
}
