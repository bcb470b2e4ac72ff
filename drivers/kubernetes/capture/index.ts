// Reads all that a plan asks of a cluster, with whatever access there is. It watches nothing and changes nothing.
import { CAPTURED_NAMES } from "../../../engine/capture/capture";
import type { Capture, CapturedTables } from "../../../engine/capture/capture";
import { SECOND } from "../../../engine/domain/settings";
import type { ClusterRef } from "../../../engine/domain/spec";
import { DEFAULT_TIMING } from "../connection/timing";
import type { Timing } from "../connection/timing";
import { Transport } from "../connection/transport";
import { evictionWebhooksAmong } from "../eviction-webhooks";
import { serverVersions } from "../server-versions";
import { failClosedWebhooks, podWebhookNames, WEBHOOK_SOURCES } from "../webhooks";
import { CaptureLookup } from "./lookup";
import { Reader } from "./reader";
import { ReadinessReader } from "./readiness";
import type { ReadinessOptions } from "./readiness";
import { readRecreation } from "./recreation";
import { readState } from "./state";

export interface CaptureOptions extends ReadinessOptions {
  /** Also reads what decides whether the cluster is ready for another release. */
  readonly readiness?: boolean;
  readonly timing?: Partial<Timing>;
}

/** Somebody is waiting, and can simply try again. A 403 is doubted for less long than a read is retried. */
const TIMING: Timing = { ...DEFAULT_TIMING, outageMs: 10 * SECOND, warmUpMs: 5 * SECOND };
const FLAGS = { kubeconfig: "--kubeconfig", context: "--context" };

async function readWebhooks(
  reader: Reader,
): Promise<Pick<Capture, "failClosedWebhooks" | "evictionWebhooks" | "webhookNames">> {
  const lists = await Promise.all(
    WEBHOOK_SOURCES.map((source) => reader.list(source, source.name.replace(/webhook.*/, " webhooks"))),
  );
  const webhooks = lists.flatMap((rows) => rows?.flat() ?? []);
  const failClosed = await reader.ifAllowed({ what: "webhooks' backends", needs: "get services" }, () =>
    failClosedWebhooks(reader.transport, webhooks),
  );
  return {
    failClosedWebhooks: failClosed ?? [],
    evictionWebhooks: evictionWebhooksAmong(webhooks),
    webhookNames: podWebhookNames(webhooks),
  };
}

export async function captureCluster(ref: ClusterRef, options: CaptureOptions): Promise<Capture> {
  const transport = await Transport.open(ref, { ...TIMING, ...options.timing }, FLAGS);
  const forRelease = options.readiness ? new ReadinessReader(transport) : undefined;
  const [reader, lookup] = [new Reader(transport, forRelease?.see), new CaptureLookup(transport)];
  try {
    const [state, versions, webhooks] = await Promise.all([
      readState(reader, (pod, whole) => lookup.keep(pod, whole), forRelease?.askKubelets),
      serverVersions(transport),
      readWebhooks(reader),
    ]);
    const takenAt = Date.now();
    const [recreation, readiness] = await Promise.all([
      readRecreation(lookup, state, reader.unread),
      forRelease?.read(state, options),
    ]);
    const tables = Object.fromEntries(CAPTURED_NAMES.map((name) => [name, [...state[name].values()]]));
    return {
      takenAt,
      clusterName: transport.context,
      serverVersions: versions,
      tables: tables as unknown as CapturedTables,
      volumeLimitsUnread: state.volumeLimitsUnread,
      hashUsersUnread: state.hashUsersUnread,
      devicesForbidden: state.devicesForbidden,
      budgetsUnread: state.budgetsUnread,
      ...webhooks,
      recreation,
      ...(readiness && { readiness }),
      unread: reader.unread.toSorted((a, b) => a.what.localeCompare(b.what)),
    };
  } finally {
    forRelease?.close();
    transport.close();
  }
}
