// The volumes of a pool's pods that the new kubelet would not mount.
import type { Finding } from "../../domain/findings";
import { groupBy } from "../../domain/group-by";
import type { Pod, Volume } from "../../domain/objects";
import { REMOVED_VOLUME_TYPES } from "../../domain/release-removals";
import type { RemovedVolumeType } from "../../domain/release-removals";
import { refusedSettings } from "../../domain/releases";
import { hasFinished } from "../../pods/classify";
import { listed, referencesTo } from "../../preflight/phrases";
import type { Setup, Subject } from "./subject";

interface Use {
  readonly type: string;
  readonly pod: Pod;
  readonly setup: Setup;
  /** Absent for a volume in the pod's own spec. */
  readonly volume?: Volume;
}

function usesOf({ setups, state }: Subject): Use[] {
  const ofPod = (pod: Pod, setup: Setup): Use[] => [
    ...(pod.removedVolumeTypes ?? []).map((type) => ({ type, pod, setup })),
    ...state
      .volumesOf(pod)
      .flatMap((volume) => (volume.removedType ? { type: volume.removedType, pod, setup, volume } : [])),
  ];
  return setups.flatMap((setup) =>
    setup.nodes
      .flatMap(({ name }) => state.podsByNode.get(name))
      .flatMap((pod) => (hasFinished(pod) ? [] : ofPod(pod, setup))),
  );
}

/** Whether the kubelet has the gate that keeps the type as it was. Nothing, if that is unknown. */
function optsOut(
  { reading }: Setup,
  gate: RemovedVolumeType["optOut"],
  subject: Subject,
): boolean | undefined {
  if (!gate) return false;
  const gates = reading?.gates ?? subject.readiness.kubeadm?.gates;
  const isSet = gates?.some(({ name, enabled }) => name === gate.name && enabled === gate.enabled);
  return reading?.gates ? isSet : isSet || undefined;
}

function findingsOf(type: string, all: readonly Use[], subject: Subject): Finding[] {
  const { kubelet, readiness } = subject;
  const removal = REMOVED_VOLUME_TYPES.get(type);
  if (!removal || removal.minor > kubelet.minor) return [];
  const { minor, driver, optOut } = removal;
  if (driver && readiness.csiDrivers?.includes(driver)) return [];
  const gate =
    optOut && refusedSettings({ flags: [], gates: [optOut] }, kubelet).length === 0 ? optOut : undefined;
  const uses = all.filter(({ setup }) => !optsOut(setup, gate, subject));
  if (uses.length === 0) return [];

  const pods = uses.map(({ pod }) => pod);
  const isCertain =
    (!driver || readiness.csiDrivers) && uses.some(({ setup }) => optsOut(setup, gate, subject) === false);
  const gateText = gate && `the feature gate ${gate.name}=${gate.enabled}`;
  const lack = readiness.csiDrivers ? "which no node has" : "and the nodes' drivers could not be read";
  const problem = driver ? `mounts only through the CSI driver ${driver}, ${lack}` : "does not mount";
  const replace =
    type === "gitRepo"
      ? "clone the repository in an init container, into an emptyDir"
      : "move the data to volumes of a CSI driver";
  return [
    {
      code: driver ? "csi-driver-missing" : "volume-type-removed",
      severity: isCertain ? "blocker" : "warning",
      message: `the ${type} volumes of ${listed("pod", pods)} are of a type that a kubelet from 1.${minor} ${problem}`,
      fix: `${driver ? `install ${driver} first` : replace}${gate ? `, or for now give the new kubelets ${gateText}` : ""}`,
      objects: [
        ...referencesTo("Pod", pods),
        ...referencesTo(
          "PersistentVolume",
          uses.flatMap(({ volume }) => volume ?? []),
        ),
      ],
    },
  ];
}

export function volumeFindings(subject: Subject): Finding[] {
  const byType = groupBy(usesOf(subject), ({ type }) => [type]);
  return [...byType]
    .sort(([a], [b]) => a.localeCompare(b))
    .flatMap(([type, uses]) => findingsOf(type, uses, subject));
}
