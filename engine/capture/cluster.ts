// A capture behind the cluster's port, for reading only.
import { ClusterState } from "../domain/cluster-state";
import type { Cluster } from "../ports/cluster";
import { OVER_THE_LIMIT, templateKey } from "../preflight/recreation";
import { tableOf } from "../simulation/copy";
import { CAPTURED_NAMES } from "./capture";
import type { Capture, CapturedRecreation } from "./capture";

function stateOf(capture: Capture): ClusterState {
  const { tables, volumeLimitsUnread, hashUsersUnread, devicesForbidden, budgetsUnread = false } = capture;
  const state = new ClusterState();
  Object.assign(state, { volumeLimitsUnread, hashUsersUnread, devicesForbidden, budgetsUnread });
  for (const name of CAPTURED_NAMES) for (const row of tables[name]) tableOf(state, name).set(row);
  return state;
}

function replayed(answers: readonly CapturedRecreation[]): Cluster["checkRecreation"] {
  const byTemplate = new Map(answers.flatMap((answer) => answer.templates.map((key) => [key, answer])));
  return async ([pod]) =>
    (pod && byTemplate.get(templateKey(pod))) ?? { refusals: [], gaps: [OVER_THE_LIMIT] };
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
    checkRecreation: capture.recreation && replayed(capture.recreation),
    // It can write nothing. So, like a read-only preview, it says nothing of the rollout's credentials.
    denied: async (permissions) => [...permissions],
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
