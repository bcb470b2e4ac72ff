// Holds what is known of a pool's machines against the Kubernetes release that they are to run.
import type { Finding } from "../domain/findings";
import { settingsIn } from "../domain/kubelet-mentions";
import type { Node } from "../domain/objects";
import {
  advisedContainerd,
  isNewerThanTable,
  nearestRelease,
  NEWEST_RELEASE,
  refusedSettings,
  releaseOf,
} from "../domain/releases";
import type { RefusedSetting } from "../domain/releases";
import type { KubeletDetails } from "../domain/spec";
import { compareVersions, minorsAhead, minorText, parseRuntime, parseVersion } from "../domain/versions";
import type { Version } from "../domain/versions";
import { firstFew } from "../domain/words";
import type { Cloud } from "../ports/cloud";
import { upgradesInPlace } from "../strategies";
import { nodesOf, poolFinding } from "./context";
import type { Context } from "./context";
import { ifAny, listed, referencesTo } from "./phrases";

/** As a Node's `osImage` names the systems that boot with cgroup v1 unless they are told otherwise. */
const CGROUP_V1_SYSTEM =
  /^(Amazon Linux 2|(CentOS|Red Hat Enterprise|Rocky|Alma|Oracle)\D*[78]|Ubuntu (1\d|20)|Debian\D*(9|10))\b/;

/** Today's nodes, where they show what the new kubelet will run on: they stay, or new ones are made as they were. */
function likeNodes({ spec, target, previous, upgraded }: Context): Node[] {
  const image = target.tuple?.image;
  const isSameMachine = target.machine !== undefined && target.machine === previous?.machine;
  const stayAlike = upgradesInPlace(spec.settings) || spec.details?.likeToday || (image && isSameMachine);
  return stayAlike ? nodesOf(upgraded) : [];
}

/** The config's bootstrap is not that of a revision to which the pool goes back. */
function bootstrapOf({ spec, target }: Context): KubeletDetails {
  return (target.revision === spec.revision && spec.details?.kubelet) || {};
}

function refusalText(setting: RefusedSetting): string {
  const { name, since } = setting;
  if (setting.kind === "locked-gate")
    return `feature gate ${name}=${!setting.lockedTo} (locked to ${setting.lockedTo} in 1.${since.minor})`;
  return `${setting.kind === "removed-flag" ? "flag" : "feature gate"} ${name} (removed in 1.${since.minor})`;
}

export function refusalsText(refused: readonly RefusedSetting[], kubelet: Version): string {
  return `what kubelet ${minorText(kubelet)} exits on: ${firstFew(refused.map(refusalText))}`;
}

function droppedSettings(context: Context, kubelet: Version): Finding[] {
  const { mentions, certain } = bootstrapOf(context);
  const refused = mentions ? refusedSettings(settingsIn(mentions), kubelet) : [];
  if (refused.length === 0) return [];
  const what = refusalsText(refused, kubelet);
  // A change of the bootstrap is one of the machine, which no upgrade in place makes.
  const then = upgradesInPlace(context.spec.settings) ? ", and set rollout.strategy to surge" : "";
  return [
    certain
      ? poolFinding(
          context,
          "kubelet-setting-dropped",
          "blocker",
          `bootstrap.settings.kubelet sets ${what}`,
          `remove it there${then}`,
        )
      : poolFinding(
          context,
          "kubelet-setting-dropped",
          "warning",
          `the bootstrap names ${what}`,
          `if it reaches the kubelet, remove it from the bootstrap${then}`,
        ),
  ];
}

/** A node whose kubelet would exit on cgroup v1 has shown, by running, that it does not. */
export function mayExitOnCgroupV1({ kubeletVersion }: Node): boolean {
  const running = parseVersion(kubeletVersion);
  return !running || nearestRelease(running).cgroupV1 === "supported";
}

