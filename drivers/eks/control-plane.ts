import type { Cluster, InsightSummary } from "@aws-sdk/client-eks";
import { TransientError } from "../../engine/domain/errors";
import type { Finding } from "../../engine/domain/findings";
import type { CloudRef } from "../../engine/domain/spec";
import { formatMinute } from "../../engine/domain/time";
import { compareBuilds } from "../../engine/domain/versions";
import type {
  ManagedAddon,
  ManagedControlPlane,
  PartStatus,
  UpdateProgress,
  UpgradeFacts,
} from "../../engine/ports/managed-control-plane";
import { unless } from "../aws/errors";
import type { Session } from "../aws/session";
import { EksAddon } from "./addons";
import { DENIED, progressOf, started, updateInProgress } from "./control-plane-updates";
import { listNodeGroups, NOT_FOUND, readCluster, readNodeGroup } from "./reads";
import { parseRef } from "./ref";
import { openEksSession } from "./sdk";

const INSIGHT_CODES = {
  ERROR: "upgrade-insight",
  WARNING: "upgrade-insight-warning",
  UNKNOWN: "upgrade-unchecked",
} as const;

class EksControlPlane implements ManagedControlPlane {
  readonly cluster: string;
  readonly title: string;

  constructor(
    private readonly session: Session,
    private readonly name: string,
  ) {
    this.cluster = `EKS cluster ${name} in ${session.ref.region}`;
    this.title = `the control plane of EKS cluster ${name}`;
  }

  async read(): Promise<PartStatus | undefined> {
    const { session, name } = this;
    const answer = await unless(
      NOT_FOUND,
      session.call("eks:DescribeCluster", (eks) => eks.describeCluster({ name })),
    );
    if (!answer?.cluster) return undefined;
    const { version = "", status } = answer.cluster;
    const update =
      status === "UPDATING" ? await updateInProgress(session, { name }, "VersionUpdate") : undefined;
    return { version, update };
  }

  async start(version: string, findings: readonly Finding[]): Promise<string> {
    const { status } = await readCluster(this.session, this.name);
    if (status === "UPDATING" || status === "CREATING")
      throw new TransientError(`${this.cluster} is ${status}`);
    const force = findings.some(({ code, ignored }) => code === INSIGHT_CODES.ERROR && ignored) || undefined;
    return started(
      this.session.once("eks:UpdateClusterVersion", (eks) =>
        eks.updateClusterVersion({ name: this.name, version, force }),
      ),
    );
  }

  progress(id: string): Promise<UpdateProgress> {
    return progressOf(this.session, { name: this.name }, id);
  }

  addon(name: string): ManagedAddon {
    return new EksAddon(this.session, this.name, name);
  }

  async factsFor(version: string): Promise<UpgradeFacts> {
    const [cluster, offered, providerPools, findings] = await Promise.all([
      readCluster(this.session, this.name),
      this.offered(),
      this.nodeGroups(),
      this.insightFindings(version),
    ]);
    // UpdateClusterVersion wants every node group on the cluster's version before it.
    return { offered, providerPools, allowedLag: 1, fullyManaged: modeOf(cluster), findings };
  }

  private async offered(): Promise<string[] | undefined> {
    const pages = await unless(
      DENIED,
      this.session.pages("eks:DescribeClusterVersions", (eks, nextToken) =>
        eks.describeClusterVersions({ nextToken }),
      ),
    );
    return pages
      ?.flatMap(({ clusterVersions = [] }) => clusterVersions)
      .flatMap(({ clusterVersion = [], versionStatus }) =>
        versionStatus === "UNSUPPORTED" ? [] : clusterVersion,
      )
      .sort((a, b) => compareBuilds(b, a));
  }

  private async nodeGroups(): Promise<UpgradeFacts["providerPools"]> {
    const found = [];
    for (const name of await listNodeGroups(this.session, this.name)) {
      const group = await readNodeGroup(this.session, this.name, name);
      if (group && group.status !== "DELETING")
        found.push({ name, version: group.version, rolling: group.status === "UPDATING" });
    }
    return found;
  }

  private async insightFindings(version: string): Promise<Finding[]> {
    const pages = await unless(
      DENIED,
      this.session.pages("eks:ListInsights", (eks, nextToken) =>
        eks.listInsights({
          clusterName: this.name,
          filter: { categories: ["UPGRADE_READINESS"] },
          nextToken,
        }),
      ),
    );
    if (!pages) {
      const message = `the upgrade insights of ${this.cluster} were not checked`;
      return [
        {
          code: "upgrade-unchecked",
          severity: "warning",
          message,
          fix: "allow eks:ListInsights",
          objects: [],
        },
      ];
    }
    // EKS also lists what only a later version takes away.
    return pages
      .flatMap(({ insights = [] }) => insights)
      .filter(({ kubernetesVersion = version }) => compareBuilds(kubernetesVersion, version) <= 0)
      .flatMap((insight) => this.findingOf(insight));
  }

  private findingOf({ id, name, insightStatus, lastRefreshTime }: InsightSummary): Finding[] {
    const { status = "UNKNOWN", reason = "no reason given" } = insightStatus ?? {};
    if (!(status in INSIGHT_CODES)) return [];
    const asOf = lastRefreshTime ? `, as of ${formatMinute(lastRefreshTime.getTime())}` : "";
    const cluster = `--cluster-name ${this.name}`;
    return [
      {
        code: INSIGHT_CODES[status as keyof typeof INSIGHT_CODES],
        severity: status === "ERROR" ? "blocker" : "warning",
        message: `EKS's upgrade insight "${name}" is ${status}${asOf}: ${reason.replace(/\.$/, "")}`,
        fix: `see \`aws eks describe-insight ${cluster} --id ${id}\`, mend the cause, and run \`aws eks start-insights-refresh ${cluster}\``,
        objects: [`Insight/${id}`],
      },
    ];
  }
}

function modeOf({ computeConfig }: Cluster): string | undefined {
  return computeConfig?.enabled ? "Auto Mode" : undefined;
}

export function openControlPlane(ref: CloudRef): ManagedControlPlane {
  return new EksControlPlane(openEksSession(ref), parseRef(ref).cluster);
}
