import {
  controllerOf,
  hasEnded,
  isReady,
  keyOf,
  type KubeObject,
  type Pod,
  type Strings,
  versionOf,
} from "../kube/objects";
import { allowance, type Budget, countOf, selects } from "./budgets";
import type { WorkloadVerdict } from "./verdict";

export interface Workload extends KubeObject {
  spec: {
    replicas: number;
    template: { metadata: { labels?: Strings } };
    strategy?: { rollingUpdate?: { maxSurge: number | string } };
  };
}

interface Replica {
  readonly name: string;
  /** The name of its ReplicaSet or StatefulSet. */
  readonly set: string;
  /** How often the replica that this pod carries on has moved. */
  readonly moves: number;
  ready: boolean;
  loose: boolean;
  left: boolean;
  /** The pod whose place it takes. In a handover, that one leaves later or not at all. */
  readonly predecessor?: Replica;
  successor?: Replica;
}

interface Account {
  readonly key: string;
  /** Absent where only its pods were seen. */
  object?: Workload;
  replicas: number;
  deletedAt: number;
  /** Each change in its number of Ready pods, by cluster version. */
  readonly changes: { version: number; by: number; initial: boolean }[];
  /** Pods that left or are loose, and have no successor yet. */
  readonly vacancies: Set<Replica>;
  readonly live: Set<Replica>;
  mostLive: number;
  /** The most that its replicas and its `maxSurge` ever came to. */
  ceiling: number;
  /** The most live pods while one was loose. A release has a surge of its own, so its time does not count. */
  mostInHandover: number;
  moves: number;
  firstMoves: number;
  mostMoves: number;
}

function ownerOf(pod: Pod): { kind: string; name: string } | undefined {
  return controllerOf(pod) ?? pod.metadata.ownerReferences?.find(({ kind }) => kind === "ReplicaSet");
}

/** A ReplicaSet owns it and does not count it. */
export function isLoose(pod: Pod): boolean {
  return !controllerOf(pod) && ownerOf(pod) !== undefined;
}

function workloadOf(pod: Pod): string | undefined {
  const { namespace, labels, annotations } = pod.metadata;
  const owner = ownerOf(pod);
  // A hash from a snapshot has a dash in it, and a loose pod has its hash only in its mark.
  const hash =
    labels?.["pod-template-hash"] ?? /"hash":"([^"]+)"/.exec(annotations?.["noderoll/handover"] ?? "")?.[1];
  if (owner?.kind === "ReplicaSet" && (hash || isLoose(pod)))
    return `Deployment/${namespace}/${owner.name.slice(0, hash ? -hash.length - 1 : owner.name.lastIndexOf("-"))}`;
  return owner?.kind === "StatefulSet" ? `StatefulSet/${namespace}/${owner.name}` : undefined;
}

function ceilingOf({ spec: { replicas, strategy } }: Workload): number {
  return replicas + countOf(strategy?.rollingUpdate?.maxSurge ?? 0, replicas);
}

/** The fewest Ready pods, and whether that is below where they started. Starting up is no fall. */
function lowPoint(accounts: readonly Account[]): { fewest: number; fell: boolean } {
  const end = Math.min(...accounts.map(({ deletedAt }) => deletedAt));
  const changes = accounts.flatMap((account) => account.changes).sort((a, b) => a.version - b.version);
  const atStart = changes.filter(({ initial }) => initial).length;
  let [ready, low] = [atStart, Infinity];
  for (const { by } of changes.filter(({ initial, version }) => !initial && version < end)) {
    ready += by;
    if (by < 0) low = Math.min(low, ready);
  }
  return { fewest: Math.min(low, atStart || ready), fell: low < (atStart || Infinity) };
}

/** Follows the Ready count and the moves of every Deployment and StatefulSet. */
export class WorkloadTally {
  private readonly accounts = new Map<string, Account>();
  private readonly pods = new Map<string, { account: Account; replica: Replica }>();
  private readonly budgets = new Map<string, Budget>();
  private started = false;

  /** What has been observed so far is the starting point. */
  begin(): void {
    this.started = true;
  }

  observeWorkload(kind: string, workload: Workload, gone: boolean): void {
    const account = this.account(`${kind}/${keyOf(workload)}`);
    account.object = workload;
    account.replicas = Math.min(account.replicas, workload.spec.replicas);
    account.ceiling = Math.max(account.ceiling, ceilingOf(workload));
    if (gone || workload.metadata.deletionTimestamp)
      account.deletedAt = Math.min(account.deletedAt, versionOf(workload));
  }

  observeBudget(budget: Budget, gone: boolean): void {
    if (gone) this.budgets.delete(keyOf(budget));
    else this.budgets.set(keyOf(budget), budget);
  }

