import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { readConfig } from "../../../stacks/config";

const ROOT = join(__dirname, "../../..");
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

describe("the AWS docs", () => {
  it("list the permission for every call that the driver makes", () => {
    const files = readdirSync(join(ROOT, "drivers"), { recursive: true, encoding: "utf8" }).filter(
      (file) => file.endsWith(".ts") && !file.startsWith("eks/"),
    );
    const actions = files.flatMap(
      (file) =>
        read(`drivers/${file}`).match(
          /(?<=")(autoscaling|cloudwatch|ec2|elasticloadbalancing|iam|ssm):[A-Z]\w+/g,
        ) ?? [],
    );
    assert.ok(actions.includes("autoscaling:TerminateInstanceInAutoScalingGroup"));
    assert.deepEqual(
      actions.filter((action) => !read("examples/iam/aws.json").includes(`"${action}"`)),
      [],
    );
  });

  it("give an example that is a valid config", () => {
    const entries = Object.entries(parse(read("examples/Pulumi.aws.yaml")).config);
    const config = entries.map(([key, value]) => [
      key,
      typeof value === "string" ? value : JSON.stringify(value),
    ]);
    assert.equal(readConfig(Object.fromEntries(config)).pools.length, 2);
  });
});
