import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { canonicalTuple } from "../engine/domain/revision";
import type { ClusterRef, VersionTuple } from "../engine/domain/spec";
import { section, text } from "../engine/config/forms";
import { clusterSchema } from "../engine/config/cluster";
import { poolName, versionSchema } from "./config/pool";
import { type Problem, problemsIn, refuse } from "../engine/config/problems";
import { isPlain, parseCluster, parseInput, problemsNow } from "./inputs";
import { outputProblems } from "./secrets";
import { isPool, type Pool, type StageArgs } from "./stage";

const checkedApart = z.unknown().optional();

export const earlierPools = z
  .custom<Pool | Pool[]>(
    (pools) => [pools].flat().every(isPool),
    "must be a NodePool or NodeRollout, or a list of them",
  )
  .optional();

const stageKeys = {
  cluster: checkedApart,
  version: checkedApart,
  controlPlaneVersion: checkedApart,
  after: earlierPools,
};

const TAKE_OUTPUTS = ["cluster", "version", "controlPlaneVersion", "machines", "groups"];

const controlPlaneVersion = text({
  pattern: /^v?\d+\.\d+(\.\d+\S*)?$/,
  is: "a version such as 1.34",
}).optional();

export const tupleSchema = versionSchema.transform(canonicalTuple);

interface CheckedArgs<Own> {
  readonly own: Own;
  readonly cluster: pulumi.Output<ClusterRef>;
  readonly tuple?: VersionTuple | pulumi.Output<VersionTuple>;
}

/** Checks a component's arguments, and reports all that can be found now in one error. */
export function checkArgs<Shape extends z.ZodRawShape>(
  kind: string,
  name: string,
  args: StageArgs & { readonly version?: unknown },
  ownKeys: Shape,
  ownProblems: readonly Problem[],
): CheckedArgs<z.output<z.ZodObject<Shape>>> {
  const subject = `${kind} ${name}`;
  const outputs = outputProblems(
    Object.fromEntries(Object.entries(args).filter(([key]) => !TAKE_OUTPUTS.includes(key))),
  );
  if (outputs.length > 0) throw refuse(subject, outputs);
  const { data, error } = section({ ...stageKeys, ...ownKeys }).safeParse(args);
  const problems = [
    ...problemsNow("name", poolName, name),
    ...problemsNow("cluster", clusterSchema, args.cluster),
    ...problemsNow("version", versionSchema.optional(), args.version),
    ...problemsNow("controlPlaneVersion", controlPlaneVersion, args.controlPlaneVersion),
    ...problemsIn(error),
    ...ownProblems,
  ];
  if (problems.length > 0) throw refuse(subject, problems);
  const { version } = args;
  return {
    own: data as z.output<z.ZodObject<Shape>>,
    cluster: parseCluster(subject, args.cluster),
    tuple: isPlain(version)
      ? tupleSchema.optional().parse(version ?? undefined)
      : parseInput(`the version of ${subject}`, tupleSchema, version),
  };
}
