// A cordoned node still counts in a spread constraint, unless that sets `nodeTaintsPolicy: Honor`. As it
// empties it becomes the lowest domain, and the scheduler lets no other rise more than `maxSkew` above it.
import { groupBy } from "../domain/group-by";
import { matchesNode, repellingTaint, tolerates } from "../domain/matching";
import type { Pod, Spread } from "../domain/objects";
import type { Finding } from "../domain/findings";
import { CORDON, HOSTNAME_LABEL, TEMPLATE_HASH_LABEL } from "../domain/marks";
import { firstFew } from "../domain/words";
import { SchedulerCache } from "../scheduling/cache";
import type { NodeInfo } from "../scheduling/node-info";
import { selects } from "../scheduling/selectors";
import type { TopologyCounts } from "../scheduling/topology-counts";
import { allowedDown, isLive } from "./budget-terms";
import { podsOf, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, workloadName } from "./phrases";
import { ofCluster } from "./context";
import type { Context } from "./context";
import type { Ways } from "./ways";

/** A constraint that leaves replacements Pending while a node is drained. */
interface SkewViolation {
  readonly pod: Pod;
  readonly rule: Spread;
  /** Its budget is used up by Pending pods before the node is empty. */
  readonly stalls: boolean;
}

/** How many replacements are Pending after each of the node's pods has moved in turn. `loose` of those still count. */
function pendingAfterEach(
  pods: number,
  open: number[],
  floor: number,
  maxSkew: number,
  loose: number,
): number[] {
  const pending: number[] = [];
  let waiting = 0;
  for (let left = pods - 1; left >= 0; left--) {
    for (waiting++; waiting > 0 && open.length > 0; waiting--) {
      const lowest = open.reduce((a, b) => Math.min(a, b));
      if (lowest + 1 - Math.min(lowest, left + loose, floor) > maxSkew) break;
      open[open.indexOf(lowest)] = lowest + 1;
    }
    pending.push(waiting);
  }
  return pending;
}

function violationOf(
  pods: readonly Pod[],
  rule: Spread,
  topology: TopologyCounts,
  context: Context,
  handsOver: boolean,
): SkewViolation | undefined {
  const [pod] = pods;
  const node = context.state.nodes.get(pod?.node ?? "");
  const own = node?.labels[rule.topologyKey];
  if (!pod || own === undefined || !selects(rule, pod)) return undefined;
  const { tolerations, nodeTerms } = pod.placement;
  if (rule.honoursTaints || tolerates(tolerations, CORDON)) return undefined;
  // In any wider domain, the replacement takes the node's place.
  const surges = context.maxSurge > 0;
  if (surges && rule.topologyKey !== HOSTNAME_LABEL) return undefined;

  const takesIt = ({ node: it }: NodeInfo): boolean =>
    it !== node &&
    it.health === "ready" &&
    !it.unschedulable &&
    matchesNode(nodeTerms, it) &&
    !repellingTaint(tolerations, it.taints);
  const { counts, domains } = topology.spread(pod, rule);
  if (domains.nodesByDomain.get(own)?.some(takesIt)) return undefined;
  const open = surges ? [0] : [];
  let floor = domains.nodesByDomain.size + open.length < rule.minDomains ? 0 : Infinity;
  let empty = open.length;
  for (const [domain, nodes] of domains.nodesByDomain) {
    // An empty domain for each pod is room enough.
    if (empty >= pods.length) return undefined;
    if (domain === own) continue;
    const count = counts.byDomain.get(domain) ?? 0;
    if (nodes.some(takesIt)) {
      open.push(count);
      if (count === 0) empty++;
    } else floor = Math.min(floor, count);
  }
  const countsLoose = handsOver && !rule.selector.some(({ key }) => key === TEMPLATE_HASH_LABEL);
  const pending = pendingAfterEach(pods.length, open, floor, rule.maxSkew, Number(countsLoose));
  if (pending.at(-1) === 0) return undefined;
  const allowed = allowedDown(pod, context.state);
  return { pod, rule, stalls: pending.slice(0, -1).some((count) => count >= allowed) };
}

function violationsOf(context: Context, moves: readonly Move[], handsOver: boolean): SkewViolation[] {
  const { state, disrupted } = context;
  const bound = podsOf(moves.filter(({ from }) => from.reason !== "surplus")).filter(
    ({ placement, ready, workload, node = "" }) =>
      placement.spread && ready && workload && disrupted.has(node),
  );
  if (bound.length === 0) return [];
  const topology = ofCluster(context, "topology", () => {
    const cache = new SchedulerCache();
    for (const node of state.nodes.values())
      cache.addNode(node, state.podsByNode.get(node.name).filter(isLive));
    return cache.topology;
  });
  return [...groupBy(bound, ({ workload = "" }) => [workload]).values()].flatMap((replicas) => {
    const byNode = [...groupBy(replicas, ({ node = "" }) => [node]).values()];
    const most = byNode.reduce((a, b) => (b.length > a.length ? b : a));
    return (
      most[0]?.placement.spread?.flatMap(
        (rule) => violationOf(most, rule, topology, context, handsOver) ?? [],
      ) ?? []
    );
  });
}

/** The workloads whose spread would keep a replacement Pending even in a handover. */
export function keptOutBySpread(context: Context, moves: readonly Move[]): string[] {
  return workloadsOf(violationsOf(context, moves, true).map(({ pod }) => pod));
}

export function spreadFindings(context: Context, moves: readonly Move[], ways: Ways): Finding[] {
  const { spec } = context;
  const evicted = moves.filter(({ pod }) => pod.placement.spread && !ways.isHandedOver(pod));
  const violations = violationsOf(context, evicted, false);
  // More new nodes than one are more domains to go to, and a half-done rollout has an uneven spread.
  const isCertain = context.maxSurge <= 1 && spec.size.kind !== "range" && !context.journal?.run;
  const stalling = violations.filter(({ stalls }) => stalls);
  const workloads = workloadsOf(violations.map(({ pod }) => pod));
  return ifAny([...stalling, ...violations], ({ pod, rule, stalls }) => ({
    code: "spread-counts-drained-node",
    severity: stalls && isCertain ? "blocker" : "warning",
    message:
      `the topology spread of ${firstFew(workloads.map(workloadName))} counts a node that is being drained, so replacements stay Pending until it has gone: ` +
      `with maxSkew ${rule.maxSkew} over ${rule.topologyKey}, ${workloadName(pod.workload ?? "")} ` +
      (stalls
        ? `would use up its budget before node ${pod.node} is empty`
        : `would be short while node ${pod.node} stands, which a soak or blue-green does not outlast`),
    fix: "set nodeTaintsPolicy: Honor or whenUnsatisfiable: ScheduleAnyway on the constraint",
    objects: workloads,
  }));
}
