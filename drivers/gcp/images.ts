// Compute Engine's images.
import type { ImageFacts } from "../../engine/domain/cloud";
import type { Image } from "./api";
import { Refused, unlessMissing, type GoogleClient } from "./client";
import { pathOf } from "./names";
import { lastPart } from "./paths";

/** `named` is a URL, a path, or the name of an image in the project. */
export function imagePath(named: string, project: string): string {
  const path = pathOf(named).replace(/^global\/images\//, "");
  return path.startsWith("projects/") ? path : `projects/${project}/global/images/${path}`;
}

export function isFamily(path: string): boolean {
  return path.includes("/family/");
}

export function factsOf(path: string, { creationTimestamp, deprecated }: Image): ImageFacts {
  const state = deprecated?.state ?? "ACTIVE";
  return {
    name: lastPart(path),
    ...(creationTimestamp && { createdAt: Date.parse(creationTimestamp) }),
    ...(state !== "ACTIVE" && { deprecation: `is ${state.toLowerCase()}` }),
  };
}

export async function describeImage(client: GoogleClient, path: string): Promise<ImageFacts | undefined> {
  if (isFamily(path)) return undefined;
  try {
    const image = await unlessMissing(client.get<Image>(path));
    return image && factsOf(path, image);
  } catch (error) {
    // An image in another project may be usable, and yet not readable. Its path still gives its name.
    if (error instanceof Refused && error.status === 403) return factsOf(path, {});
    if (error instanceof Refused && error.status === 400) return undefined;
    throw error;
  }
}
