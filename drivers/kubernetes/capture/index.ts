import { CAPTURED_NAMES } from "../../../engine/capture/capture";
import type { Capture, CapturedTables } from "../../../engine/capture/capture";
import type { ClusterRef } from "../../../engine/domain/spec";
import { openCluster } from "..";

export interface CaptureOptions {
  /** Also reads what decides whether the cluster is ready for another release. */
  readonly readiness?: boolean;
  /** Among that, Helm's releases, which are Secrets. */
  readonly helm?: boolean;
}

export async function captureCluster(ref: ClusterRef, options: CaptureOptions): Promise<Capture> {
  void options;
  const cluster = await openCluster(ref);
  try {
    await cluster.sync();
    const { state } = cluster;
    const tables = Object.fromEntries(CAPTURED_NAMES.map((name) => [name, [...state[name].values()]]));
    return {
      takenAt: Date.now(),
      serverVersions: await cluster.serverVersions(),
      tables: tables as unknown as CapturedTables,
      volumeLimitsUnread: state.volumeLimitsUnread,
      hashUsersUnread: state.hashUsersUnread,
      devicesForbidden: state.devicesForbidden,
      failClosedWebhooks: await cluster.failClosedWebhooks(),
      evictionWebhooks: (await cluster.evictionWebhooks?.()) ?? [],
      unread: [],
    };
  } finally {
    await cluster.close();
  }
}
