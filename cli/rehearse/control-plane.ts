// People rehearse a release before their control plane has it.
import type { Capture } from "../../engine/capture/capture";
import type { Question } from "../../engine/capture/plan";
import { isStaticServer, staticServerVersions } from "../../engine/checks/control-plane";
import { compareVersions, minorsAhead, minorText, parseVersion } from "../../engine/domain/versions";
import { allowedLag, bringsServers } from "../../engine/preflight/skew";

/**
 * The capture with its API servers at the new kubelet's release, and that in words. Nothing where they have it
 * already, or could not be given it, so that preflight's blocker stands.
 */
export function withControlPlaneFirst(
  capture: Capture,
  { kubelet = "", pools, settings }: Question,
): { capture: Capture; premise: string } | undefined {
  const { serverVersions, tables } = capture;
  const [first = ""] = [...serverVersions, ...staticServerVersions(tables.pods)]
    .filter(parseVersion)
    .sort(compareVersions);
  const [target, oldest] = [kubelet, first].map(parseVersion);
  if (!target || !oldest || minorsAhead(target, oldest) <= 0) return undefined;
  const withServers = pools.filter(({ role }) => bringsServers({ role, settings }));
  const skipsMinor = minorsAhead(target, oldest) > 1 && withServers.length > 0;
  const leavesNodeBehind = tables.nodes
    .flatMap(({ kubeletVersion }) => parseVersion(kubeletVersion) ?? [])
    .some((version) => minorsAhead(target, version) > allowedLag(version));
  if (skipsMinor || leavesNodeBehind) return undefined;

  const upgraded = serverVersions.map((it) => (compareVersions(it, kubelet) < 0 ? `v${kubelet}` : it));
  const pods = tables.pods.map((pod) =>
    isStaticServer(pod) ? { ...pod, image: `kube-apiserver:v${kubelet}` } : pod,
  );
  const isBlocked = withServers.length < pools.length;
  return {
    capture: { ...capture, serverVersions: upgraded, tables: { ...tables, pods } },
    premise:
      `this is as if the control plane had been upgraded to ${minorText(target)} first: ` +
      `it is at ${minorText(oldest)}${isBlocked ? ", and until then a real rollout is blocked by version-skew" : ""}`,
  };
}
