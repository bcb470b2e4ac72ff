// A capture asks about every workload, so it reads a kind across the cluster where a rollout reads one object.
import type { V1Pod } from "@kubernetes/client-node";
import type { Pod } from "../../../engine/domain/objects";
import { MOST_WORKLOADS, templateKey } from "../../../engine/preflight/recreation";
import type { Raw } from "../connection/answers";
import type { Transport } from "../connection/transport";
import type { ApiObject } from "../listing";
import { KINDS } from "../recreation/kinds";
import { Lookup } from "../recreation/lookup";
import type { Kind } from "../recreation/lookup";

/** With a field selector, if any. The other kinds are large, or their rows name no namespace. */
const READ_ACROSS = new Map<Kind<unknown>, string | undefined>([
  [KINDS.replicaSets, "status.replicas!=0"],
  ...[
    ...[KINDS.statefulSets, KINDS.daemonSets, KINDS.quotas, KINDS.limitRanges, KINDS.namespaces],
    ...[KINDS.serviceAccounts, KINDS.priorityClasses, KINDS.runtimeClasses, KINDS.claims, KINDS.configMaps],
  ].map((kind) => [kind, undefined] as const),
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

  override async list<Row>(kind: Kind<Row>, namespace?: string, fieldSelector?: string): Promise<Row[]> {
    const page = fieldSelector === undefined ? await this.firstPage(kind) : undefined;
    return page?.isComplete ? page.rowsIn(namespace) : super.list(kind, namespace, fieldSelector);
  }

  override async find<Row extends { name: string }>(
    kind: Kind<Row>,
    namespace: string | undefined,
    name: string,
  ): Promise<Row | undefined> {
    const rows = (await this.firstPage(kind))?.rowsIn(namespace);
    return rows?.find((row) => row.name === name) ?? super.find(kind, namespace, name);
  }

  /** One page at most, so that a kind with very many objects costs one request more, and no long list. */
  private async firstPage<Row>(kind: Kind<Row>): Promise<FirstPage<Row> | undefined> {
    const areKept = (kind as Kind<unknown>) === KINDS.pods;
    if (!areKept && !READ_ACROSS.has(kind)) return undefined;
    return this.cached(`first page of ${kind.title} ${kind.resource}`, async () => {
      const fieldSelector = READ_ACROSS.get(kind);
      const { objects, next } = areKept
        ? { objects: [...this.youngest.values()].map(({ whole }) => whole), next: undefined }
        : await this.page(kind, undefined, { fieldSelector });
      const rows = objects.map((object: ApiObject) => ({
        namespace: object.metadata?.namespace,
        row: kind.slim(object as never),
      }));
      return {
        rowsIn: (namespace) => rows.filter((it) => it.namespace === namespace).map(({ row }) => row),
        isComplete: !areKept && !fieldSelector && !next,
      };
    });
  }
}
