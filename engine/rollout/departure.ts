// A cordoned node's way out. Its phase says what is done next.
import { PASS, pending, unmet } from "../checks/check";
import type { Check } from "../checks/check";
import { checkClusterSlot } from "../checks/cluster";
import { checkDetached } from "../checks/detachment";
import { checkHook } from "../checks/hooks";
import type { Decision } from "../domain/decisions";
import { DRAINING, TERMINATING } from "../domain/marks";
import type { Pod } from "../domain/objects";
import { watchesCanary } from "../domain/settings";
import { isBeingUpgraded, isDead, isInPlace } from "../machines/machine";
import type { JoinedMachine } from "../machines/machine";
import { changeDrainMark, cordonAgain, setAnnotation } from "../machines/marks";
import { isFollowed, upgradePodOn } from "../pods/classify";
import { Drainer, isEmptied } from "../pods/drain";
import type { Drain } from "../pods/drain";
import { Handovers } from "../pods/handover";
import { localDataLoss } from "../pods/volumes";
import { baselinesOn, recoveringIn } from "../pods/workloads";
import { checkCanUpgrade, upgradeInPlace } from "../strategies/in-place";
import type { CanaryRules } from "./canary";
import type { PlanContext } from "./context";
import { outlookOf } from "./outlook";

export interface Departures {
  readonly decisions: readonly Decision[];
  /** Their machines may be terminated now. */
  readonly due: readonly JoinedMachine[];
  /** How many nodes in flight are on the move, as opposed to waiting for the canary. */
  readonly moving: number;
}

type Step =
  readonly Decision[] | { readonly rests: readonly Decision[] } | { readonly due: readonly Decision[] };

function drainOf(machine: JoinedMachine): Drain {
  return {
    node: machine.node,
    since: machine.mark?.since ?? 0,
    dead: isDead(machine),
    inPlace: isInPlace(machine),
  };
}

function checkNotSuspect({ name, health }: JoinedMachine): Check {
  return health.name === "Suspect" ? pending({ for: "node-down", node: name, until: health.deadAt }) : PASS;
}

/** While a workload has no Ready pod, the node that its last one left is the one place where it is known to run. */
function checkReplicasRun(machine: JoinedMachine, { recovery, limits }: PlanContext): Check {
  const workload = Object.keys(isDead(machine) ? {} : (machine.mark?.workloads ?? {})).find((key) => {
    const health = recovery.awaited.get(key);
    if (health?.ready !== 0) return false;
    // Without a surge, a pod that fits nowhere is waiting for this node's replacement.
    return !(
      limits.unavailable > 0 &&
      health.unready.length > 0 &&
      health.unready.every(({ node }) => !node)
    );
  });
  return workload === undefined ? PASS : pending({ for: "last-replica", node: machine.name, workload });
}

function checkNoLocalData({ node, name }: JoinedMachine, { spec, snapshot }: PlanContext): Check {
  const loss = spec.settings.localVolumes === "block" ? localDataLoss(node, snapshot.cluster) : undefined;
  return loss ? pending({ for: "consent", node: name, ...loss }) : PASS;
}

/** A pod can be bound in the instant of the cordon. The mark must name its workload too, or the node would not be kept for it. */
function noteLatecomers({ node, mark }: JoinedMachine, context: PlanContext): Decision[] {
  const { cluster } = context.snapshot;
  const known = mark?.workloads ?? {};
  const isLate = (pod: Pod): boolean => !((pod.workload ?? "") in known) && isFollowed(pod, cluster);
  if (!mark || !cluster.podsByNode.get(node.name).some(isLate)) return [];
  const workloads = {
    ...known,
    ...baselinesOn(node, context, recoveringIn(context.status, context)),
    ...known,
  };
  const edit = changeDrainMark(node, mark, { workloads });
  // A mark that is full takes no more.
  return edit.annotations?.[DRAINING] === node.annotations[DRAINING] ? [] : [edit];
}

