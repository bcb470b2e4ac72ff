import assert from "node:assert/strict";
import { parse } from "yaml";
import { parseTyped } from "../../../drivers/project/stack-files";
import { readConfig } from "../../../stacks/config";
import { asPulumiPasses } from "./written";

const STACK = `
config:
  noderoll:cloud: sandbox
  noderoll:version: { kubelet: 1.34.3 }
`;

/** Pulumi reads YAML 1.1's numbers, and files a key with no prefix under the project. */
function readFile(text: string) {
  const entries = Object.entries(parse(text, { schema: "yaml-1.1" }).config);
  const config = entries.map(([key, value]) => [key.includes(":") ? key : `infra:${key}`, value]);
  return readConfig(asPulumiPasses(Object.fromEntries(config)), {
    project: "infra",
    file: parseTyped(text).value,
  });
}

const withPool = (keys: string) => `${STACK}  noderoll:pools: [{ name: workers, ${keys} }]\n`;

describe("what Pulumi drops or rewrites in a stack's file", () => {
  const mistakes: [string, string, RegExp][] = [
    ["an octal size", withPool("size: 010"), /size: YAML reads 010 as 8/],
    ["a label that loses its zero", withPool("size: 2, labels: { rack: 06 }"), /rack: YAML reads 06 as 6/],
    [
      "a key outside config",
      `${withPool("size: 2")}noderoll:rollout: { maxSurge: 2 }`,
      /noderoll:rollout: stands outside config/,
    ],
    [
      "a key with no prefix",
      `${withPool("size: 2")}  rollout: { maxSurge: 2 }`,
      /noderoll:rollout: is written without its prefix/,
    ],
    [
      "a misspelt prefix",
      `${withPool("size: 2")}  nodroll:rollout: { maxSurge: 2 }`,
      /noderoll:rollout: is misspelt as "nodroll:rollout"/,
    ],
    [
      "a dotted key",
      `${withPool("size: 2")}  noderoll:rollout.maxSurge: 2`,
      /belongs under rollout, a level for each dot/,
    ],
    ["a key of the tuple", `${withPool("size: 2")}  noderoll:image: node-1`, /image: belongs under version/],
  ];
  for (const [what, text, message] of mistakes)
    it(`refuses ${what}`, () => assert.throws(() => readFile(text), { name: "UserError", message }));

  it("accepts a number that means the same either way", () => {
    assert.equal(readFile(withPool("size: 06")).pools[0].args.size, 6);
  });

  it("leaves another package's key of the same name alone", () => {
    assert.equal(readFile(`${withPool("size: 2")}  kubernetes:cluster: prod`).pools.length, 1);
  });

  it("gives back an image that Pulumi took for a date", () => {
    const version = { kubelet: "1.34.3", image: "2026-12-01 00:00:00 +0000 UTC" };
    const config = asPulumiPasses({ cloud: "sandbox", version, pools: [{ name: "workers", size: 2 }] });
    assert.equal(readConfig(config).pools[0].args.version.image, "2026-12-01");
  });
});
