import assert from "node:assert/strict";
import { readInquiry } from "../../../cli/check/question";
import type { QuestionOptions } from "../../../cli/check/question";
import type { Capture } from "../../../engine/capture/capture";
import { planCapture } from "../../../engine/capture/plan";
import { redacted } from "../../../engine/capture/redact";
import { filtersFor } from "../../../engine/capture/redact/filters";
import { DO_NOT_DISRUPT, SAFE_TO_EVICT_VOLUMES } from "../../../engine/domain/marks";
import { matches } from "../../../engine/domain/matching";
import { tellsOfMissingInput } from "../../../engine/domain/recreation";
import { DATA, PLAIN_SCRATCH, SCRATCH } from "../../../engine/preflight/empty-dirs";
import { captureOf } from "../check/clusters";
import { corpusCapture, withPods } from "./captures";

async function plansOf(given: Capture, options: QuestionOptions) {
  const { capture, question } = await readInquiry(options, async () => given);
  return planCapture(capture, question);
}

describe("a redacted capture", () => {
  const small = captureOf({ apps: [{ on: ["n1", "n2", "n3"] }] });
  const keep = filtersFor(small);

  for (const hazards of [
    undefined,
    ["closedBudget", "handLabel", "markedPod", "overlappingBudgets"] as const,
  ]) {
    it(`gives the plans of the original, word for word, on the corpus's ${hazards ? "hazards" : "systems"}`, async () => {
      const capture = await corpusCapture(hazards);
      for (const options of [{}, { handover: true }]) {
        const plans = await plansOf(capture, options);
        const codes = plans.flatMap((it) => it.findings.map(({ code }) => code));
        const expected = hazards
          ? ["budget-overlap", "do-not-disrupt", "label-may-be-missing"]
          : ["empty-dir"];
        for (const code of expected) assert.ok(codes.includes(code), code);
        assert.deepEqual(await plansOf(redacted(capture), options), plans);
      }
    });
  }

  it("leaves out a field that is not listed", () => {
    const extended = withPods({ ...small, extra: 1 } as Capture, (pod) => ({
      extra: 1,
      placement: { ...pod.placement, extra: 1 },
    }));
    assert.deepEqual(redacted(extended), redacted(small));
  });

  it("keeps a label that a budget selects, and replaces others so that they match as before", () => {
    const selector = [{ key: "team", operator: "In", values: ["red"] }] as const;
    const guarded = [{ key: "role", operator: "In", values: ["primary"] }] as const;
    const tables = { ...small.tables, budgets: [{ ...small.tables.budgets[0]!, selector: guarded }] };
    const capture = withPods({ ...small, tables }, ({ placement }, index) => ({
      labels: { role: "primary", team: ["red", "blue", "redacted-2"][index]! },
      placement: { ...placement, antiAffinity: [{ topologyKey: "kubernetes.io/hostname", selector }] },
    }));
    const { pods, budgets } = redacted(capture).tables;
    assert.doesNotMatch(JSON.stringify(pods), /"(team|red|blue)"/);
    assert.deepEqual(budgets[0]!.selector, guarded);
    assert.ok(pods.every(({ labels }) => matches(budgets[0]!.selector!, labels)));
    assert.deepEqual(
      pods.map(({ labels, placement }) => matches(placement.antiAffinity[0]!.selector, labels)),
      [true, false, false],
    );
  });

  it("uses no token that a node has as a label", () => {
    const { word } = filtersFor(captureOf({ nodes: [{ labels: { rack: "redacted-1" } }] }));
    assert.deepEqual(["x", "redacted-1", "y", "x"].map(word), [
      "redacted-2",
      "redacted-1",
      "redacted-3",
      "redacted-2",
    ]);
  });

  it("keeps of an image its kind, and in kube-system its version", () => {
    const [plain, vendors] = [
      "registry.k8s.io/kube-proxy:v1.33.4",
      "1234.dkr.example/kube-proxy:v1.33.4-eksbuild.2",
    ];
    const { image } = filtersFor(
      withPods(small, (_, at) => ({ namespace: "kube-system", image: [plain, vendors][at] ?? "" })),
    );
    assert.deepEqual(
      [plain, vendors, "a.example/shop:1.2.3", "bitnami/PostgreSQL:16", "k8s.io/pause:3.9", plain].map(image),
      [
        ...["redacted-1:v1.33.4", "redacted-2:v1.33.4-redacted", "redacted-3"],
        ...["redacted-4/postgres", "redacted-5/pause", "redacted-1:v1.33.4"],
      ],
    );
  });

  it("keeps of a mount's path whether it looks like data or scratch space", () => {
    const looksOf = (path: string) => [DATA, SCRATCH, PLAIN_SCRATCH].map((it) => it.test(path));
    for (const path of [
      "/srv",
      "/pgdata",
      "/tmp",
      "/tmp/kafka",
      "/tmp/db",
      "/var/cache/db",
      "/etc/tls",
      "/run/app",
    ])
      assert.deepEqual(looksOf(keep.mountPath(path)), looksOf(path), path);
  });

  it("keeps of a message Kubernetes' own phrases, and that an input is missing", () => {
    const messages = [
      "CrashLoopBackOff: back-off 5m0s restarting failed container=cart",
      "exit code 3: no such password",
      'CreateContainerConfigError: secret "db" not found',
      "anything else",
    ];
    assert.deepEqual(messages.map(keep.message), [
      ...["CrashLoopBackOff", "exit code 3"],
      ...["CreateContainerConfigError, secret (redacted) not found", "(redacted)"],
    ]);
    for (const message of [
      ...messages,
      "couldn't find key a in Secret b/c",
      "references non-existent config key: a",
    ])
      assert.equal(tellsOfMissingInput(keep.message(message)), tellsOfMissingInput(message), message);
  });

  it("keeps the annotations that the engine reads, with their meaning", () => {
    const { annotation } = filtersFor(withPods(small, () => ({ emptyDirs: ["cache", "tmp"] })));
    assert.deepEqual(
      ["true", "1h30m", "2 hours", "maybe"].map((it) => annotation(DO_NOT_DISRUPT, it)),
      ["true", "1h30m", "7200s", "false"],
    );
    assert.equal(annotation(SAFE_TO_EVICT_VOLUMES, "cache, tmp,other"), "cache,tmp,redacted-1");
    assert.equal(annotation("cluster.x-k8s.io/owner-name", "web-7d9f"), "web-7d9f");
    assert.equal(annotation("csi.volume.kubernetes.io/nodeid", "{}"), undefined);
  });

  it("keeps no account or user of a context, a provider's id or a volume's handle", () => {
    const { context, providerId, volumeHandle } = filtersFor(small);
    assert.deepEqual(
      [
        "arn:aws:eks:eu-west-1:111122223333:cluster/prod",
        "ann@example.com@prod",
        "shop/api-prod:6443/ann",
      ].map(context),
      ["prod", "prod", "redacted-1"],
    );
    const plain = ["aws:///eu-west-1a/i-0a1", "gce://shop/europe-west1-b/web-x7k2"];
    assert.deepEqual([...plain, "azure:///subscriptions/1/vm"].map(providerId), [
      ...plain,
      "azure://redacted-2",
    ]);
    assert.equal(
      volumeHandle("kubernetes.io/csi/disk.csi.azure.com^/subscriptions/1"),
      "kubernetes.io/csi/disk.csi.azure.com^redacted-3",
    );
  });

  it("takes what a server accepts and a file may not hold", () => {
    const odd = {
      workload: "My Kind.example.com/shop/a/b",
      claims: ["not a name"],
      preStopSeconds: Infinity,
    };
    const [pod] = redacted(withPods(small, () => odd)).tables.pods;
    assert.match(`${pod!.workload} ${pod!.claims}`, /^redacted-\d+\/shop\/redacted-\d+ redacted-\d+$/);
    assert.equal(pod!.preStopSeconds, Number.MAX_SAFE_INTEGER);
  });
});