  observePod(pod: Pod, gone: boolean): void {
    const { uid, deletionTimestamp } = pod.metadata;
    const known = this.pods.get(uid) ?? this.admit(pod);
    if (!known) return;
    const { account, replica } = known;
    const left = gone || deletionTimestamp !== undefined;
    const ready = isReady(pod) && !left;
    if (ready !== replica.ready) {
      account.changes.push({ version: versionOf(pod), by: ready ? 1 : -1, initial: !this.started });
    }
    const loose = isLoose(pod);
    if (loose && !replica.loose) {
      replica.successor = undefined;
      account.vacancies.add(replica);
    } else if (!loose && replica.loose) account.vacancies.delete(replica);
    if (left && !replica.left) this.leave(account, replica, pod);
    Object.assign(replica, { ready, loose, left });
    if (left || hasEnded(pod)) account.live.delete(replica);
    else account.live.add(replica);
    this.countLive(account);
    if (gone) this.pods.delete(uid);
    else this.pods.set(uid, known);
  }

  judge(): { workloads: WorkloadVerdict[]; movesPerPod: number; violations: string[] } {
    const accounts = [...this.accounts.values()].filter(({ object }) => object);
    const budgetOf = ({ object }: Account): Budget | undefined =>
      [...this.budgets.values()].find((budget) =>
        selects(budget, object?.metadata.namespace, object?.spec.template.metadata.labels ?? {}),
      );
    // Workloads under one budget share its allowance.
    const sharing = new Map<Budget | Account, { budget?: Budget; members: Account[] }>();
    for (const account of accounts) {
      const budget = budgetOf(account);
      const members = sharing.get(budget ?? account)?.members ?? [];
      sharing.set(budget ?? account, { budget, members: [...members, account] });
    }

    const workloads: WorkloadVerdict[] = [];
    const violations = accounts
      .filter(({ mostInHandover, ceiling }) => mostInHandover > ceiling)
      .map(
        (it) => `${it.key} had ${it.mostInHandover} pods in a handover; its maxSurge allows ${it.ceiling}`,
      );
    for (const { budget, members } of sharing.values()) {
      const total = members.reduce((sum, { replicas }) => sum + replicas, 0);
      const allowed = allowance(budget, total);
      const { fewest, fell } = lowPoint(members);
      if (fell && fewest < total - allowed) {
        const rule = budget ? `budget ${keyOf(budget)}` : "the implied budget";
        const names = members.map(({ key }) => key).join(" and ");
        violations.push(`${names} fell to ${fewest} Ready of ${total}; ${rule} requires ${total - allowed}`);
      }
      for (const member of members) {
        const { key: workload, replicas, mostLive, moves, mostMoves } = member;
        const [fewestReady, floor] = [lowPoint([member]).fewest, Math.max(0, replicas - allowed)];
        workloads.push({
          workload,
          replicas,
          fewestReady,
          mostLive,
          floor,
          budget: budget && keyOf(budget),
          moves,
          mostMoves,
        });
      }
    }
    workloads.sort((a, b) => a.workload.localeCompare(b.workload));
    const sum = (field: "moves" | "firstMoves"): number =>
      accounts.reduce((total, it) => total + it[field], 0);
    return { workloads, movesPerPod: sum("moves") / (sum("firstMoves") || 1), violations };
  }

  private admit(pod: Pod): { account: Account; replica: Replica } | undefined {
    const key = workloadOf(pod);
    if (!key) return undefined;
    const account = this.account(key);
    const { name } = pod.metadata;
    const vacancies = [...account.vacancies];
    const predecessor = vacancies.find((it) => it.name === name) ?? vacancies[0];
    const moves = predecessor ? predecessor.moves + 1 : 0;
    const set = ownerOf(pod)?.name ?? "";
    const replica = { name, set, moves, predecessor, ready: false, loose: false, left: false };
    if (predecessor) {
      predecessor.successor = replica;
      account.vacancies.delete(predecessor);
    }
    return { account, replica };
  }

  private leave(account: Account, replica: Replica, pod: Pod): void {
    const { predecessor } = replica;
    // A replacement that goes before its pod does has moved nothing.
    if (predecessor?.successor === replica && !predecessor.left) {
      predecessor.successor = undefined;
      if (predecessor.loose) account.vacancies.add(predecessor);
    } else if (pod.spec.nodeName && this.started && versionOf(pod) < account.deletedAt) {
      account.moves++;
      if (replica.moves === 0) account.firstMoves++;
      account.mostMoves = Math.max(account.mostMoves, replica.moves + 1);
      if (!replica.successor) account.vacancies.add(replica);
    }
  }

  private countLive(account: Account): void {
    const live = [...account.live];
    account.mostLive = Math.max(account.mostLive, live.length);
    if (live.some(({ loose }) => loose) && live.every(({ set }) => set === live[0]?.set))
      account.mostInHandover = Math.max(account.mostInHandover, live.length);
  }

  private account(key: string): Account {
    const account: Account = this.accounts.get(key) ?? {
      key,
      replicas: Infinity,
      deletedAt: Infinity,
      changes: [],
      vacancies: new Set(),
      live: new Set(),
      mostLive: 0,
      ceiling: 0,
      mostInHandover: 0,
      moves: 0,
      firstMoves: 0,
      mostMoves: 0,
    };
    this.accounts.set(key, account);
    return account;
  }
}
