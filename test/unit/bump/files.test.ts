import assert from "node:assert/strict";
import { chmodSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { reportMarkdown } from "../../../cli/bump/print";
import { runCli } from "../../support/cli";
import { useScratch } from "./support";

const [OLD, NEW] = ["node-2026-06", "node-2026-12"];
const now = Date.parse("2026-12-20");
const FILE = "Pulumi.dev.yaml";

/** `«a|b»` is `a` before the bump and `b` after it, and `%` is the image. */
function sides(text: string): [string, string] {
  const side = (index: number, image: string) =>
    text.replace(/«([^|]*)\|([^»]*)»/g, (_, ...parts) => parts[index]).replaceAll("%", image);
  return [side(0, OLD), side(1, NEW)];
}

const HEAD = "config:\n  noderoll:cloud: sandbox\n";
const SHARED = `${HEAD}  noderoll:version:\n    kubelet: 1.34.3\n    image: %\n`;
const KEPT = SHARED.replace("%", OLD);
const POOLS = "  noderoll:pools:\n    - name: web\n";
const HELD = "    - name: db\n      rollout: { hold: yes }\n";
const PLAIN = `# Was ${OLD}.\nencryptionsalt: v1:abc=\n\n${SHARED.replace("%", "%   # weekly")}\n${POOLS}      size: 02\n`;

const EDITED: Record<string, string> = {
  "comments, blank lines and odd spacing": PLAIN,
  "a BOM, CRLF and no final newline": `\ufeff${PLAIN.trimEnd().replaceAll("\n", "\r\n")}`,
  "document markers, and text outside ASCII": `---\n# größe 😀\n${SHARED}${POOLS}...\n`,
  "single quotes": SHARED.replace("%", "'%'") + POOLS,
  "double quotes and a tag": SHARED.replace("%", '!!str "%"') + POOLS,
  "a folded scalar": SHARED.replace("%", ">- # no\n      %") + POOLS,
  "flow style": `config: {noderoll:cloud: sandbox, "noderoll:version": {image: %,kubelet: 1.34.3}, noderoll:pools: [{name: web}]}`,
  "JSON in a string": `${HEAD}  noderoll:version: '{"kubelet":"1.34.3",\n    "image":"%"}'\n  noderoll:pools: '[{"name":"web"}]'\n`,
  "JSON in double quotes": `${HEAD}  noderoll:version: "{\\n\\"kubelet\\": \\"1.34.3\\",\\n\\"image\\": \\"%\\"}"\n${POOLS}`,
  "JSON in a block": `${HEAD}  noderoll:version: |\n    {"kubelet": "1.34.3",\n     "image": "%"}\n${POOLS}`,
  "an anchor outside the config": `x-version: &v { kubelet: 1.34.3, image: % }\n${HEAD}  noderoll:version: *v\n${POOLS}`,
  "an anchor under another program's key": `${HEAD}  app:image: &i %\n  noderoll:version: { kubelet: 1.34.3, image: *i }\n${POOLS}`,
  "a pool that merges another": `${HEAD}  noderoll:pools:\n    - &web\n      name: web\n      version: { kubelet: 1.34.3, image: % }\n    - <<: *web\n      name: api\n`,
  "a pool's own image": `${SHARED}${POOLS}    - name: gpu\n      version:\n        image: gpu-«2026-01|2026-12»\n`,
  "a shared image that no pool uses": `${KEPT}${POOLS}      version: { image: % }\n`,
  "members with no value": `${SHARED}    runtime:\n    kubeProxy: ~\n${POOLS}      version:\n`,
  "one pool that is not in a list": `${SHARED}  noderoll:pools:\n    name: web\n`,
  "a held pool beside another": `${KEPT}  noderoll:pools:\n    - name: web # front«|\n      version:\n        image: %»\n${HELD}`,
  "a held pool beside two others": `${SHARED}${POOLS}    - name: api\n    - name: db«|\n      version:\n        image: ${OLD}»\n      rollout: { hold: true }\n`,
  "a new member under CRLF, at the very end":
    `${KEPT}  noderoll:pools:\n${HELD}    - name: web\n      version:\n        kubelet: 1.34.1«|\n        image: %»`.replaceAll(
      "\n",
      "\r\n",
    ),
  "a new version in flow style": `${KEPT}  noderoll:pools:\n    - {name: web«|, version: { image: "%" }», size: 1}\n${HELD}`,
  "a new version in JSON": `${KEPT}  noderoll:pools: "[{\\"name\\":\\"web\\"«|, \\"version\\": { \\"image\\": \\"%\\" }»},{\\"name\\":\\"db\\",\\"rollout\\":{\\"hold\\":true}}]"\n`,
  "a version that was empty": `${KEPT}${POOLS}      version:«| { image: "%" }»\n${HELD}`,
  "an alias of a held pool's version": `${HEAD}  noderoll:pools:\n${HELD}      version: &v { kubelet: 1.34.3, image: ${OLD} }\n    - name: web\n      version: «*v|{ kubelet: "1.34.3", image: "%" }»\n`,
  "a merge of a held pool": `${HEAD}  noderoll:pools:\n    - &db { name: db, rollout: { hold: true }, version: { kubelet: 1.34.3, image: ${OLD} } }\n    - <<: *db«|\n      version:\n        kubelet: 1.34.3\n        image: %»\n      name: web\n      rollout: {}\n`,
  "the stack's hold, which one pool lifts": `${KEPT}  noderoll:rollout: { hold: true }\n  noderoll:pools:\n    - name: db\n    - { name: web«|, version: { image: "%" }», rollout: { hold: false } }\n`,
};

const REFUSED: Record<string, [string | Buffer, RegExp]> = {
  "an image that a label shares": [
    `${KEPT.replace(OLD, `&i ${OLD}`)}${POOLS}      labels: { os: *i }\n`,
    /would change noderoll:pools too/,
  ],
  "an image that another program shares": [
    `${KEPT.replace(OLD, `&i ${OLD}`)}${POOLS}  app:bastion: *i\n`,
    /would change app:bastion too/,
  ],
  "a pool that a held one merges": [
    `${KEPT}  noderoll:pools:\n    - &web { name: web }\n    - { <<: *web, name: db, rollout: { hold: true } }\n`,
    /pool db with the wrong version/,
  ],
  "a secret image": [KEPT.replace(OLD, "{ secure: v1:abc }") + POOLS, /version.image is a Pulumi secret/],
  "secret pools": [`${KEPT}  noderoll:pools: { secure: v1:abc }\n`, /noderoll:pools is a Pulumi secret/],
  "a hold that is no flag": [`${KEPT}${POOLS}      rollout: { hold: soon }\n`, /rollout.hold is not valid/],
  "two pools of one name": [`${KEPT}${POOLS}    - name: web\n`, /pools\[1\] needs a name of its own/],
  "a key that is there twice": [`${KEPT}    image: ${OLD}\n${POOLS}`, /is not valid YAML/],
  "a version from an environment": [`environment: [base]\n${HEAD}${POOLS}`, /no version.kubelet/],
  "lines that end in CR": [`# Ours\n${KEPT}${POOLS}`.replaceAll("\n", "\r"), /save it with LF or CRLF/],
  "Latin-1": [Buffer.from(`# größe\n${KEPT}${POOLS}`, "latin1"), /is not UTF-8/],
};

describe("bump: stack files", () => {
  const project = useScratch();
  const [before, after] = sides(SHARED + POOLS);

  for (const [name, text] of Object.entries(EDITED)) {
    it(`changes only the version, with ${name}`, async () => {
      const [was, is] = sides(text);
      project.write(FILE, was);
      assert.equal((await project.bump({ now })).stacks[0].error, undefined);
      assert.equal(project.read(FILE), is);
      assert.equal((await project.bump({ now })).changed, false);
    });
  }

  for (const [name, [text, message]] of Object.entries(REFUSED)) {
    it(`refuses ${name}, and still bumps the next stack`, async () => {
      project.write(FILE, text);
      project.write("Pulumi.prod.yml", before);
      const { stacks, files } = await project.bump({ now });
      assert.match(stacks[0].error ?? "", message);
      assert.deepEqual(files, ["Pulumi.prod.yml"]);
      assert.deepEqual([project.read(FILE), project.read("Pulumi.prod.yml")], [text.toString(), after]);
    });
  }

  it("names a file that cannot be opened, and still bumps the next stack", async () => {
    symlinkSync("nowhere", join(project.dir, FILE));
    project.write("Pulumi.prod.yaml", before);
    const { stacks, files } = await project.bump({ now });
    assert.match(stacks[0].error ?? "", /Pulumi.dev.yaml cannot be read: ENOENT/);
    assert.deepEqual(files, ["Pulumi.prod.yaml"]);
  });

  it("writes nothing in a dry run", async () => {
    project.write(FILE, before);
    const { changed, files } = await project.bump({ now, dryRun: true });
    assert.deepEqual([changed, files, project.read(FILE)], [true, [FILE], before]);
  });

  it("follows stackConfigDir and a link, and keeps the file's mode", async () => {
    project.write("Pulumi.yaml", "name: noderoll\nstackConfigDir: stacks\n");
    project.write("stacks/real.yaml", before.replaceAll("noderoll:", ""));
    chmodSync(join(project.dir, "stacks/real.yaml"), 0o640);
    symlinkSync("real.yaml", join(project.dir, "stacks", FILE));
    await project.bump({ now, stacks: ["acme/noderoll/dev"] });
    assert.equal(project.read("stacks/real.yaml"), after.replaceAll("noderoll:", ""));
    assert.ok(lstatSync(join(project.dir, "stacks", FILE)).isSymbolicLink());
    assert.equal(statSync(join(project.dir, "stacks/real.yaml")).mode & 0o777, 0o640);
    assert.deepEqual(readdirSync(join(project.dir, "stacks")).sort(), [FILE, "real.yaml"]);
  });

  it("keeps what somebody saves while it asks the cloud", async () => {
    project.write(FILE, before);
    const bumping = project.bump({ now });
    project.write(FILE, `${before}# mine\n`);
    assert.match((await bumping).stacks[0].error ?? "", /changed since it was read/);
    assert.equal(project.read(FILE), `${before}# mine\n`);
  });

  describe("with the version in the project's config", () => {
    const [was, is] = sides(
      `name: nodes\n${HEAD}  noderoll:version:\n    value: { kubelet: 1.34.3, image: % }\n`,
    );
    beforeEach(() => {
      project.write("Pulumi.yaml", was);
      for (const stack of ["dev", "prod"]) project.write(`Pulumi.${stack}.yaml`, `config:\n${POOLS}`);
    });

    it("changes it there when every stack agrees", async () => {
      assert.deepEqual((await project.bump({ now })).files, ["Pulumi.yaml"]);
      assert.equal(project.read("Pulumi.yaml"), is);
    });

    it("leaves it to a stack that is not bumped", async () => {
      assert.deepEqual((await project.bump({ now, stacks: ["dev"] })).files, [FILE]);
      assert.equal(project.read(FILE), `config:\n${POOLS}      version:\n        image: ${NEW}\n`);
    });

    it("leaves it to a stack that cannot be read", async () => {
      project.write("Pulumi.prod.yaml", "config: [");
      assert.deepEqual((await project.bump({ now })).files, [FILE]);
    });

    it("refuses one stack whose pools are there too", async () => {
      project.write("Pulumi.yaml", `${was}  noderoll:pools:\n    value: [{ name: web }]\n`);
      for (const stack of ["dev", "prod"]) project.write(`Pulumi.${stack}.yaml`, "");
      assert.match((await project.one({ now, stacks: ["dev"] })).said, /bump all stacks at once/);
      assert.deepEqual((await project.bump({ now })).files, ["Pulumi.yaml"]);
    });
  });

  it("keeps a cluster's words from becoming markup", async () => {
    project.stack("dev", { cloud: "sandbox", version: { kubelet: "1.34.3", image: OLD } });
    project.hold("dev", { image: NEW }, NEW, { hold: { revision: "bad", reason: "@team <b>\n# x", at: 1 } });
    const body = reportMarkdown(await project.bump({ now }));
    assert.match(
      body,
      /\| `dev\/web` \| `node-2026-11` \| 2026-11-01 \| image `node-2026-06` → `node-2026-11` \|/,
    );
    assert.match(body, /@&#8203;team \\<b\\> \\# x$/);
  });

  it("prints its report and exits 1 if a stack fails, and 0 otherwise", async function () {
    this.timeout(60_000);
    const run = (...args: string[]) => runCli(["bump", ...args], { cwd: project.dir, env: {} });
    project.write(FILE, before.replace(OLD, "node-2020-01"));
    project.write("Pulumi.broken.yaml", "config: [");
    project.write("Pulumi.other.yaml", "config: {}");
    const all = await run("--all", "--format", "markdown");
    assert.equal(all.code, 1);
    assert.match(all.stdout, /^## Node images\n\nBumped 1 pool in 1 stack\. 1 stack failed\./);
    assert.match(all.stderr, /^error: stack broken: Pulumi.broken.yaml is not valid YAML/);
    const again = await run("--stack", "dev", "--json", "--min-age", "30d");
    const { format, changed, stacks } = JSON.parse(again.stdout);
    assert.deepEqual([again.code, format, changed, stacks[0].holdsChecked], [0, 1, false, false]);
  });
});
