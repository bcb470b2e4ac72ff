import type { Node } from "../domain/objects";
import type { Finding } from "../domain/findings";
import { flagsStrippedByKubeadm } from "../domain/releases";
import { minorsAhead, parseVersion, sameRuntime } from "../domain/versions";
import type { Version } from "../domain/versions";
import { ifAny, listed, referencesTo } from "./phrases";
import { nodesOf } from "./context";
import type { Context } from "./context";
import { upgradesInPlace } from "../strategies";

const IMMUTABLE_SYSTEM = /Bottlerocket|Container-Optimized|Flatcar|CoreOS|Talos|NixOS/i;
/** These distributions have no kubelet service of its own to swap. */
const BUNDLED_KUBELET = /\+(k3s|rke2|k0s)/;
const REPLACE_INSTEAD = "set rollout.strategy to surge";

function lacksKubeletService({ kubeletVersion, osImage }: Node): boolean {
  return BUNDLED_KUBELET.test(kubeletVersion) || /Windows/.test(osImage);
}

export function mayUpgradeInPlace(node: Node): boolean {
  return !lacksKubeletService(node) && !IMMUTABLE_SYSTEM.test(node.osImage);
}

function machineChange({ target, previous }: Context, nodes: readonly Node[]): string | undefined {
  const [from, to] = [previous?.tuple?.image, target.tuple?.image];
  if (from && to && from !== to) return `the image from ${from} to ${to}`;
  const runtime = target.tuple?.runtime;
  const other = runtime && nodes.find((node) => !sameRuntime(node.runtime, runtime));
  if (other) return `the runtime from ${other.runtime} to ${runtime}`;
  if (previous?.machine && target.machine && previous.machine !== target.machine) {
    return "the machine itself: its image, type, disk, bootstrap, labels or taints";
  }
  return undefined;
}

function strippedFlags(nodes: readonly Node[], kubelet: Version): Finding[] {
  const losesOn = ({ kubeletVersion }: Node): string[] => {
    const gone = flagsStrippedByKubeadm(parseVersion(kubeletVersion) ?? kubelet);
    return flagsStrippedByKubeadm(kubelet).filter((flag) => !gone.includes(flag));
  };
  const concerned = nodes.filter((node) => losesOn(node).length > 0);
  return ifAny(concerned, (first) => ({
    code: "in-place-flag-stripped",
    severity: "warning",
    message: `the new kubelet has no ${losesOn(first).join(" or ")}, so the upgrade takes that out of kubeadm-flags.env on ${listed("node", concerned)}, and stops at a node that sets it elsewhere`,
    fix: "remove it from any other file of the kubelet's service",
    objects: referencesTo("Node", concerned),
  }));
}

export function inPlaceFindings(context: Context): Finding[] {
  const nodes = nodesOf(context.upgraded);
  if (!upgradesInPlace(context.spec.settings) || nodes.length === 0) return [];
  const refuse = (code: string, concerned: readonly Node[], message: string, fix: string): Finding => ({
    code,
    severity: "blocker",
    message,
    fix,
    objects: referencesTo("Node", concerned),
  });

  const kubelet = parseVersion(context.target.tuple?.kubelet ?? "");
  if (!kubelet)
    return [
      refuse(
        "in-place-no-version",
        nodes,
        "an in-place upgrade needs a version to install",
        "set version.kubelet",
      ),
    ];

  const change = machineChange(context, nodes);
  const far = nodes.filter(
    (node) => Math.abs(minorsAhead(kubelet, parseVersion(node.kubeletVersion) ?? kubelet)) > 1,
  );
  const immutable = nodes.filter(({ osImage }) => IMMUTABLE_SYSTEM.test(osImage));
  const unsupported = nodes.filter(lacksKubeletService);
  return [
    ...ifAny(unsupported, ({ kubeletVersion, osImage }) =>
      refuse(
        "in-place-unsupported",
        unsupported,
        `an in-place upgrade needs a kubelet that systemd runs, unlike ${kubeletVersion} on ${osImage}, as on ${listed("node", unsupported)}`,
        `use that system's own upgrade, or ${REPLACE_INSTEAD}`,
      ),
    ),
    ...ifAny(change ? [change] : [], () =>
      refuse(
        "in-place-machine-change",
        nodes,
        `an in-place upgrade replaces only kubelet and kube-proxy, and this one also changes ${change}`,
        `${REPLACE_INSTEAD}, or change the versions alone`,
      ),
    ),
    ...ifAny(far, ({ kubeletVersion }) =>
      refuse(
        "in-place-minor-skipped",
        far,
        `an in-place upgrade moves one minor version at most, and ${listed("node", far)} would go from ${kubeletVersion} to ${context.target.tuple?.kubelet}`,
        `go one minor version at a time, or ${REPLACE_INSTEAD}`,
      ),
    ),
    ...ifAny(immutable, ({ osImage }) =>
      refuse(
        "in-place-immutable-os",
        immutable,
        `the kubelet of ${listed("node", immutable)} cannot be replaced in place: ${osImage} is immutable`,
        REPLACE_INSTEAD,
      ),
    ),
    ...strippedFlags(nodes, kubelet),
  ];
}
