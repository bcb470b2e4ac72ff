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

const gke = (name: string) => ({ "cloud.google.com/gke-nodepool": name });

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

  it("offers `noderoll init` only with a stack config, since that is all that its program reads", async () => {
    const steps = await stepsFor([
      kops("web", "aws:///us-east-1a/i-0a1"),
      kops("batch", "gce://shop/europe-west1-b/batch-x7k2"),
      { labels: eks("ng") },
    ]);
    const advice = steps.map(({ config, text }) => [
      config?.language,
      /noderoll init|program of your own/.exec(text)?.[0],
    ]);
    assert.deepEqual(advice.map((it) => it.join(": ")).sort(), [
      "typescript: program of your own",
      "typescript: program of your own",
      "yaml: noderoll init",
    ]);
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

  for (const context of ["arn:aws:eks:eu-west-1:123456789012:cluster/prod", "ann@prod.eu-west-1.eksctl.io"])
    it(`adopts EKS node groups whole, on the versions that they run, from context ${context}`, async () => {
      const node = (group: string, rack: string, patch: number) => ({
        labels: { ...eks(group), rack, "topology.kubernetes.io/region": "eu-west-1" },
        kubeletVersion: `v1.33.${patch}-eks-113cf36`,
      });
      const nodes = [node("NG_1", "a", 4), node("NG_1", "b", 4), node("web", "a", 5)];
      const [step] = await stepsFor(nodes, { kubelet: "1.34", groupBy: "rack", maxSurge: "2" }, context);
      const { config } = parse(step!.config!.text);
      assert.deepEqual(
        [config["aws:region"], config["noderoll:eks"]],
        ["eu-west-1", { clusterName: "prod" }],
      );
      assert.deepEqual(
        read(config).pools.map(({ keys, args }) => [
          keys.name,
          keys.adopt,
          keys.version.kubelet,
          args.rollout,
        ]),
        [
          ["ng-1", "NG_1", "1.33.4", { maxSurge: 2 }],
          ["web", "web", "1.33.5", { maxSurge: 2 }],
        ],
      );
    });

  it("adopts a GKE node pool with its zones and its whole version", async () => {
    const zones = ["europe-west1-b", "europe-west1-c"];
    const nodes = zones.map((zone) => ({
      zone,
      labels: gke("default-pool"),
      providerId: `gce://shop/${zone}/gke-prod-1`,
      kubeletVersion: "v1.33.4-gke.1245000",
    }));
    const [step] = await stepsFor(nodes, {}, "gke_shop_europe-west1_prod");
    const { config } = parse(step!.config!.text);
    assert.deepEqual(
      [config["gcp:project"], config["noderoll:gke"]],
      ["shop", { clusterName: "prod", location: "europe-west1" }],
    );
    const [{ keys }] = read(config).pools;
    assert.deepEqual(
      [keys.adopt, keys.zones, keys.version.kubelet],
      ["default-pool", zones, "1.33.4-gke.1245000"],
    );
  });

  it("offers no config for nodes that another manager replaces, or whose kubelet cannot be swapped", async () => {
    const providerId = "aws:///us-east-1a/i-1";
    const nodes = [
      { labels: { "karpenter.sh/nodepool": "a", "eks.amazonaws.com/compute-type": "auto" }, providerId },
      { labels: { "karpenter.sh/nodepool": "b" }, providerId: `${providerId}2` },
      { labels: { "noderoll/pool": "c" }, providerId: `${providerId}3` },
      { labels: gke("d"), name: "gk3-prod-d-1" },
      { kubeletVersion: "v1.33.4+k3s1" },
    ];
    const steps = await stepsFor(nodes);
    assert.deepEqual(
      steps.map(({ config }) => config),
      Array(5).fill(undefined),
    );
    assert.match(
      steps.map(({ text }) => text).join(),
      /^EKS Auto Mode.*Karpenter.*already.*Autopilot.*no config for these/,
    );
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
