import { createHash } from "node:crypto";
import type { V1Pod } from "@kubernetes/client-node";
import type { Node } from "../../engine/domain/objects";
import { NAMESPACE, UPGRADE_LABEL } from "../../engine/domain/marks";
import type { UpgradeOrder } from "../../engine/ports/cluster";
import { PREPARE_SCRIPT, SWAP_SCRIPT } from "./upgrade-scripts";

const OFFICIAL_RELEASES = "https://dl.k8s.io/release";
/** It needs only `sh` and `nsenter`: the work is done with the node's own programs. */
const DEFAULT_IMAGE = "docker.io/library/busybox:1.37.0";

const ON_THE_HOST = 'exec nsenter -t 1 -m -u -i -n -- /bin/sh -c "$PREPARE_SCRIPT" 2>/dev/termination-log';

/** Kubernetes would expand `$(NAME)` and `$$` in a container's command and environment. */
const literal = (text: string): string => text.replaceAll("$", () => "$$");

/** The pod that upgrades a drained node in place. Its name is the same for the same node and revision. */
export function upgradePod(node: Node, order: UpgradeOrder): V1Pod {
  const digest = createHash("sha256").update(`${node.uid} ${order.revision}`).digest("hex").slice(0, 10);
  const settings = {
    NODE_NAME: node.name,
    ARCHITECTURE: node.architecture,
    KUBELET_VERSION: order.kubelet,
    KUBE_PROXY_VERSION: order.kubeProxy,
    MIRROR: (order.mirror ?? OFFICIAL_RELEASES).replace(/\/+$/, ""),
    TIMEOUT_SECONDS: String(Math.ceil(order.timeoutMs / 1000)),
    PREPARE_SCRIPT,
    SWAP_SCRIPT,
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: `upgrade-${node.name.replaceAll(".", "-").slice(0, 44)}-${digest}`,
      namespace: NAMESPACE,
      labels: { [UPGRADE_LABEL]: order.revision },
    },
    spec: {
      nodeName: node.name,
      restartPolicy: "Never",
      hostPID: true,
      hostNetwork: true,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 5,
      tolerations: [{ operator: "Exists" }],
      containers: [
        {
          name: "upgrade",
          image: order.image ?? DEFAULT_IMAGE,
          command: ["sh", "-c", literal(ON_THE_HOST)],
          env: [
            ...Object.entries(settings).map(([name, value]) => ({ name, value: literal(value) })),
            { name: "RUN_ID", valueFrom: { fieldRef: { fieldPath: "metadata.uid" } } },
          ],
          securityContext: { privileged: true, runAsUser: 0 },
          terminationMessagePolicy: "FallbackToLogsOnError",
        },
      ],
    },
  };
}
