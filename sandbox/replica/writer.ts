// Creates a replica's objects. One that the API server refuses is listed, and the build goes on.
import pLimit from "p-limit";
import { excerpt } from "../../drivers/excerpt";
import { pluralOf } from "../../engine/domain/objects";
import { ApiError } from "../kube/api";
import type { KubeApi } from "../kube/api";
import type { KubeObject } from "../kube/objects";
import type { Omissions } from "./omissions";

export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly [key: string]: unknown };
  readonly [key: string]: unknown;
}

export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller: true;
}

const AT_ONCE = 16;

function nameOf({ kind, metadata: { namespace, name } }: Pick<Manifest, "kind" | "metadata">): string {
  return [kind, namespace, name].filter((it) => it !== undefined).join("/");
}

export type Created = KubeObject & Pick<Manifest, "apiVersion" | "kind">;

export function referenceTo({ apiVersion, kind, metadata: { name, uid } }: Created): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true };
}

export class Writer {
  private readonly limit = pLimit(AT_ONCE);
  /** No other of the source's names for a namespace may become part of a path. */
  private readonly namespaces = new Set<string>();

  constructor(
    readonly api: KubeApi,
    private readonly omissions: Omissions,
    readonly signal: AbortSignal,
  ) {}

  async addNamespaces(names: Iterable<string>): Promise<ReadonlySet<string>> {
    for (const { metadata } of await this.api.list<KubeObject>("/api/v1/namespaces"))
      this.namespaces.add(metadata.name);
    const add = async (name: string): Promise<unknown> =>
      (await this.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } })) &&
      this.namespaces.add(name);
    await Promise.all([...new Set(names)].filter((name) => !this.namespaces.has(name)).map(add));
    return this.namespaces;
  }

  /** Gives nothing if it is refused. */
  async create(manifest: Manifest, query = ""): Promise<Created | undefined> {
    const { namespace } = manifest.metadata;
    if (namespace !== undefined && !this.namespaces.has(namespace))
      return void this.omissions.add("refused", `${nameOf(manifest)}: its namespace was refused`);
    return this.send(manifest, () => this.api.post(collectionOf(manifest) + query, manifest));
  }

  async patch(object: Created, patch: object): Promise<void> {
    await this.send(object, () => this.api.patch(`${collectionOf(object)}/${object.metadata.name}`, patch));
  }

  private send(object: Manifest | Created, call: () => Promise<Created>): Promise<Created | undefined> {
    return this.limit(async () => {
      this.signal.throwIfAborted();
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        return void this.omissions.add("refused", `${nameOf(object)}: ${causeOf(error)}`);
      }
    });
  }
}

function causeOf({ answer }: ApiError): string {
  return excerpt(answer.startsWith("{") ? (JSON.parse(answer) as { message: string }).message : answer);
}

function collectionOf({ apiVersion, kind, metadata: { namespace } }: Manifest | Created): string {
  const base = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return `${base}${namespace === undefined ? "" : `/namespaces/${namespace}`}/${pluralOf(kind)}`;
}
