import assert from "node:assert/strict";
import { exitCodeOf, planDocument, planJson } from "../../../cli/plan/document";
import { savedPlan } from "../../../cli/plan/forms";
import { planMarkdown } from "../../../cli/plan/markdown";
import { partsOfPreview } from "../../../cli/plan/preview";
import { planText } from "../../../cli/plan/text";
import { plain } from "../../../cli/terminal";
import { withUnusedEntries } from "../../../engine/preflight/policy";
import type { ManagedPlan } from "../../../engine/report/managed-plan";
import { previewLines } from "../../../engine/report/plan-text";
import { finding, samplePlan } from "../cli/samples";
import { diffOf } from "../preflight/support";

const upgrade: ManagedPlan = {
  part: "control-plane",
  cluster: "prod",
  verdict: "ready",
  changes: [{ from: "1.33", to: "1.34" }],
  findings: [],
};
const insight = finding({ code: "upgrade-insight", message: "an API goes", objects: ["Insight/1"] });
const blocked: ManagedPlan = { ...upgrade, verdict: "blocked", findings: [insight] };

describe("a managed control plane in a stack's plan", () => {
  it("is a change, though no node is drained", () => {
    const document = planDocument({ pools: [], removedPools: [], managed: [upgrade] });
    assert.deepEqual(planText(document, plain).split("\n"), [
      "Ready to roll. No node is drained. Updates the control plane of prod.",
      "control plane of prod: 1.33 -> 1.34, before the pools; noderoll cannot undo it",
    ]);
    assert.match(planMarkdown(document), /Control plane of prod:\*\* 1.33 → 1.34/);
    assert.deepEqual(planDocument(savedPlan.parse(JSON.parse(planJson(document)))), document);
  });

  it("heads the plan where it waits for a window", () => {
    const findings = [finding({ code: "window-closed", severity: "warning" })];
    const document = planDocument({ pools: [], removedPools: [], managed: [{ ...upgrade, findings }] });
    assert.match(planText(document, plain), /^Waits for a window\.[^]*open now for\sthe\scontrol\splane/);
  });

  it("heads the plan where it alone waits for an earlier ring", () => {
    const findings = [finding({ code: "follows-control-plane", severity: "warning" })];
    const managed = [{ ...upgrade, verdict: "no-change" as const, changes: [], findings }];
    assert.match(
      planText(planDocument({ pools: [], removedPools: [], managed }), plain),
      /^Waits for an earlier ring\.[^]*waits in the\scontrol\splane\sof\sprod/,
    );
  });

  it("blocks the stack, whose pools are ready", () => {
    const pools = [samplePlan(), samplePlan({ pool: "other" })];
    const document = planDocument({ pools, removedPools: [], managed: [blocked] });
    assert.deepEqual([exitCodeOf(document), document.findings[0].code], [2, "upgrade-insight"]);
    const text = planText(document, plain);
    assert.match(text, /^Blocked. 1 blocker to fix in the control plane of prod\./);
    assert.equal(previewLines(pools, [blocked])[0], text.split("\n")[0]);
    assert.match(text, /^blocker upgrade-insight: an API goes$/m);
  });

  it("is read from a preview that it failed before any pool was planned", () => {
    const inputs = { __managedPlan: { [JSON.stringify({ format: 1, managed: blocked })]: null } };
    const newState = { type: "pulumi-nodejs:dynamic/noderoll:ManagedControlPlane", inputs };
    const diagnostics = [{ severity: "error", message: "blocked" }];
    assert.deepEqual(partsOfPreview({ steps: [{ op: "update", newState }], diagnostics }).managed, [blocked]);
  });

  it("counts as a use of the stack's ignore", () => {
    const { spec } = diffOf({});
    const pools = [
      { spec: { ...spec, settings: { ...spec.settings, ignore: [insight.code] } }, plan: samplePlan() },
    ];
    const codes = (others: (typeof insight)[]) =>
      withUnusedEntries(pools, others)[0].findings.map(({ code }) => code);
    assert.deepEqual(codes([]), ["unused-ignore"]);
    assert.deepEqual(codes([{ ...insight, ignored: { severity: "blocker" } }]), []);
  });
});
