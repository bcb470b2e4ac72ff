// A large pool on a real API server: its plan, and its rollout by a literal `pulumi up`.
import { setTimeout as delay } from "node:timers/promises";
import { leaseName, readJournal } from "../../engine";
import { DEFAULT_SETTINGS, SECOND } from "../../engine/domain/settings";
import { hugeCluster } from "../clusters";
import { POOL, labelsOf, release } from "../pool";
import { peakMegabytesOf, repeated, timed } from "../processes";
import { spread, table } from "../tables";
import { perform } from "./race";
import { Stack, deploy, withSite } from "./site";
import type { Site } from "./site";

const PODS_PER_NODE = 20;
/** After so many pods have started, the control plane takes a while to come to rest. */
const SETTLING_MS = 60 * SECOND;

/** In a new process, from before it reads the kubeconfig: connecting, listing, preflight and the dry run. */
async function timePlan(site: Site): Promise<number> {
  const journal = await readJournal(site.view, POOL);
  if (!journal) throw new Error("creating the pool left no journal");
  const groups = journal.spec.groups.map(({ zone }) => ({ zone }));
  const spec = { ...journal.spec, ...release(2), labels: labelsOf(release(2)), groups };
  const { startedAt, endedAt, estimate } = await perform(site, { task: "plan", spec });
  if (estimate === undefined) throw new Error("the plan has no estimate");
  return (endedAt - startedAt) / SECOND;
}

/** The Lease names the provider's process, and shows how long it went without renewing. */
async function watchProvider(site: Site, rollout: () => Promise<unknown>): Promise<Record<string, string>> {
  const seen = { megabytes: 0, gapMs: 0, renewedAt: NaN };
  const stop = site.view.watchLease(leaseName(POOL), (lease) => {
    if (!lease?.holder) return void (seen.renewedAt = NaN);
    seen.megabytes = Math.max(seen.megabytes, peakMegabytesOf(Number(/pid (\d+)/.exec(lease.holder)?.[1])));
    seen.gapMs = Math.max(seen.gapMs, lease.renewedAt - seen.renewedAt || 0);
    seen.renewedAt = lease.renewedAt;
  });
  const { seconds } = await timed(rollout).finally(stop);
  return {
    "Rollout, s": seconds.toFixed(0),
    "Provider's peak MB": seen.megabytes > 0 ? seen.megabytes.toFixed(0) : "",
    "Longest between Lease renewals, s": `${(seen.gapMs / SECOND).toFixed(1)} of ${DEFAULT_SETTINGS.leaseDurationMs / SECOND}`,
  };
}

/** The pool is at rest on one release, and the stack's config names the next. */
function withLargePool<T>(nodes: number, work: (site: Site, stack: Stack) => Promise<T>): Promise<T> {
  const huge = hugeCluster(nodes, PODS_PER_NODE);
  const cluster = { ...huge, apps: huge.apps.map((app) => ({ ...app, start: 3, stop: 1 })) };
  return withSite(3, async (site) => {
    const stack = new Stack(site, "large");
    await stack.init();
    stack.configure(cluster, release(1));
    await stack.up();
    console.error(`${nodes} nodes have joined`);
    await deploy(site, cluster);
    console.error(`${nodes * PODS_PER_NODE} pods are Ready`);
    await delay(SETTLING_MS);
    stack.configure(cluster, release(2));
    return work(site, stack);
  });
}

function sizeOf(nodes: number): Record<string, string> {
  return { Nodes: `${nodes}`, Pods: `${nodes * PODS_PER_NODE}` };
}

/** A preview also starts Pulumi and the provider, and plays the rollout once more with handover. */
export function largePlan(nodes: number, repeats: number): Promise<string> {
  return withLargePool(nodes, async (site, stack) => {
    const plans = await repeated(repeats, () => timePlan(site));
    const previews = await repeated(
      repeats,
      async () => (await timed(() => stack.pulumi("preview"))).seconds,
    );
    const row = { ...sizeOf(nodes), "Plan, s": spread(plans, 1), "`pulumi preview`, s": spread(previews, 1) };
    return table("The plan of a large pool on a real API server", [row]);
  });
}

export function largeRollout(nodes: number): Promise<string> {
  return withLargePool(nodes, async (site, stack) => {
    const row = { ...sizeOf(nodes), ...(await watchProvider(site, () => stack.up())) };
    return table("The rollout of a large pool on a real API server", [row]);
  });
}
