import { CAPTURED_NAMES } from "../../../engine/capture/capture";
import type { Capture, CapturedTables } from "../../../engine/capture/capture";
import type { ClusterRef } from "../../../engine/domain/spec";
import { KubernetesCluster } from "../cluster";
import { DEFAULT_TIMING } from "../connection/timing";
import { Transport } from "../connection/transport";
import { Reader } from "./reader";

export interface CaptureOptions {
  /** Also reads what decides whether the cluster is ready for another release. */
  readonly readiness?: boolean;
  /** Among that, Helm's releases, which are Secrets. */
  readonly helm?: boolean;
}

export async function captureCluster(ref: ClusterRef, options: CaptureOptions): Promise<Capture> {
  void options;
  const reader = new Reader(await Transport.open(ref, DEFAULT_TIMING));
  const cluster = new KubernetesCluster(reader.transport);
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
      evictionWebhooks: await cluster.evictionWebhooks(),
      unread: reader.unread,
    };
  } finally {
    await cluster.close();
  }
}
