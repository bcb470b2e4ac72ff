// The reads of one capture, and what they were not allowed to see.
import { messageOf, UserError } from "../../../engine/domain/errors";
import type { Gap } from "../../../engine/domain/recreation";
import { isForbidden } from "../connection/answers";
import type { Transport } from "../connection/transport";
import { list, readServedApis } from "../listing";
import type { ApiObject, Source, TryList } from "../listing";

/** `list poddisruptionbudgets.policy` */
function permissionToList({ path }: { readonly path: string }): string {
  const [, root, group] = path.split("/");
  return `list ${path.split("/").at(-1)}${root === "apis" ? `.${group}` : ""}`;
}

/** Only a 403 is taken for a lack of permission. An outage says nothing of that, and is thrown. */
function unlessForbidden<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (isForbidden(error)) return undefined;
    throw error;
  });
}

export class Reader {
  readonly unread: Gap[] = [];
  private served?: Promise<((path: string) => boolean) | undefined>;

  /** `onObject` sees each object of every list whole, before it is cut down. */
  constructor(
    readonly transport: Transport,
    private readonly onObject?: (path: string, object: ApiObject) => void,
  ) {}

  /** Where the server does not say, a list will show. */
  async isServed({ path }: { readonly path: string }): Promise<boolean> {
    return (await (this.served ??= unlessForbidden(readServedApis(this.transport))))?.(path) ?? true;
  }

  async ifAllowed<T>(gap: Gap, read: () => Promise<T>): Promise<T | undefined> {
    const result = await unlessForbidden(read().then((value) => ({ value })));
    if (!result) this.unread.push(gap);
    return result?.value;
  }

  /** `what` names the gap if the kind is forbidden or not served. */
  async list<From, Row>(source: Source<From, Row>, what: string): Promise<Row[] | undefined> {
    if (!(await this.isServed(source))) {
      this.unread.push({ what: `${what} (the server has no ${source.path})` });
      return undefined;
    }
    const gap = { what, needs: permissionToList(source) };
    return this.ifAllowed(gap, () => this.rowsOf(source));
  }

  /** For a kind whose lack preflight reports by itself, where it matters. */
  readonly tryList: TryList = async (source) => {
    if (!(await this.isServed(source))) return `the server has no ${source.path}`;
    const rows = await unlessForbidden(this.rowsOf(source));
    return rows ?? `the credentials may not ${permissionToList(source)}`;
  };

  /** For a kind without which there is no plan. */
  async require<From, Row>(source: Source<From, Row>): Promise<Row[]> {
    try {
      return await this.rowsOf(source);
    } catch (error) {
      if (!isForbidden(error)) throw error;
      throw new UserError(
        `${messageOf(error)}; get the permission \`${permissionToList(source)}\`, which is in the role that \`noderoll check --print-role\` prints`,
      );
    }
  }

  private async rowsOf<From, Row>(source: Source<From, Row>): Promise<Row[]> {
    const slim = (object: From): Row => {
      this.onObject?.(source.path, object as ApiObject);
      return source.slim(object);
    };
    return (await list(this.transport, { ...source, slim })).rows;
  }
}
