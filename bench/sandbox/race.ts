import { join } from "node:path";
import type { PoolSpec } from "../../engine/domain/spec";
import { until } from "../../sandbox/wait";
import type { BenchCluster } from "../clusters";
import { isNoderoll, specFor } from "../contenders";
import type { Contender } from "../contenders";
import { POOL, release, shareOf, specOf } from "../pool";
import { runScript } from "../processes";
import { Scorekeeper, allReady, when } from "../scorekeeper";
import type { Sample } from "../scorekeeper";
import type { Job, Report } from "./contender-process";
import { PATIENCE_MS, deploy, withSite } from "./site";
import type { Site } from "./site";

export function perform(site: Site, job: Job): Promise<Report> {
  return runScript(join(__dirname, "contender-process.js"), job, site.env);
}

/** Leaves the pool on one release with its groups pointed at the next, and gives the spec for that. */
async function prepare(site: Site, cluster: BenchCluster): Promise<PoolSpec> {
  const { cloud, view, dir } = site;
  const old = await cloud.createTemplate({ owner: "bench", pool: POOL, ...release(1) });
  const { id: template } = await cloud.createTemplate({ owner: "bench", pool: POOL, ...release(2) });
  await cloud.fault({ kind: "slow-detach", seconds: cluster.times.detach });
  const groups = [];
  for (const zone of cluster.zones) {
    const { id } = await cloud.createGroup({ pool: POOL, zone, template: old.id });
    const size = shareOf(cluster, zone);
    await cloud.updateGroup(id, { min: size, max: size, desired: size });
    await cloud.updateGroup(id, { template });
    groups.push({ zone, id, template });
  }
  const open = (): number =>
    [...view.state.nodes.values()].filter((it) => it.health === "ready" && it.taints.length === 0).length;
  await until("the nodes", () => open() === cluster.nodes, PATIENCE_MS);
  await deploy(site, cluster);
  return specOf(cluster, release(2), { kind: "sandbox", dir }, groups);
}

/** Each race has a new sandbox, so none inherits another's traces. */
export function raceInSandbox(cluster: BenchCluster, contender: Contender): Promise<Sample> {
  return withSite(cluster.times.boot, async (site) => {
    const { state } = site.view;
    const spec = specFor(contender, await prepare(site, cluster));
    const { estimate } = isNoderoll(contender) ? await perform(site, { task: "plan", spec }) : {};
    const keeper = new Scorekeeper(state, cluster, Date.now);
    let readyAt = 0;
    state.pods.subscribe((before, after) => {
      if (after?.ready && !before?.ready) readyAt = Date.now();
    });
    const { startedAt, endedAt, requests, peakMegabytes } = await perform(site, { task: contender, spec });
    await when(state, () => allReady(state, cluster) && state.nodes.size <= cluster.nodes);
    const seconds = (Math.max(endedAt, readyAt) - startedAt) / 1000;
    return { ...keeper.score(release(2).revision, seconds), requests, peakMegabytes, estimate };
  });
}
