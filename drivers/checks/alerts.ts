import { z } from "zod";
import { either, expected, form, isMapping, listOf, Refusal, withRules } from "../../engine/config/forms";
import { ask, labelSet, labelsText, onServer, serverSection, withoutToken } from "./prometheus-api";
import { checkSource, type ReadContext } from "./source";

type Labels = Readonly<Record<string, string>>;

const MOST_FILTERS = 100;

/** The names in kubernetes-mixin, which kube-prometheus ships. They count only for a node of the new revision. */
const OF_A_NODE_GOING = /^(KubeNode(NotReady|Unreachable|ReadinessFlapping)|KubeletInstanceUnreachable)$/;
/** They fire in any rollout that lasts long enough. A new node is not proven before its DaemonSets are Ready. */
const OF_ANY_ROLLOUT =
  /^(KubeVersionMismatch|KubeDaemonSet(RolloutStuck|NotScheduled|MisScheduled)|Kube(CPU|Memory)Overcommit|PodDisruptionBudgetAtLimit|InfoInhibitor)$/;
/** `TargetDown` names no node, and these jobs have a target on each one. */
const NODE_JOBS = /^(kubelet|kube-proxy|node-exporter)$/;

const NODE_LABELS = ["node", "nodename", "node_name", "kubernetes_node", "exported_node", "instance"];
/** These change when a pod moves: the pod that the alert is about, or the exporter's. */
const PLACE_LABELS = [...NODE_LABELS, "uid", "id", "container_id", "pod_ip", "host_ip"];
/** What Kubernetes appends to a generated name. */
const GENERATED = /-[bcdfghjklmnpqrstvwxz2456789]{5}$/;

const anchored = (pattern: string): RegExp => new RegExp(`^(?:${pattern})$`);

const pattern = form<string, string>({ form: "regex", type: "string" }, (value) => {
  if (typeof value === "object") return expected("a regex", value);
  const typed = String(value);
  // Either is a valid regex, and would match nothing that was meant.
  if (/(^|\w)\*/.test(typed.replace(/\\./g, "."))) return expected("a regex, with .* for any text", value);
  if (/^\{|^\w+\s*(=|!=|!~|: )/.test(typed))
    return new Refusal("must be a mapping, as in { severity: critical }");
  if (typed.replace(/\\.|\{[\d,]+\}|\[[^\]]*\]/g, "").includes(","))
    return new Refusal("has a comma; write a list, as in [warning, critical], or \\, for a comma itself");
  if (typed.startsWith("!")) return new Refusal("cannot be negated with !; put it under ignore");
  try {
    // Not anchored, so that it cannot close the group that anchors it.
    new RegExp(typed);
    return typed;
  } catch {
    return expected("a valid regex", value);
  }
});

const byLabels = withRules(z.record(z.string(), listOf(pattern, { min: 1, max: MOST_FILTERS })), (labels) =>
  Object.keys(labels as object).length > 0 ? [] : [{ path: [], message: "needs at least one label" }],
);
const filters = listOf(either(isMapping, byLabels, pattern), { max: MOST_FILTERS });

type Filter = z.output<typeof filters>[number];

function patternsOf(filter: Filter): Record<string, string[]> {
  return typeof filter === "string" ? { alertname: [filter] } : filter;
}

/** Whether an alert has all the labels of any one filter. */
function matcherOf(list: readonly Filter[]): (labels: Labels) => boolean {
  const tests = list.map((filter) =>
    Object.entries(patternsOf(filter)).map(([label, values]) => ({
      label,
      regex: anchored(values.join("|")),
    })),
  );
  return (labels) => tests.some((all) => all.every(({ label, regex }) => regex.test(labels[label] ?? "")));
}

function isExpected(labels: Labels, { replacedNodes }: ReadContext, newNodes: ReadonlySet<string>): boolean {
  const { alertname = "", job = "" } = labels;
  const nodes = NODE_LABELS.flatMap((label) => labels[label]?.replace(/:\d+$/, "") ?? []);
  if (OF_ANY_ROLLOUT.test(alertname) || (alertname === "TargetDown" && NODE_JOBS.test(job))) return true;
  if (nodes.some((node) => newNodes.has(node))) return false;
  return OF_A_NODE_GOING.test(alertname) || nodes.some((node) => replacedNodes.has(node));
}

/** A pod's alert that fired before the rollout is the same alert after the pod has moved. */
function identityOf({ alertname = "", ...labels }: Labels): string {
  if (labels.pod === undefined || OF_A_NODE_GOING.test(alertname)) return alertname + labelsText(labels);
  const lasting = Object.entries(labels).filter(([label]) => !PLACE_LABELS.includes(label));
  return alertname + labelsText({ ...Object.fromEntries(lasting), pod: labels.pod.replace(GENERATED, "-*") });
}

const answer = z.object({ alerts: z.array(z.object({ labels: labelSet, state: z.string() })).nullable() });

export const alerts = checkSource({
  description:
    "Fails on a Prometheus alert that fires, and was neither firing nor pending when the rollout began.",
  schema: serverSection({
    match: filters
      .optional()
      .describe(
        "Only these alerts count: each entry is an alert's name, or labels with their values. Left out: all.",
      ),
    ignore: filters.optional().describe("These do not count, written likewise."),
  }),
  ...onServer,

  async read(config, context) {
    const { match = [], ignore = [] } = config;
    const [isMatched, isIgnored] = [matcherOf(match), matcherOf(ignore)];
    const named = new Set(match.flatMap((filter) => patternsOf(filter).alertname ?? []));
    const newNodes = new Set(context.newNodes);
    const [firing, excused] = [new Set<string>(), new Set<string>()];
    for (const { labels, state } of (await ask(config, "alerts", {}, answer, context)).alerts ?? []) {
      if (isIgnored(labels) || (match.length > 0 && !isMatched(labels))) continue;
      // One that is pending at the start fires later for a cause that is older than the rollout.
      const counts =
        state.toLowerCase() === "firing" &&
        (named.has(labels.alertname ?? "") || !isExpected(labels, context, newNodes));
      (counts ? firing : excused).add(withoutToken(config, identityOf(labels)));
    }
    return { kind: "firing", firing: [...firing], excused: [...excused] };
  },
});
