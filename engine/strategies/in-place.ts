// A pod on the drained node swaps its kubelet. The steps here take the place of termination.
import { unmet } from "../checks/check";
import { checkHook } from "../checks/hooks";
import { blameFor, whyNotReady } from "../checks/readiness";
import { failure } from "../domain/decisions";
import type { Decision } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import { AFTER_JOIN, UPGRADE_LABEL } from "../domain/marks";
import type { Pod } from "../domain/objects";
import type { Blame, Wait } from "../domain/waits";
import type { JoinedMachine } from "../machines/machine";
import { labelRevision, returnToService, setAnnotation } from "../machines/marks";
import { upgradePodOn } from "../pods/classify";
import type { Strategy } from "./strategy";

function waitFor({ name }: JoinedMachine, revision: string, state: string, blame: Blame = "revision"): Wait {
  return { for: "upgrade", node: name, revision, state, blame };
}

function start(machine: JoinedMachine, { spec, goal }: PlanInput): Decision[] {
  const { revision, tuple } = goal.release;
  const { node } = machine;
  if (!tuple)
    return [failure("other", `revision ${revision} names no kubelet version to install on ${node.name}`)];
  const { joinTimeoutMs: timeoutMs, inPlace } = spec.settings;
  const order = { revision, kubelet: tuple.kubelet, kubeProxy: tuple.kubeProxy, ...inPlace, timeoutMs };
  return [
    { kind: "upgrade", node, order },
    waitFor(machine, revision, `the upgrade of ${node.name} to start`),
  ];
}

/** The node stays cordoned until it passes the checks that a new node would. */
function verify(machine: JoinedMachine, pod: Pod, input: PlanInput): readonly Decision[] | undefined {
  const { node, group } = machine;
  const live = input.snapshot.sets.flatMap(({ groups }) => groups).find(({ id }) => id === group);
  const notReady = live && whyNotReady(node, live, true, input);
  if (!notReady) return unmet(() => checkHook("afterJoin", machine, pod.uid, input, "revision"));
  return [
    waitFor(
      machine,
      input.goal.release.revision,
      `${node.name}, which ${notReady.reason}`,
      blameFor(notReady, input),
    ),
  ];
}

export function upgradeInPlace(machine: JoinedMachine, input: PlanInput): readonly Decision[] {
  const { spec, snapshot, goal } = input;
  const { node } = machine;
  const pod = upgradePodOn(node, snapshot.cluster);
  if (!pod) return start(machine, input);
  const installs = pod.labels[UPGRADE_LABEL] ?? "";
  const isWanted = installs === goal.release.revision && !goal.givesBack;
  if (pod.phase === "Failed") {
    const message = `the upgrade of node ${node.name} failed: ${pod.problem ?? "its pod gave no reason"}`;
    return [isWanted ? failure("revision", message) : { kind: "delete-pod", pod }];
  }
  if (pod.phase !== "Succeeded")
    return [
      waitFor(machine, installs, `the upgrade of ${node.name}${pod.problem ? ` (${pod.problem})` : ""}`),
    ];
  // An upgrade that the goal no longer wants is labelled as what it is. A later run for it still owes it the hook.
  const owesHook = !isWanted && spec.settings.hooks.afterJoin !== undefined;
  return (
    (isWanted ? verify(machine, pod, input) : undefined) ?? [
      ...labelRevision(node, spec.name, installs),
      ...setAnnotation(node, AFTER_JOIN, owesHook ? "pending" : undefined),
      ...returnToService(machine),
    ]
  );
}

export const inPlace: Strategy = {
  maxSurge: () => 0,
  upgradeInPlace,
};
