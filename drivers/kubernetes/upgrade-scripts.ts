// The in-place upgrade as it runs on a node, in POSIX shell. docs/strategies.md#on-the-node describes the steps.
import { SETTINGS_CHECK } from "./upgrade-check";

const COMMON = `set -u
# HOST_ROOT is empty on a node; tests give a folder.
: "\${HOST_ROOT:=}"
PATH=$HOST_ROOT/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
work=$HOST_ROOT/var/lib/noderoll/upgrade
unit=noderoll-upgrade.service
unit_file=$HOST_ROOT/etc/systemd/system/$unit
kubeadm_flags=$HOST_ROOT/var/lib/kubelet/kubeadm-flags.env
# That file before and after flags were taken out of it, for a rollback. They outlast the upgrade.
flags_before=$HOST_ROOT/var/lib/noderoll/kubeadm-flags.env.before
flags_after=$HOST_ROOT/var/lib/noderoll/kubeadm-flags.env.after

# Spare copies lie beside their file, so that a rename swaps them. A kubelet ignores dot files among its manifests.
spare_prefix=noderoll
spare() { echo "\${1%/*}/.\${1##*/}.$spare_prefix-$2"; }
drop_spares() { for file; do [ -z "$file" ] || rm -f "$(spare "$file" new)" "$(spare "$file" old)"; done; }
property() { systemctl show -p "$2" "$1" | sed 's/^[^=]*=//'; }
put() { cat >"$1.tmp" && sync "$1.tmp" && mv -f "$1.tmp" "$1"; }
`;

/** What the pods do in the node's namespaces. It changes nothing that runs, so it may be killed at any point. */
const STAGING = `${COMMON}
kubelet='' proxy='' manifest='' flags=''
KUBELET_VERSION=v\${KUBELET_VERSION#v}
KUBE_PROXY_VERSION=v\${KUBE_PROXY_VERSION#v}

unstage() {
  drop_spares "$kubelet" "$proxy" "$manifest" "$flags"
  rm -rf "$work"
}

fail() {
  echo "$*; the node is unchanged" >&2
  unstage
  exit 1
}

fetch() {
  if command -v curl >/dev/null; then
    said=$(curl -fsSL --retry 3 --connect-timeout 20 --speed-limit 1000 --speed-time 60 -o "$2" --url "$1" 2>&1)
  else
    said=$(wget -q -T 60 -O "$2" -- "$1" 2>&1)
  fi || fail "cannot download $1: $(echo "$said" | tail -n 1) (rollout.inPlace.mirror sets the source)"
}

# download PROGRAM VERSION FILE
download() {
  url=$MIRROR/$2/bin/linux/$ARCHITECTURE/$1
  echo "downloading $1 $2"
  fetch "$url.sha256" "$work/checksum"
  fetch "$url" "$3"
  [ "$(sha256sum <"$3" | cut -c1-64)" = "$(head -n 1 "$work/checksum" | cut -c1-64)" ] ||
    fail "$url does not match its published checksum"
  chmod 755 "$3"
}

running_file() { readlink "/proc/$1/exe" | sed 's/ (deleted)$//'; }
reports() { [ "$("$1" --version 2>/dev/null | sed 's/.* //')" = "$2" ]; }

# stage PROGRAM VERSION PID FILE
stage() {
  [ "\${4##*/}" = "$1" ] || fail "the $1 service runs $4, which is no $1 binary"
  # The running program is the one known to work, whatever has since been installed over it.
  said=$(cp "/proc/$3/exe" "$(spare "$4" old)" 2>&1) || fail "cannot write beside $4: $said"
  download "$1" "$2" "$(spare "$4" new)"
  reports "$(spare "$4" new)" "$2" || fail "the downloaded $1 does not run here, or is not $2"
}
${SETTINGS_CHECK}
# Takes out the flags that \`kubeadm upgrade\` would. A rollback gets them back, unless the file has been edited since.
stage_kubeadm_flags() {
  [ -f "$kubeadm_flags" ] || return 0
  flags=$kubeadm_flags source=$kubeadm_flags
  [ ! -f "$flags_after" ] || [ "$(cat "$flags")" != "$(cat "$flags_after")" ] || source=$flags_before
  edits=''
  for flag in $STRIPPED_FLAGS; do edits="$edits s/ *$flag[= ][^ \\"'\\\\]\\{1,\\}//g;"; done
  cp -p "$source" "$work/flags" && cp -p "$flags" "$(spare "$flags" old)" && cp -p "$flags" "$(spare "$flags" new)" &&
    sed "$edits" "$source" >"$(spare "$flags" new)" || fail "cannot write beside $flags"
  [ "$(cat "$flags")" != "$(cat "$(spare "$flags" new)")" ] || { drop_spares "$flags"; flags=''; }
}

stage_kubelet() {
  rm -rf "$work"
  mkdir -p "$work" && chmod 700 "$work" || fail "cannot create $work"
  case $KUBELET_VERSION$KUBE_PROXY_VERSION in *[!A-Za-z0-9.+_-]*) fail "the versions are malformed" ;; esac
  command -v systemctl >/dev/null || fail "this node has no systemd; use the surge strategy"
  kubelet_pid=$(property kubelet MainPID)
  [ "\${kubelet_pid:-0}" != 0 ] || fail "no systemd service named kubelet runs on this node; use the surge strategy"
  kubeconfig=$(kubelet_flag --kubeconfig '')
  [ -n "$kubeconfig" ] || fail "the kubelet service has no --kubeconfig, so it could not be verified"

  ! reports "/proc/$kubelet_pid/exe" "$KUBELET_VERSION" || return 0
  kubelet=$(running_file "$kubelet_pid")
  stage kubelet "$KUBELET_VERSION" "$kubelet_pid" "$kubelet"
  stage_kubeadm_flags
  check_settings "$(spare "$kubelet" new)"
}
`;

