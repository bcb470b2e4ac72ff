// kube-proxy's mode, from the arguments of one of its pods or the config that they name.
import type { V1Pod } from "@kubernetes/client-node";
import { z } from "zod";
import type { ReadinessGap } from "../../../../engine/capture/readiness/facts";
import type { Pod } from "../../../../engine/domain/objects";
import { IPVS } from "../../../../engine/domain/release-removals";
import type { Raw } from "../../connection/answers";
import { list } from "../../listing";
import type { Reader } from "../reader";
import { readSystemConfig } from "./config-maps";
import { documentIn } from "./documents";

/** kubeadm's, and EKS's. */
const CONFIG_MAPS = ["kube-proxy", "kube-proxy-config"];
const configSchema = z.object({ kind: z.literal("KubeProxyConfiguration"), mode: z.string().nullish() });
const GAP: ReadinessGap = { what: "kube-proxy's mode", from: IPVS.deprecated };

function isKubeProxy({ namespace, name, labels }: Pod): boolean {
  const names = [labels["k8s-app"], labels.component];
  return namespace === "kube-system" && names.includes("kube-proxy") && !name.includes("windows");
}

/** As one text, since many a pod has them in a shell's command. */
function argumentsOf({ spec }: Raw<V1Pod>): string {
  return (spec?.containers ?? []).flatMap(({ command = [], args = [] }) => [...command, ...args]).join(" ");
}

async function configuredMode(reader: Reader): Promise<string | undefined> {
  const maps = await Promise.all(CONFIG_MAPS.map((name) => readSystemConfig(reader.transport, name)));
  const texts = maps.flatMap((data) => Object.values(data ?? {}));
  const [config] = texts.flatMap((text) => documentIn(text, configSchema) ?? []);
  if (!config)
    reader.unread.push({ ...GAP, what: `${GAP.what} (its config is in no ConfigMap of the usual names)` });
  return config?.mode ?? undefined;
}

/** A ConfigMap may be left over from a kube-proxy that is gone, so only a pod counts. */
export async function usesIpvs(reader: Reader, pods: Iterable<Pod>): Promise<boolean> {
  const pod = [...pods].find(isKubeProxy);
  if (!pod) return false;
  const { rows } = await list(reader.transport, {
    name: "pods",
    path: "/api/v1/namespaces/kube-system/pods",
    query: { fieldSelector: `metadata.name=${pod.name}` },
    slim: argumentsOf,
  });
  const [text = ""] = rows;
  // With a config file, kube-proxy ignores the flag.
  if (!/--config[= ]/.test(text)) return /--proxy-mode[= ]["']?ipvs\b/.test(text);
  const gap = { ...GAP, needs: `get configmaps ${CONFIG_MAPS.join(" and ")} in kube-system` };
  return (await reader.ifAllowed(gap, () => configuredMode(reader))) === "ipvs";
}
