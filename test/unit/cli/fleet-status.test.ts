import assert from "node:assert/strict";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ownerOf } from "../../../engine/domain/pool-id";
import { DEFAULT_SETTINGS, HOUR } from "../../../engine/domain/settings";
import { createProject, writeStackConfig } from "../../../sandbox/project";
import { runCli } from "../../support/cli";
import { useClusterRefs } from "../../support/kubeconfigs";
import { MockServer, reply } from "../kubernetes/mock-server";
import { OLD, times } from "./samples";

describe("a fleet", () => {
  const { dir } = useClusterRefs();

  it("shows its status without Pulumi, and a cluster that hangs or refuses spoils only its own row", async function () {
    this.timeout(60_000);
    const servers = times(3, () => new MockServer());
    const [well, hanging, refusing] = servers;
    await Promise.all(servers.map((server) => server.start()));
    try {
      hanging.intercept = () => true;
      refusing.intercept = (_request, response) => reply(response, 403, { message: "forbidden" });
      const records = "/api/v1/namespaces/noderoll-system/configmaps";
      for (const [name, stack] of [
        ["web", "renamed"],
        ["leaving", "well"],
        ["theirs", "other"],
      ]) {
        const owner = ownerOf({ project: "noderoll", stack }, name);
        const spec = {
          name,
          owner,
          role: "worker",
          cloud: { kind: "aws" },
          size: { kind: "adopted" },
          groups: [],
          settings: DEFAULT_SETTINGS,
        };
        const release = {
          revision: "r1",
          tuple: OLD,
          templates: {},
          image: { name: "node-a", createdAt: Date.now() - 50 * HOUR },
        };
        const journal = JSON.stringify({ format: 1, spec, release, completed: "r1", ledgers: {} });
        well.put(records, { metadata: { name: `pool-${name}` }, data: { journal } });
      }
      well.intercept = ({ path }, response) => {
        const record = well.collection(records).get(path.slice(records.length + 1));
        return record && reply(response, 200, record);
      };
      const cwd = createProject(dir, "status");
      for (const [stack, server] of Object.entries({ well, hanging, refusing }))
        writeStackConfig(cwd, stack, {
          cluster: { kubeconfig: server.writeKubeconfig() },
          version: OLD,
          pools: [{ name: "web" }],
        });
      symlinkSync("nowhere", join(cwd, "Pulumi.lost.yaml"));
      const status = (...args: string[]) => runCli(["fleet", "status", ...args], { cwd, env: {} });

      const [all, metrics, one, outside] = await Promise.all([
        status("--timeout=3s"),
        status("--stack=well", "--stack=refusing", "--format=prometheus"),
        status("--stack=well", "--json"),
        runCli(["fleet", "up", "--stack=well"], { cwd: well.dir, env: {} }),
      ]);
      assert.deepEqual([all.code, metrics.code, one.code], [1, 1, 0], all.stderr + one.stdout);
      assert.match(all.stdout, /^1 +well +mock +web +0\/0 +1.33.4 +node-a +2d +idle$/m);
      assert.match(
        all.stdout,
        /hanging .* unknown +its cluster did not answer within 3s\n.*lost .* cannot read Pulumi.lost.yaml.*\n.*refusing .* unknown .*forbidden/,
      );
      assert.match(outside.stderr, /^error: there is no Pulumi.yaml in /);
      assert.match(metrics.stdout, /^noderoll_up{cluster="mock",stack="refusing"} 0$/m);
      assert.deepEqual(
        JSON.parse(one.stdout).stacks[0].pools.map(({ pool }: { pool: string }) => pool),
        ["web", "leaving"],
      );
    } finally {
      await Promise.all(servers.map((server) => server.stop()));
      rmSync(join(dir, "pulumi"), { recursive: true, force: true });
    }
  });
});
