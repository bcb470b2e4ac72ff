// GKE's version fixes the image within its type. GKE tells of no version when it was made.
import type { ImageFacts } from "../../engine/domain/cloud";
import type { PoolSpec } from "../../engine/domain/spec";
import { compareBuilds } from "../../engine/domain/versions";
import { Refused } from "../gcp/client";
import type { GkeCluster } from "./api";
import { offeredTo } from "./channels";
import { givenIn } from "./definition";
import { launching, readScene, type Access } from "./preflight/scene";
import { isVersion } from "./stamps";

/** GKE takes the control plane's own version even when it no longer lists it. */
async function isWithdrawn(version: string, cluster: GkeCluster, { container }: Access): Promise<boolean> {
  if (compareBuilds(version, cluster.currentMasterVersion ?? "") >= 0) return false;
  try {
    const offered = offeredTo(cluster, await container.serverConfig(), "validNodeVersions");
    return !offered.some((it) => isVersion(it, version));
  } catch (error) {
    if (error instanceof Refused && error.status === 403) return false;
    throw error;
  }
}

export async function describeImage(spec: PoolSpec, access: Access): Promise<ImageFacts | undefined> {
  const scene = await readScene(spec, access);
  const type = givenIn(spec).config?.imageType ?? (scene && launching(scene)?.config?.imageType);
  if (!type) return undefined;
  const version = spec.tuple?.kubelet;
  const withdrawn = scene && version && (await isWithdrawn(version, scene.cluster, access));
  return {
    name: type.toUpperCase(),
    ...(withdrawn && { deprecation: `of ${version} is no longer offered` }),
  };
}
