import type { V1APIGroupList, V1ObjectMeta } from "@kubernetes/client-node";
import { ROOM_FOR_SURGE } from "../../engine/domain/largest";
import { messageOf, UserError } from "../../engine/domain/errors";
import { bodyOf } from "./connection/answers";
import type { Answer, Raw } from "./connection/answers";
import type { Transport } from "./connection/transport";

export interface ApiObject {
  readonly metadata?: Raw<V1ObjectMeta>;
}

/** A collection on the server, and how to cut its objects down. */
export interface Source<From, Row> {
  /** In the plural, for messages. */
  readonly name: string;
  readonly path: string;
  readonly query?: { readonly labelSelector?: string; readonly fieldSelector?: string };
  /** As `Call.accept`. */
  readonly accept?: string;
  /** For a kind whose objects are large. */
  readonly pageSize?: number;
  /** The most that noderoll supports, before a surge. */
  readonly limit?: number;
  slim(object: From): Row;
}

/** The rows of a kind that one can do without, or why there are none. */
export type TryList = <From, Row>(source: Source<From, Row>) => Promise<Row[] | string>;

interface Page<From> {
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
  items: From[] | null;
}

export const PAGE_SIZE = 500;
const RESTARTS = 2;
/** The server writes a list's metadata before its items. */
const CONTINUE_TOKEN = /^[^[]*"continue":"([^"\\]+)"/;

interface PageRequest {
  readonly token?: string;
  readonly answer: Promise<Answer>;
  /** The next page's token, as soon as the start of the answer tells it. */
  readonly nextToken: Promise<string | undefined>;
}

function requestPage(transport: Transport, source: Source<never, unknown>, token?: string): PageRequest {
  const { path, accept, pageSize = PAGE_SIZE } = source;
  const query = { ...source.query, limit: String(pageSize), continue: token };
  let tell: (token?: string) => void = () => {};
  const nextToken = new Promise<string | undefined>((resolve) => (tell = resolve));
  const answer = transport.read({
    path,
    query,
    accept,
    onStart: (text) => tell(CONTINUE_TOKEN.exec(text)?.[1]),
  });
  // This also keeps the failure of a page that is no longer wanted from ending the process.
  answer.then(
    () => tell(),
    () => tell(),
  );
  return { token, answer, nextToken };
}

function pageOf<From>(answer: Answer, name: string): Page<From> {
  const page = bodyOf<unknown>(answer, `list ${name}`) as Page<From>;
  if (page.items === undefined) throw new UserError(`cannot list ${name}: the answer is no Kubernetes list`);
  return page;
}

/** For an API that it lacks, a server answers 404 in plain text, which cannot be told from a balancer's. */
export async function readServedApis(transport: Transport): Promise<(path: string) => boolean> {
  const { groups } = bodyOf<V1APIGroupList>(
    await transport.read({ path: "/apis" }),
    "list the server's APIs",
  );
  const roots = groups.flatMap(({ versions }) => versions.map((it) => `/apis/${it.groupVersion}/`));
  return (path) => ["/api/", ...roots].some((root) => path.startsWith(root));
}

/** A consistent read of one object. The server does not count the rest of a selection. */
export async function peek<From>(
  transport: Transport,
  { name, path, query }: Source<From, unknown>,
): Promise<{ resourceVersion: string; first?: From; count?: number }> {
  const answer = await transport.read({ path, query: { ...query, limit: "1" } });
  const { metadata, items } = pageOf<From>(answer, name);
  const rest = metadata.continue ? metadata.remainingItemCount : 0;
  const count = rest === undefined ? undefined : rest + (items?.length ?? 0);
  return { resourceVersion: metadata.resourceVersion, first: items?.[0], count };
}

/**
 * One consistent snapshot, read page by page so that at most two pages of whole objects are in memory. The server
 * prepares the next page while this one is parsed.
 */
export async function list<From, Row>(
  transport: Transport,
  source: Source<From, Row>,
): Promise<{ rows: Row[]; resourceVersion: string }> {
  let rows: Row[] = [];
  let request = requestPage(transport, source);
  for (let restarts = 0; ;) {
    const token = await request.nextToken;
    const ahead = token ? requestPage(transport, source, token) : undefined;
    const answer = await request.answer;
    if (answer.status === 410 && restarts++ < RESTARTS) {
      [rows, request] = [[], requestPage(transport, source)];
      continue;
    }
    const { metadata, items } = pageOf<From>(answer, source.name);
    const total = rows.length + (items?.length ?? 0) + (metadata.remainingItemCount ?? 0);
    if (source.limit && total > source.limit * ROOM_FOR_SURGE) {
      const [found, limit] = [total, source.limit].map((count) => count.toLocaleString("en-US"));
      throw new UserError(`the cluster has ${found} ${source.name}, and noderoll supports at most ${limit}`);
    }
    for (const item of items ?? []) rows.push(source.slim(item));
    if (!metadata.continue) return { rows, resourceVersion: metadata.resourceVersion };
    // An answer that was asked for again may be of a later snapshot than the one that began.
    request = ahead?.token === metadata.continue ? ahead : requestPage(transport, source, metadata.continue);
  }
}

/** Not even an outage is thrown, since a rollout goes on without such a kind. */
export function lenientList(transport: Transport): TryList {
  return async (source) => {
    try {
      return (await list(transport, source)).rows;
    } catch (error) {
      if (error instanceof UserError) return messageOf(error);
      throw error;
    }
  };
}
