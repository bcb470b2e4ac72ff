import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../support/root";
import { readerOf } from "../checks/support";
import { ownPool, useEks } from "./driver-scene";

describe("the EKS driver's use of AWS", () => {
  const scene = useEks();

  it("is all in the example policy, and never updates a node group", () => {
    const folder = join(ROOT, "drivers/eks");
    const actions = readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith(".ts"))
      .flatMap(
        (file) => readFileSync(join(folder, file), "utf8").match(/(?<=")[a-z2]+:[A-Z]\w+(?=")/g) ?? [],
      );
    const policy = readFileSync(join(ROOT, "examples/iam/eks.json"), "utf8");
    assert.ok(actions.includes("eks:CreateNodegroup"));
    assert.deepEqual(
      actions.filter((action) => !policy.includes(`"${action}"`) || action.startsWith("eks:UpdateNodegroup")),
      [],
    );
  });

  it("lends a CloudWatch check the pool's region and account", async () => {
    const { judged } = readerOf({ cloud: { ...ownPool().cloud, account: "333333333333" } });
    assert.match(
      await judged({ cloudwatch: { alarms: ["errors"] } }),
      /the stack's provider uses 333333333333/,
    );
    assert.equal(scene.aws.callsOf("DescribeAlarms").length, 0);
  });

  it("needs a client that `cloud: aws` does without, and says so where it is missing", function () {
    this.timeout(60_000);
    const script = `
      const Module = require("node:module");
      const resolve = Module._resolveFilename;
      Module._resolveFilename = (name, ...rest) => resolve(name.replace("client-eks", "$&/gone"), ...rest);
      require("./drivers/aws").openCloud({ kind: "aws", region: "eu-west-1" });
      try { require("./drivers/eks").openCloud({ kind: "eks" }) } catch (error) { console.log(String(error)) }`;
    const output = execFileSync(process.execPath, ["--require", "tsx/cjs", "-e", script], {
      cwd: ROOT,
      encoding: "utf8",
    });
    assert.match(output, /^UserError: a cluster on EKS needs .* npm install .*client-eks\n$/);
  });
});
