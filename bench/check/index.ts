// What `noderoll check` takes from its start to its end, as a process of its own.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { encode } from "../../engine/capture/file";
import { SimulatedKubelets } from "../../sandbox/kubelet";
import { hugeCluster } from "../clusters";
import { repeated, run, timed } from "../processes";
import { deploy, withSite } from "../sandbox/site";
import { spread, table } from "../tables";
import { bootForeignNodes } from "./foreign-nodes";
import { largeCapture, PODS_PER_NODE } from "./large-capture";

type Row = Record<string, string>;

const CLI = join(__dirname, "..", "..", "cli", "main.js");
const TELL_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';
const KUBELET = ["--kubelet", "1.34"];
const LIVE = { nodes: 100, pools: 5, workloads: 200, replicas: 15 };

const SNAPSHOTS = [
  { pools: 1, flags: [] },
  { pools: 10, flags: ["--handover", "--format", "markdown"] },
  { pools: 50, blocked: true, flags: ["--format", "json"] },
  { pools: 200, flags: KUBELET },
];

async function measure(source: string[], flags: string[], repeats: number, blocked = false): Promise<Row> {
  const args = ["--import", TELL_USAGE, CLI, "check", ...source, ...flags];
  const samples = await repeated(repeats, async () => {
    const { result, seconds } = await timed<{ code?: number; stderr: string }>(() =>
      run(process.execPath, args, { maxBuffer: Infinity }).catch(
        (error: unknown) => error as { stderr: string },
      ),
    );
    if ((result.code ?? 0) !== (blocked ? 2 : 0))
      throw new Error(`check exited with ${result.code ?? 0}: ${result.stderr}`);
    const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(
      result.stderr.trim().split("\n").at(-1) ?? "",
    ) as NodeJS.ResourceUsage;
    return { seconds, cpu: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024 };
  });
  return {
    Flags: flags.length > 0 ? `\`${flags.join(" ")}\`` : "",
    Verdict: blocked ? "blocked" : "ready",
    Seconds: spread(
      samples.map((it) => it.seconds),
      1,
    ),
    "CPU, s": spread(
      samples.map((it) => it.cpu),
      1,
    ),
    "Peak MB": spread(
      samples.map((it) => it.megabytes),
      0,
    ),
  };
}

async function fromSnapshots(nodes: number, repeats: number): Promise<Row[]> {
  const dir = mkdtempSync(join(tmpdir(), "snapshots-"));
  const file = join(dir, "cluster.json");
  const rows = [];
  try {
    for (const { pools, blocked, flags } of SNAPSHOTS.filter((it) => it.pools <= nodes)) {
      writeFileSync(file, encode(largeCapture({ nodes, pools, blocked })));
      const size = {
        Source: "snapshot",
        Nodes: `${nodes}`,
        Pods: `${nodes * PODS_PER_NODE}`,
        Pools: `${pools}`,
      };
      rows.push({ ...size, ...(await measure(["--snapshot", file], flags, repeats, blocked)) });
    }
    return rows;
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

function fromSandbox(repeats: number): Promise<Row[]> {
  const { nodes, pools, workloads, replicas } = LIVE;
  const huge = hugeCluster(workloads, replicas);
  return withSite(0, async (site) => {
    const kubelets = await SimulatedKubelets.start(site.api);
    try {
      const pool = { manager: "eks", size: nodes / pools, kubelet: "1.33.4" } as const;
      await bootForeignNodes(
        kubelets,
        Array.from({ length: pools }, (_, it) => ({ ...pool, name: `group-${it + 1}` })),
      );
      await deploy(site, {
        ...huge,
        apps: huge.apps.map((app, index) => ({ ...app, start: 1 + (index % 5) })),
      });
      const size = { Source: "live", Nodes: `${nodes}`, Pods: `${workloads * replicas}`, Pools: `${pools}` };
      const source = ["--kubeconfig", kubeconfigFile(site.dir)];
      return [
        { ...size, ...(await measure(source, [], repeats)) },
        { ...size, ...(await measure(source, KUBELET, repeats)) },
      ];
    } finally {
      kubelets.close();
    }
  });
}

export async function checkTimes(nodes: number, repeats: number): Promise<string> {
  return table("`noderoll check`", [
    ...(await fromSandbox(3 * repeats)),
    ...(await fromSnapshots(nodes, repeats)),
  ]);
}
