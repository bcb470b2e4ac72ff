// What a pool's next node group boots.
import type { ImageFacts } from "../../engine/domain/cloud";
import { describeAmi, factsOf, imageBehind, unlessDenied } from "../aws/images";
import type { Session } from "../aws/session";
import { dayOf, imageParameter, releaseName } from "./names";
import type { Draft } from "./request";

export async function describeDraft(
  session: Session,
  { customImage, settings }: Draft,
): Promise<ImageFacts | undefined> {
  if (customImage) return describeAmi(session, customImage);
  const { amiType, version = "", releaseVersion } = settings;
  if (!amiType || !releaseVersion) return undefined;
  const parameter = imageParameter(amiType, version, releaseVersion);
  const image = parameter ? await unlessDenied(imageBehind(session, parameter)) : undefined;
  const createdAt = dayOf(releaseVersion);
  return {
    ...(createdAt && { createdAt }),
    ...(image && factsOf(image)),
    name: releaseName(amiType, releaseVersion),
  };
}
