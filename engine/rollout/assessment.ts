// A machine's phase and health, from what is observed of it.
import { checkDetached } from "../checks/detachment";
import { whyNotAdmitted, whyNotReady } from "../checks/readiness";
import { lastBootOf, revisionOfMachine } from "../domain/cloud";
import type { Group } from "../domain/cloud";
import type { Collection } from "../domain/collection";
import type { PlanInput } from "../domain/goal";
import { AFTER_JOIN, AUTOSCALER_DELETING_TAINT } from "../domain/marks";
import { drainMarkOf, isMarkedTerminating } from "../domain/records/drain-mark";
import { SECOND } from "../domain/settings";
import { lookUp } from "../domain/sharded-map";
import type { GroupSet, ObservedMachine } from "../domain/snapshot";
import type { MachinePhase, Status } from "../domain/status";
import { healthOf } from "../machines/health";
import { isBooting } from "../machines/machine";
import type { AssessedMachine } from "../machines/machine";
import { nameOf, perMachine, unlessChanged, whileChanging } from "../machines/per-machine";
import { isStarting, transition } from "../machines/phase";
import { upgradePodOn } from "../pods/classify";
import { isEmptied } from "../pods/drain";
import { launcherOf } from "./provider-pools";

const IN_SERVICE: MachinePhase = { name: "InService" };

function isNewMachine({ appearedAt, instance, node }: ObservedMachine, { run, completed }: Status): boolean {
  if (appearedAt !== undefined || completed === undefined) return true;
  // A machine from a warm pool was made before the rollout that started it.
  const isOnTarget = instance.revision === run.release.revision && instance.revision !== completed;
  const launchedAt = (isOnTarget ? lastBootOf(instance) : instance.launchedAt) ?? node?.createdAt ?? Infinity;
  return run.rolloutStartedAt < run.startedAt && launchedAt >= run.rolloutStartedAt - SECOND;
}

/** A Ready node may have been verified by an earlier run, so its time begins anew. */
function firstPhase({ appearedAt, instance, node }: ObservedMachine, { run }: Status): MachinePhase {
  const bootedAt = node?.health === "ready" ? undefined : lastBootOf(instance);
  return { name: "Provisioning", since: appearedAt ?? Math.min(bootedAt ?? Infinity, run.startedAt) };
}

function assess(
  observed: ObservedMachine,
  set: GroupSet,
  launcher: Group,
  earlier: AssessedMachine | undefined,
  input: PlanInput,
): AssessedMachine {
  const { spec, snapshot, status, goal } = input;
  const { node, instance } = observed;
  const { now, cluster } = snapshot;
  const known = lookUp(status.machines, observed.key);
  const revision = revisionOfMachine(observed);
  const current = revision === goal.release.revision;
  const isNew = isNewMachine(observed, status);
  const owesHook = node?.annotations[AFTER_JOIN] === "pending";
  const isResumedTrial =
    status.run.rolloutStartedAt < status.run.startedAt &&
    goal.replaces === "all" &&
    status.completed !== revision;
  const watched = current && (isNew || owesHook || isResumedTrial || (known?.upgraded ?? false));
  const before = known?.phase ?? (isNew || owesHook || !node ? firstPhase(observed, status) : IN_SERVICE);
  const isJoining = owesHook || isStarting(before);
  const group = set.groups.find(({ id }) => id === observed.group) ?? launcher;
  // Turning back does not make capacity of a machine that was still on its way in.
  const isLeftJoining =
    !current && isJoining && observed.appearedAt !== undefined && revision === status.run.release.revision;
  const mustPass = watched || isLeftJoining;
  const notReady =
    node && (current || isLeftJoining)
      ? (whyNotReady(node, group, isJoining, input, current ? goal.release : status.run.release) ??
        (isJoining && mustPass ? whyNotAdmitted(node, instance, group, input) : undefined))
      : undefined;

  const mark = node && drainMarkOf(node);
  const dead = healthOf(node, before, spec.settings, now).name === "Dead";
  const emptied = !!node && !!mark && isEmptied({ node, dead }, snapshot);
  const facts = {
    joined: node !== undefined,
    verified: !mustPass || notReady === undefined,
    admitting: notReady?.awaitsHook ?? notReady?.until !== undefined,
    cordoned: mark !== undefined,
    emptied,
    detached: emptied && checkDetached(node, instance, mark.since, dead, input).result === "pass",
    upgrading: !!node && !!mark && upgradePodOn(node, cluster) !== undefined,
    terminating: !!node && isMarkedTerminating(node),
  };
  const phase = transition(before, facts, now);
  const isOpen =
    node?.health === "ready" &&
    !node.unschedulable &&
    !node.taints.some(({ key }) => key === AUTOSCALER_DELETING_TAINT);
  return unlessChanged(earlier, {
    key: observed.key,
    set: observed.set,
    group: observed.group,
    instance,
    node,
    appearedAt: observed.appearedAt,
    terminatedBy: observed.terminatedBy,
    name: nameOf(observed),
    recorded: known,
    revision,
    current,
    isNew,
    watched,
    retired: goal.resizes && (set.retiring || (current && group !== launcher)),
    mark,
    phase,
    health: unlessChanged(earlier?.health, healthOf(node, phase, spec.settings, now)),
    notReady: notReady && unlessChanged(earlier?.notReady, notReady),
    serving: phase.name === "InService" && isOpen,
  });
}

/** Only its Node, or its `joinTimeout`, changes anything about a machine that is booting. */
function changesAt(machine: AssessedMachine): number {
  const isRecorded = machine.phase === machine.recorded?.phase;
  return isBooting(machine) && isRecorded ? machine.health.deadAt : whileChanging(machine);
}

function isLive({ terminatedBy, instance }: ObservedMachine): boolean {
  return !terminatedBy && instance.state !== "parked";
}

/** Without those that are parked, or that the cloud is terminating. */
export function assessMachines(input: PlanInput): Collection<AssessedMachine> {
  const { snapshot, status } = input;
  const { cluster, controlPlane } = snapshot;
  const sets = new Map(snapshot.sets.map((set) => [set.id, { set, launcher: launcherOf(set, input) }]));
  const launchers = [...sets.values()].flatMap(({ launcher }) => [launcher.id, launcher.template.id]);
  const compute = (observed: ObservedMachine, earlier?: AssessedMachine): AssessedMachine | undefined => {
    const owner = isLive(observed) ? sets.get(observed.set) : undefined;
    return owner && assess(observed, owner.set, owner.launcher, earlier, input);
  };
  return perMachine(
    snapshot.machines,
    {
      name: "assessment",
      inputs: [cluster.selectorGeneration, status.brokenDaemonSets, controlPlane, ...launchers],
      pods: cluster.agentsByNode,
      compute,
      changesAt,
    },
    input,
  );
}