/** Only a warning: the image may change how the system boots, or set `failCgroupV1`. */
export function cgroupV1Finding(kubelet: Version, evidence: string, objects: readonly string[]): Finding {
  const message = `kubelet ${minorText(kubelet)} exits on cgroup v1, ${evidence}`;
  const fix = "boot the machines with cgroup v2, or set failCgroupV1: false in the kubelet's config";
  return { code: "cgroup-v1", severity: "warning", message, fix, objects };
}

export function cgroupV1BySystem(all: readonly Node[], kubelet: Version): Finding[] {
  const nodes = all.filter((node) => mayExitOnCgroupV1(node) && CGROUP_V1_SYSTEM.test(node.osImage));
  return ifAny(nodes, ({ osImage }) => {
    const evidence = `which is the default of ${osImage}, as on ${listed("node", nodes)}`;
    return cgroupV1Finding(kubelet, evidence, referencesTo("Node", nodes));
  });
}

function cgroupV1(context: Context, kubelet: Version): Finding[] {
  const { bootsCgroupV1, allowsCgroupV1 } = bootstrapOf(context);
  if (nearestRelease(kubelet).cgroupV1 === "supported" || allowsCgroupV1) return [];
  if (!bootsCgroupV1) return cgroupV1BySystem(likeNodes(context), kubelet);
  const evidence = "which the bootstrap selects with systemd.unified_cgroup_hierarchy";
  return [cgroupV1Finding(kubelet, evidence, [`Pool/${context.spec.name}`])];
}

function oldContainerd(context: Context, kubelet: Version): Finding[] {
  const named = context.target.tuple?.runtime;
  const versions = [...new Set(named ? [named] : likeNodes(context).map(({ runtime }) => runtime))]
    .map(parseRuntime)
    .flatMap(({ name, version }) => (name === "containerd" ? version : []))
    .filter((version) => advisedContainerd(version, kubelet))
    .sort(compareVersions);
  return ifAny(versions, (version) =>
    poolFinding(
      context,
      "runtime-old",
      "warning",
      `containerd ${version} is older than is advised for Kubernetes ${minorText(kubelet)}`,
      `use containerd ${advisedContainerd(version, kubelet)} or later`,
    ),
  );
}

function newerThanTable(context: Context, kubelet: Version): Finding[] {
  if (!isNewerThanTable(kubelet) || !(context.changesMachines || context.upgraded.length > 0)) return [];
  const message = `this noderoll knows Kubernetes up to 1.${NEWEST_RELEASE.minor}, so what kubelet ${minorText(kubelet)} has dropped since is not checked`;
  const fix =
    "upgrade noderoll, or read the release's notes for removed flags, feature gates, volume types and APIs";
  return [poolFinding(context, "release-unknown", "warning", message, fix)];
}

/** A pool that stays on its minor version is not told with every new image or patch. */
function endOfLife(context: Context, kubelet: Version, { forTrials }: Cloud): Finding[] {
  const day = releaseOf(kubelet)?.endOfLife;
  if (forTrials || !day || context.now < Date.parse(day)) return [];
  const isMoved = nodesOf(context.upgraded).some(
    (node) => minorsAhead(kubelet, parseVersion(node.kubeletVersion) ?? kubelet) !== 0,
  );
  if (!isMoved) return [];
  const message = `Kubernetes ${minorText(kubelet)} reached its end of life on ${day}, and gets no more patches upstream`;
  const fix = "go on to a supported release, unless your vendor still patches this one";
  return [poolFinding(context, "release-end-of-life", "warning", message, fix)];
}

export function releaseFindings(context: Context, cloud: Cloud): Finding[] {
  const kubelet = parseVersion(context.target.tuple?.kubelet ?? "");
  if (!kubelet) return [];
  return [
    ...droppedSettings(context, kubelet),
    // A capture has asked the kubelets, and tells of it itself.
    ...(context.spec.details?.likeToday ? [] : cgroupV1(context, kubelet)),
    ...oldContainerd(context, kubelet),
    ...newerThanTable(context, kubelet),
    ...endOfLife(context, kubelet, cloud),
  ];
}
