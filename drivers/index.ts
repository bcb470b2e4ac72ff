import { UserError } from "../engine/domain/errors";
import { systemClock } from "../engine/ports/clock";
import type { Cloud } from "../engine/ports/cloud";
import type { Cluster } from "../engine/ports/cluster";
import type { Environment } from "../engine/ports/environment";
import { contentHash } from "../engine/domain/revision";
import type { CloudRef, ClusterRef, PoolSpec } from "../engine/domain/spec";
import { checkReader, secretVariablesIn } from "./checks";
import { createHost } from "./host";
import type { HostOptions } from "./host";

interface CloudDriver {
  openCloud(ref: CloudRef, cluster: Cluster, spec: PoolSpec): Cloud | Promise<Cloud>;
}

/* eslint-disable @typescript-eslint/no-require-imports -- a cloud's SDK is loaded only where that cloud is used */
const CLOUD_DRIVERS = new Map<string, () => CloudDriver>([
  ["aws", () => require("./aws")],
  ["eks", () => require("./eks")],
  ["gcp", () => require("./gcp")],
  ["gke", () => require("./gke")],
  ["machines", () => require("./machines")],
  ["sandbox", () => require("./sandbox")],
]);

/** Whether the cloud has `providerPools`, for messages about a pool whose cloud cannot be opened. */
export function isManagedService({ kind }: CloudRef): boolean {
  return kind === "eks" || kind === "gke";
}

/** Reads the kubeconfig and sends nothing yet. The caller closes the cluster. */
export async function openCluster(ref: ClusterRef): Promise<Cluster> {
  const driver: { openCluster(ref: ClusterRef): Promise<Cluster> } = require("./kubernetes");
  return driver.openCluster(ref);
}

/** It reads the kubeconfig and sends nothing. */
function accessTo(ref: ClusterRef): { server: URL; context?: string } | undefined {
  const driver: {
    loadAccess(ref: ClusterRef): { server: URL; context?: string };
  } = require("./kubernetes/connection/kubeconfig");
  try {
    return driver.loadAccess(ref);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
/* eslint-enable @typescript-eslint/no-require-imports */

/** For `PoolId.cluster`: a hash of the API server's address. */
export function clusterIdOf(ref: ClusterRef): string | undefined {
  const access = accessTo(ref);
  return access && contentHash(access.server.href);
}

/** As people know it: the kubeconfig's context, or else the API server's host. */
export function clusterNameOf(ref: ClusterRef): string | undefined {
  const access = accessTo(ref);
  return ref.inCluster ? access?.server.host : access?.context;
}

/** On a cluster that is already open, and that several pools may share. */
export async function environmentOn(
  cluster: Cluster,
  spec: PoolSpec,
  options: HostOptions = {},
): Promise<Environment> {
  const loadDriver = CLOUD_DRIVERS.get(spec.cloud.kind);
  if (!loadDriver) {
    const known = [...CLOUD_DRIVERS.keys()].join(", ");
    throw new UserError(`pool ${spec.name}: there is no cloud "${spec.cloud.kind}"; choose one of ${known}`);
  }
  const cloud = await loadDriver().openCloud(spec.cloud, cluster, spec);
  const host = {
    ...createHost(spec.settings.notify, { stack: spec.stack, ...options }),
    ...checkReader({ cluster, cloud: spec.cloud, secretVariables: secretVariablesIn(spec.settings) }),
  };
  return { cluster, cloud, clock: systemClock, host };
}

/** The caller closes `cluster`. */
export async function openEnvironment(
  clusterRef: ClusterRef,
  spec: PoolSpec,
  options: HostOptions = {},
): Promise<Environment> {
  const cluster = await openCluster(clusterRef);
  try {
    const host = { cluster: clusterNameOf(clusterRef), ...options };
    return { ...(await environmentOn(cluster, spec, host)), clusterId: clusterIdOf(clusterRef) };
  } catch (error) {
    await cluster.close();
    throw error;
  }
}
