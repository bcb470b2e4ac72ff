import { UserError } from "../../engine/domain/errors";
import type { Build, Catalog, Offer, StackSettings } from "../catalog";
import { keysIn } from "../settings";
import type { Image } from "./api";
import { GoogleClient, unlessMissing } from "./client";
import { factsOf, imagePath, isFamily } from "./images";
import { lastPart } from "./paths";
import { providerRef } from "./provider-ref";

const createdAt = ({ creationTimestamp }: Image): number => Date.parse(creationTimestamp ?? "") || 0;
const stateOf = ({ deprecated }: Image): string => deprecated?.state ?? "ACTIVE";

function buildOf(image: Image): Build {
  const name = image.name ?? "";
  return { id: name, name, order: String(createdAt(image)) };
}

/**
 * A publisher deprecates each image when its successor is out, which may be before it is old enough to take.
 * A family is also rolled back by deprecating its newest, but then no later image replaces that.
 */
function isSound(image: Image, family: readonly Image[]): boolean {
  if (stateOf(image) !== "DEPRECATED") return stateOf(image) === "ACTIVE";
  const later = family.filter((it) => createdAt(it) > createdAt(image));
  const replacement = lastPart(image.deprecated?.replacement ?? "");
  return later.some(({ name }) => name === replacement) && later.some((it) => stateOf(it) === "ACTIVE");
}

export function openCatalog(stack: StackSettings): Catalog {
  const ref = providerRef(stack);
  const client = new GoogleClient(ref, process.env);
  return async ({ keys, version: { image: written } }) => {
    if (!written) return "it names no version.image";
    const path = imagePath(written, ref.project);
    if (isFamily(path)) throw new UserError(`version.image is the family ${written}: pin one of its images`);
    const current = await unlessMissing(client.get<Image>(path));
    if (!current)
      throw new UserError(
        `image ${path} does not exist, so its family is not known: set version.image by hand once`,
      );
    if (!current.family) return `image ${lastPart(path)} is in no family`;

    const filter = `family = "${current.family}"`;
    const listed = await client.list<Image>("GET", path.replace(/\/[^/]+$/, ""), "items", { filter });
    const family = listed.filter((it) => it.status === "READY" && it.architecture === current.architecture);
    const offers = family
      .filter((image) => isSound(image, family))
      .map((image): Offer => {
        const { name, createdAt, deprecation } = factsOf(image.name ?? "", image);
        return {
          ...buildOf(image),
          createdAt,
          image: written.replace(/[^/]+$/, name),
          caveat: deprecation && `${name} ${deprecation}, as each image is once its successor is out`,
        };
      });
    const { kubeadm } = keysIn(keys.bootstrap ?? keysIn(stack.config.gcp).bootstrap);
    return { id: `family ${current.family}`, current: buildOf(current), offers, installs: Boolean(kubeadm) };
  };
}
