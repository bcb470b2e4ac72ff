// Whether a pod's replacement finds a node while the pod's own is cordoned. Where it does not, the pod is evicted.
import type { Finding } from "../domain/findings";
import type { Pod } from "../domain/objects";
import { awayTogether, fullestFirst, untriedFindings } from "./away";
import type { Context } from "./context";
import { localClaimsOf } from "./losses";
import { isPinned, podsOf, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { Packing, returningOf } from "./packing";
import { applyPolicy } from "./policy";
import { keptOutBySpread } from "./spread";
import type { Ways } from "./ways";

function competesFor(resource: string, { placement }: Pod): boolean {
  return resource === "pod slots" || (placement.requests[resource] ?? 0) > 0;
}

/** The pods share what the other nodes have free, and any of those that need a scarce resource may come last. */
function shortWithoutSurge(context: Context, moves: readonly Move[]): string[] {
  const pods = podsOf(moves);
  const short = new Set(
    workloadsOf(pods.filter((it) => isPinned(it) || localClaimsOf(it, context).length > 0)),
  );
  const scarce = new Set<string>();
  const packing = Packing.before(context);
  const nodes = fullestFirst(podsOf(returningOf(context, moves)));
  for (const { names, pods: moving } of awayTogether(context, nodes, () => true)) {
    const { unschedulable } = packing.tryWithout(names, moving);
    for (const { pod, rejection } of unschedulable) {
      const { workload = "" } = pod;
      const resource = rejection?.filter === "resources" ? rejection.subject : undefined;
      // A pod that fits nowhere even by itself takes no room from the others.
      if (resource && !short.has(workload) && packing.tryWithout(names, [pod]).unschedulable.length === 0)
        scarce.add(resource);
      short.add(workload);
    }
  }
  const competing = pods.filter((pod) => [...scarce].some((resource) => competesFor(resource, pod)));
  return [...short, ...workloadsOf(competing)];
}

export function untriedRoomFindings(context: Context, moves: readonly Move[], ways: Ways): Finding[] {
  if (context.maxSurge > 0) return [];
  const pods = podsOf(returningOf(context, moves));
  if (!pods.some((pod) => ways.isHandedOver(pod))) return [];
  return untriedFindings(context, fullestFirst(pods), () => true, "a handover finds room");
}

/**
 * Tells whether a workload cannot count on room. With a surge, each node's replacement is that room, unless
 * `fit`, the findings of the check of that name, say otherwise. The trials are made at the first question.
 */
export function lackOfRoomIn(
  context: Context,
  moves: readonly Move[],
  fit: readonly Finding[],
): (workload: string) => boolean {
  let short: ReadonlySet<string> | undefined;
  const find = (): string[] => [
    ...applyPolicy(fit, context).flatMap((it) =>
      it.code === "pods-fit-nowhere" && !it.ignored ? it.objects : [],
    ),
    ...keptOutBySpread(context, moves),
    ...(context.maxSurge === 0 ? shortWithoutSurge(context, moves) : []),
  ];
  return (workload) => (short ??= new Set(find())).has(workload);
}
