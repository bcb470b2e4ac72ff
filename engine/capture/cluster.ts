// A capture behind the cluster's port, for reading only.
import { ClusterState } from "../domain/cluster-state";
import type { Cluster } from "../ports/cluster";
import { tableOf } from "../simulation/copy";
import { CAPTURED_NAMES } from "./capture";
import type { Capture } from "./capture";

export function stateOf({
  tables,
  volumeLimitsUnread,
  hashUsersUnread,
  devicesForbidden,
}: Capture): ClusterState {
  const state = Object.assign(new ClusterState(), { volumeLimitsUnread, hashUsersUnread, devicesForbidden });
  for (const name of CAPTURED_NAMES) for (const row of tables[name]) tableOf(state, name).set(row);
  return state;
}

/** A plan writes only to its model, so a call of this is a bug. */
export function refuseWrite(): never {
  throw new Error("a plan wrote to what was captured");
}

export function capturedCluster(capture: Capture): Cluster {
  const state = stateOf(capture);
  const nothing = async (): Promise<undefined> => undefined;
  return {
    state,
    sync: nothing,
    close: nothing,
    staleness: () => undefined,
    serverVersions: async () => [...capture.serverVersions],
    failClosedWebhooks: async () => [...capture.failClosedWebhooks],
    evictionWebhooks: async () => [...capture.evictionWebhooks],
    // Whoever replaces the nodes has other credentials than whoever looked.
    denied: async () => [],
    credentialExpiry: nothing,
    readNode: async (name) => state.nodes.get(name),
    listNodes: async () => [...state.nodes.values()],
    listPodsOn: async (node) => [...state.podsByNode.get(node)],
    listVolumes: async () => [...state.volumes.values()],
    listClaims: async () => [...state.claims.values()],
    readRecord: nothing,
    listRecords: async () => [],
    readLease: nothing,
    watchLease: () => nothing,
    ...{ patchNode: refuseWrite, deleteNode: refuseWrite, evict: refuseWrite, deletePod: refuseWrite },
    ...{ handOver: refuseWrite, takeBack: refuseWrite, scaleWorkload: refuseWrite },
    ...{ setMinReplicas: refuseWrite, startUpgrade: refuseWrite, startUpgradeCheck: refuseWrite },
    ...{ recordEvent: refuseWrite, writeRecord: refuseWrite, deleteRecord: refuseWrite },
    ...{ writeLease: refuseWrite, deleteLease: refuseWrite },
  };
}
