import type { V1ConfigMap } from "@kubernetes/client-node";
import type { StoredRecord } from "../../engine/domain/objects";
import type { KeyChanges } from "../../engine/ports/cluster";
import type { Cache } from "./cache";
import { bodyOf, statusOf } from "./connection/answers";
import type { Answer } from "./connection/answers";
import type { Transport } from "./connection/transport";
import { list } from "./listing";
import { createInNamespace } from "./namespace";
import { RECORD_LABEL, SOURCES } from "./sources";

const pathOf = (name: string): string => `${SOURCES.records.path}/${encodeURIComponent(name)}`;

/** Our own ConfigMaps. */
export class Records {
  constructor(
    private readonly transport: Transport,
    private readonly informer: Cache["informers"]["records"],
  ) {}

  async read(name: string): Promise<StoredRecord | undefined> {
    const answer = await this.transport.read({ path: pathOf(name) });
    if (answer.status === 404) return undefined;
    return SOURCES.records.slim(bodyOf<V1ConfigMap>(answer, `read ConfigMap ${name}`));
  }

  async list(): Promise<StoredRecord[]> {
    return (await list(this.transport, SOURCES.records)).rows;
  }

  async write(name: string, data: KeyChanges): Promise<void> {
    const metadata = { name, labels: { [RECORD_LABEL]: "true" } };
    const patch = (): Promise<Answer> =>
      this.transport.attempt({ method: "PATCH", path: pathOf(name), body: { metadata, data } });
    let answer = await patch();
    if (answer.status === 404) {
      const kept = Object.fromEntries(Object.entries(data).filter(([, value]) => value !== null));
      answer = await createInNamespace(this.transport, {
        path: SOURCES.records.path,
        body: { metadata, data: kept },
      });
      // Somebody else created it in between.
      if (answer.status === 409) answer = await patch();
    }
    this.informer.wrote(bodyOf<V1ConfigMap>(answer, `write ConfigMap ${name}`));
  }

  async delete(name: string): Promise<void> {
    const answer = await this.transport.attempt({ method: "DELETE", path: pathOf(name) });
    if (answer.status === 404) return;
    bodyOf(answer, `delete ConfigMap ${name}`);
    this.informer.deleted(name, statusOf(answer).details?.uid);
  }
}
