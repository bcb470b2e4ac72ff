// How the config names a cluster, and the clusters that it follows.
import { duration, flag, form, listOf, Refusal, section, text } from "./forms";

const MOST_FOLLOWED = 50;

const kubeconfigPath = form<string, string>({ form: "path", type: "string" }, (value) =>
  typeof value === "string" && /^[^\n{][^\n]*$/.test(value)
    ? value
    : new Refusal("must be the path of a kubeconfig and not its content, which would be stored in state"),
);

export const clusterSchema = section({
  kubeconfig: kubeconfigPath.optional().describe("Left out: `KUBECONFIG`, then `~/.kube/config`."),
  context: text().optional().describe("Left out: the kubeconfig's current context."),
  inCluster: flag.optional().describe("Use the service account of the pod that Pulumi runs in."),
}).refine(
  ({ kubeconfig, context, inCluster }) => Boolean(kubeconfig ?? context) !== Boolean(inCluster),
  "must name its cluster, by kubeconfig, context or both, or else by inCluster alone",
);

export const followedList = listOf(
  section({
    cluster: clusterSchema.describe("It is only read."),
    bake: duration().optional().describe("How long it must have run a version. Left out: 0."),
  }),
  { max: MOST_FOLLOWED },
);
