// Whether EKS would make a node group of this version and release.
import type { Finding } from "../../../engine/domain/findings";
import type { VersionTuple } from "../../../engine/domain/spec";
import { compareVersions, sameVersion } from "../../../engine/domain/versions";
import { readParameter } from "../../aws/images";
import { findingsAbout, ifPossible, those } from "../../aws/preflight/finding";
import type { Session } from "../../aws/session";
import { imageParameter, kubeletOf, minorOf, releaseParameter } from "../names";
import { NODE_GROUP_LABEL } from "../reads";
import { imageProblem } from "../request";
import type { Settings } from "../settings";
import { about, type Outlook } from "./outlook";

const LAST_WITH_AL2 = "1.32.0";

async function releaseFindings(session: Session, settings: Settings): Promise<Finding[]> {
  const { amiType = "CUSTOM", version = "", releaseVersion } = settings;
  const ofRelease = releaseParameter(amiType, version, releaseVersion);
  const ofLatest = releaseParameter(amiType, version);
  if (!ofRelease || !ofLatest) return [];
  const read = (name: string): Promise<string | undefined> => readParameter(session, name);
  const found = await read(ofRelease);
  if (found === releaseVersion) return [];
  // An image's id is the one parameter that every dated release is known to have.
  if (!found && (await read(imageParameter(amiType, version, releaseVersion) ?? ""))) return [];
  const instead = found ?? (await read(ofLatest));
  return [
    findingsAbout(`Image/${releaseVersion}`).blocker(
      "version-refused",
      `EKS has no release ${releaseVersion} of ${amiType} for Kubernetes ${version} in ${session.ref.region}`,
      instead ? `set version.image to one that it has, such as ${instead}` : "choose another amiType",
    ),
  ];
}

function refusalOf(
  { eksCluster, serverVersion, spec, ref }: Outlook,
  { amiType, version, releaseVersion }: Settings,
  tuple: VersionTuple,
): { message: string; fix: string } | undefined {
  const live = `${eksCluster.version}.0`;
  const coming = serverVersion && compareVersions(serverVersion, live) > 0 ? serverVersion : live;
  const served = minorOf({ kubelet: coming });
  if (version !== served) {
    const isAhead = compareVersions(tuple.kubelet, coming) > 0;
    return {
      message: `pool ${spec.name} needs a new node group of ${version}, and EKS makes one only at the version of cluster ${ref.cluster}, ${served}`,
      fix: isAhead
        ? `upgrade the control plane first, as with controlPlaneVersion: "${version}"`
        : `set version.kubelet and version.image to a release of ${served}`,
    };
  }
  if (amiType?.startsWith("AL2_") && compareVersions(`${version}.0`, LAST_WITH_AL2) > 0) {
    return {
      message: `pool ${spec.name} runs ${amiType}, and Amazon Linux 2 has no release past Kubernetes 1.32`,
      fix: "set the pool's amiType to an AL2023 or Bottlerocket one, with user data to match in any launch template",
    };
  }
  const held = kubeletOf(releaseVersion);
  if (!held || sameVersion(held, tuple.kubelet)) return undefined;
  return {
    message: `release ${releaseVersion} holds kubelet ${held}, and version.kubelet is ${tuple.kubelet}`,
    fix: `set version.kubelet to ${held}, or choose another version.image`,
  };
}

/** A custom AMI's or Bottlerocket's kubelet shows only on its Nodes. Replaced, they would come back the same. */
function unreachableKubeletFindings({ spec, ref, cluster, own, leaving }: Outlook): Finding[] {
  const { kubelet } = spec.tuple ?? {};
  if (!kubelet || !ref.adopt) return [];
  const nodes = [...cluster.state.nodes.values()];
  return own
    .filter((it) => !leaving.includes(it) && !kubeletOf(it.releaseVersion))
    .flatMap((nodeGroup) => {
      const { nodegroupName: name, releaseVersion, amiType } = nodeGroup;
      const running = nodes.filter(({ labels }) => labels[NODE_GROUP_LABEL] === name);
      const other = running[0]?.kubeletVersion;
      return those(
        other &&
          running.every(({ kubeletVersion }) => !sameVersion(kubeletVersion, kubelet)) &&
          about(nodeGroup).blocker(
            "image-version",
            `image ${releaseVersion} of node group ${name} holds kubelet ${other}, and version.kubelet is ${kubelet}`,
            amiType === "CUSTOM"
              ? "give the pool a launchTemplate version whose AMI holds that kubelet"
              : "change version.image and version.kubelet together",
          ),
      );
    });
}

export async function versionFindings(outlook: Outlook): Promise<Finding[]> {
  const { aws, spec, draft } = outlook;
  if (!draft || !spec.tuple) return unreachableKubeletFindings(outlook);
  const { settings, source, customImage } = draft;
  // Without its template, nobody knows whether the node group has an image of its own.
  if (settings.launchTemplate && !source) return [];
  const problem =
    (customImage ? undefined : refusalOf(outlook, settings, spec.tuple)) ?? imageProblem(spec, draft);
  if (problem)
    return [findingsAbout(`Pool/${spec.name}`).blocker("version-refused", problem.message, problem.fix)];
  return ifPossible(`release ${settings.releaseVersion} was`, releaseFindings(aws.session, settings));
}
