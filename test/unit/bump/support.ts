// A project in a scratch folder, and clusters that have only records.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { runBump, type Order } from "../../../cli/bump/run";
import { UserError } from "../../../engine/domain/errors";
import type { StoredRecord } from "../../../engine/domain/objects";
import type { VersionTuple } from "../../../engine/domain/spec";
import { specFor } from "../../support/cloud-contract";

const DAY = 24 * 3600_000;

class Scratch {
  dir = "";
  /** By context. A cluster with no entry has no records. */
  clusters: Record<string, StoredRecord[] | "unreachable"> = {};

  write(file: string, text: string | Buffer) {
    mkdirSync(dirname(join(this.dir, file)), { recursive: true });
    writeFileSync(join(this.dir, file), text);
  }

  read(file: string) {
    return readFileSync(join(this.dir, file), "utf8");
  }

  cluster(context: string) {
    return { kubeconfig: join(this.dir, "kubeconfig"), context };
  }

  /** Keys without a prefix get noderoll's. Its cluster has its name. */
  stack(name: string, keys: object) {
    const all = { cluster: this.cluster(name), pools: [{ name: "web" }], ...keys };
    const config = Object.entries(all).map(([key, value]) => [
      key.includes(":") ? key : `noderoll:${key}`,
      value,
    ]);
    this.write(`Pulumi.${name}.yaml`, JSON.stringify({ config: Object.fromEntries(config) }));
  }

  /** A pool there has given up that version. */
  hold(context: string, version: Partial<VersionTuple>, name?: string, more = {}) {
    const tuple = { kubelet: "1.34.3", kubeProxy: "1.34.3", ...version };
    const release = { revision: "bad", tuple, image: name ? { name } : undefined, templates: {} };
    const hold = { revision: "bad", reason: "its canary never joined", at: 1 };
    const journal = {
      format: 1,
      spec: specFor("owner", { name: "web" }),
      release,
      hold,
      ledgers: {},
      ...more,
    };
    this.clusters[context] = [
      { name: "pool-web", data: { journal: JSON.stringify(journal) } } as StoredRecord,
    ];
  }

  bump(order: Partial<Order> = {}) {
    const openCluster: Order["openCluster"] = async ({ context = "" }) => ({
      close: async () => {},
      listRecords: async () => {
        const records = this.clusters[context] ?? [];
        if (records === "unreachable") throw new UserError("connection refused");
        return records;
      },
    });
    return runBump({
      folder: this.dir,
      now: Date.now(),
      minAgeMs: 3 * DAY,
      dryRun: false,
      openCluster,
      ...order,
    });
  }

  /** The first pool of the first stack, with all that is said of both in `said`. */
  async one(order: Partial<Order> = {}) {
    const [{ pools, error, warnings }] = (await this.bump({ dryRun: true, ...order })).stacks;
    const said = [error, ...warnings, ...(pools[0]?.warnings ?? []), ...(pools[0]?.notes ?? [])];
    return { ...pools[0], error, said: said.filter(Boolean).join("\n") };
  }
}

export function useScratch() {
  const scratch = new Scratch();
  beforeEach(() => {
    scratch.dir = mkdtempSync(join(tmpdir(), "noderoll-bump-"));
    scratch.clusters = {};
    scratch.write("Pulumi.yaml", "name: nodes\nruntime: nodejs\n");
  });
  afterEach(() => rmSync(scratch.dir, { recursive: true }));
  return scratch;
}