/** Runs before the node is drained, and leaves nothing behind. */
export const CHECK_SCRIPT = `${STAGING}
# During an earlier swap the kubelet comes and goes. The upgrade waits for that, and checks then.
[ ! -f "$work/settings" ] || [ -f "$work/result" ] || exit 0
work=$HOST_ROOT/var/lib/noderoll/check spare_prefix=noderoll-check
trap 'unstage; exit 1' TERM
stage_kubelet
unstage
echo "kubelet $KUBELET_VERSION takes this node's settings"
`;

/** Runs on the drained node, and hands over to `SWAP_SCRIPT`. */
export const PREPARE_SCRIPT = `${STAGING}
await_swap() {
  [ -f "$work/result" ] || systemctl start "$unit" 2>&1 || { echo "cannot start $unit" >&2; exit 1; }
  while [ ! -f "$work/result" ] || [ "$(property "$unit" ActiveState)" = active ]; do sleep 0.2; done
}

report() {
  result=$(cat "$work/result")
  [ "$result" = ok ] || { echo "$result" >&2; exit 1; }
  echo "the node runs kubelet $KUBELET_VERSION"
  exit 0
}

stage_static_proxy() {
  folder=$(sed -n 's/.*staticPodPath"*: *"*\\([^", ]*\\).*/\\1/p' "$(kubelet_flag --config /dev/null)")
  folder=$(kubelet_flag --pod-manifest-path "$folder")
  [ -d "$folder" ] || return 0
  image='\\(image["]*: *[^ ]*kube-proxy[a-z0-9-]*:\\)v[0-9][A-Za-z0-9_.@:-]*'
  manifest=$(grep -l "$image" "$folder"/* 2>/dev/null | head -n 1)
  [ -n "$manifest" ] || return 0
  cp -p "$manifest" "$(spare "$manifest" old)" &&
    sed "s|$image|\\1$KUBE_PROXY_VERSION|" "$manifest" >"$(spare "$manifest" new)" ||
    fail "cannot write beside $manifest"
}

remember() { printf "%s='%s'\\n" "$1" "$(printf %s "$2" | sed "s/'/'\\\\\\\\''/g")"; }

# A kubelet may restart this container, and an earlier pod's swap may still be under way.
if [ -f "$work/settings" ]; then
  await_swap
  [ "$(cat "$work/run")" != "$RUN_ID" ] || report
fi

stage_kubelet
proxy_pid=$(property kube-proxy MainPID)
if [ "\${proxy_pid:-0}" = 0 ]; then
  stage_static_proxy
elif ! reports "/proc/$proxy_pid/exe" "$KUBE_PROXY_VERSION"; then
  proxy=$(running_file "$proxy_pid")
  stage kube-proxy "$KUBE_PROXY_VERSION" "$proxy_pid" "$proxy"
fi
kubectl=$(command -v kubectl) || { kubectl=$work/kubectl; download kubectl "$KUBELET_VERSION" "$kubectl"; }

# A service of its own outlives this pod, and an enabled one outlives a reboot.
printf '%s\\n' "$SWAP_SCRIPT" | put "$work/swap.sh" && echo "$RUN_ID" | put "$work/run" || fail "cannot write to $work"
put "$unit_file" <<UNIT || fail "cannot write $unit_file"
[Unit]
Description=noderoll: swap the kubelet, and restore the old one if the new one fails
ConditionPathExists=$work/settings

[Service]
ExecStart=/bin/sh $work/swap.sh
Restart=on-failure
RestartSec=2

[Install]
WantedBy=multi-user.target
UNIT
systemctl daemon-reload 2>&1 && systemctl enable "$unit" >/dev/null 2>&1 || fail "cannot enable $unit"
sync
{
  remember NODE_NAME "$NODE_NAME"
  remember KUBELET_VERSION "$KUBELET_VERSION"
  remember KUBE_PROXY_VERSION "$KUBE_PROXY_VERSION"
  remember TIMEOUT_SECONDS "$TIMEOUT_SECONDS"
  remember kubelet "$kubelet"
  remember proxy "$proxy"
  remember manifest "$manifest"
  remember flags "$flags"
  remember kubectl "$kubectl"
  remember kubeconfig "$kubeconfig"
  remember kubelet_root "$(kubelet_flag --root-dir "$HOST_ROOT/var/lib/kubelet")"
} | put "$work/settings" || fail "cannot write to $work"
echo "handing over to $unit"
await_swap
report
`;

