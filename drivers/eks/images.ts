// What a pool's next node group boots.
import type { Image } from "@aws-sdk/client-ec2";
import type { ImageFacts } from "../../engine/domain/cloud";
import { describeAmi, factsOf, imageBehind, unlessDenied } from "../aws/images";
import type { Session } from "../aws/session";
import { dayOf, releaseName, releaseParameter } from "./names";
import type { Draft } from "./request";

/** The AMI that EKS launches for a release in this region. */
export async function imageOfRelease(
  session: Session,
  amiType: string,
  minor: string,
  release: string,
): Promise<Image | undefined> {
  const parameter = releaseParameter(amiType, minor, release);
  return parameter ? imageBehind(session, parameter.replace(/\w+$/, "image_id")) : undefined;
}

export async function describeDraft(
  session: Session,
  { customImage, settings }: Draft,
): Promise<ImageFacts | undefined> {
  if (customImage) return describeAmi(session, customImage);
  const { amiType, version = "", releaseVersion } = settings;
  if (!amiType || !releaseVersion) return undefined;
  const image = await unlessDenied(imageOfRelease(session, amiType, version, releaseVersion));
  const createdAt = (image && factsOf(image).createdAt) ?? dayOf(releaseVersion);
  return { name: releaseName(amiType, releaseVersion), ...(createdAt && { createdAt }) };
}
