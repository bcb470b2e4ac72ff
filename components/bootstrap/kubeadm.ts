import { UserError } from "../../engine/domain/errors";
import { quote } from "../../engine/domain/shell";
import { parseVersion } from "../../engine/domain/versions";
import { scriptHeader, type MachineCommands } from "./machine";
import { labelsFlag, type JoiningNode } from "./node";
import { INSTALL_HELPERS, installKubelet, installRuntime } from "./packages";
import type { KubeadmJoin } from "./schema";

const CONFIG_PATH = "/run/noderoll/join.json";

// Stand for values that only the machine knows. No label, taint or address can hold an `@`.
const TOKEN = "@token@";
const PROVIDER_ID = "@provider@";
const NODE_NAME = "@name@";

const PREPARE_KERNEL = `swapoff -a
printf '%s\\n' overlay br_netfilter | put 644 /etc/modules-load.d/kubernetes.conf
modprobe -a overlay br_netfilter
printf '%s = 1\\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-ip{,6}tables | put 644 /etc/sysctl.d/99-kubernetes.conf
sysctl -p /etc/sysctl.d/99-kubernetes.conf`;

function joinConfiguration(join: KubeadmJoin, node: JoiningNode, minor: number): object {
  const flags = {
    "node-labels": labelsFlag(node.labels),
    "provider-id": PROVIDER_ID,
    ...(join.externalCloudProvider ? { "cloud-provider": "external" } : {}),
  };
  const listsFlags = minor >= 31;
  return {
    apiVersion: `kubeadm.k8s.io/${listsFlags ? "v1beta4" : "v1beta3"}`,
    kind: "JoinConfiguration",
    discovery: {
      bootstrapToken: { apiServerEndpoint: join.endpoint, token: TOKEN, caCertHashes: [join.caCertHash] },
    },
    nodeRegistration: {
      name: NODE_NAME,
      criSocket: "unix:///run/containerd/containerd.sock",
      taints: node.taints.map(({ key, value, effect }) => ({ key, value, effect })),
      kubeletExtraArgs: listsFlags ? Object.entries(flags).map(([name, value]) => ({ name, value })) : flags,
    },
  };
}

/**
 * A bash script for Debian, Ubuntu and dnf-based images that installs the tuple and runs `kubeadm join`.
 * The token is read at boot, and reaches kubeadm in a file that only root can read, never as an argument.
 */
export function kubeadmScript(
  join: KubeadmJoin,
  node: JoiningNode,
  commands: MachineCommands & { readonly joinSecret: string },
): string {
  const version = parseVersion(node.tuple.kubelet);
  if (!version) throw new UserError(`version.kubelet is "${node.tuple.kubelet}": write it like 1.34.3`);
  return `${scriptHeader(commands)}

${INSTALL_HELPERS}

# Some clouds run this at every boot.
if stat /var/lib/noderoll/joined &>/dev/null; then exit 0; fi

${PREPARE_KERNEL}

${installRuntime(node.tuple.runtime)}

${installKubelet(version)}
systemctl enable kubelet

provider=$(retry provider_id)
name=$(retry node_name)
token=$(retry join_secret)
token=\${token//[[:space:]]/}
if [[ ! $token =~ ^[a-z0-9]{6}\\.[a-z0-9]{16}$ ]]; then
  echo 'noderoll: the join secret does not hold a kubeadm token' >&2
  exit 1
fi
config=${quote(JSON.stringify(joinConfiguration(join, node, version.minor)))}
config=\${config/${PROVIDER_ID}/"$provider"}
config=\${config/${NODE_NAME}/"$name"}
trap 'rm -f ${CONFIG_PATH}' EXIT
printf '%s\\n' "\${config/${TOKEN}/"$token"}" | put 600 ${CONFIG_PATH}
kubeadm join --config ${CONFIG_PATH}
echo | put 644 /var/lib/noderoll/joined
`;
}
