import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { withCluster } from "../../../providers/connections";
import { follow } from "../../../providers/followed";
import { readConfig } from "../../../stacks/config";
import { cycleInProject } from "../../../stacks/follows";
import { useClusterRefs } from "../../support/kubeconfigs";
import { MockServer } from "../kubernetes/mock-server";
import { asPulumiPasses, problemsOf, settingsOf } from "./written";

describe("noderoll:follows", () => {
  const { dir, east, eastAgain, west, lost } = useClusterRefs();
  const cwd = process.cwd();
  const writeStack = (name: string, cluster: object, ...followed: object[]) => {
    const config = {
      "noderoll:cluster": cluster,
      "noderoll:follows": followed.map((cluster) => ({ cluster })),
    };
    writeFileSync(join(dir, `Pulumi.${name}.yaml`), stringify({ config }));
  };
  before(() => (writeFileSync(join(dir, "Pulumi.yaml"), "name: fleet\n"), process.chdir(dir)));
  after(() => process.chdir(cwd));

  it("reaches every pool, unless it has a list of its own", () => {
    const follows = { cluster: east, bake: "1d" };
    assert.deepEqual(settingsOf({}, { follows }).follows, [{ cluster: east, bakeMs: 86_400_000 }]);
    assert.equal("follows" in settingsOf({ follows: [] }, { follows }), false);
    assert.deepEqual(settingsOf({ skipFollowsFor: "v1.34.4, ami-1" }, { follows }).skipFollowsFor, [
      "1.34.4",
      "ami-1",
    ]);
  });

  it("names each mistake once", () => {
    const problems = problemsOf({ follows: [{ cluster: {}, bake: 24 }] });
    assert.equal(problems.length, 2);
    assert.match(problems.join("\n"), /follows\[0\].cluster.*must name its cluster[^]*bake.*needs a unit/);
    assert.match(problemsOf({ follows: [], rollout: { follows: [] } })[0], /also set under rollout/);
  });

  it("refuses a cycle, however each stack names the cluster", () => {
    const read = (cluster: object, followed: object) => () =>
      readConfig(asPulumiPasses({ cloud: "sandbox", cluster, follows: [{ cluster: followed }], pools: [] }), {
        cycle: (cluster, follows) => cycleInProject({ stack: "prod", cluster, follows }),
      });
    writeStack("staging", west, eastAgain);
    assert.throws(read(east, eastAgain), /makes a cycle.*: stack prod follows prod$/);
    assert.throws(read(east, west), /stack prod follows staging, which follows prod$/);
    writeStack("staging", west);
    read(east, west)();
  });

  it("also reads the rings before the last, for their holds", async () => {
    const dev = { kubeconfig: join(dir, "dev") };
    writeStack("staging", lost, dev);
    const { read } = await follow(east, { follows: [{ cluster: lost, bakeMs: 5 }] });
    assert.deepEqual(
      read().map(({ name, bakeMs }) => [name, bakeMs]),
      [
        ["lost", 5],
        [dev.kubeconfig, undefined],
      ],
    );
  });

  it("still reads a cluster after a rollout of the same program has ended there", async () => {
    const server = new MockServer();
    await server.start();
    try {
      const cluster = { kubeconfig: server.writeKubeconfig() };
      const { read } = await follow(east, { follows: [{ cluster, bakeMs: 0 }] });
      await withCluster(cluster, async () => undefined, { close: true });
      assert.equal(typeof read()[0].state, "object");
    } finally {
      await server.stop();
    }
  });
});
