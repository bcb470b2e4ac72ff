import assert from "node:assert/strict";
import { releases } from "../support/compatibility/fixtures";
import { useSnapshot } from "../support/compatibility/restored";
import { kubeletsOf, machinesOf, refereed } from "../support/pool-scenes";

for (const release of releases()) {
  describe(`what release ${release} left behind`, function () {
    this.timeout(600_000);
    this.bail(true);
    const restored = useSnapshot(release, "halfway");
    const { sandbox } = restored;

    before(() => sandbox.untilReady("web", 3));

    it("costs a settled pool no node, and a half-finished rollout only those that were still old", async () => {
      const nodes = await sandbox.nodes();
      const old = nodes
        .filter(({ metadata }) => metadata.labels?.["noderoll/pool"] === "halfway")
        .filter(({ status }) => status?.nodeInfo?.kubeletVersion === "v1.33.4");
      assert.ok(
        old.length === 2 && old.some(({ spec }) => spec.unschedulable),
        "the rollout was not in mid-drain",
      );

      await refereed(sandbox, () => restored.stack.up());
      const machines = await machinesOf(sandbox);
      assert.deepEqual(
        nodes.filter(({ metadata }) => !machines.includes(metadata.name)),
        old,
      );
      assert.deepEqual(await kubeletsOf(sandbox, "halfway"), Array(3).fill("1.34.3"));
      assert.equal(machines.length, 5);
      await restored.stack.up(["--expect-no-changes"]);
    });

    it("is still guarded, by the stubs and claims of that release", async () => {
      await refereed(sandbox, () =>
        restored.stack.fail(["destroy", "--yes", "--skip-preview"], /NODEROLL_ABANDON=halfway/),
      );
    });
  });
}
