import type { Pod } from "../domain/objects";

/** Only a static kube-proxy follows its node; the Node's own field for it is deprecated. */
export function staticKubeProxyAmong(pods: readonly Pod[]): Pod | undefined {
  return pods.find(({ mirror, name }) => mirror && name.startsWith("kube-proxy"));
}
