// What a handover needs to know of the pool's nodes, when a replacement fits nowhere.
import { ZONE_LABEL } from "../domain/marks";
import { matchesNode, repellingTaint } from "../domain/matching";
import type { Pod } from "../domain/objects";
import { isInPlace, isUpToDate } from "../machines/machine";
import type { Machine } from "../machines/machine";
import type { Outlook } from "../pods/handover-room";
import type { PlanContext } from "./context";

function isRoomComing({ inventory, limits, status }: PlanContext): boolean {
  const { arriving, sets, inFlight } = inventory;
  if (arriving.length > 0) return true;
  const isLaunching = sets.some(({ set, unlaunched }) => unlaunched > 0 && !status.groups[set.id]?.refusal);
  // Without a surge no drained node is kept, so each is about to be replaced or to come back.
  return isLaunching || (limits.unavailable > 0 && inFlight.some(({ phase }) => phase.name !== "Draining"));
}

function isNewAndServing(machine: Machine): boolean {
  return machine.serving && isUpToDate(machine);
}

/** The zone is left out of it, since the pod's own zone may not have a new node yet. */
function isShutOut({ node: name, placement }: Pod, { inventory }: PlanContext): boolean {
  const own = inventory.byName(name);
  // In place, the node that takes it now comes back.
  if (own && isInPlace(own)) return false;
  const zone = own?.node?.labels[ZONE_LABEL] ?? "";
  const takesIt = ({ node }: Machine): boolean =>
    !!node &&
    !repellingTaint(placement.tolerations, node.taints) &&
    matchesNode(placement.nodeTerms, { ...node, labels: { ...node.labels, [ZONE_LABEL]: zone } });
  const nodes = inventory.machines.where(isNewAndServing);
  return nodes.size > 0 && !nodes.some(takesIt);
}

export function outlookOf(context: PlanContext): Outlook {
  return { isRoomComing: () => isRoomComing(context), isShutOut: (pod) => isShutOut(pod, context) };
}
