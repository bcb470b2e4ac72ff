// What must have let go of an emptied node before its machine is terminated or upgraded.
import type { PlanInput } from "../domain/goal";
import type { Node } from "../domain/objects";
import type { Instance } from "../domain/cloud";
import { lingeringVolumes } from "../pods/volumes";
import { PASS, pending } from "./check";
import type { Check } from "./check";

/** The scheduler can still bind a pod in the moment after a cordon. */
const BINDING_RACE_MS = 250;

/** `since`: when it was cordoned. */
export function checkDetached(
  node: Node,
  { balancer }: Instance,
  since: number,
  dead: boolean,
  { spec, snapshot }: PlanInput,
): Check {
  // A kubelet that is down unmounts nothing. Its volumes are freed once the machine is confirmed off.
  const [volume] = dead ? [] : lingeringVolumes(node, snapshot.cluster);
  if (volume !== undefined) return pending({ for: "volume", node: node.name, volume });
  const { loadBalancerDelayMs } = spec.settings;
  const quietAt = since + Math.max(loadBalancerDelayMs, BINDING_RACE_MS);
  const until = snapshot.now < quietAt ? quietAt : undefined;
  const registered = balancer !== undefined && balancer !== "out";
  if (!registered && until === undefined) return PASS;
  const isBalanced = registered || loadBalancerDelayMs > 0;
  return pending(
    isBalanced
      ? { for: "balancer", node: node.name, registered, until }
      : { for: "binding", node: node.name, until },
  );
}
