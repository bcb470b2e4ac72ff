// What `noderoll fleet status` takes for 50 stacks, as a process of its own.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { stringify } from "yaml";
import type { StatusDocument } from "../../cli/fleet/status-text";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { createProject, writeStackConfig } from "../../sandbox/project";
import { release } from "../pool";
import { repeated, run, timed } from "../processes";
import { type Site, withSite } from "../sandbox/site";
import { spread, table } from "../tables";
import { CopiedClusters, LATENCY_MS } from "./clusters";

const STACKS = Array.from({ length: 50 }, (_, index) => `copy-${index + 1}`);
const RING_SIZE = 10;
const POOLS = ["system", "web", "batch", "gpu"].map((name) => ({ name, size: 25 }));
const CONFIG = { cloud: "sandbox", version: release(1).tuple, pools: POOLS };

async function pulumi({ env }: Site, cwd: string, ...args: string[]): Promise<string> {
  return (await run("pulumi", [...args, "--non-interactive"], { cwd, env, maxBuffer: Infinity })).stdout;
}

/** Runs one stack, and gives each of the fleet's a copy of its state and of its cluster. */
async function createFleet(site: Site, clusters: CopiedClusters, kubeconfig: string): Promise<string> {
  const [seed, project] = [createProject(site.dir, "seed"), createProject(site.dir, "fleet")];
  await pulumi(site, seed, "stack", "init", "seed");
  writeStackConfig(seed, "seed", CONFIG);
  await pulumi(site, seed, "up", "--yes", "--skip-preview");
  const state = JSON.stringify(JSON.parse(await pulumi(site, seed, "stack", "export")));
  await pLimit(2).map(STACKS, async (stack) => {
    await clusters.add(stack);
    const file = join(project, `${stack}.json`);
    const copy = state
      .replaceAll("urn:pulumi:seed::", `urn:pulumi:${stack}::`)
      .replaceAll(
        JSON.stringify({ kubeconfig: kubeconfigFile(site.dir) }),
        JSON.stringify({ kubeconfig, context: stack }),
      );
    writeFileSync(file, copy);
    await pulumi(site, project, "stack", "init", stack, "--no-select");
    await pulumi(site, project, "stack", "import", "--stack", stack, "--file", file);
  });
  writeFileSync(kubeconfig, stringify(clusters.kubeconfig(), { aliasDuplicateObjects: false }));
  return project;
}

async function measure({ env }: Site, cwd: string, repeats: number, unread: number): Promise<string> {
  const status = (): Promise<{ stdout: string }> =>
    run("noderoll", ["fleet", "status", "--json"], { cwd, env, maxBuffer: Infinity }).catch(
      (error: unknown) => error as { stdout: string },
    );
  // The first run fills the copies.
  await status();
  const samples = await repeated(repeats, async () => {
    const { result, seconds } = await timed(status);
    const { stacks } = JSON.parse(result.stdout) as StatusDocument;
    const read = stacks.filter(
      ({ stack, cluster, atRest, pools }) => atRest && cluster === stack && pools.length === POOLS.length,
    );
    if (read.length !== STACKS.length - unread)
      throw new Error(`${read.length} stacks were at rest: ${stacks.find(({ error }) => error)?.error}`);
    return seconds;
  });
  return spread(samples, 1);
}

export function fleetStatusTimes(repeats: number): Promise<string> {
  return withSite(0, async (site) => {
    const clusters = new CopiedClusters(site.api);
    const kubeconfig = join(site.dir, "copies");
    try {
      const project = await createFleet(site, clusters, kubeconfig);
      const row = async (name: string): Promise<Record<string, string>> => ({
        Stacks: name,
        Seconds: await measure(site, project, repeats, clusters.hanging.size),
      });
      const fromState = await row("Programs of your own, whose state must be read");
      for (const [index, stack] of STACKS.entries()) {
        const context = STACKS[index - RING_SIZE];
        const follows = context && [{ cluster: { kubeconfig, context } }];
        writeStackConfig(project, stack, { ...CONFIG, cluster: { kubeconfig, context: stack }, follows });
      }
      const fromFiles = await row("Each file names its cluster");
      clusters.hanging.add(STACKS.at(-1) ?? "");
      return table(
        `\`noderoll fleet status\` of ${STACKS.length} stacks, whose clusters answer after ${LATENCY_MS} ms`,
        [fromFiles, await row("The same, and the last cluster hangs"), fromState],
      );
    } finally {
      clusters.close();
    }
  });
}
