import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ownerOf } from "../../engine/domain/pool-id";
import { isPartialRun } from "../../providers/command-line";
import { Declared } from "../../providers/declared";
import { departureFromReview, unreviewedRemoval } from "../../providers/gate/review";
import { idOf } from "../../providers/identity";
import { isAbandoned } from "../../providers/removal";
import { useClusterRefs } from "../support/kubeconfigs";
import { samplePlan } from "./cli/samples";

describe("pools of one name in two clusters", () => {
  const { dir, east, eastAgain, west, lost } = useClusterRefs();
  afterEach(() => {
    for (const name of ["REVIEWED_PLAN", "ABANDON"]) Reflect.deleteProperty(process.env, `NODEROLL_${name}`);
  });

  it("are declared apart, however a cluster is written", () => {
    const declared = new Declared();
    declared.addPool(idOf(east, "web"), undefined);
    const asked = [idOf(eastAgain, "web"), idOf(lost, "web"), idOf(west, "web"), idOf(east, "db")];
    assert.deepEqual(
      asked.map((pool) => declared.hasPool(pool)),
      [true, true, false, false],
    );
  });

  it("are not removed on each other's review", async () => {
    const file = (process.env.NODEROLL_REVIEWED_PLAN = join(dir, "reviewed.json"));
    const pools = [samplePlan({ pool: "web", cluster: "east" })];
    writeFileSync(file, JSON.stringify({ format: 1, pools, removedPools: ["web"] }));
    assert.equal(await unreviewedRemoval({ name: "web", cluster: "west" }), undefined);
    assert.match((await unreviewedRemoval({ name: "web", cluster: "east" }))!, /does not show/);
  });

  it("do not pass by each other's review", async () => {
    const planOf = (cluster: string, revision: string) => ({ ...samplePlan({ to: { revision } }), cluster });
    const file = (process.env.NODEROLL_REVIEWED_PLAN = join(dir, "reviewed.json"));
    writeFileSync(file, JSON.stringify({ format: 1, pools: [planOf("east", "new"), planOf("west", "old")] }));
    assert.equal(await departureFromReview(planOf("east", "new")), undefined);
    assert.match((await departureFromReview(planOf("west", "new")))!, /does not show/);
  });

  it("pass by a review that showed their revision as waiting", async () => {
    const file = (process.env.NODEROLL_REVIEWED_PLAN = join(dir, "reviewed.json"));
    const waiting = samplePlan({
      verdict: "held",
      to: { revision: "new" },
      waiting: { revision: "new", reason: "" },
    });
    writeFileSync(file, JSON.stringify({ format: 1, pools: [waiting] }));
    assert.equal(await departureFromReview(samplePlan({ to: { revision: "new" } })), undefined);
    assert.match((await departureFromReview(samplePlan({ to: { revision: "newer" } })))!, /does not show/);
  });

  it("can be abandoned apart", () => {
    process.env.NODEROLL_ABANDON = "web@east";
    assert.deepEqual([isAbandoned("web", east), isAbandoned("web", west)], [true, false]);
  });
});

describe("the groups that a run removes", () => {
  const stack = { project: "nodes", stack: "prod" };
  const claim = (groupId: string, of = stack) =>
    ({ format: 1, groupId, pool: "web", owner: ownerOf(of, "web"), token: "t" }) as const;
  const foreign = claim("theirs", { ...stack, stack: "other" });

  it("are those of the stack that its program no longer declares", () => {
    const declared = new Declared();
    declared.addPool({ name: "web" }, stack);
    declared.addGroup("kept");
    assert.deepEqual(
      [claim("kept"), claim("dropped"), foreign].map((it) => declared.drops(it, undefined)),
      [false, true, false],
    );
  });

  it("are all of the stack's in a destroy", () => {
    assert.deepEqual(
      [claim("any"), foreign].map((it) => new Declared().drops(it, stack)),
      [true, false],
    );
  });

  it("are not known in a run that covers part of the stack", () => {
    const partial = [
      "--target urn",
      "--target=urn",
      "-t urn",
      "-yt urn",
      "--target-replace urn",
      "--exclude-protected",
    ];
    const whole = ["--yes", "-s test", "-stest", "--replace urn", "--non-interactive --stack my-target"];
    const judge = (flags: string) => isPartialRun(`pulumi destroy ${flags}`);
    assert.deepEqual([...partial, ...whole].filter(judge), partial);
  });
});
