import { UserError } from "../../engine/domain/errors";
import { compareBuilds } from "../../engine/domain/versions";
import type { Catalog, Offer, StackSettings } from "../catalog";
import { GoogleClient } from "../gcp/client";
import { providerRef } from "../gcp/provider-ref";
import { sectionText } from "../settings";
import type { GkeCluster, ServerConfig } from "./api";
import { channelOf } from "./channels";
import { ContainerClient } from "./client";
import { parseGkeRef } from "./ref";

/** Unlike `offeredTo`, without the patches that only a faster channel has. */
function versionsFor(cluster: GkeCluster, { channels, validNodeVersions }: ServerConfig): readonly string[] {
  const own = channelOf(cluster);
  return (own ? channels?.find(({ channel }) => channel === own)?.validVersions : validNodeVersions) ?? [];
}

function offerOf(version: string): Offer {
  const caveat =
    "GKE gives no version a date, so --min-age does not apply: the release channel sets the pace";
  return { id: version, order: version, name: version, kubelet: version, caveat };
}

export function openCatalog(stack: StackSettings): Catalog {
  const [name, location, set] = ["clusterName", "location", "controlPlaneVersion"].map((key) =>
    sectionText(stack, "gke", key),
  );
  const ref = parseGkeRef({ ...providerRef(stack), kind: "gke", cluster: name, location });
  const container = new ContainerClient(new GoogleClient(ref, process.env), ref, process.env);
  let reading: Promise<[GkeCluster, ServerConfig]> | undefined;
  return async ({ version: { kubelet }, minor }) => {
    if (!/-gke\.\d+$/.test(kubelet))
      throw new UserError(
        `version.kubelet must be a whole GKE version such as 1.34.1-gke.1234000, not ${kubelet}`,
      );
    const [cluster, config] = await (reading ??= Promise.all([
      container.readCluster(),
      container.serverConfig(),
    ]));
    const ceiling = set?.replace(/^v/i, "") ?? cluster.currentMasterVersion ?? "";
    const offered = versionsFor(cluster, config)
      .filter((it) => it.startsWith(`${minor}.`))
      .sort((a, b) => compareBuilds(b, a));
    const ahead = offered.find((it) => compareBuilds(it, ceiling) > 0 && compareBuilds(it, kubelet) > 0);
    const first = set ? "raise gke.controlPlaneVersion first" : "upgrade that first";
    return {
      id: `GKE ${minor}`,
      current: offerOf(kubelet),
      offers: offered.filter((it) => compareBuilds(it, ceiling) <= 0).map(offerOf),
      controlPlane: /^\d+\.\d+/.exec(ceiling)?.[0],
      notes: ahead ? [`${ahead} is ahead of the control plane's ${ceiling}: ${first}`] : [],
    };
  };
}
