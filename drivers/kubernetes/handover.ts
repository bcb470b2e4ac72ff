// The two writes of a handover. Each is a compare-and-swap on the pod as the server has it now, since a merge patch
// replaces all of its owner references, and the cache keeps none.
import type { V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import type { KeyChanges } from "../../engine/domain/actions";
import { ConflictError, UserError } from "../../engine/domain/errors";
import { HANDOVER, TEMPLATE_HASH_LABEL } from "../../engine/domain/marks";
import { qualifiedName } from "../../engine/domain/objects";
import type { HandoverMark, Pod } from "../../engine/domain/objects";
import { handoverMarkIn } from "../../engine/domain/records/handover-mark";
import { templateOf } from "../../engine/pods/classify";
import { excerpt } from "../excerpt";
import type { Cache } from "./cache";
import { bodyOf, isAdmissionDenial, statusOf } from "./connection/answers";
import type { Answer, Raw } from "./connection/answers";
import type { Call, Transport } from "./connection/transport";
import { list } from "./listing";
import { replicaSetAmong } from "./slim/pods";

type Metadata = Raw<V1ObjectMeta>;

interface Change {
  readonly labels: KeyChanges;
  readonly annotations: KeyChanges;
  readonly ownerReferences: Metadata["ownerReferences"];
}

/** 422 is also the answer when a mutating webhook changes the spec of a pod that runs. */
const REFUSING_STATUSES = [400, 403, 422];
const OWNER_REFERENCES_ENFORCED = /cannot set an ownerRef/;

function refusalIn(answer: Answer): string | undefined {
  if (!isAdmissionDenial(answer) && !REFUSING_STATUSES.includes(answer.status)) return undefined;
  // The lines after the first are a diff of the pod's spec, which can hold the values of its environment.
  const words = excerpt(statusOf(answer).message?.split("\n")[0] ?? `status ${answer.status}`);
  return OWNER_REFERENCES_ENFORCED.test(words)
    ? `${words} (with OwnerReferencesPermissionEnforcement, handover also needs the permission to delete pods)`
    : words;
}

function toMakeLoose(metadata: Metadata, mark: HandoverMark): Change | undefined {
  const owner = replicaSetAmong(metadata, mark.hash);
  if (!owner?.controller || metadata.labels?.[TEMPLATE_HASH_LABEL] !== mark.hash) return undefined;
  return {
    labels: { [TEMPLATE_HASH_LABEL]: null, [HANDOVER]: mark.pool },
    annotations: { [HANDOVER]: JSON.stringify(mark) },
    // `blockOwnerDeletion` stays, since to set it again can take a permission on the ReplicaSet.
    ownerReferences: metadata.ownerReferences?.map((it) =>
      it === owner ? { ...it, controller: false } : it,
    ),
  };
}

export class Handovers {
  constructor(
    private readonly transport: Transport,
    private readonly cache: Cache,
  ) {}

  async handOver(pod: Pod, mark: HandoverMark): Promise<string | undefined> {
    const doing = `hand over pod ${qualifiedName(pod)}`;
    const user = await this.cache.hashUsers.affectedBy(pod);
    const metadata = await this.read(pod);
    if (!metadata || metadata.deletionTimestamp) throw new ConflictError(`cannot ${doing}: it is leaving`);
    if (handoverMarkIn(metadata.annotations)) return undefined;
    if (user) throw new ConflictError(`cannot ${doing}: ${user} selects it by ${TEMPLATE_HASH_LABEL}`);
    const change = toMakeLoose(metadata, mark);
    if (!change) throw new ConflictError(`cannot ${doing}: its ReplicaSet no longer controls it`);
    const answer = await this.patch(pod, metadata, change);
    const refusal = refusalIn(answer);
    if (refusal) return refusal;
    if (answer.status === 404) throw new ConflictError(`cannot ${doing}: it is gone`);
    this.cache.informers.pods.wrote(bodyOf<V1Pod>(answer, doing));
    return undefined;
  }

  async check(pod: Pod, pool: string): Promise<string | undefined> {
    try {
      const metadata = await this.read(pod);
      const mark = { format: 1, pool, hash: templateOf(pod) ?? "", since: Date.now() } as const;
      const change = metadata && toMakeLoose(metadata, mark);
      const refusal = change && refusalIn(await this.patch(pod, metadata, change, { dryRun: "All" }));
      return refusal?.includes("does not support dry run") ? undefined : refusal;
    } catch (error) {
      if (error instanceof UserError) return undefined;
      throw error;
    }
  }

  async takeBack(pod: Pod): Promise<void> {
    const metadata = await this.read(pod);
    const mark = handoverMarkIn(metadata?.annotations);
    if (!metadata || !mark) return;
    const isAdopted = metadata.ownerReferences?.some(({ controller }) => controller);
    const owner = isAdopted ? undefined : replicaSetAmong(metadata, mark.hash);
    const answer = await this.patch(pod, metadata, {
      labels: { [TEMPLATE_HASH_LABEL]: mark.hash, [HANDOVER]: null },
      annotations: { [HANDOVER]: null },
      ownerReferences: metadata.ownerReferences?.map((it) =>
        it === owner ? { ...it, controller: true } : it,
      ),
    });
    const doing = `return pod ${qualifiedName(pod)} to its ReplicaSet`;
    const refusal = refusalIn(answer);
    if (refusal) throw new UserError(`cannot ${doing}: ${refusal}; allow that, and run \`noderoll repair\``);
    const { pods } = this.cache.informers;
    if (answer.status === 404) pods.deleted(pod.uid, pod.uid);
    else pods.wrote(bodyOf<V1Pod>(answer, doing));
  }

  /** By a list, since the documented role may not `get` pods. The cache learns what it finds. */
  private async read({ namespace, name, uid }: Pod): Promise<Metadata | undefined> {
    const { rows } = await list(this.transport, {
      name: "pods",
      path: `/api/v1/namespaces/${namespace}/pods`,
      query: { fieldSelector: `metadata.name=${name}` },
      slim: (object: Raw<V1Pod>) => object,
    });
    const found = rows.find(({ metadata }) => metadata?.uid === uid);
    if (found) this.cache.informers.pods.wrote(found);
    else this.cache.informers.pods.deleted(uid, uid);
    return found?.metadata;
  }

  private patch(
    { namespace, name }: Pod,
    { resourceVersion }: Metadata,
    change: Change,
    query?: Call["query"],
  ): Promise<Answer> {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const body = { metadata: { ...change, resourceVersion } };
    return this.transport.attempt({ method: "PATCH", path, query, body });
  }
}
