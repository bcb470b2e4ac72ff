// A recorded state on a sandbox of its own, and what the tests ask of it.
import assert from "node:assert/strict";
import { marksOn } from "../../../sandbox/referee/marks";
import { Operator } from "../operator";
import { machinesOf, refereed } from "../pool-scenes";
import type { TestStack } from "../pulumi";
import { type TestSandbox, useSandbox } from "../sandbox";
import { fieldsOf, lost, NAMESPACE, readFixture, type Snapshot, type State } from "./fixtures";
import { Listener } from "./listener";
import { restoreSnapshot, workloadPods } from "./snapshot";

export class Restored {
  stack!: TestStack;
  snapshot!: Snapshot;
  readonly listener = new Listener();

  constructor(readonly sandbox: TestSandbox) {}

  operator(pool?: string) {
    return Operator.withKubeconfig(this.sandbox, pool);
  }

  /** The nodes of these pools that have a machine. */
  async nodes(pools: string[]) {
    const machines = await machinesOf(this.sandbox);
    return (await this.sandbox.nodes())
      .map(({ metadata: { name, labels = {} }, status }) => ({
        name,
        pool: labels["noderoll/pool"]!,
        revision: labels["noderoll/revision"]!,
        kubelet: status.nodeInfo.kubeletVersion,
      }))
      .filter(({ name, pool }) => pools.includes(pool) && machines.includes(name));
  }

  async outcomes() {
    const summaries = Object.entries(await this.stack.summaries());
    return Object.fromEntries(summaries.map(([pool, { outcome }]) => [pool, outcome]));
  }

  /** What the pool's record, as the release wrote it, sets out for or would go back to. */
  target(pool: string, which: "release" | "previous" = "release") {
    const record = this.snapshot.records.find(({ metadata }) => metadata.name === `pool-${pool}`)!;
    const { spec, [which]: target } = JSON.parse(record.data.journal!);
    const inPlace = spec.settings.strategy === "in-place";
    return { revision: target.revision, kubelet: `v${target.tuple.kubelet}`, inPlace };
  }

  /** `status --json` says all that the release's own did, and `report` has each pool with a history. */
  async opens() {
    const operator = Operator.withStack(this.sandbox, this.stack);
    const status = JSON.parse(await this.operator().succeed("status", "--json"));
    assert.deepEqual(lost(fieldsOf(byName(this.snapshot.status)), fieldsOf(byName(status))), []);

    const histories = this.snapshot.records.flatMap(({ data }) => data.history ?? []);
    const { code, stdout, stderr } = await operator.run("report", "--output", "-");
    // A run that is killed early has written none.
    if (histories.length === 0) return assert.match(stderr, /^error: no rollout is on record/);
    assert.equal(code, 0, stderr);
    const nodes = histories.flatMap((text) => JSON.parse(text).nodes.map(({ name }: Named) => name));
    assert.deepEqual(
      nodes.filter((name) => !stdout.includes(name)),
      [],
    );
  }

  /** The work moves no pod of these pools, and leaves their nodes and groups as they are. */
  async leavesAlone(pools: string[], work: () => Promise<unknown>) {
    const look = async () => ({
      nodes: await this.nodes(pools),
      groups: (await this.sandbox.cloud.listGroups())
        .filter(({ pool }) => pools.includes(pool))
        .map(({ id, desired, revision }) => ({ id, desired, revision })),
      pods: (await workloadPods(this.sandbox))
        .filter(({ metadata }) => pools.includes(metadata.labels!.app!))
        .map(({ metadata }) => metadata.name),
    });
    const before = await look();
    await work();
    assert.deepEqual(await look(), before);
  }

  /** The work ends with each pool's two nodes on its target, and touches only those that were not. */
  async takes(pools: string[], which: "release" | "previous", work: () => Promise<unknown>) {
    const before = await this.nodes(pools);
    const isThere = ({ pool, revision }: (typeof before)[number]) =>
      revision === this.target(pool, which).revision;
    const there = before.filter(isThere).map(({ name }) => name);
    const podsThere = async () =>
      (await workloadPods(this.sandbox)).filter(({ spec }) => there.includes(spec.nodeName!));
    // The lone replica's twin may be either of the two.
    const settled = (await podsThere()).filter(({ metadata }) => metadata.labels!.app !== "lone");

    const verdict = await refereed(this.sandbox, work);

    for (const pool of pools) {
      const { revision, kubelet, inPlace } = this.target(pool, which);
      const after = await this.nodes([pool]);
      assert.deepEqual(
        after.map((node) => [node.pool, node.revision, node.kubelet]),
        Array(2).fill([pool, revision, kubelet]),
      );
      const kept = before.filter((node) => node.pool === pool && (inPlace || isThere(node))).map(nameOf);
      assert.deepEqual(lost(kept, after.map(nameOf)), [], `pool ${pool} lost a node that it should keep`);
      assert.equal(verdict.pools[pool]!.nodesAdded, 2 - kept.length, `nodes added to pool ${pool}`);
    }
    const names = (pods: typeof settled) => pods.map(({ metadata }) => metadata.name);
    assert.deepEqual(lost(names(settled), names(await podsThere())), [], "a finished node was drained");
    assert.deepEqual(await this.marksLeft(pools), []);
  }

  /** The referee excuses the marks that were there when it started, and those are the recorded ones. */
  private async marksLeft(pools: string[]) {
    const names = (await this.nodes(pools)).map(nameOf);
    const nodes = (await this.sandbox.nodes()).filter(({ metadata }) => names.includes(metadata.name));
    const pods = await this.sandbox.api.list<{ metadata: Named & { deletionTimestamp?: string } }>(
      `/api/v1/namespaces/${NAMESPACE}/pods`,
    );
    return [
      ...marksOn(nodes, await this.sandbox.api.list("/apis/apps/v1/deployments")),
      ...pods.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name),
    ];
  }
}

interface Named {
  name: string;
}

const nameOf = ({ name }: Named) => name;

/** Nodes are listed by name, and have other names in each sandbox. */
function byName(status: unknown) {
  const { pools, ...rest } = status as { pools: { nodes: Named[] }[] };
  const keyed = (nodes: Named[]) => Object.fromEntries(nodes.map((node) => [node.name, node]));
  return { ...rest, pools: pools.map((pool) => ({ ...pool, nodes: keyed(pool.nodes) })) };
}

/** Call it inside `describe`. */
export function useSnapshot(release: string, state: State | "halfway") {
  const restored = new Restored(useSandbox());
  before("restore the snapshot", async () => {
    const { sandbox, listener } = restored;
    await listener.start();
    Object.assign(restored, await restoreSnapshot(sandbox, listener, readFixture(release, state)));
  });
  after(() => restored.listener.stop());
  return restored;
}
