import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { referenceFiles } from "../../../scripts/reference";
import { outlineConfig } from "../../../scripts/reference/config";
import { readConfig } from "../../../stacks/config";
import { ROOT } from "../../support/root";
import { asPulumiPasses } from "./written";

describe("the config reference", () => {
  it("is current, and so are the JSON Schema and the lists of finding codes, commands and JSON fields", async () => {
    for (const [file, content] of await referenceFiles()) {
      assert.ok(readFileSync(file, "utf8") === content, `${file} is out of date: run \`npm run docs\``);
    }
  });

  it("explains every key", () => {
    const { stack, pool, rollout, clouds } = outlineConfig();
    const all = [stack, pool, rollout, ...clouds.flatMap((cloud) => [cloud.stack, cloud.pool])];
    const unexplained = all.flatMap(Object.entries).filter(([, outline]) => !outline.description);
    assert.deepEqual(
      unexplained.map(([key]) => key),
      [],
    );
  });

  it("opens with an example that is valid", () => {
    const page = readFileSync(join(ROOT, "docs", "configuration.md"), "utf8");
    const { config } = parse(/```yaml\n(.*?)```/s.exec(page)![1]);
    assert.equal(readConfig(asPulumiPasses(config)).pools.length, 2);
  });
});
