// Keeps `ClusterState.hashUsers`. Services and NetworkPolicies are many and hardly any names the hash, so they are
// not watched: they are listed at the start, and again before a handover if that list is old.
import { isDeepStrictEqual } from "node:util";
import type { ClusterState } from "../../engine/domain/cluster-state";
import type { HashUser, Pod } from "../../engine/domain/objects";
import { MINUTE } from "../../engine/domain/settings";
import { hashUserOf } from "../../engine/pods/handover-rules";
import type { ApiObject, Source, TryList } from "./listing";
import { OPTIONAL_SOURCES } from "./sources";

const KINDS: readonly Source<ApiObject, HashUser | undefined>[] = [
  OPTIONAL_SOURCES.services,
  OPTIONAL_SOURCES.networkPolicies,
];
const FRESH_FOR = MINUTE;

export class HashUsers {
  /** By kind: the last list that succeeded. */
  private readonly found = new Map<string, HashUser[]>();
  private reading?: Promise<void>;
  private readAt = -Infinity;

  constructor(
    private readonly tryList: TryList,
    private readonly state: ClusterState,
  ) {}

  async refresh(): Promise<void> {
    if (Date.now() - this.readAt < FRESH_FOR) return;
    await (this.reading ??= this.read().finally(() => (this.reading = undefined)));
  }

  /** An object that would begin or cease to select the pod if it lost its hash. The plan may be older than it. */
  async affectedBy(pod: Pod): Promise<string | undefined> {
    await this.refresh();
    return hashUserOf(pod, this.state);
  }

  private async read(): Promise<void> {
    await Promise.all(KINDS.map((kind) => this.readKind(kind)));
    this.readAt = Date.now();
    const { hashUsers } = this.state;
    const now = new Map([...this.found.values()].flat().map((user) => [user.object, user]));
    for (const { object } of [...hashUsers.values()]) if (!now.has(object)) hashUsers.delete(object);
    for (const user of now.values())
      if (!isDeepStrictEqual(hashUsers.get(user.object), user)) hashUsers.set(user);
    this.state.hashUsersUnread = KINDS.map(({ name }) => name).filter((name) => !this.found.has(name));
  }

  private async readKind(kind: (typeof KINDS)[number]): Promise<void> {
    const rows = await this.tryList(kind);
    if (typeof rows === "string") return;
    const users = rows.filter((row) => row !== undefined);
    this.found.set(kind.name, users);
  }
}
