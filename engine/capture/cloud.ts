// A pool's nodes as one group whose template has just changed, so that every node is outdated.
import type { Group } from "../domain/cloud";
import type { Finding } from "../domain/findings";
import { ZONE_LABEL } from "../domain/marks";
import type { Cloud } from "../ports/cloud";
import { refuseWrite } from "./cluster";
import type { FoundPool } from "./pools";

const [TODAY, NEXT] = ["today", "next"];

export function capturedCloud({ name, nodes }: FoundPool, findings: () => Finding[]): Cloud {
  const group: Group = {
    id: name,
    desired: nodes.length,
    template: { id: NEXT, revision: NEXT },
    instances: nodes.map((node) => ({
      id: node.providerId ?? node.name,
      zone: node.labels[ZONE_LABEL] ?? "",
      state: "running",
      revision: TODAY,
    })),
  };
  return {
    pollMs: 0,
    staleMs: 0,
    describe: async () => [group],
    instanceIdOf: (providerId) => providerId,
    isOff: async () => false,
    preflight: async () => findings(),
    credentialExpiry: async () => undefined,
    ...{ grow: refuseWrite, setBounds: refuseWrite, terminate: refuseWrite },
    ...{ setServing: refuseWrite, pointAt: refuseWrite, pruneTemplates: refuseWrite },
  };
}
