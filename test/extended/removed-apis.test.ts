import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import type { Finding } from "../../engine/domain/findings";
import { TestSandbox } from "../support/sandbox";

const FLOW = "flowcontrol.apiserver.k8s.io";

const flowSchema = (name: string, version: string) => ({
  apiVersion: `${FLOW}/${version}`,
  kind: "FlowSchema",
  metadata: { name },
  spec: { priorityLevelConfiguration: { name: "workload-low" } },
});

function helmRelease(name: string, status: string, manifest: object) {
  const release = gzipSync(JSON.stringify({ manifest: `---\n${JSON.stringify(manifest)}` })).toString(
    "base64",
  );
  const labels = { owner: "helm", name, status, version: "1" };
  return {
    ...{ apiVersion: "v1", kind: "Secret", type: "helm.sh/release.v1" },
    metadata: { name: `sh.helm.release.v1.${name}.v1`, namespace: "default", labels },
    stringData: { release },
  };
}

describe("check --kubelet, on a real API server of 1.29", function () {
  this.timeout(600_000);
  const sandbox = new TestSandbox();

  before(async () => {
    await sandbox.start({ kubernetes: "1.29" });
    await (await sandbox.kubelets()).boot({ name: "only", kubelet: "1.29.4" });
    await sandbox.untilNodes(1);
  });
  after(() => sandbox.dir && sandbox.stop());

  async function removedApis(...flags: string[]) {
    const { code, stdout, stderr } = await sandbox.run("noderoll", ["check", "--format", "json", ...flags]);
    assert.equal(code, 2, stderr);
    const findings: Finding[] = JSON.parse(stdout).pools[0].findings;
    assert.ok(findings.some((it) => it.code === "version-skew"));
    return findings.filter((it) => it.code === "removed-api");
  }

  it("finds no use of a removed API, not even its own of the run before", async () => {
    await sandbox.apply(flowSchema("new", "v1"));
    for (let run = 0; run < 2; run++) assert.deepEqual(await removedApis("--kubelet", "1.32.0"), []);
  });

  it("finds one in the metric, in managedFields and in a deployed Helm release", async () => {
    await sandbox.apply(
      flowSchema("old", "v1beta3"),
      helmRelease("limits", "deployed", flowSchema("strict", "v1beta3")),
      helmRelease("gone", "uninstalled", flowSchema("other", "v1beta3")),
    );
    const [finding, ...others] = await removedApis("--kubelet", "1.32.0", "--helm");
    assert.deepEqual(others, []);
    assert.equal(finding!.severity, "warning");
    assert.match(
      finding!.message,
      /^Kubernetes 1.32 removes \S+v1beta3 FlowSchema, and a client .* started on \d{4}-/,
    );
    assert.match(finding!.message, /test wrote FlowSchema old through it, last on \d{4}-/);
    assert.match(finding!.message, /in Helm release default\/limits, as FlowSchema strict$/);
  });
});
