// What is kept from pass to pass is never out of date, through the soak's random stacks and faults.
import assert from "node:assert/strict";
import { actionKey } from "../../engine/domain/actions";
import { machineKey } from "../../engine/domain/cloud";
import { Memo } from "../../engine/domain/memo";
import type { Snapshot } from "../../engine/domain/snapshot";
import { plan } from "../../engine/rollout/plan";
import type { Plan, Planner } from "../../engine/rollout/plan";
import { playSeed } from "./support/soak/play";

const SEEDS = 25;

function essenceOf({ actions, waits, status, wakeAt, inventory }: Plan): string {
  const machines = inventory.machines
    .toArray()
    .map((it) => [it.key, it.phase, it.health, it.disposition, it.serving]);
  const calls = actions.map((it) => [actionKey(it), "change" in it ? it.change : it.kind === "grow" && it]);
  return JSON.stringify([calls, waits, status, wakeAt, machines], undefined, 1);
}

function assertUpToDate({ cluster, sets, machines, otherNodes }: Snapshot): void {
  const listed = sets.flatMap(({ groups }) => groups.flatMap(({ instances }) => instances));
  assert.deepEqual(
    new Map(machines.toArray().map(({ key, instance }) => [key, instance.state])),
    new Map(listed.map((instance) => [machineKey(instance), instance.state])),
  );
  const own = machines.toArray().flatMap(({ node }) => node ?? []);
  for (const node of [...own, ...otherNodes]) assert.equal(node, cluster.nodes.get(node.name));
  for (const { node } of machines) assert.equal(otherNodes.get(node?.name ?? ""), undefined);
  const unseen = [...cluster.nodes.values()].filter(
    (node) => !own.includes(node) && !otherNodes.get(node.name),
  );
  // A machine that joins just as it is being terminated is taken to have no Node.
  for (const { providerId } of unseen) assert.ok(listed.some(({ id }) => providerId?.endsWith(id)));
}

describe("the caches, in random stacks", () => {
  it(`give each pass what a fresh look gives (seeds 1 to ${SEEDS})`, async () => {
    let passes = 0;
    const planner: Planner = (spec, snapshot, status) => {
      passes++;
      assertUpToDate(snapshot);
      const cluster = Object.create(snapshot.cluster, { memo: { value: new Memo() } });
      const result = plan(spec, snapshot, status);
      assert.equal(essenceOf(result), essenceOf(plan(spec, { ...snapshot, cluster }, status)));
      return result;
    };
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { failure } = await playSeed(seed, { planner });
      if (failure) throw new Error(`seed ${seed}`, { cause: failure.error });
    }
    assert.ok(passes > 1000);
  });
});
