// The reads behind the checks. All are optional, and the connections of one caller share them for a short while.
import pLimit from "p-limit";
import type { LimitFunction } from "p-limit";
import { messageOf, UserError } from "../../../engine/domain/errors";
import type { Gap } from "../../../engine/domain/recreation";
import { MINUTE, SECOND } from "../../../engine/domain/settings";
import type { Permission } from "../../../engine/ports/cluster";
import { excerpt } from "../../excerpt";
import { bodyOf } from "../connection/answers";
import type { Answer } from "../connection/answers";
import type { Call, Transport } from "../connection/transport";
import { accessReview } from "../permissions";

const AT_ONCE = 16;
const PAGE_SIZE = "500";
const KEPT_FOR = MINUTE;
/** Past this many names in a namespace, one list of it is cheaper than a request for each. */
const MOST_READS_BY_NAME = 8;
/** A list of large objects pays only in a plan, which keeps it this long. A rollout would read it again and again. */
const LONG_KEPT = 30 * SECOND;

/** A collection on the server, and what is kept of its objects. */
export interface Kind<Row> {
  /** In the plural, for messages. */
  readonly title: string;
  readonly apiVersion: string;
  readonly resource: string;
  /** A form of the list that leaves out the objects' data. */
  readonly as?: "Table" | "PartialObjectMetadataList";
  /** Its rows are small, so that a list of a whole namespace is cheap. */
  readonly small?: true;
  slim(object: never): Row;
}

export type Selection = { readonly fieldSelector: string } | { readonly labelSelector: string };

interface Page {
  metadata?: { continue?: string };
  items?: never[] | null;
  rows?: never[] | null;
}

/** A check could not be made. */
export class Unchecked extends Error {
  constructor(readonly gap: Gap) {
    super(gap.what);
  }
}

export function gapOf(error: unknown, what: string): Gap {
  if (error instanceof Unchecked) return error.gap;
  return { what: `${what} (${excerpt(messageOf(error), 200)})`, unquoted: `${what} (a request failed)` };
}

/** Of several failures it gives the first in the list, so that the permission that is named is no matter of timing. */
export async function allInOrder<T extends readonly unknown[] | []>(
  reads: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(reads);
  return Promise.all(reads);
}

interface Shared {
  /** `at` is Infinity until there is an answer. */
  readonly answers: Map<string, { at: number; readonly value: Promise<unknown> }>;
  readonly limit: LimitFunction;
  sweptAt: number;
}

const sharedByCaller = new WeakMap<object, Shared>();

export class Lookup {
  private readonly shared: Shared;

  constructor(
    private readonly transport: Transport,
    private readonly maxAgeMs: number,
    caller = transport.caller,
  ) {
    this.shared = sharedByCaller.get(caller) ?? { answers: new Map(), limit: pLimit(AT_ONCE), sweptAt: 0 };
    sharedByCaller.set(caller, this.shared);
  }

  /** A failure is kept as an answer is, so that a failing server is not asked once for each workload. */
  cached<T>(key: string, read: () => Promise<T>, maxAgeMs = this.maxAgeMs): Promise<T> {
    const { answers } = this.shared;
    const now = Date.now();
    if (now - this.shared.sweptAt > KEPT_FOR) {
      this.shared.sweptAt = now;
      for (const [old, { at }] of answers) if (now - at > KEPT_FOR) answers.delete(old);
    }
    const known = answers.get(key);
    if (known && now - known.at < maxAgeMs) return known.value as Promise<T>;
    const entry = { at: Infinity, value: read() };
    answers.set(key, entry);
    const stamp = (): number => (entry.at = Date.now());
    entry.value.then(stamp, stamp);
    return entry.value;
  }

  /** One attempt: a check that the server is too unwell to answer is not worth holding anything up for. */
  send(call: Call): Promise<Answer> {
    return this.shared.limit(() => this.transport.attempt(call));
  }

  /** Asking first keeps a role that lacks the permission from filling the audit log with denials. */
  async require(permission: Permission, what: string): Promise<void> {
    const { verb, group, resource } = permission;
    const needs = `${verb} ${group ? `${resource}.${group}` : resource}`;
    const review = async (): Promise<boolean> => {
      const answer = await this.send(accessReview(permission));
      return bodyOf<{ status?: { allowed: boolean } }>(answer, "review permissions").status?.allowed ?? false;
    };
    if (!(await this.cached(needs, review, Math.max(this.maxAgeMs, 10 * SECOND))))
      throw new Unchecked({ what, needs });
  }

  list<Row>(kind: Kind<Row>, namespace?: string, selection?: Selection): Promise<Row[]> {
    return this.cached(JSON.stringify([kind.title, kind.resource, namespace, selection]), async () => {
      const rows: Row[] = [];
      let next: string | undefined;
      do {
        const page = await this.page(kind, namespace, { ...selection, continue: next });
        for (const object of page.objects) rows.push(kind.slim(object));
        next = page.next;
      } while (next);
      return rows;
    });
  }

  /**
   * By a list, so that a role needs one verb for each kind. For a large kind, `around` gives a label selector for
   * the object and others that may be asked for.
   */
  async find<Row extends { name: string }>(
    kind: Kind<Row>,
    namespace: string | undefined,
    name: string,
    around?: () => Promise<string | undefined>,
  ): Promise<Row | undefined> {
    const scope = `${kind.title} ${kind.resource} ${namespace}`;
    const asked = await this.cached(`names of ${scope}`, async () => new Map<string, boolean>());
    if (!asked.has(name)) asked.set(name, asked.size < MOST_READS_BY_NAME);
    const listed = asked.get(name) ? undefined : (await this.index(kind, namespace, around))?.get(name);
    // One that the list lacks may have been created since.
    const byName = { fieldSelector: `metadata.name=${name}` };
    return listed ?? (await this.list(kind, namespace, byName)).find((row) => row.name === name);
  }

  /** Nothing where a list would cost more than it saves. */
  private async index<Row extends { name: string }>(
    kind: Kind<Row>,
    namespace: string | undefined,
    around?: () => Promise<string | undefined>,
  ): Promise<Map<string, Row> | undefined> {
    const labelSelector = this.maxAgeMs >= LONG_KEPT ? await around?.() : undefined;
    if (!kind.small && !labelSelector) return undefined;
    return this.cached(`index of ${kind.title} ${kind.resource} ${namespace} ${labelSelector}`, async () => {
      const rows = await this.list(kind, namespace, labelSelector ? { labelSelector } : undefined);
      return new Map(rows.map((row) => [row.name, row]));
    });
  }

  protected async page(
    { title, apiVersion, resource, as }: Kind<unknown>,
    namespace: string | undefined,
    selection: Call["query"],
  ): Promise<{ objects: never[]; next?: string }> {
    const group = apiVersion.includes("/") ? apiVersion.slice(0, apiVersion.indexOf("/")) : "";
    await this.require({ verb: "list", group, resource }, title);
    const path = `/${group ? "apis" : "api"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${resource}`;
    // With no other form to fall back on, a server that cannot give this one sends no object at all.
    const accept = as && `application/json;as=${as};g=meta.k8s.io;v=v1`;
    const query = { ...selection, includeObject: as === "Table" ? "None" : undefined, limit: PAGE_SIZE };
    const page = bodyOf<unknown>(await this.send({ path, query, accept }), `list ${resource}`) as Page;
    const objects = as === "Table" ? page.rows : page.items;
    if (objects === undefined)
      throw new UserError(`cannot list ${resource}: the answer is no Kubernetes list`);
    return { objects: objects ?? [], next: page.metadata?.continue };
  }
}