/** Runs as a systemd service. It needs neither the pod nor the API server to restore, and resumes after a crash. */
export const SWAP_SCRIPT = `${COMMON}
. "$work/settings"
# A new kubelet may rewrite these in a form that the old one refuses to start on.
checkpoints='cpu_manager_state memory_manager_state dra_manager_state allocated_pods_state actuated_pods_state
  device-plugins/kubelet_internal_checkpoint'

finish() {
  [ -f "$work/result" ] || echo "$*" | put "$work/result" || exit 1
  drop_spares "$kubelet" "$proxy" "$manifest" "$flags"
  rm -rf "$work/kubectl" "$work/checkpoints" "$work/.kube"
  systemctl disable "$unit"
  rm -f "$unit_file"
  systemctl daemon-reload
  exit 0
}

ask() { HOME=$work "$kubectl" --kubeconfig "$kubeconfig" --request-timeout 10s get "$@"; }
ready='{.status.conditions[?(@.type=="Ready")].status}'

kubelet_is_up() {
  [ "$(ask node "$NODE_NAME" -o "jsonpath={.status.nodeInfo.kubeletVersion} $ready")" = "$KUBELET_VERSION True" ]
}

proxy_pod_is_up() {
  ask pods -A --field-selector "spec.nodeName=$NODE_NAME" \\
    -o "jsonpath={range .items[*]}{.spec.containers[0].image} $ready{'\\\\n'}{end}" |
    grep -q "kube-proxy[^ ]*:$KUBE_PROXY_VERSION True"
}

uptime_seconds() { cut -d. -f1 /proc/uptime; }

# comes_up SERVICE CHECK TIMES: whether CHECK passes that often in a row while SERVICE keeps the same process.
comes_up() {
  passes=0 last_pid='' first_count=$(property "$1" NRestarts)
  why="it was not Ready within $TIMEOUT_SECONDS s"
  while [ "$(uptime_seconds)" -le "$deadline" ]; do
    pid=$(property "$1" MainPID)
    if [ "$pid" != 0 ] && [ "\${last_pid:-$pid}" = "$pid" ] && $2; then passes=$((passes + 1)); else passes=0; fi
    last_pid=$pid
    [ $passes -lt "$3" ] || return 0
    count=$(property "$1" NRestarts)
    if [ $((\${count:-0} - \${first_count:-0})) -ge 3 ] || [ "$(property "$1" ActiveState)" = failed ]; then
      why="it keeps exiting: $(journalctl -u "$1" -n 20 -o cat 2>/dev/null | grep -v '\\.service' | tail -n 1 | cut -c1-300)"
      why=\${why%: }
      return 1
    fi
    sleep 1
  done
  return 1
}

# swap_in FILE new|old. The spare is gone if this step was already done before an interruption.
swap_in() {
  [ ! -f "$(spare "$1" "$2")" ] || mv -f "$(spare "$1" "$2")" "$1" || return 1
  ! command -v restorecon >/dev/null || restorecon "$1"
  sync "\${1%/*}"
}

copy_checkpoints() {
  for name in $checkpoints; do
    if [ -f "$1/$name" ]; then cp -p "$1/$name" "$2/$name" || return 1; else rm -f "$2/$name"; fi
  done
}

start_again() { systemctl reset-failed "$1"; systemctl restart "$1"; }

restore() {
  [ -f "$work/problem" ] || echo "$*" | put "$work/problem"
  problem=$(cat "$work/problem" || echo "$*")
  [ -z "$manifest" ] || swap_in "$manifest" old || exit 1
  [ -z "$proxy" ] || { swap_in "$proxy" old || exit 1; start_again kube-proxy; }
  if [ -n "$kubelet" ]; then
    systemctl stop kubelet
    swap_in "$kubelet" old || exit 1
    [ -z "$flags" ] || swap_in "$flags" old || exit 1
    copy_checkpoints "$work/checkpoints" "$kubelet_root"
    start_again kubelet
  fi
  finish "$problem; the node went back to what it ran before"
}

[ ! -f "$work/result" ] || finish
[ ! -f "$work/problem" ] || restore

if [ ! -f "$work/begun" ]; then
  # The download may have outlasted the rollout that drained this node.
  cordoned=$(ask node "$NODE_NAME" -o 'jsonpath={.spec.unschedulable}' 2>"$work/said") ||
    finish "cannot read the Node with the kubelet's credentials: $(tail -n 1 "$work/said"); the node is unchanged"
  [ "$cordoned" = true ] || finish "the node is not cordoned; it is unchanged"
  mkdir -p "$work/checkpoints/device-plugins" && copy_checkpoints "$kubelet_root" "$work/checkpoints" &&
    sync && put "$work/begun" </dev/null || finish "cannot save the kubelet's checkpoints; the node is unchanged"
fi

deadline=$(($(uptime_seconds) + TIMEOUT_SECONDS))
why='it could not be started'
if [ -n "$kubelet" ]; then
  { [ -z "$flags" ] || swap_in "$flags" new; } && swap_in "$kubelet" new &&
    systemctl restart kubelet && comes_up kubelet kubelet_is_up 3 ||
    restore "kubelet $KUBELET_VERSION did not come up ($why)"
fi
why='it could not be started'
if [ -n "$proxy" ]; then
  swap_in "$proxy" new && systemctl restart kube-proxy && comes_up kube-proxy true 10 ||
    restore "kube-proxy $KUBE_PROXY_VERSION did not come up ($why)"
fi
if [ -n "$manifest" ]; then
  swap_in "$manifest" new && comes_up kubelet proxy_pod_is_up 3 ||
    restore "kube-proxy $KUBE_PROXY_VERSION did not come up ($why)"
fi
[ -z "$flags" ] || { put "$flags_before" <"$work/flags" && put "$flags_after" <"$flags"; }
finish ok
`;
