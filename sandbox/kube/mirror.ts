import { setTimeout as delay } from "node:timers/promises";
import { until } from "../wait";
import type { KubeApi } from "./api";
import { keyOf, type KubeObject, versionOf } from "./objects";

/** A deleted object comes in its last state, with `gone` set. */
export type Listener<T> = (object: T, gone: boolean) => void;

interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: T;
}

const RECONNECT_MS = 200;

/** The lines of a stream, ending quietly where it breaks off. */
export async function* linesOf(stream: NodeJS.ReadableStream): AsyncGenerator<string> {
  let rest = "";
  try {
    for await (const chunk of stream.setEncoding("utf8")) {
      const lines = (rest + String(chunk)).split("\n");
      rest = lines.pop() ?? "";
      yield* lines;
    }
  } catch {
    // The caller reconnects.
  }
}

/** A collection of the API, kept current by a watch. */
export class Mirror<T extends KubeObject> {
  /** By `keyOf`. */
  readonly items = new Map<string, T>();
  /** How often it had to list again, and so may have missed states in between. */
  gaps = 0;
  private version: string | undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly api: KubeApi,
    readonly path: string,
    private readonly listener: Listener<T> = () => undefined,
  ) {}

  /** Resolves once the listener has seen what exists. */
  async start(): Promise<void> {
    await this.list();
    void this.follow();
  }

  /** Resolves once the listener has seen everything that happened before this call. */
  async catchUp(): Promise<void> {
    const { metadata, items } = await this.api.get<KubeObject & { items: T[] }>(this.path);
    const listed = new Set(items.map((item) => item.metadata.uid));
    const latest = items.reduce((highest, item) => Math.max(highest, versionOf(item)), 0);
    const deleted = (item: T): boolean =>
      !listed.has(item.metadata.uid) && versionOf(item) <= Number(metadata.resourceVersion);
    await until(
      `the watch of ${this.path}`,
      () => Number(this.version) >= latest && ![...this.items.values()].some(deleted),
    );
  }

  stop(): void {
    this.stopping.abort();
  }

  private async list(): Promise<void> {
    const list = await this.api.get<KubeObject & { items: T[] }>(this.path);
    const { resourceVersion } = list.metadata;
    const uids = new Set(list.items.map(({ metadata }) => metadata.uid));
    for (const known of this.items.values()) {
      if (uids.has(known.metadata.uid)) continue;
      this.take({ ...known, metadata: { ...known.metadata, resourceVersion } }, true);
    }
    for (const item of list.items) {
      const known = this.items.get(keyOf(item));
      if (known?.metadata.resourceVersion !== item.metadata.resourceVersion) this.take(item, false);
    }
    this.version = resourceVersion;
  }

  private async follow(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const stream = await this.connect().catch(() => undefined);
      for await (const line of stream ? linesOf(stream) : []) {
        const { type, object } = JSON.parse(line) as WatchEvent<T>;
        if (type === "ERROR") {
          this.version = undefined;
          this.gaps++;
          break;
        }
        this.version = object.metadata.resourceVersion;
        if (type !== "BOOKMARK") this.take(object, type === "DELETED");
      }
      if (!signal.aborted) await delay(RECONNECT_MS);
    }
  }

  private async connect(): Promise<NodeJS.ReadableStream> {
    if (this.version === undefined) await this.list();
    const query = `watch=true&allowWatchBookmarks=true&resourceVersion=${this.version}`;
    return this.api.stream(
      `${this.path}${this.path.includes("?") ? "&" : "?"}${query}`,
      this.stopping.signal,
    );
  }

  private take(object: T, gone: boolean): void {
    if (this.stopping.signal.aborted) return;
    // The largest part of most objects, and never read.
    delete (object.metadata as { managedFields?: unknown }).managedFields;
    if (gone) this.items.delete(keyOf(object));
    else this.items.set(keyOf(object), object);
    this.listener(object, gone);
  }
}
