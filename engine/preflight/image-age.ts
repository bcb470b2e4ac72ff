// Whether the pool's image has fallen behind. An idle pool is told too, since that is how an image gets old.
import type { ImageFacts } from "../domain/cloud";
import { UserError } from "../domain/errors";
import type { Finding } from "../domain/findings";
import { isRemoval } from "../domain/removal";
import { HOUR } from "../domain/settings";
import { formatDay } from "../domain/time";
import type { Cloud } from "../ports/cloud";
import { poolFinding } from "./context";
import type { Context } from "./context";

const OLD_AFTER_DAYS = 90;
const FIX = "run `noderoll bump`, or set a newer version by hand";

async function describeImage({ spec }: Context, cloud: Cloud): Promise<ImageFacts | undefined> {
  return cloud.describeImage?.(spec).catch((error: unknown) => {
    // Advice must not fail a run. Where the image matters, the cloud's own checks read it again.
    if (error instanceof UserError) return undefined;
    throw error;
  });
}

export async function imageAgeFindings(context: Context, cloud: Cloud): Promise<Finding[]> {
  const { spec, now } = context;
  if (cloud.forTrials || isRemoval(spec)) return [];
  const image = context.describedImage ?? (await describeImage(context, cloud));
  if (!image) return [];
  const { name, createdAt = now, deprecation } = image;
  const findings: Finding[] = [];
  if (deprecation)
    findings.push(poolFinding(context, "image-deprecated", "warning", `image ${name} ${deprecation}`, FIX));
  if (now - createdAt > OLD_AFTER_DAYS * 24 * HOUR) {
    // With no count of days, a preview and its update agree.
    const message = `image ${name} is of ${formatDay(createdAt)}, more than ${OLD_AFTER_DAYS} days ago`;
    findings.push(poolFinding(context, "image-old", "warning", message, FIX));
  }
  return findings;
}
