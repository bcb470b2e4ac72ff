// Keeps a recent reading of a pool's groups, and the ledgers in step with it.
import { ChangeLog } from "../domain/change-log";
import { machineKey } from "../domain/cloud";
import type { Group, Instance } from "../domain/cloud";
import { messageOf, TransientError, UserError } from "../domain/errors";
import { declaredBounds, reconcile } from "../domain/ledger";
import { setIdOf } from "../domain/provider-pools";
import type { Ledger } from "../domain/records/journal";
import type { Environment } from "../ports/environment";
import { PollSchedule } from "./poll-schedule";
import type { ResolvedPool } from "./pool";
import { describeSets, ownersBounds, setsOf } from "./provider-pools";

/** The groups that share one size. */
export interface SetLayout {
  readonly id: string;
  readonly retiring: boolean;
}

/** `imminent`: it has no Node, and is about to be terminated; if it joins meanwhile it is no capacity. */
type TerminationState = "imminent" | "requested";

/** On a managed service, a declared set may have no group yet. */
function layoutOf({ spec, groups, retiring }: ResolvedPool, { cloud }: Environment): SetLayout[] {
  const declared = cloud.providerPools ? spec.groups.flatMap(({ id }) => id ?? []) : [];
  return [...new Set([...declared, ...setsOf(groups)])].map((id) => ({ id, retiring: retiring.has(id) }));
}

export class CloudView {
  readonly layout: readonly SetLayout[];
  /** By `GroupSet.id`. */
  readonly ledgers = new Map<string, Ledger>();
  /** By `machineKey`: when each instance that was not there at the start first showed. */
  readonly appearedAt = new Map<string, number>();
  /** By `GroupSet.id`: how many such instances there have been. */
  readonly launched = new Map<string, number>();
  /** Ids of the instances whose `terminationOf` has changed. */
  readonly terminations = new ChangeLog();
  /** By provider id: since when the cloud confirms that a machine is off. */
  readonly offSince = new Map<string, number>();
  groups: readonly Group[];
  /** When the read behind `groups` began. */
  readAt: number;
  private readonly terminationsByKey = new Map<string, TerminationState | undefined>();
  private readonly schedule: PollSchedule;
  /** Provider ids to ask about with each read: is the machine off? */
  private probes: readonly string[] = [];
  private failure?: unknown;
  private reading?: Promise<void>;
  private next?: Promise<void>;
  /** Counts the starts and ends of our writes to each set: odd while one is under way. */
  private readonly writes = new Map<string, number>();
  private readonly known: Set<string>;
  private cancelPoll = (): void => undefined;
  private onChange?: () => void;

  constructor(
    private readonly env: Environment,
    private readonly pool: ResolvedPool,
  ) {
    this.groups = pool.groups;
    this.layout = layoutOf(pool, env);
    this.readAt = env.clock.now();
    this.schedule = new PollSchedule(env);
    this.known = new Set(pool.groups.flatMap(({ instances }) => instances.map(machineKey)));
    for (const set of this.layout) {
      // The run that stored this ledger ended at least a Lease's duration ago, so reads already show its writes.
      const stored = pool.journal.ledgers[set.id];
      if (stored)
        this.ledgers.set(set.id, { ...stored, doubt: stored.doubt && { ...stored.doubt, since: 0 } });
      this.reconcile(set, 0);
    }
  }

  groupsOf(setId: string): Group[] {
    return this.groups.filter((group) => setIdOf(group) === setId);
  }

  /** Why the reading cannot be acted on. Throws where waiting will not help. */
  staleness(): string | undefined {
    if (this.failure === undefined) return undefined;
    if (!(this.failure instanceof TransientError)) throw this.failure;
    return messageOf(this.failure);
  }

  /** Returns a function that stops it. */
  follow(onChange: () => void): () => void {
    this.onChange = onChange;
    const { cloud, cluster } = this.env;
    // A Node that comes or goes is news of its machine, sooner than the next poll.
    const stop =
      cloud.watch?.(() => void this.refresh()) ??
      cluster.state.nodes.subscribe((before, after) => {
        if (!(before && after) && this.schedule.noteNews() && !this.reading) this.poll();
      });
    this.poll();
    return () => {
      this.onChange = undefined;
      this.cancelPoll();
      stop();
    };
  }

  /** A cloud may end a termination by parking the machine, as AWS does with one that it retains. */
  terminationOf(instance: Instance): TerminationState | undefined {
    return instance.state === "parked" ? undefined : this.terminationsByKey.get(machineKey(instance));
  }

  /** A termination that the cloud has accepted is never taken back. */
  noteTermination(instance: Instance, state: TerminationState | undefined): void {
    if (this.terminationOf(instance) === "requested") return;
    this.terminationsByKey.set(machineKey(instance), state);
    if (state === "requested") this.schedule.noteTermination(instance);
    this.terminations.note(instance.id);
  }

  askIfOff(providerIds: readonly string[]): void {
    const asked = new Set(this.probes);
    this.probes = providerIds;
    if (providerIds.some((id) => !asked.has(id))) void this.refresh();
  }

