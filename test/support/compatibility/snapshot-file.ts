// What `noderoll snapshot` writes of a small made-up cluster.
import assert from "node:assert/strict";
import { captureCluster } from "../../../drivers/kubernetes/capture";
import { runCli } from "../cli";
import { barePod, budget, daemonSet, deployment, job, statefulSet, TestSandbox, until } from "../sandbox";

function picky(app: string) {
  const over = (topologyKey: string) => ({ topologyKey, labelSelector: { matchLabels: { app } } });
  const [host, zone] = [over("kubernetes.io/hostname"), over("topology.kubernetes.io/zone")];
  const podAntiAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: [host],
    preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: zone }],
  };
  const podSpec = {
    affinity: { podAntiAffinity },
    topologySpreadConstraints: [{ ...zone, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
    volumes: [{ name: "uploads", emptyDir: {} }],
  };
  return deployment(app, { replicas: 2, podSpec });
}

export async function recordSnapshotFile() {
  const sandbox = new TestSandbox();
  try {
    const { kubeconfig } = await sandbox.start();
    await sandbox.addPool("web", 1, { zones: ["a", "b"] });
    await sandbox.apply(
      ...[picky("cart"), budget("cart", { maxUnavailable: 0 }), statefulSet("db", { volume: true })],
      ...[daemonSet("agent"), job("batch", { runSeconds: Infinity }), barePod("bare")],
    );
    await until("the workloads to run", async () => {
      const { pods, budgets } = (await captureCluster({ kubeconfig }, {})).tables;
      return pods.filter((it) => it.ready).length === 7 && budgets[0]?.currentHealthy === 2;
    });
    const { code, stdout, stderr } = await runCli([
      "snapshot",
      "--kubeconfig",
      kubeconfig,
      "--helm",
      "-o",
      "-",
    ]);
    assert.equal(code, 0, stderr);
    return stdout;
  } finally {
    await sandbox.stop();
  }
}
