import { join, resolve } from "node:path";
import { MARKER } from "../drivers/sandbox/names";

/** Where a sandbox keeps what. `up` clears all of it. */
export interface Layout {
  readonly dir: string;
  /** Tells that the other entries are ours to clear. */
  readonly marker: string;
  readonly bin: string;
  readonly logs: string;
  readonly pulumi: string;
  /** Keys, etcd's data and whatever else its programs need. */
  readonly data: string;
  readonly processes: string;
}

export function layoutOf(folder: string): Layout {
  const dir = resolve(folder);
  return {
    dir,
    marker: join(dir, MARKER),
    bin: join(dir, "bin"),
    logs: join(dir, "logs"),
    pulumi: join(dir, "pulumi"),
    data: join(dir, "data"),
    processes: join(dir, "processes"),
  };
}
