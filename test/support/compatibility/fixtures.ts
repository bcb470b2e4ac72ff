// Where the recordings of each release are, and what they hold.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxGroup, SandboxTemplate } from "../../../drivers/sandbox/api";
import { ROOT } from "../root";
import type { Manifest } from "../sandbox";

const RELEASES = join(ROOT, "test", "fixtures", "releases");
export const NAMESPACE = "noderoll-system";

export const STATES = ["at-rest", "held", "paused", "killed"] as const;
export type State = (typeof STATES)[number];

type Keys = Record<string, string>;

/** The optional members are not in `0.1.0.json`. */
export interface Snapshot {
  recordedAt?: number;
  config: Record<string, unknown>;
  workloads: Manifest[];
  state: object;
  templates: SandboxTemplate[];
  groups: SandboxGroup[];
  records: (Manifest & { data: Keys })[];
  leases?: (Manifest & {
    metadata: { annotations?: Keys };
    spec: { holderIdentity?: string; renewTime: string };
  })[];
  /** A merge patch for each node, with all that noderoll may have put on it. */
  marks: Record<string, { metadata: object; spec: { taints?: object[] } }>;
  /** By node. After an upgrade in place they differ from its template's. */
  versions?: Record<string, { kubeletVersion: string; kubeProxyVersion?: string }>;
  pods?: { app: string; node: string; ready: boolean }[];
  upgradePods?: Manifest[];
  /** What the release's own `noderoll status --json` printed. */
  status?: object;
}

export function releases() {
  return readdirSync(RELEASES, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name);
}

export function fileOf(release: string, name: State | "halfway" | "interface") {
  return name === "halfway" ? join(RELEASES, `${release}.json`) : join(RELEASES, release, `${name}.json`);
}

export function snapshotFileOf(format: number) {
  return join(ROOT, "test", "fixtures", "snapshots", `format-${format}.json`);
}

export function readFixture(...which: Parameters<typeof fileOf>) {
  return readFileSync(fileOf(...which), "utf8");
}

/** One line for each value in some JSON, such as `pools.0.state = "held"`. */
export function fieldsOf(value: unknown, path = ""): string[] {
  if (value === undefined) return [];
  if (value === null || typeof value !== "object") return [`${path} = ${JSON.stringify(value)}`];
  const fields = Object.entries(value).flatMap(([key, it]) => fieldsOf(it, path ? `${path}.${key}` : key));
  return [`${path} is ${Array.isArray(value) ? "a list" : "an object"}`, ...fields];
}

/** What a release had and today's code lacks. What was added since does not count. */
export function lost(released: readonly string[], today: readonly string[]) {
  const kept = new Set(today);
  return released.filter((line) => !kept.has(line));
}
