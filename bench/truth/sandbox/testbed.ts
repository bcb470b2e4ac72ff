import { NAMESPACE } from "../../../engine/domain/marks";
import { SECOND } from "../../../engine/domain/settings";
import type { PlanDocument } from "../../../cli/plan/document";
import type { PoolPlan } from "../../../engine/report/pool-plan";
import { createProject, writeStackConfig } from "../../../sandbox/project";
import { succeeds, until } from "../../../sandbox/wait";
import { run } from "../../processes";
import { withSite } from "../../sandbox/site";
import type { Site } from "../../sandbox/site";
import type { Run } from "../judge";
import type { PoolConfig, Scale, Scenario } from "../scenario";
import type { Testbed } from "../trial";
import { SandboxApi } from "./api";
import { serveWebhooks } from "./webhook-server";

/** The sandbox has one machine type. */
export const SANDBOX_SCALE: Scale = { mostNodes: 6, mostSystems: 3, without: ["smallerMachines"] };

const BOOT_SECONDS = 2;
const SETTLING_MS = 45 * SECOND;
const TIMEOUTS = { drainTimeout: "120s", jobWait: "30s" };
/** Most runs past a blocker stall. */
const SHORT_TIMEOUTS = { drainTimeout: "45s", jobWait: "30s" };
const STACK = "truth";

interface Output {
  readonly code?: number;
  readonly stdout: string;
  readonly stderr: string;
}

class SandboxTestbed implements Testbed {
  private readonly project: string;
  private readonly stack: string;

  constructor(
    private readonly site: Site,
    readonly api: SandboxApi,
    private readonly scenario: Scenario,
  ) {
    this.project = createProject(site.dir, STACK);
    this.stack = `seed-${scenario.seed}`;
  }

  async create(): Promise<void> {
    await this.command("pulumi", "stack", "init", this.stack);
    await this.restate([]);
  }

  now(): number {
    return Date.now();
  }

  async settle(condition: () => boolean): Promise<void> {
    await succeeds(until("the workloads", condition, SETTLING_MS));
  }

  async plan(): Promise<PoolPlan[]> {
    this.configure(this.scenario.after, []);
    const { stdout, stderr } = await this.command(
      "noderoll",
      "plan",
      "--stack",
      this.stack,
      "--format",
      "json",
    );
    if (!stdout.startsWith("{")) throw new Error(`noderoll plan gave no plan: ${stdout}${stderr}`);
    const { pools, removals } = JSON.parse(stdout) as PlanDocument;
    return [...pools, ...removals];
  }

  async run(ignore: readonly string[]): Promise<Run> {
    const { change, after } = this.scenario;
    // A pool is removed with the settings that it last had.
    if (ignore.length > 0 && change === "add-and-remove") await this.restate(ignore);
    // Pulumi's own start and end are no part of a plan's time. A rollout begins and ends with a write of its journal.
    const writes: number[] = [];
    const stop = this.api.state.records.subscribe(() => writes.push(Date.now()));
    const { code, stdout, stderr } = await this.up(after, ignore);
    stop();
    const output = stdout + stderr;
    const errors = /Diagnostics:[^]*?error: ([^]*?)\n\n/.exec(output)?.[1] ?? output;
    const unfinished = /outcome\s*: .*"(partial|held|incomplete)"/.exec(output)?.[0];
    const seconds = ((writes.at(-1) ?? 0) - (writes[0] ?? 0)) / SECOND;
    return { failure: code ? errors : unfinished, seconds, log: output.split("\n") };
  }

  /** Without Pulumi, which would drain each pool. */
  async remove(): Promise<void> {
    const { api, cloud, view } = this.site;
    await this.api.close();
    for (const { id } of await cloud.listGroups()) await cloud.deleteGroup(id);
    await until("an empty sandbox", async () => {
      const instances = await cloud.listInstances();
      await api.delete("/api/v1/nodes");
      return instances.length + view.state.nodes.size === 0;
    });
    for (const name of (await view.listRecords()).map((it) => it.name)) await view.deleteRecord(name);
    await api.delete(`/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`);
  }

  private async restate(ignore: readonly string[]): Promise<void> {
    const { code, stdout, stderr } = await this.up(this.scenario.before, ignore);
    if (code) throw new Error(`the pools before the change were not made: ${stdout}${stderr}`);
  }

  private up(pools: readonly PoolConfig[], ignore: readonly string[]): Promise<Output> {
    this.configure(pools, ignore);
    return this.command(
      "pulumi",
      "up",
      "--stack",
      this.stack,
      "--yes",
      "--skip-preview",
      "--non-interactive",
    );
  }

  private configure(configs: readonly PoolConfig[], ignore: readonly string[]): void {
    const pools = configs.map(({ name, size, zones, version, labels, taints, after, rollout }) => ({
      ...{ name, size, zones, version, labels, taints, after },
      rollout: { ...rollout, ...(ignore.length > 0 ? { ...SHORT_TIMEOUTS, ignore } : TIMEOUTS) },
    }));
    writeStackConfig(this.project, this.stack, { cloud: "sandbox", version: configs[0]?.version, pools });
  }

  private command(program: string, ...args: string[]): Promise<Output> {
    const options = { cwd: this.project, env: this.site.env, maxBuffer: Infinity };
    return run(program, args, options).catch((error: unknown) => error as Output);
  }
}

export type WithTestbed = <T>(scenario: Scenario, work: (testbed: Testbed) => Promise<T>) => Promise<T>;

/** One sandbox, which is emptied after each scenario. */
export function inSandbox<T>(work: (withTestbed: WithTestbed) => Promise<T>): Promise<T> {
  return withSite(BOOT_SECONDS, async (site) => {
    const webhooks = await serveWebhooks(site.view.state);
    try {
      return await work(async (scenario, trial) => {
        const testbed = new SandboxTestbed(site, new SandboxApi(site, webhooks), scenario);
        try {
          await testbed.create();
          return await trial(testbed);
        } finally {
          await testbed.remove();
        }
      });
    } finally {
      webhooks.close();
    }
  });
}
