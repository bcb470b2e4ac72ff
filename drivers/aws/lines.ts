// Which AMIs succeed one another: those of one owner and architecture whose names differ only in their build.
import type { Image } from "@aws-sdk/client-ec2";
import { UserError } from "../../engine/domain/errors";
import { minorText, parseVersion } from "../../engine/domain/versions";
import type { Build, Line, Offer, Question } from "../catalog";
import { contentsOf, factsOf, readImage } from "./images";
import type { Session } from "./session";

/** Each splits a name around its build. `family` stands for all the variants that are released together. */
const NAMINGS = [
  { family: "AL2023", name: /^(amazon-eks-node-al2023-.+-\d+\.\d+-v)(\d{8})()$/ },
  { family: "AL2", name: /^(amazon-eks-(?:\w+-)?node-\d+\.\d+-v)(\d{8})()$/ },
  { family: "BOTTLEROCKET", name: /^(bottlerocket-aws-k8s-\d+\.\d+-.+-v)(\d+\.\d+\.\d+-\w+)()$/ },
  // Anybody else's: a date with any time or serial after it, or seconds since the epoch.
  { name: /^(.*?)(?<!\d)((?:20\d\d[-.]?[01]\d[-.]?[0-3]\d|1\d{9})(?:[-._T]?\d)*Z?)(?!\d)(.*)$/ },
];

interface Named extends Build {
  readonly family?: string;
  readonly before: string;
  readonly after: string;
}

/** So that builds still sort by their time after a publisher has changed how it writes that. */
function orderOf(stamp: string): string {
  const time = stamp.startsWith("1") ? new Date(Number(stamp.slice(0, 10)) * 1000).toISOString() : stamp;
  return time.replace(/^(\d{4})\D?(\d\d)\D?(\d\d)\D?/, "$1$2$3.").replaceAll(":", "");
}

function split(name = ""): Named | undefined {
  for (const { family, name: pattern } of NAMINGS) {
    const [, before = "", build, after = ""] = pattern.exec(name) ?? [];
    if (build) return { family, before, after, name, id: build, order: family ? build : orderOf(build) };
  }
  return undefined;
}

function withMinor(text: string, from: string, to: string): string {
  return text.replace(/(?<![\d.])\d+\.\d+(?!\.?\d)/g, (minor) => (minor === from ? to : minor));
}

/** Anybody can publish an AMI under any name, so the owner is always part of the question. */
async function listImages(session: Session, like: Image, name: string): Promise<Image[]> {
  const { OwnerId, Architecture, ImageId } = like;
  if (!OwnerId || !Architecture) throw new UserError(`EC2 gives no owner or architecture for ${ImageId}`);
  const Filters = [
    { Name: "name", Values: [name] },
    { Name: "architecture", Values: [Architecture] },
    { Name: "state", Values: ["available"] },
  ];
  const pages = await session.pages("ec2:DescribeImages", (ec2, NextToken) =>
    ec2.describeImages({ Owners: [OwnerId], Filters, MaxResults: 1000, NextToken }),
  );
  // An owner is shown its own deprecated images too.
  return pages.flatMap(({ Images = [] }) => Images).filter((image) => !factsOf(image).deprecation);
}

/** The line of `like`, which is of minor version `from`, for minor version `to`. */
export async function lineLike(
  session: Session,
  like: Image,
  from: string,
  to: string,
): Promise<Line | string> {
  const current = split(like.Name);
  if (!current)
    return `the name of ${like.ImageId}, ${like.Name}, has no date by which to find its successors`;
  const [before, after] = [withMinor(current.before, from, to), withMinor(current.after, from, to)];
  const offers = (await listImages(session, like, `${before}*${after}`)).flatMap((image): Offer[] => {
    const named = split(image.Name);
    if (named?.before !== before || named.after !== after) return [];
    return [
      { id: named.id, order: named.order, ...factsOf(image), ...contentsOf(image), image: image.ImageId },
    ];
  });
  return { id: current.family ? `${current.family} ${to}` : `${before}*${after}`, current, offers };
}

export async function lineOfAmi(session: Session, { version, minor }: Question): Promise<Line | string> {
  const { image: id = "", kubelet } = version;
  const image = await readImage(session, id);
  if (!image) {
    throw new UserError(
      `image ${id} is not available to this account in ${session.ref.region}, so its successors are not known: ` +
        "check aws:region and the credentials, or set version.image by hand once",
    );
  }
  const own = parseVersion(kubelet);
  return lineLike(session, image, own ? minorText(own) : minor, minor);
}
