import type { Cluster } from "../../engine/ports/cluster";
import type { ClusterRef } from "../../engine/domain/spec";
import { KubernetesCluster } from "./cluster";
import { DEFAULT_TIMING } from "./connection/timing";
import type { Timing } from "./connection/timing";
import { Transport } from "./connection/transport";

export async function openCluster(ref: ClusterRef, timing: Partial<Timing> = {}): Promise<Cluster> {
  return new KubernetesCluster(await Transport.open(ref, { ...DEFAULT_TIMING, ...timing }));
}
