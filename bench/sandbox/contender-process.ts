// Does one job in a process of its own, so that the requests and the memory that are counted are that job's.
import { subscribe } from "node:diagnostics_channel";
import type { DiagnosticsChannel } from "undici";
import { openEnvironment } from "../../drivers";
import type { Node } from "../../engine/domain/objects";
import { planPool } from "../../engine/simulation/forecast";
import type { PoolSpec } from "../../engine/domain/spec";
import { roll } from "../contenders";
import type { Contender } from "../contenders";
import { peakMegabytesOf, run } from "../processes";

export interface Job {
  readonly task: Contender | "plan";
  readonly spec: PoolSpec;
}

export interface Report {
  readonly startedAt: number;
  readonly endedAt: number;
  readonly requests?: number;
  readonly peakMegabytes?: number;
  readonly estimate?: number;
}

/** Counts the requests of every kubectl that it runs, and the memory of those that run at once. */
class Kubectl {
  requests = 0;
  peakMegabytes = 0;
  private readonly running = new Set<number | undefined>();

  async drain({ name }: Node): Promise<void> {
    // At this verbosity it logs one line for each request.
    const draining = run("kubectl", ["drain", name, "--ignore-daemonsets", "-v=6"], { maxBuffer: Infinity });
    this.running.add(draining.child.pid);
    const sampler = setInterval(() => this.sample(), 250);
    const { stderr } = await draining.finally(() => clearInterval(sampler));
    this.running.delete(draining.child.pid);
    this.requests += stderr.match(/round_trippers\.go/g)?.length ?? 0;
  }

  private sample(): void {
    const total = [...this.running].reduce<number>((sum, pid) => sum + peakMegabytesOf(pid), 0);
    this.peakMegabytes = Math.max(this.peakMegabytes, total);
  }
}

async function main({ task, spec }: Job): Promise<Report> {
  let requests = 0;
  subscribe("undici:request:create", (message) => {
    const { origin } = (message as DiagnosticsChannel.RequestCreateMessage).request;
    // A proxy, a hook or the sandbox's cloud is not the API server.
    if (String(origin).startsWith("https:")) requests++;
  });
  const kubectl = new Kubectl();
  const startedAt = Date.now();
  const env = await openEnvironment({}, spec, { log: () => undefined });
  const plan = task === "plan" ? await planPool(spec, env) : undefined;
  if (task !== "plan") await roll(task, spec, env, (node) => kubectl.drain(node));
  const times = { startedAt, endedAt: Date.now() };
  await env.cluster.close();
  if (task === "kops" || task === "karpenter") return times;
  if (task === "kubectl")
    return { ...times, requests: kubectl.requests, peakMegabytes: kubectl.peakMegabytes || undefined };
  return {
    ...times,
    requests,
    peakMegabytes: process.resourceUsage().maxRSS / 1024,
    estimate: plan?.seconds,
  };
}

void main(JSON.parse(process.argv[2] ?? "") as Job).then((report) => console.log(JSON.stringify(report)));
