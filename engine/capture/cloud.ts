// A pool's nodes as groups whose template has just changed, so that every node is outdated.
import type { Group } from "../domain/cloud";
import type { Finding } from "../domain/findings";
import { ZONE_LABEL } from "../domain/marks";
import type { Node } from "../domain/objects";
import type { Cloud } from "../ports/cloud";
import { refuseWrite } from "./cluster";

export const [TODAY, NEXT] = ["today", "next"];

export function groupOf(id: string, nodes: readonly Node[]): Group {
  return {
    id,
    desired: nodes.length,
    template: { id: NEXT, revision: NEXT },
    instances: nodes.map((node) => ({
      id: node.providerId ?? node.name,
      zone: node.labels[ZONE_LABEL] ?? "",
      state: "running",
      revision: TODAY,
    })),
  };
}

export function capturedCloud(groups: readonly Group[], findings: () => Finding[]): Cloud {
  return {
    pollMs: 0,
    staleMs: 0,
    describe: async () => [...groups],
    instanceIdOf: (providerId) => providerId,
    isOff: async () => false,
    preflight: async () => findings(),
    credentialExpiry: async () => undefined,
    ...{ grow: refuseWrite, setBounds: refuseWrite, terminate: refuseWrite },
    ...{ setServing: refuseWrite, pointAt: refuseWrite, pruneTemplates: refuseWrite },
  };
}
