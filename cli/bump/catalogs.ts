import { SDK_PACKAGES } from "../../drivers/aws";
import type { Catalog, StackSettings } from "../../drivers/catalog";
import { withSdk } from "../../drivers/eks/sdk";
import { loadPeer } from "../../engine/ports/peer-dependencies";

const GOOGLE = ["google-auth-library"];

/* eslint-disable @typescript-eslint/no-require-imports -- a cloud's SDK is loaded only where that cloud is used */
export const CATALOGS = {
  sandbox: () => require("../../drivers/sandbox/catalog"),
  aws: () => loadPeer("a pool on AWS", SDK_PACKAGES, () => require("../../drivers/aws/catalog")),
  eks: () => withSdk(() => require("../../drivers/eks/catalog")),
  gcp: () => loadPeer("GCP", GOOGLE, () => require("../../drivers/gcp/catalog")),
  gke: () => loadPeer("GKE", GOOGLE, () => require("../../drivers/gke/catalog")),
} satisfies Record<string, () => { openCatalog(stack: StackSettings): Catalog }>;
/* eslint-enable @typescript-eslint/no-require-imports */

export type CloudName = keyof typeof CATALOGS;

export function openCatalog(cloud: CloudName, stack: StackSettings): Catalog {
  return CATALOGS[cloud]().openCatalog(stack);
}
