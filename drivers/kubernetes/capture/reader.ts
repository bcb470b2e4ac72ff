// The reads of one capture, and what they were not allowed to see.
import type { Gap } from "../../../engine/domain/recreation";
import { isForbidden } from "../connection/answers";
import type { Transport } from "../connection/transport";
import { isServed, list } from "../listing";
import type { Source } from "../listing";

/** `list poddisruptionbudgets.policy` */
function permissionToList(path: string): string {
  const [, root, group] = path.split("/");
  return `list ${path.split("/").at(-1)}${root === "apis" ? `.${group}` : ""}`;
}

export class Reader {
  readonly unread: Gap[] = [];

  constructor(readonly transport: Transport) {}

  /** Only a 403 is a gap. An outage says nothing of permissions, and is thrown. */
  async ifAllowed<T>(gap: Required<Gap>, read: () => Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!isForbidden(error)) throw error;
      this.unread.push(gap);
      return undefined;
    }
  }

  /** `what` names the gap if the kind is forbidden or not served. */
  async list<From, Row>(source: Source<From, Row>, what: string): Promise<Row[] | undefined> {
    if (!(await isServed(this.transport, source))) {
      this.unread.push({ what: `${what} (the server has no ${source.path})` });
      return undefined;
    }
    const gap = { what, needs: permissionToList(source.path) };
    return (await this.ifAllowed(gap, () => list(this.transport, source)))?.rows;
  }
}
