import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { ClusterRef } from "../engine/domain/spec";
import { isMapping } from "../engine/config/forms";
import { clusterSchema } from "../engine/config/cluster";
import { parseArgs, type Problem, problemsIn } from "../engine/config/problems";
import { refusingSecrets } from "./secrets";

/** Whether a value is here now, with no Output or Promise anywhere inside. */
export function isPlain(value: unknown): boolean {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return false;
  return Array.isArray(value) || isMapping(value) ? Object.values(value).every(isPlain) : true;
}

/** A value that was computed at once where its inputs were plain. */
export type Maybe<T> = T | pulumi.Output<T>;

/** Like `apply`, but plain stays plain. */
export function derive<In, Out>(input: In, compute: (value: pulumi.Unwrap<In>) => Out): Maybe<Out> {
  const run = (value: unknown): Out => compute(value as pulumi.Unwrap<In>);
  return isPlain(input) ? run(input) : (pulumi.output(input).apply(run) as pulumi.Output<Out>);
}

/** The problems of an argument that can be checked now; an Output is checked by `parseInput`, when it resolves. */
export function problemsNow(key: string, schema: z.ZodType, input: unknown): Problem[] {
  const problems = isPlain(input) ? problemsIn(schema.safeParse(input).error) : [];
  return problems.map(({ path, message }) => ({ path: [key, ...path], message }));
}

/** It fails on a secret, before a message could quote it. */
export function parseInput<Out>(
  subject: string,
  schema: z.ZodType<Out>,
  input: unknown,
  way?: string,
): pulumi.Output<Out> {
  return pulumi
    .output(refusingSecrets(subject, input, { way }) as object)
    .apply((value) => parseArgs(subject, schema, value)) as pulumi.Output<Out>;
}

export function parseCluster(subject: string, cluster: unknown): pulumi.Output<ClusterRef> {
  const way = "name the kubeconfig by its path, never its content, and pass that through pulumi.unsecret()";
  return parseInput(`the cluster of ${subject}`, clusterSchema, cluster, way);
}
