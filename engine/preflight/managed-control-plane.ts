// What stands against an upgrade of a managed control plane, which noderoll cannot undo.
import type { ClusterState } from "../domain/cluster-state";
import type { Finding } from "../domain/findings";
import { journalIn, poolOf } from "../domain/records/pool-record";
import { DamagedRecordError, orDamage } from "../domain/records/stored";
import type { RolloutSettings } from "../domain/settings";
import { compareBuilds, minorsAhead, minorText, parseMinor, tagOfImage } from "../domain/versions";
import type { Version } from "../domain/versions";
import { firstFew } from "../domain/words";
import type { ManagedControlPlane, PartStatus, UpgradeFacts } from "../ports/managed-control-plane";
import type { ManagedChange } from "../report/managed-plan";
import { KUBE_PROXY } from "../rollout/kube-proxy";
import { openUntil } from "../rollout/time-limits";
import { ifAny, listed, referencesTo } from "./phrases";
import { allowedLag, leftBehindFindings } from "./skew";
import { closedWindowFindings } from "./windows";

/** A plan, before the user's `ignore` and `blockOn`. */
export interface ManagedChecks {
  readonly changes: readonly ManagedChange[];
  readonly findings: readonly Finding[];
}

export interface ControlPlaneGoal extends Partial<Pick<RolloutSettings, "hold" | "windows">> {
  /** The least that it should run. */
  readonly version: string;
  /** Why the clusters that the stack follows keep it where it is. */
  readonly ringWait?: string;
}

/** What only Kubernetes can tell of a move to the next minor version. */
export type ClusterChecks = (to: Version, check: (state: ClusterState) => Finding[]) => Promise<Finding[]>;

export function offerFindings(
  subject: string,
  version: string,
  offered: readonly string[] | undefined,
  setting: string,
): Finding[] {
  if (offered?.includes(version)) return [];
  if (!offered) {
    const message = `the credentials may not ask whether the service offers ${version} for ${subject}`;
    const fix = "allow the call that lists versions";
    return [{ code: "upgrade-unchecked", severity: "warning", message, fix, objects: [] }];
  }
  const message = `the service does not offer ${version} for ${subject}`;
  const fix = offered.length > 0 ? `set ${setting} to one of ${firstFew(offered, 6)}` : `remove ${setting}`;
  return [{ code: "version-not-offered", severity: "blocker", message, fix, objects: [] }];
}

function serviceFindings(cluster: string, version: string, facts: UpgradeFacts): Finding[] {
  const rolling = facts.providerPools.filter((it) => it.rolling);
  return [
    ...ifAny(facts.fullyManaged ? [facts.fullyManaged] : [], (mode) => ({
      code: "fully-managed-cluster",
      severity: "blocker",
      message: `${cluster} uses ${mode}, which would follow the control plane with a node upgrade of its own`,
      fix: "remove controlPlaneVersion, and upgrade this cluster through the service",
      objects: [],
    })),
    ...offerFindings(`the control plane of ${cluster}`, version, facts.offered, "controlPlaneVersion"),
    ...ifAny(rolling, () => ({
      code: "provider-pool-busy",
      severity: "blocker",
      message: `the service is updating ${listed("provider pool", rolling)} of ${cluster}`,
      fix: "wait until it has finished",
      objects: referencesTo("ProviderPool", rolling),
    })),
    ...facts.findings,
  ];
}

function lagFindings(to: Version, { providerPools, allowedLag: most }: UpgradeFacts): Finding[] {
  const behind = providerPools.filter(
    ({ version = "" }) => minorsAhead(to, parseMinor(version) ?? to) > most,
  );
  const oldest = minorText({ ...to, minor: to.minor - most });
  return ifAny(behind, ({ version }) => ({
    code: "provider-pool-behind",
    severity: "blocker",
    message: `the service wants every provider pool on ${oldest} or later before ${minorText(to)}, unlike ${listed("provider pool", behind)} (${version})`,
    fix: `upgrade those to ${oldest} first, in a run of their own`,
    objects: referencesTo("ProviderPool", behind),
  }));
}

function kubeProxyFindings(to: Version, { daemonSets }: ClusterState): Finding[] {
  const tag = tagOfImage(daemonSets.get(KUBE_PROXY)?.image ?? "") ?? "";
  const proxy = parseMinor(tag);
  if (!proxy || minorsAhead(to, proxy) <= allowedLag(proxy)) return [];
  const message = `API server ${minorText(to)} would be further ahead of kube-proxy ${tag} than the version-skew policy allows`;
  const fix = "upgrade kube-proxy first, in a run of its own";
  return [{ code: "version-skew", severity: "blocker", message, fix, objects: [KUBE_PROXY] }];
}

