// AMIs, and the public parameters that name them.
import type { Image } from "@aws-sdk/client-ec2";
import type { ImageFacts } from "../../engine/domain/cloud";
import { Refusal, unless } from "./errors";
import type { Session } from "./session";

const BEHIND_PARAMETER = "resolve:ssm:";

export async function readImage(session: Session, id: string): Promise<Image | undefined> {
  const answer = await unless(
    /^InvalidAMIID\./,
    session.call("ec2:DescribeImages", (ec2) =>
      ec2.describeImages({ ImageIds: [id], IncludeDeprecated: true }),
    ),
  );
  return answer?.Images?.find(({ State }) => State === "available");
}

export async function readParameter(session: Session, Name: string): Promise<string | undefined> {
  const asking = session.call("ssm:GetParameter", (ssm) => ssm.getParameter({ Name }));
  return (await unless(/^Parameter(Version)?NotFound/, asking))?.Parameter?.Value;
}

/** The parameter that a launch template looks its image up in, if it does. */
export function parameterIn(image: string | undefined): string | undefined {
  return image?.startsWith(BEHIND_PARAMETER) ? image.slice(BEHIND_PARAMETER.length) : undefined;
}

export async function imageBehind(session: Session, parameter: string): Promise<Image | undefined> {
  const id = await readParameter(session, parameter);
  return id ? readImage(session, id) : undefined;
}

/** For what a role need not be allowed to read. */
export async function unlessDenied<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof Refusal && error.denied) return undefined;
    throw error;
  }
}

export function factsOf({ Name, ImageId, CreationDate, DeprecationTime = "" }: Image): ImageFacts {
  return {
    name: Name ?? ImageId ?? "",
    ...(CreationDate && { createdAt: Date.parse(CreationDate) }),
    // A public AMI has this time from the start.
    ...(Date.parse(DeprecationTime) <= Date.now() && { deprecation: "is deprecated" }),
  };
}

/** EKS's builder writes `(k8s: 1.34.1, containerd: 2.1.4-1.amzn2023)`, and at times a pattern such as `2.*`. */
export function contentsOf({ Description = "" }: Image): { kubelet?: string; runtime?: string } {
  const containerd = /\bcontainerd: (\d+\.\d+\.\d+)[-,)]/.exec(Description)?.[1];
  return {
    kubelet: /\(k8s: (\d+\.\d+\.\d+)[,)]/.exec(Description)?.[1],
    runtime: containerd && `containerd://${containerd}`,
  };
}

/** `named` is an AMI id, or `resolve:ssm:` and a parameter. */
export async function describeAmi(session: Session, named: string): Promise<ImageFacts | undefined> {
  const parameter = parameterIn(named);
  const image = await unlessDenied(parameter ? imageBehind(session, parameter) : readImage(session, named));
  return image && factsOf(image);
}
