import { UserError } from "../../engine/domain/errors";
import { quote } from "../../engine/domain/shell";

/** Defines `put MODE PATH`, which writes its input to a file, and `add PACKAGE...`. */
export const INSTALL_HELPERS = `put() { install -D -m "$1" /dev/stdin "$2"; }

add() {
  if command -v apt-get >/dev/null; then
    retry apt-get update >&2
    DEBIAN_FRONTEND=noninteractive retry apt-get install -y --allow-downgrades --allow-change-held-packages "$@" >&2
  else
    retry dnf install -y "$@" >&2
  fi
}`;

/** Installs the kubelet and kubeadm from the project's signed packages, unless the image has that version. */
export function installKubelet({ major, minor, patch }: Record<"major" | "minor" | "patch", number>): string {
  const version = `${major}.${minor}.${patch}`;
  const repository = `https://pkgs.k8s.io/core:/stable:/v${major}.${minor}`;
  return `if [[ "$(kubelet --version 2>/dev/null)" != 'Kubernetes v${version}' ]] || ! command -v kubeadm >/dev/null; then
  if command -v apt-get >/dev/null; then
    retry curl -fsSL ${repository}/deb/Release.key | put 644 /etc/apt/keyrings/kubernetes.asc
    echo 'deb [signed-by=/etc/apt/keyrings/kubernetes.asc] ${repository}/deb/ /' |
      put 644 /etc/apt/sources.list.d/kubernetes.list
    add 'kubelet=${version}-*' 'kubeadm=${version}-*' conntrack
    apt-mark hold kubelet kubeadm
  else
    printf '%s\\n' '[kubernetes]' 'name=Kubernetes' 'enabled=0' 'gpgcheck=1' \\
      'baseurl=${repository}/rpm/' \\
      'gpgkey=${repository}/rpm/repodata/repomd.xml.key' |
      put 644 /etc/yum.repos.d/kubernetes.repo
    add --enablerepo=kubernetes kubelet-${version} kubeadm-${version} conntrack-tools
  fi
fi`;
}

// The stock packages leave the CRI plugin off or on cgroupfs; kubeadm's kubelet expects systemd.
const CONFIGURE_CONTAINERD = `printf '%s\\n' 'version = 2' \\
    '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]' 'runtime_type = "io.containerd.runc.v2"' \\
    '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]' 'SystemdCgroup = true' |
    put 644 /etc/containerd/config.toml`;

const CONTAINERD_UNIT = `[Unit]
After=network.target
[Service]
ExecStart=/usr/local/bin/containerd
Type=notify
Delegate=yes
KillMode=process
Restart=always
TasksMax=infinity
OOMScoreAdjust=-999
[Install]
WantedBy=multi-user.target`;

const START_CONTAINERD = "systemctl daemon-reload\nsystemctl enable containerd\nsystemctl restart containerd";

/**
 * Installs the pinned containerd release, or the distribution's when none is pinned.
 * An image that brings containerd keeps its own configuration, which may name a GPU runtime.
 */
export function installRuntime(runtime: string | undefined): string {
  if (runtime === undefined) {
    return `if ! command -v containerd >/dev/null; then
  add containerd
  ${CONFIGURE_CONTAINERD}
fi
${START_CONTAINERD}`;
  }
  const version = /^containerd:\/\/v?(\d+\.\d+\.\d+)$/.exec(runtime)?.[1];
  if (!version) {
    throw new UserError(
      `the kubeadm bootstrap cannot install the runtime "${runtime}": set version.runtime to a release ` +
        `such as containerd://2.1.4, or bootstrap with a script of your own`,
    );
  }
  return `if ! command -v containerd >/dev/null; then
  ${CONFIGURE_CONTAINERD}
fi
if [[ "$(containerd --version 2>/dev/null)" != *[\\ v]'${version} '* ]]; then
  command -v runc >/dev/null || add runc
  case "$(uname -m)" in aarch64) arch=arm64 ;; *) arch=amd64 ;; esac
  url="https://github.com/containerd/containerd/releases/download/v${version}/containerd-${version}-linux-$arch.tar.gz"
  archive=$(mktemp)
  retry curl -fsSL -o "$archive" "$url"
  checksum=$(retry curl -fsSL "$url.sha256sum")
  echo "\${checksum%% *}  $archive" | sha256sum --check --status
  tar -xzf "$archive" -C /usr/local
  echo ${quote(CONTAINERD_UNIT)} | put 644 /etc/systemd/system/containerd.service
fi
${START_CONTAINERD}`;
}
