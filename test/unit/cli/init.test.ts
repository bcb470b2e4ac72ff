import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parse } from "yaml";
import { CLOUDS } from "../../../cli/init";
import { initProject } from "../../../cli/init-project";
import { packageRoot } from "../../../sandbox/toolchain";
import { readConfig } from "../../../stacks/config";
import { runCli } from "../../support/cli";

describe("noderoll init", () => {
  let dir: string;
  beforeEach(() => (dir = fs.mkdtempSync(path.join(os.tmpdir(), "noderoll-init-"))));
  afterEach(() => fs.rmSync(dir, { recursive: true }));
  const read = (file: string) => parse(fs.readFileSync(path.join(dir, file), "utf8"));

  const wanted = {
    sandbox: [],
    aws: ["@pulumi/aws", "@aws-sdk/client-ec2"],
    eks: ["@pulumi/aws", "@aws-sdk/client-ec2", "@aws-sdk/client-eks"],
    gcp: ["@pulumi/gcp", "google-auth-library"],
    gke: ["google-auth-library"],
  };
  for (const cloud of CLOUDS) {
    it(`writes a valid stack for ${cloud}, with that cloud's packages and no other's`, () => {
      initProject(cloud, dir);
      const entries = Object.entries(read("Pulumi.dev.yaml").config);
      const config = Object.fromEntries(
        entries.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
      );
      assert.equal(config["noderoll:cloud"], cloud);
      assert.ok(readConfig(config).pools.length > 0);
      const { dependencies } = read("package.json");
      assert.deepEqual(
        [...new Set(Object.values(wanted).flat())].filter((name) => dependencies[name]),
        wanted[cloud],
      );
      assert.ok(dependencies["@pulumi/pulumi"]);
      assert.equal(dependencies.noderoll, `file:${packageRoot()}`);
    });
  }

  it("adds to a package.json, and keeps the versions that it names", () => {
    const own = {
      name: "infra",
      type: "module",
      dependencies: { noderoll: "github:me/noderoll" },
      devDependencies: { "@pulumi/gcp": "10.2.0" },
    };
    fs.writeFileSync(path.join(dir, "package.json"), JSON.stringify(own));
    initProject("gcp", dir);
    const { dependencies, ...rest } = read("package.json");
    assert.deepEqual({ ...rest, dependencies: { noderoll: dependencies.noderoll } }, own);
    assert.deepEqual(Object.keys(dependencies), ["noderoll", "@pulumi/pulumi", "google-auth-library"]);
  });

  it("writes nothing into another Pulumi project, or with a source that is not there", () => {
    assert.throws(() => initProject("gcp", dir, "./no-such.tgz"), /there is no noderoll at/);
    fs.writeFileSync(path.join(dir, "Pulumi.yaml"), "name: mine");
    assert.throws(() => initProject("gcp", dir), /already has Pulumi.yaml/);
    assert.deepEqual([fs.readdirSync(dir), read("Pulumi.yaml")], [["Pulumi.yaml"], { name: "mine" }]);
  });

  it("refuses a tarball that is not there, and writes nothing", () => {
    const target = path.join(os.tmpdir(), `noderoll-unwritten-${process.pid}`);
    assert.throws(() => initProject("sandbox", target, "missing-0.1.0.tgz"), /no noderoll at .*check --from/);
    assert.ok(!fs.existsSync(target));
  });

  it("names a tarball inside the project by a relative path, so that a checkout elsewhere installs", () => {
    fs.mkdirSync(path.join(dir, "vendor"));
    fs.writeFileSync(path.join(dir, "vendor/noderoll.tgz"), "");
    initProject("sandbox", dir, path.join(dir, "vendor/noderoll.tgz"));
    assert.equal(read("package.json").dependencies.noderoll, "file:vendor/noderoll.tgz");
  });

  it("makes the folder, resolves --from against where it was run, and says what comes next", async () => {
    fs.writeFileSync(path.join(dir, "noderoll.tgz"), "");
    const { code, stdout } = await runCli(["init", "sandbox", "my nodes", "--from", "noderoll.tgz"], {
      cwd: dir,
    });
    assert.equal(code, 0);
    assert.match(stdout, /cd 'my nodes'\n {2}npm install\n/);
    assert.equal(read("my nodes/Pulumi.yaml").name, "my-nodes");
    assert.equal(
      read("my nodes/package.json").dependencies.noderoll,
      `file:${fs.realpathSync(dir)}/noderoll.tgz`,
    );
  });
});
