import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** References to two clusters that nothing connects to. `eastAgain` is `east` under another context. */
export function useClusterRefs() {
  const dir = mkdtempSync(join(tmpdir(), "noderoll-refs-"));
  const kubeconfig = join(dir, "kubeconfig");
  const ports = Object.entries({ east: 1, eastAgain: 1, west: 2 });
  const clusters = ports.map(([name, port]) => ({ name, cluster: { server: `https://127.0.0.1:${port}` } }));
  const contexts = ports.map(([name]) => ({ name, context: { cluster: name } }));
  writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts }));
  after(() => rmSync(dir, { recursive: true }));
  const ref = (context: string) => ({ kubeconfig, context });
  return { dir, east: ref("east"), eastAgain: ref("eastAgain"), west: ref("west"), lost: ref("lost") };
}
