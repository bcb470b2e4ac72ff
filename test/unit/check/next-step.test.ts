import assert from "node:assert/strict";
import { parse } from "yaml";
import { nextSteps } from "../../../cli/check/adoption";
import { checkDocument } from "../../../cli/check/document";
import type { QuestionOptions } from "../../../cli/check/question";
import { checkMarkdown, checkText } from "../../../cli/check/text";
import { savedPlan } from "../../../cli/plan/forms";
import { MOST_BYTES } from "../../../cli/plan/markdown";
import { plain } from "../../../cli/terminal";
import { planCapture } from "../../../engine/capture/plan";
import { matches } from "../../../engine/domain/matching";
import type { Selector } from "../../../engine/domain/objects";
import { read } from "../config/written";
import { blocksOf } from "../docs/pages";
import type { NodeCase } from "../preflight/support";
import { ask, CONTROL_PLANE, eks } from "./clusters";

const kops = (name: string, providerId: string) => ({
  labels: { "kops.k8s.io/instancegroup": name },
  providerId,
});

async function stepsFor(nodes: NodeCase[], options: QuestionOptions = {}, context = "prod") {
  return nextSteps(await ask({ nodes }, options), context, options.groupBy);
}

async function documentOf(nodes: NodeCase[], context = "prod") {
  const inquiry = await ask({ nodes, apps: [{}] });
  return checkDocument(
    inquiry,
    await planCapture(inquiry.capture, inquiry.question),
    nextSteps(inquiry, context),
  );
}

/** What the config's pools would select, by the real reader of stack configs. */
async function selectedBy(nodes: NodeCase[], options: QuestionOptions = {}) {
  const { config } = (await stepsFor(nodes, options)).at(-1)!;
  const { capture } = await ask({ nodes });
  return read(parse(config!.text).config).pools.map(({ keys }) => {
    const selected = capture.tables.nodes.filter(({ labels }) =>
      matches(keys.nodeSelector as Selector, labels),
    );
    return `${keys.name} ${selected.map((it) => it.name)}`;
  });
}

describe("the next step after a check", () => {
  it("is the program in the manual, whose types the manual's test checks", async () => {
    const nodes = [
      kops("web", "aws:///us-east-1a/i-0a1"),
      kops("Batch_jobs", "gce://shop/europe-west1-b/batch-x7k2"),
    ];
    const steps = await stepsFor(nodes, { maxSurge: "2", set: ["waves=yes", "drainTimeout=1h"] });
    assert.deepEqual(
      steps.map((it) => it.config?.text).sort(),
      blocksOf("docs/check.md", "ts")
        .map((it) => it.trim())
        .sort(),
    );
  });

  it("rolls adopted pools in the order that was planned", async () => {
    const [step] = await stepsFor(["a", "b"].map((name) => kops(name, `aws:///us-east-1a/i-${name}`)));
    assert.match(
      step!.config!.text,
      /const pool1 = new NodeRollout\("a"[^]*NodeRollout\("b"[^]*after: \[pool1\]/,
    );
  });

  it("selects exactly each pool's nodes where they are in no cloud", async () => {
    const racks = [{ labels: { rack: "A_1" } }, { labels: { rack: "a.1" } }, {}, CONTROL_PLANE];
    assert.deepEqual(await selectedBy(racks), ["unlabelled n1,n2,n3"]);
    assert.deepEqual(
      await selectedBy(racks, { groupBy: "rack", maxSurge: "2", set: ["ignore=no-budget,empty-dir"] }),
      ["a-1 n1", "a-1-2 n2", "unlabelled n3"],
    );
    assert.deepEqual(await selectedBy([{ labels: eks("a") }, {}, {}]), ["unlabelled n2,n3"]);
  });

  it("offers no config for nodes that another manager replaces, or whose kubelet cannot be swapped", async () => {
    const providerId = "aws:///us-east-1a/i-1";
    const nodes = [
      { labels: eks("a"), providerId },
      { labels: { "karpenter.sh/nodepool": "b" }, providerId: `${providerId}2` },
      { labels: { "noderoll/pool": "c" }, providerId: `${providerId}3` },
      { kubeletVersion: "v1.33.4+k3s1" },
    ];
    const steps = await stepsFor(nodes);
    assert.deepEqual(
      steps.map(({ config }) => config),
      Array(4).fill(undefined),
    );
    assert.match(steps.map(({ text }) => text).join(), /^EKS.*Karpenter.*already.*no config for these/);
  });

  it("does not offer to swap the kubelets of another cloud's machines", async () =>
    assert.equal((await stepsFor([{ providerId: "digitalocean://1" }]))[0]!.config, undefined));

  it("is not green where budgets could not be read", async () => {
    const inquiry = await ask({ apps: [{ budgets: [] }] });
    const capture = { ...inquiry.capture, unread: [{ what: "budgets", needs: "list poddisruptionbudgets" }] };
    const document = checkDocument(inquiry, await planCapture(capture, inquiry.question), []);
    const [headline] = checkText(document, plain).split("\n");
    assert.match(headline!, /^Not fully planned\..*may hold a blocker\.$/);
  });

  it("ends both the text and the comment, and the JSON is a plan", async () => {
    const document = await documentOf([{ labels: eks("a") }, {}, CONTROL_PLANE]);
    const config = document.nextSteps.at(-1)!.config!.text;
    assert.ok(checkText(document, plain).endsWith(config));
    assert.ok(checkMarkdown(document).endsWith(`${config}\n\`\`\``));
    assert.match(
      checkText(document, plain),
      /Replaced: a \(1 node, EKS\), unlabelled[^]*names them: control-plane/,
    );
    assert.equal(savedPlan.parse(JSON.parse(JSON.stringify(document))).pools.length, 2);
  });

  it("keeps a context's name and a provider id as text", async () => {
    const context = 'x"});\n```\n@all \u001b[2J';
    const [step] = await stepsFor([kops("a", "aws:///z/i-1")], {}, context);
    assert.equal(JSON.parse(/context: (.*) \},/.exec(step!.config!.text)![1]!), context);
    for (const nodes of [
      [{}, {}],
      [kops("a", "aws:///z/i-1"), kops("a", "aws:///z/i-2")],
    ]) {
      const markdown = checkMarkdown(await documentOf(nodes, context));
      assert.equal(markdown.slice(markdown.indexOf("### Next step")).match(/^ *```/gm)!.length, 2);
      assert.ok(!markdown.includes("\u001b"));
    }
    assert.equal((await stepsFor([kops("a", "gce://p\nrun()/z/a-1")]))[0]!.config, undefined);
  });

  it("fits a comment, however long the config", async () => {
    const document = await documentOf([{}, {}]);
    const step = {
      ...document.nextSteps[0]!,
      config: { language: "yaml" as const, text: "x".repeat(100_000) },
    };
    assert.ok(checkMarkdown({ ...document, nextSteps: [step] }).length < MOST_BYTES);
  });
});
