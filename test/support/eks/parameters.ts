// The public SSM parameters that name each release's image.
import { IMAGES } from "../aws/catalog";
import { RELEASES, type AmiRelease } from "./catalog";

type Image = (typeof IMAGES)[string];

function amazonLinux(
  { amiType, version, releaseVersion, image }: AmiRelease,
  { Name, Architecture }: Image,
): [string, string][] {
  const variant = amiType.split("_").at(-1)?.toLowerCase();
  const fields = { schema_version: "2", image_id: image, image_name: Name, release_version: releaseVersion };
  return [Name, "recommended"].flatMap((leaf) => {
    const path = `/aws/service/eks/optimized-ami/${version}/amazon-linux-2023/${Architecture}/${variant}/${leaf}`;
    const parts = Object.entries(fields).map(([name, value]): [string, string] => [`${path}/${name}`, value]);
    return [[path, JSON.stringify(fields)], ...parts];
  });
}

function bottlerocket(
  { version, releaseVersion, image }: AmiRelease,
  { Architecture }: Image,
): [string, string][] {
  return [releaseVersion, releaseVersion.split("-")[0], "latest"].flatMap((leaf) => {
    const path = `/aws/service/bottlerocket/aws-k8s-${version}/${Architecture}/${leaf}`;
    return [
      [`${path}/image_id`, image],
      [`${path}/image_version`, releaseVersion],
    ];
  });
}

export function parametersOf(release: AmiRelease, image: Image): [string, string][] {
  return (release.amiType.startsWith("BOTTLEROCKET") ? bottlerocket : amazonLinux)(release, image);
}

/** A later release takes `recommended` and `latest` from an earlier one. */
export const PUBLIC_PARAMETERS: ReadonlyMap<string, string> = new Map(
  RELEASES.flatMap((it) => parametersOf(it, IMAGES[it.image])),
);
