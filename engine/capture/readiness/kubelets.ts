// What would stop the new kubelet from starting, where the new nodes are today's in all else.
import type { Finding } from "../../domain/findings";
import type { Gap } from "../../domain/recreation";
import { flagsStrippedByKubeadm, nearestRelease, refusedSettings } from "../../domain/releases";
import type { RefusedSetting } from "../../domain/releases";
import { RELEASES } from "../../domain/release-table";
import { minorText, parseVersion } from "../../domain/versions";
import { ifAny, listed, referencesTo } from "../../preflight/phrases";
import { cgroupV1BySystem, cgroupV1Finding, mayExitOnCgroupV1, refusalsText } from "../../preflight/release";
import type { Manager } from "../pools";
import type { Setup, Subject } from "./subject";

const KUBEADM_CONFIG = "ConfigMap/kube-system/kubelet-config";
/** These pick flags and gates of their own for each release, which cannot be told from the user's. */
const CONFIGURES_KUBELETS: readonly (Manager | undefined)[] = ["gke", "aks", "kops"];

function refusedOfKubeadm({ readiness, kubelet }: Subject): RefusedSetting[] {
  return refusedSettings({ flags: [], gates: readiness.kubeadm?.gates ?? [] }, kubelet);
}

/** Whether the reading is of one of the pool's own nodes. */
function isOwn({ nodes, reading }: Setup): boolean {
  return nodes.some(({ name }) => name === reading?.node);
}

export function droppedByKubeadm(subject: Subject): Finding[] {
  const refused = refusedOfKubeadm(subject);
  return ifAny(refused, () => ({
    code: "kubelet-setting-dropped",
    severity: "blocker",
    message: `kubeadm gives each new node ${refusalsText(refused, subject.kubelet)}`,
    fix: "remove it with `kubectl -n kube-system edit configmap kubelet-config`",
    objects: [KUBEADM_CONFIG],
  }));
}

export function droppedOnNodes(subject: Subject): Finding[] {
  const { pool, setups, kubelet, readiness } = subject;
  const told = refusedOfKubeadm(subject).map(({ name }) => name);
  const ofKubeadm = readiness.kubeadm ? [...told, ...flagsStrippedByKubeadm(kubelet)] : [];
  const mayMend = CONFIGURES_KUBELETS.includes(pool.manager);
  return setups.flatMap((setup) => {
    const { node = "", flags = [], gates = [] } = setup.reading ?? {};
    const refused = refusedSettings({ flags, gates }, kubelet).filter(
      ({ name }) => !ofKubeadm.includes(name),
    );
    return ifAny(refused, () => ({
      code: "kubelet-setting-dropped",
      severity: isOwn(setup) && !mayMend ? "blocker" : "warning",
      message: `the kubelet of node ${node}${isOwn(setup) ? "" : ", which is like this pool's,"} has ${refusalsText(refused, kubelet)}`,
      fix: `remove it from the new nodes' image, user data or kubelet config${mayMend ? `, unless ${pool.manager} itself sets it` : ""}`,
      objects: referencesTo("Node", setup.nodes),
    }));
  });
}

/** Before 1.35 a kubelet reports `failCgroupV1: false` whether or not it was set. Only kubeadm's config tells. */
export function cgroupFindings({ setups, kubelet, readiness: { kubeadm } }: Subject): Finding[] {
  if (nearestRelease(kubelet).cgroupV1 === "supported" || kubeadm?.allowsCgroupV1) return [];
  const having = (version: number | undefined): Setup[] =>
    setups.filter(({ reading }) => reading?.cgroupVersion === version);
  const onV1 = having(1).filter(({ nodes }) => nodes.some(mayExitOnCgroupV1));
  const reporting = onV1.map(({ reading }) => ({ name: reading?.node ?? "" }));
  const objects = onV1.flatMap(({ nodes }) => referencesTo("Node", nodes));
  return [
    ...ifAny(onV1, () => ({
      ...cgroupV1Finding(kubelet, `which is in use on ${listed("node", reporting)}`, objects),
      ...(kubeadm && onV1.some(isOwn) && { severity: "blocker" as const }),
    })),
    ...cgroupV1BySystem(
      having(undefined).flatMap(({ nodes }) => nodes),
      kubelet,
    ),
  ];
}

/** Only what a release between the nodes' own and the new one could refuse. */
export function kubeletGaps({ setups, kubelet, readiness }: Subject): Gap[] {
  const unknown = new Set<string>();
  let isUnasked = false;
  let isSilent = false;
  let hasHiddenFlags = false;
  for (const { nodes, reading } of setups) {
    const today = parseVersion(nodes[0]?.kubeletVersion ?? "")?.minor ?? 0;
    if (today >= kubelet.minor) continue;
    const dropsFlags = RELEASES.some(
      (it) => it.minor > today && it.minor <= kubelet.minor && it.removedFlags.length > 0,
    );
    const needsCgroupV2 = nearestRelease(kubelet).cgroupV1 !== "supported" && nodes.some(mayExitOnCgroupV1);
    if (dropsFlags && !reading?.flags) unknown.add("flags");
    if (!reading?.gates) unknown.add("feature gates");
    if (needsCgroupV2 && !reading?.cgroupVersion) unknown.add("cgroup version");
    isUnasked ||= !reading;
    isSilent ||= reading !== undefined && !reading.gates;
    hasHiddenFlags ||= dropsFlags && reading?.flags !== undefined;
  }
  const hidden = hasHiddenFlags ? [{ what: "any kubelet flag that is set to its default" }] : [];
  if (unknown.size === 0) return hidden;
  const what = `what kubelet ${minorText(kubelet)} makes of the nodes' ${new Intl.ListFormat("en-GB").format(unknown)}`;
  if (readiness.kubeletsForbidden) return [{ what, needs: "get nodes/proxy" }];
  const cause = isSilent
    ? "a kubelet did not answer through `get nodes/proxy`"
    : isUnasked
      ? "not every kind of node was asked"
      : "their kubelets do not show that";
  return [{ what: `${what} (${cause})` }, ...hidden];
}