  /** Resolves after a read that began after this call. Never rejects: see `staleness`. */
  refresh(): Promise<void> {
    if (!this.reading) return (this.reading = this.read().finally(() => (this.reading = undefined)));
    return (this.next ??= this.reading.then(() => {
      this.next = undefined;
      return this.refresh();
    }));
  }

  /** Reads that overlap the write are kept away from the set's ledger. */
  async writing(setId: string, write: () => Promise<void>): Promise<void> {
    const count = (): unknown => this.writes.set(setId, (this.writes.get(setId) ?? 0) + 1);
    count();
    try {
      await write();
    } finally {
      count();
      await this.refresh();
    }
  }

  private liveIn(group: Group): number {
    const isLive = (it: Instance): boolean =>
      (it.state === "starting" || it.state === "running") && this.terminationOf(it) !== "requested";
    const count = (): number => group.instances.filter(isLive).length;
    return this.env.cluster.state.memo.get(
      "live instances",
      group,
      [this, this.terminations.position],
      count,
    );
  }

  private reconcile(set: SetLayout, staleMs: number): void {
    const groups = this.groupsOf(set.id);
    const desired = groups.reduce((sum, group) => sum + group.desired, 0);
    const live = groups.reduce((sum, group) => sum + this.liveIn(group), 0);
    const known = this.ledgers.get(set.id);
    const declared = declaredBounds(this.pool.spec, set);
    const own = declared ? undefined : (known?.own ?? ownersBounds(groups));
    const bounds = declared ?? { min: (own ?? groups[0]?.bounds)?.min ?? 0, max: Infinity };
    const ledger = reconcile(known, { desired, live, readAt: this.readAt, staleMs }, bounds);
    this.ledgers.set(set.id, ledger.own === own ? ledger : { ...ledger, own });
  }

  private isWriting(setId: string): boolean {
    return (this.writes.get(setId) ?? 0) % 2 === 1;
  }

  private poll(): void {
    this.cancelPoll();
    const hasFailed = this.failure !== undefined;
    // A read that fails or overlaps a write ends no doubt, so one that is overdue would have it repeated at once.
    const doubts = [...this.ledgers].flatMap(([id, { doubt }]) =>
      doubt && !hasFailed && !this.isWriting(id) ? doubt.since : [],
    );
    const delay = this.schedule.delay(this.readAt, hasFailed || this.probes.length > 0, doubts);
    if (this.onChange) this.cancelPoll = this.env.clock.after(delay, () => void this.refresh());
  }

  private async read(): Promise<void> {
    if (!this.onChange) return;
    const { cloud, clock } = this.env;
    const readAt = clock.now();
    const writes = new Map(this.writes);
    this.schedule.readBegan();
    try {
      const groups = await describeSets(
        cloud,
        this.layout.map(({ id }) => id),
      );
      const lost = this.groups.find(
        ({ id, managed }) => !managed && !groups.some((group) => group.id === id),
      );
      if (lost) throw new UserError(`group ${lost.id} no longer exists`);
      const changed = groups.filter((group) => !this.groups.includes(group));
      [this.groups, this.readAt] = [groups.map((group) => this.withRecentArrivals(group, readAt)), readAt];
      this.schedule.readShowed(this.groups);
      for (const group of changed) this.noteArrivals(group);
      for (const set of this.layout)
        if (!this.isWriting(set.id) && this.writes.get(set.id) === writes.get(set.id))
          this.reconcile(set, cloud.staleMs);
      await Promise.all(this.probes.map((providerId) => this.probe(providerId)));
      this.failure = undefined;
    } catch (error) {
      this.failure = error;
      this.schedule.readFailed();
    }
    this.poll();
    this.onChange?.();
  }

  /** A stale read can leave out an instance that the read before it showed. */
  private withRecentArrivals(group: Group, readAt: number): Group {
    if (this.env.cloud.staleMs === 0) return group;
    const isRecent = (key: string): boolean =>
      readAt - (this.appearedAt.get(key) ?? -Infinity) < this.env.cloud.staleMs;
    const recent =
      this.groups.find(({ id }) => id === group.id)?.instances.filter((it) => isRecent(machineKey(it))) ?? [];
    const listed = new Set(recent.length > 0 ? group.instances.map(({ id }) => id) : []);
    const missing = recent.filter(({ id }) => !listed.has(id));
    return missing.length > 0 ? { ...group, instances: [...group.instances, ...missing] } : group;
  }

  private noteArrivals(group: Group): void {
    const setId = setIdOf(group);
    for (const key of group.instances.map(machineKey)) {
      if (this.known.has(key)) continue;
      this.known.add(key);
      this.appearedAt.set(key, this.env.clock.now());
      this.launched.set(setId, (this.launched.get(setId) ?? 0) + 1);
    }
  }

  private async probe(providerId: string): Promise<void> {
    if (!this.offSince.has(providerId) && (await this.env.cloud.isOff(providerId)))
      this.offSince.set(providerId, this.env.clock.now());
  }
}