/** The service may then refuse the version that such a pool would go on to, or back to. */
function midRolloutFindings({ records }: ClusterState): Finding[] {
  const pools = [...records.values()].flatMap((record) => {
    const name = poolOf(record);
    return name === undefined ? [] : { name, journal: orDamage(() => journalIn(record)) };
  });
  const damaged = pools.filter(({ journal }) => journal instanceof DamagedRecordError);
  const rolling = pools.filter(
    ({ journal }) =>
      !(journal instanceof DamagedRecordError) && (journal?.run?.revision || journal?.hold?.undo),
  );
  return [
    ...ifAny(rolling, () => ({
      code: "rollout-unfinished",
      severity: "blocker",
      message: `a rollout has begun and not ended in ${listed("pool", rolling)}`,
      fix: "finish it with the former controlPlaneVersion, or take it back with `noderoll rollback`",
      objects: referencesTo("Pool", rolling),
    })),
    ...ifAny(damaged, () => ({
      code: "upgrade-unchecked",
      severity: "warning",
      message: `a damaged record hides whether a rollout has ended in ${listed("pool", damaged)}`,
      fix: "see `noderoll status`",
      objects: referencesTo("Pool", damaged),
    })),
  ];
}

async function upgradeFindings(
  controlPlane: ManagedControlPlane,
  live: string,
  version: string,
  inCluster: ClusterChecks,
): Promise<Finding[]> {
  const [from, to] = [parseMinor(live), parseMinor(version)];
  if (!from || !to || minorsAhead(to, from) > 1) {
    const next = from ? minorText({ ...from, minor: from.minor + 1 }) : "the next one";
    const message = `the control plane of ${controlPlane.cluster} would go from ${live} to ${version}, and may skip no minor version`;
    const fix = `upgrade it and the pools to ${next} first`;
    return [{ code: "minor-skipped", severity: "blocker", message, fix, objects: [] }];
  }
  const facts = await controlPlane.factsFor(version);
  const ofService = serviceFindings(controlPlane.cluster, version, facts);
  if (minorsAhead(to, from) === 0) return ofService;
  const ofCluster = await inCluster(to, (state) => [
    ...leftBehindFindings([...state.nodes.values()], version, to),
    ...kubeProxyFindings(to, state),
    ...midRolloutFindings(state),
  ]);
  return [...ofService, ...lagFindings(to, facts), ...ofCluster];
}

function windowFindings({ windows = [] }: ControlPlaneGoal, now: number): Finding[] {
  return closedWindowFindings(windows, now, "the control plane is not upgraded");
}

/** Whether no upgrade may be started now. */
export function isPutOff({ hold, ringWait, windows = [] }: ControlPlaneGoal, now: number): boolean {
  return (
    hold === true || ringWait !== undefined || (windows.length > 0 && openUntil(windows, now) === undefined)
  );
}

/** Reads only. An update that is in progress cannot be stopped, so it is not judged: any that must follow it is, at its turn. */
export async function checkControlPlane(
  controlPlane: ManagedControlPlane,
  { version: live, update }: PartStatus,
  goal: ControlPlaneGoal,
  inCluster: ClusterChecks,
  now: number,
): Promise<ManagedChecks> {
  const { version } = goal;
  const ahead = compareBuilds(live, version);
  if (update)
    return { changes: [{ from: live, to: ahead > 0 ? live : version, underway: true }], findings: [] };
  if (ahead < 0 && goal.hold) {
    const message = `the control plane of ${controlPlane.cluster} stays on ${live}, since rollout.hold is set`;
    const fix = `remove rollout.hold to upgrade it to ${version}`;
    return {
      changes: [],
      findings: [{ code: "control-plane-held", severity: "warning", message, fix, objects: [] }],
    };
  }
  if (ahead < 0 && goal.ringWait !== undefined) {
    const message = `the control plane of ${controlPlane.cluster} stays on ${live}, since ${goal.ringWait}`;
    const fix = `a later \`pulumi up\` upgrades it to ${version}`;
    return {
      changes: [],
      findings: [{ code: "follows-control-plane", severity: "warning", message, fix, objects: [] }],
    };
  }
  if (ahead < 0) {
    const findings = await upgradeFindings(controlPlane, live, version, inCluster);
    return { changes: [{ from: live, to: version }], findings: [...findings, ...windowFindings(goal, now)] };
  }
  const note: Finding = {
    code: "control-plane-ahead",
    severity: "warning",
    message: `the control plane of ${controlPlane.cluster} runs ${live}, which is newer than ${version}, and is left as it is`,
    fix: `set controlPlaneVersion to ${live}`,
    objects: [],
  };
  return { changes: [], findings: ahead > 0 ? [note] : [] };
}