function fromStandby(
  machine: JoinedMachine,
  drainer: Drainer,
  canary: CanaryRules,
  context: PlanContext,
): Step {
  const { spec, strategy } = context;
  const { node, mark, name, key } = machine;
  const leftBehind = drainer.leaveBehind(node);
  if (leftBehind.some((it) => "for" in it)) return leftBehind;
  if (isInPlace(machine))
    return (
      unmet(() => checkNotSuspect(machine)) ?? (strategy.upgradeInPlace ?? upgradeInPlace)(machine, context)
    );
  if (
    isBeingUpgraded(machine) &&
    (canary.keeps === "all" || (canary.keeps === "trial" && canary.trial === name))
  ) {
    const isLong = canary.keeps === "all" || watchesCanary(spec.settings) || context.inventory.proven === 0;
    return { rests: mark && !mark.standby && isLong ? [changeDrainMark(node, mark, { standby: true })] : [] };
  }
  const obstacle = unmet(
    () => checkReplicasRun(machine, context),
    () => checkNoLocalData(machine, context),
    () => strategy.checkCanSpare?.(machine, context) ?? PASS,
    () => checkHook("beforeTerminate", machine, mark?.since ?? 0, context),
  );
  return obstacle ?? [...leftBehind, ...setAnnotation(node, TERMINATING, key)];
}

/** A pod or a volume can still arrive after the mark, and goes the way of the others. */
function fromTerminating(machine: JoinedMachine, drainer: Drainer, context: PlanContext): Step {
  const drain = drainOf(machine);
  if (!isEmptied(drain, context.snapshot))
    return unmet(() => checkNotSuspect(machine)) ?? drainer.drain(drain);
  const leftBehind = drainer.leaveBehind(machine.node);
  if (leftBehind.some((it) => "for" in it)) return leftBehind;
  const obstacle = unmet(
    () => checkDetached(machine.node, machine.instance, drain.since, drain.dead, context),
    () => checkNoLocalData(machine, context),
  );
  return obstacle ?? { due: leftBehind };
}

function stepOf(machine: JoinedMachine, drainer: Drainer, canary: CanaryRules, context: PlanContext): Step {
  const { node, mark, name, phase, instance } = machine;
  if (!node.unschedulable) return [cordonAgain(node, mark)];
  if (phase.name === "Terminating") return fromTerminating(machine, drainer, context);
  if (phase.name === "Upgrading") {
    if (isInPlace(machine)) return (context.strategy.upgradeInPlace ?? upgradeInPlace)(machine, context);
    const pod = upgradePodOn(node, context.snapshot.cluster);
    return pod ? [{ kind: "delete-pod", pod }] : [];
  }
  const { trial = name } = canary;
  if (phase.name === "Draining" && trial !== name && isBeingUpgraded(machine))
    return { rests: [{ for: "canary", node: name, canary: trial }] };
  const drain = drainOf(machine);
  const obstacle = unmet(
    () => (phase.name === "Draining" ? checkClusterSlot(name, context) : PASS),
    () => (phase.name === "Draining" && drain.inPlace ? checkCanUpgrade(machine, context) : PASS),
    () => checkHook("beforeDrain", machine, drain.since, context),
    () => (phase.name === "Draining" ? checkNotSuspect(machine) : PASS),
    () =>
      phase.name === "Detaching" ? checkDetached(node, instance, drain.since, drain.dead, context) : PASS,
  );
  if (obstacle) return obstacle;
  return phase.name === "Draining"
    ? [...noteLatecomers(machine, context), ...drainer.drain(drain)]
    : fromStandby(machine, drainer, canary, context);
}

export function advanceDepartures(canary: CanaryRules, context: PlanContext): Departures {
  const { awaited } = context.recovery;
  const handovers = new Handovers(context, awaited, outlookOf(context));
  const drainer = new Drainer(context, awaited, context.limits.unavailable === 0, handovers);
  const decisions: Decision[] = [];
  const due: JoinedMachine[] = [];
  let moving = 0;
  for (const machine of context.inventory.inFlight) {
    const { instance, group } = machine;
    if (instance.balancer === "serving" || instance.balancer === "joining") {
      if (machine.phase.name !== "Upgrading")
        decisions.push({ kind: "serve", group, instance, serving: false });
    }
    const step = stepOf(machine, drainer, canary, context);
    if (!("rests" in step)) moving++;
    if ("due" in step) due.push(machine);
    decisions.push(...("rests" in step ? step.rests : "due" in step ? step.due : step));
  }
  return { decisions: [...decisions, ...handovers.takeBackOthers()], due, moving };
}
