import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { openCluster } from "../../drivers";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { SandboxClient } from "../../drivers/sandbox/client";
import { HOSTNAME_LABEL } from "../../engine/domain/marks";
import type { Cluster } from "../../engine/ports/cluster";
import { down, up, variablesOf } from "../../sandbox";
import { KubeApi } from "../../sandbox/kube/api";
import { createProject, writeStackConfig } from "../../sandbox/project";
import { until } from "../../sandbox/wait";
import type { App, BenchCluster } from "../clusters";
import { POOL } from "../pool";
import type { Release } from "../pool";
import { run } from "../processes";
import { allReady } from "../scorekeeper";

/** A running sandbox. */
export interface Site {
  readonly dir: string;
  /** For child processes. */
  readonly env: NodeJS.ProcessEnv;
  readonly api: KubeApi;
  readonly cloud: SandboxClient;
  /** The benchmark's own connection, which no contender uses. */
  readonly view: Cluster;
}

export const PATIENCE_MS = 30 * 60_000;

export async function withSite<T>(bootSeconds: number, work: (site: Site) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), "site-"));
  try {
    await up(dir, { bootSeconds });
    const kubeconfig = kubeconfigFile(dir);
    const [api, view] = [KubeApi.fromKubeconfig(kubeconfig), await openCluster({ kubeconfig })];
    try {
      await view.sync();
      return await work({
        dir,
        env: { ...process.env, ...variablesOf(dir) },
        api,
        cloud: new SandboxClient(dir),
        view,
      });
    } finally {
      api.close();
      await view.close();
    }
  } finally {
    await down(dir);
    rmSync(dir, { recursive: true, force: true });
  }
}

function manifestOf({ name, replicas, cpu, start, stop, grace, stateful, apart }: App): object {
  const selector = { matchLabels: { app: name } };
  const annotations = {
    "sandbox.noderoll/start-seconds": `${start}`,
    "sandbox.noderoll/stop-seconds": `${stop}`,
  };
  const volumeMounts = stateful ? [{ name: "data", mountPath: "/data" }] : [];
  const rule = { topologyKey: HOSTNAME_LABEL, labelSelector: selector };
  const spec = {
    terminationGracePeriodSeconds: grace,
    containers: [{ name: "main", image: "app:1", volumeMounts, resources: { requests: { cpu: `${cpu}m` } } }],
    ...(apart && {
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [rule] } },
    }),
  };
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim }];
  return {
    metadata: { name },
    spec: {
      replicas,
      selector,
      template: { metadata: { labels: selector.matchLabels, annotations }, spec },
      ...(stateful && { serviceName: name, podManagementPolicy: "Parallel", volumeClaimTemplates }),
    },
  };
}

/** Resolves once every pod is Ready and every budget knows it. */
export async function deploy({ api, view: { state } }: Site, cluster: BenchCluster): Promise<void> {
  await pLimit(4).map(cluster.apps, async (app) => {
    const { name, maxUnavailable, stateful } = app;
    await api.post(
      `/apis/apps/v1/namespaces/default/${stateful ? "statefulsets" : "deployments"}`,
      manifestOf(app),
    );
    await api.post("/apis/policy/v1/namespaces/default/poddisruptionbudgets", {
      metadata: { name },
      spec: { selector: { matchLabels: { app: name } }, maxUnavailable },
    });
  });
  const isOpen = ({ name, maxUnavailable }: App): boolean =>
    state.budgets.get(`default/${name}`)?.disruptionsAllowed === maxUnavailable;
  await until("the workloads", () => cluster.apps.every(isOpen) && allReady(state, cluster), PATIENCE_MS);
}

/** A Pulumi stack, with the stack program unless another is given. */
export class Stack {
  private readonly project: string;

  constructor(
    private readonly site: Site,
    private readonly name: string,
    program?: string,
  ) {
    this.project = createProject(site.dir, name, program);
  }

  init(): Promise<string> {
    return this.pulumi("stack", "init", this.name);
  }

  configure({ nodes: size, zones, surge }: BenchCluster, { tuple }: Release): void {
    const pools = [{ name: POOL, size, zones, rollout: { maxSurge: surge } }];
    writeStackConfig(this.project, this.name, { cloud: "sandbox", version: tuple, pools });
  }

  up(): Promise<string> {
    return this.pulumi("up", "--yes", "--skip-preview");
  }

  async pulumi(...args: string[]): Promise<string> {
    const options = { cwd: this.project, env: this.site.env, maxBuffer: Infinity };
    return (await run("pulumi", [...args, "--non-interactive"], options)).stdout;
  }
}
