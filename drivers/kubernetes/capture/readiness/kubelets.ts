// What a few kubelets say of themselves, through the API server's proxy.
import { z } from "zod";
import type { KubeadmKubelet, KubeletReading, Readiness } from "../../../../engine/capture/readiness/facts";
import { sampleOf } from "../../../../engine/capture/readiness/sample";
import type { Node } from "../../../../engine/domain/objects";
import { compareVersions } from "../../../../engine/domain/versions";
import type { Transport } from "../../connection/transport";
import { documentIn } from "./documents";
import { gaugeIn, readLines } from "./lines";
import type { Lines } from "./lines";

const CGROUP_METRIC = "kubelet_cgroup_version";
/** The kubelet picks one of four delimiters at random. */
const FLAG_LINE = /^([a-z][a-z\d-]*)(?:: |[:= ])(.*)$/;
const SANDBOX_IMAGE = "--pod-infra-container-image";

/**
 * /flagz lists every flag, whether it was given or not, so only another value than these shows that it was. They are
 * those of the real kubelets, for each flag that has been removed since /flagz came in 1.32.
 */
export const FLAG_DEFAULTS: Readonly<Record<string, string>> = {
  "--application-metrics-count-limit": "100",
  "--boot-id-file": "/proc/sys/kernel/random/boot_id",
  "--cloud-config": "",
  "--container-hints": "/etc/cadvisor/container_hints.json",
  "--containerd": "/run/containerd/containerd.sock",
  "--containerd-namespace": "k8s.io",
  "--enable-load-reader": "false",
  "--event-storage-age-limit": "default=0",
  "--event-storage-event-limit": "default=0",
  "--global-housekeeping-interval": "1m0s",
  "--log-cadvisor-usage": "false",
  "--machine-id-file": "/etc/machine-id,/var/lib/dbus/machine-id",
  [SANDBOX_IMAGE]: "",
  "--register-schedulable": "true",
  "--storage-driver-buffer-duration": "1m0s",
  "--storage-driver-db": "cadvisor",
  "--storage-driver-host": "localhost:8086",
  "--storage-driver-password": "root",
  "--storage-driver-secure": "false",
  "--storage-driver-table": "stats",
  "--storage-driver-user": "root",
};
const DEFAULTS_BEFORE_1_34 = { ...FLAG_DEFAULTS, [SANDBOX_IMAGE]: "registry.k8s.io/pause:3.10" };

const configSchema = z
  .object({
    featureGates: z.record(z.string().regex(/^\w{1,100}$/), z.boolean()).nullish(),
    failCgroupV1: z.boolean().nullish(),
  })
  .transform(({ featureGates, failCgroupV1 }): KubeadmKubelet => ({
    gates: Object.entries(featureGates ?? {}).map(([name, enabled]) => ({ name, enabled })),
    allowsCgroupV1: failCgroupV1 === false,
  }));

const configzSchema = z.object({ kubeletconfig: configSchema });

/** `data` is that of kubeadm's ConfigMap. */
export function kubeadmKubeletIn(data: Readonly<Record<string, string>>): KubeadmKubelet | undefined {
  return documentIn(data.kubelet ?? "", configSchema);
}

function flagsIn({ status, lines }: Lines, { kubeletVersion }: Node): string[] | undefined {
  if (status !== 200) return undefined;
  const values = new Map(
    lines.map((line) => FLAG_LINE.exec(line) ?? []).map(([, name, it]) => [`--${name}`, it]),
  );
  // The page promises no format, and every kubelet has this flag.
  if (!values.has("--kubeconfig")) return undefined;
  const defaults = compareVersions(kubeletVersion, "1.34.0") < 0 ? DEFAULTS_BEFORE_1_34 : FLAG_DEFAULTS;
  return Object.entries(defaults).flatMap(([name, unset]) =>
    (values.get(name) ?? unset) === unset ? [] : name,
  );
}

/** The API server refuses with a Status. A kubelet that refuses the API server does so in plain text. */
function isForbidden({ status, lines }: Lines): boolean {
  return (
    status === 403 && documentIn(lines.join("\n"), z.object({ kind: z.literal("Status") })) !== undefined
  );
}

export async function readKubelets(
  transport: Transport,
  nodes: Iterable<Node>,
  signal: AbortSignal,
): Promise<Pick<Readiness, "kubelets" | "kubeletsForbidden">> {
  let kubeletsForbidden = false;
  const ask = async (node: Node): Promise<KubeletReading> => {
    const read = (page: string, wanted: RegExp): Promise<Lines> =>
      readLines(transport, `/api/v1/nodes/${encodeURIComponent(node.name)}/proxy/${page}`, wanted, signal);
    const [configz, flagz, metrics] = await Promise.all([
      read("configz", /./),
      read("flagz", FLAG_LINE),
      read("metrics", new RegExp(`^${CGROUP_METRIC} `)),
    ]);
    kubeletsForbidden ||= isForbidden(configz);
    // Before 1.35 `failCgroupV1` shows as false whether or not it was set, so it is not kept.
    const gates = documentIn(configz.lines.join("\n"), configzSchema)?.kubeletconfig.gates;
    const flags = flagsIn(flagz, node);
    const cgroupVersion = gaugeIn(metrics, CGROUP_METRIC);
    return {
      node: node.name,
      ...(gates && { gates }),
      ...(flags && { flags }),
      ...((cgroupVersion === 1 || cgroupVersion === 2) && { cgroupVersion }),
    };
  };
  const kubelets = await Promise.all(sampleOf(nodes).map(ask));
  return { kubelets, kubeletsForbidden };
}
