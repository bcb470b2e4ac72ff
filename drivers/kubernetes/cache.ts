import type { V1ResourceSlice } from "@kubernetes/client-node";
import { ClusterState } from "../../engine/domain/cluster-state";
import { TransientError, UserError } from "../../engine/domain/errors";
import type { Table } from "../../engine/domain/table";
import { isForbidden } from "./connection/answers";
import type { Raw } from "./connection/answers";
import type { Transport } from "./connection/transport";
import { HashUsers } from "./hash-users";
import { Informer } from "./informer";
import type { InformerEvents } from "./informer";
import { lenientList, readServedApis } from "./listing";
import type { ApiObject, Source } from "./listing";
import { SchedulingFacts } from "./scheduling-facts";
import type { DeviceSlice } from "./slim/devices";
import { OPTIONAL_SOURCES, SOURCES } from "./sources";

type Sources = typeof SOURCES;
type InformerOf<S extends Sources[keyof Sources]> = Informer<Parameters<S["slim"]>[0], ReturnType<S["slim"]>>;
type Informers = { readonly [K in keyof Sources]: InformerOf<Sources[K]> };

/** `ClusterState`, and the informers that keep it current. */
export class Cache {
  readonly state = new ClusterState();
  readonly informers: Informers;
  readonly hashUsers: HashUsers;
  private readonly watching = new Set<{ distrust(): void; stop(): void }>();
  private readonly facts: SchedulingFacts;
  private readonly slices: Informer<Raw<V1ResourceSlice>, DeviceSlice>;
  private syncing?: Promise<void>;
  private synced = false;

  constructor(private readonly transport: Transport) {
    const { state } = this;
    const facts = (this.facts = new SchedulingFacts(lenientList(transport), state));
    this.hashUsers = new HashUsers(lenientList(transport), state);
    const { nodes, pods } = SOURCES;
    this.informers = {
      nodes: this.inform({ ...nodes, slim: (it) => facts.completeNode(nodes.slim(it)) }, state.nodes),
      pods: this.inform({ ...pods, slim: (it) => facts.completePod(pods.slim(it)) }, state.pods),
      budgets: this.inform(SOURCES.budgets, state.budgets),
      deployments: this.inform(SOURCES.deployments, state.workloads),
      statefulSets: this.inform(SOURCES.statefulSets, state.workloads),
      daemonSets: this.inform(SOURCES.daemonSets, state.daemonSets),
      autoscalers: this.inform(SOURCES.autoscalers, state.autoscalers),
      claims: this.inform(SOURCES.claims, state.claims),
      volumes: this.inform(SOURCES.volumes, state.volumes),
      attachments: this.inform(SOURCES.attachments, state.attachments),
      records: this.inform(SOURCES.records, state.records),
    };
    this.slices = this.inform(OPTIONAL_SOURCES.deviceSlices, facts.slices, {
      onForbidden: () => {
        state.devicesForbidden = true;
        this.slices.stop();
      },
    });
  }

  /** The informer is stopped with the cache. */
  inform<From extends ApiObject, Row>(
    source: Source<From, Row>,
    table: Table<Row>,
    events: Omit<InformerEvents, "onMissedEcho"> = {},
  ): Informer<From, Row> {
    // Whatever made one watch miss a change has probably silenced those that had nothing to say.
    const onMissedEcho = (): void => this.watching.forEach((informer) => informer.distrust());
    const informer = new Informer(this.transport, source, table, { ...events, onMissedEcho });
    this.watching.add(informer);
    return informer;
  }

  sync(): Promise<void> {
    return (this.syncing ??= this.listAll().catch((error: unknown) => {
      this.syncing = undefined;
      throw error;
    }));
  }

  staleness(): string | undefined {
    if (!this.synced) return "the cluster has not been read yet";
    return Object.values(this.informers)
      .map((informer) => informer.staleness())
      .find(Boolean);
  }

  stop(): void {
    this.watching.forEach((informer) => informer.stop());
  }

  private async listAll(): Promise<void> {
    const informers = Object.values(this.informers);
    const [hasSlices] = await Promise.all([
      this.listSlices(),
      this.hashUsers.refresh(),
      ...informers.map((it) => it.list()),
    ]);
    await this.facts.read(hasSlices);
    this.synced = true;
    for (const informer of informers) void informer.follow();
    if (hasSlices) void this.slices.follow();
  }

  /** A new node's devices show only there. A role need not allow it, and a server before 1.34 has none. */
  private async listSlices(): Promise<boolean> {
    try {
      const isServed = await readServedApis(this.transport);
      if (!isServed(OPTIONAL_SOURCES.deviceSlices.path)) return false;
      await this.slices.list();
      return true;
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof TransientError) throw error;
      this.state.devicesForbidden = isForbidden(error);
      return false;
    }
  }
}
