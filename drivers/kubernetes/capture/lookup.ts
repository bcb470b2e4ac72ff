// A capture asks about every workload, so it reads a kind across the cluster where a rollout reads one object.
import type { V1Pod } from "@kubernetes/client-node";
import type { Pod } from "../../../engine/domain/objects";
import { MOST_WORKLOADS, templateKey } from "../../../engine/preflight/recreation";
import type { Raw } from "../connection/answers";
import type { Transport } from "../connection/transport";
import type { ApiObject } from "../listing";
import { KINDS } from "../recreation/kinds";
import { Lookup } from "../recreation/lookup";
import type { Kind, Selection } from "../recreation/lookup";
import { selectorsByHash } from "../recreation/replica-sets";

/** The other kinds are large, or their rows name no namespace. */
const READ_ACROSS = new Set<Kind<unknown>>([
  ...[KINDS.statefulSets, KINDS.daemonSets, KINDS.quotas, KINDS.limitRanges, KINDS.namespaces],
  ...[KINDS.serviceAccounts, KINDS.priorityClasses, KINDS.runtimeClasses, KINDS.claims, KINDS.configMaps],
]);

/** More than are asked about, since which those are shows only once all pods are listed. */
const MOST_KEPT_PODS = 4 * MOST_WORKLOADS;

interface FirstPage<Row> {
  readonly rowsIn: (namespace: string | undefined) => Row[];
  readonly isComplete: boolean;
}

export class CaptureLookup extends Lookup {
  /** By `templateKey`: the youngest pod, which is the one that the checks look at. */
  private readonly youngest = new Map<string, { pod: Pod; whole: Raw<V1Pod> }>();

  constructor(transport: Transport) {
    // An answer holds for the whole capture, and for nothing else.
    super(transport, Infinity, {});
  }

  /** Saves reading the pod again. */
  keep(pod: Pod, { metadata, spec }: Raw<V1Pod>): void {
    const key = templateKey(pod);
    const known = this.youngest.get(key);
    if (known ? pod.createdAt > known.pod.createdAt : this.youngest.size < MOST_KEPT_PODS)
      this.youngest.set(key, { pod, whole: { metadata, spec } });
  }

  override async list<Row>(kind: Kind<Row>, namespace?: string, selection?: Selection): Promise<Row[]> {
    const page = selection === undefined ? await this.firstPage(kind) : undefined;
    return page?.isComplete ? page.rowsIn(namespace) : super.list(kind, namespace, selection);
  }

  override async find<Row extends { name: string }>(
    kind: Kind<Row>,
    namespace: string | undefined,
    name: string,
  ): Promise<Row | undefined> {
    const rows = (await this.firstPage(kind)).rowsIn(namespace);
    return rows.find((row) => row.name === name) ?? super.find(kind, namespace, name);
  }

  private firstPage<Row>(kind: Kind<Row>): Promise<FirstPage<Row>> {
    return this.cached(`first page of ${kind.title} ${kind.resource}`, async () => {
      const { objects, isComplete } = await this.readAcross(kind);
      const rows = objects.map((object) => ({
        namespace: object.metadata?.namespace,
        row: kind.slim(object as never),
      }));
      return {
        rowsIn: (namespace) => rows.filter((it) => it.namespace === namespace).map(({ row }) => row),
        isComplete,
      };
    });
  }

  /** One page at most, so that a kind with very many objects costs one request more, and no long list. */
  private async readAcross(kind: Kind<unknown>): Promise<{ objects: ApiObject[]; isComplete: boolean }> {
    const kept = [...this.youngest.values()];
    if (kind === KINDS.pods) return { objects: kept.map(({ whole }) => whole), isComplete: false };
    if (kind === KINDS.replicaSets) {
      const [labelSelector] = selectorsByHash(kept.map(({ pod }) => pod)).values();
      const objects = labelSelector ? (await this.page(kind, undefined, { labelSelector })).objects : [];
      return { objects, isComplete: false };
    }
    if (!READ_ACROSS.has(kind)) return { objects: [], isComplete: false };
    const { objects, next } = await this.page(kind, undefined, {});
    return { objects, isComplete: !next };
  }
}
