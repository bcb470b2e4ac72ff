import "../user-errors";
import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { loadPeer } from "../../engine/ports/peer-dependencies";
import type { ClusterRef } from "../../engine/domain/spec";
import { pluginConfigFor } from "../../providers/plugin-kubeconfig";
import { section } from "../../engine/config/forms";
import { clusterSchema } from "../../engine/config/cluster";
import { problemsIn, refuse } from "../../engine/config/problems";
import { parseCluster, problemsNow } from "../inputs";
import { outputProblems } from "../secrets";

export const k8s = loadPeer(
  "noderoll/kubernetes",
  ["@pulumi/kubernetes"],
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- an optional peer dependency
  () => require("@pulumi/kubernetes") as typeof import("@pulumi/kubernetes"),
);

/** Options for a component's Kubernetes resources. They go to its `cluster`, never to an ambient one. */
export function optionsFor(
  parent: pulumi.Resource,
  name: string,
  cluster: pulumi.Output<ClusterRef>,
  { adopt = false } = {},
): pulumi.CustomResourceOptions {
  const { kubeconfig, context } = cluster.apply((ref) => pluginConfigFor(ref));
  const args = { kubeconfig, context, enableServerSideApply: true, upsertExistingObjects: adopt };
  return { parent, provider: new k8s.Provider(name, args, { parent }) };
}

/** Checks a component's arguments, and reports all that can be found now in one error. */
export function checkArgs<Shape extends z.ZodRawShape>(
  subject: string,
  { cluster, ...rest }: { readonly cluster: unknown },
  keys: Shape,
): z.output<z.ZodObject<Shape>> & { cluster: pulumi.Output<ClusterRef> } {
  const outputs = outputProblems({ ...rest, serviceAccountAnnotations: undefined });
  if (outputs.length > 0) throw refuse(subject, outputs);
  const { data, error } = section(keys).safeParse(rest);
  const problems = [...problemsNow("cluster", clusterSchema, cluster), ...problemsIn(error)];
  if (!data || problems.length > 0) throw refuse(subject, problems);
  return { ...data, cluster: parseCluster(subject, cluster) };
}
