// A cordoned node's way out. The first step that is not finished ends its pass.
import type { Node } from "../domain/objects";
import { canSpare } from "../control-plane/planning";
import { drainNode } from "../drain/drain";
import { lingeringVolumes } from "../pods/volumes";
import { clusterSlotWait, drainsInCluster } from "./gates";
import { passHook } from "./hooks";
import { upgradeInPlace, upgradePodOn } from "./in-place";
import { upgradesInPlace } from "./member";
import type { Member } from "./member";
import { isSealed } from "./node-marks";
import type { Pass } from "./pass";
import { machineKey } from "./world";

/** The scheduler can still bind a pod in the moment after a cordon. */
const BINDING_RACE_MS = 250;

function volumesDetached({ world, course, sheet }: Pass, node: Node): boolean {
  // A kubelet that is down unmounts nothing. Its volumes are freed once the machine is confirmed off.
  if (node.health !== "ready") return true;
  const [volume] = lingeringVolumes(node, world.state);
  if (volume === undefined) return true;
  sheet.wait({
    key: `volume ${node.uid} ${volume}`,
    node: node.name,
    on: "volume",
    what: `volume ${volume} to detach from ${node.name}`,
    limit: {
      ms: course.spec.settings.volumeTimeoutMs,
      fix: "look at its CSI driver, or raise rollout.volumeTimeout",
    },
  });
  return false;
}

function outOfBalancers({ world, course, sheet }: Pass, { instance, name }: Member, since: number): boolean {
  const { loadBalancerDelayMs, drainTimeoutMs } = course.spec.settings;
  const quietAt = since + Math.max(loadBalancerDelayMs, BINDING_RACE_MS);
  const registered = instance.balancer !== undefined && instance.balancer !== "out";
  if (!registered && world.now >= quietAt) return true;
  if (world.now < quietAt) sheet.wake(quietAt);
  const limit = {
    ms: drainTimeoutMs,
    fix: "shorten the deregistration delay, or raise rollout.drainTimeout",
  };
  const wait = { key: `balancer ${name}`, node: name };
  if (registered || loadBalancerDelayMs > 0) {
    sheet.wait({
      ...wait,
      on: "balancer",
      what: `load balancers to let go of ${name}`,
      limit: registered ? limit : undefined,
    });
  } else {
    sheet.wait({ ...wait, on: "pod", what: `the scheduler to notice the cordon of ${name}` });
  }
  return false;
}

/** Pools that roll side by side can cordon in the same instant; only the earliest cordons evict. */
function hasClusterSlot({ world, course, sheet }: Pass, node: Node, since: number): boolean {
  const most = course.spec.settings.maxClusterDrains;
  if (most === undefined) return true;
  const earlier = drainsInCluster(world.state).filter(
    (other) => other.since < since || (other.since === since && other.node < node.name),
  );
  if (earlier.length < most) return true;
  sheet.wait(clusterSlotWait(course, earlier));
  return false;
}

/**
 * Takes the node one step on. Returns whether its instance may be terminated now.
 * `keep`: stop short of that, so that going back needs no boot.
 */
export function advance(pass: Pass, member: Member, keep: boolean): boolean {
  const { sheet, marks, course, world } = pass;
  const { node, instance, name } = member;
  if (!node) return true;
  const sealed = isSealed(node);
  const since = member.mark?.since ?? 0;
  const inPlace = !sealed && upgradesInPlace(member, course);
  sheet.steps.set(name, "draining");
  if (!node.unschedulable) {
    marks.cordonAgain(node, member.mark);
    return false;
  }
  if (!sealed && member.reason !== "unhealthy" && upgradePodOn(node, world)) {
    upgradeInPlace(pass, member, node);
    return false;
  }
  if (instance.balancer === "serving" || instance.balancer === "joining") {
    sheet.act({
      kind: "serve",
      group: member.group.id,
      instance,
      serving: false,
      why: `${name} is draining`,
    });
  }
  if (!sealed && !(hasClusterSlot(pass, node, since) && passHook(pass, "beforeDrain", member, node)))
    return false;
  if (!drainNode(pass, node, since)) return false;
  sheet.steps.set(name, "detaching");
  if (!volumesDetached(pass, node) || !outOfBalancers(pass, member, since)) return false;
  if (inPlace) {
    upgradeInPlace(pass, member, node);
    return false;
  }
  if (keep && !sealed) {
    sheet.steps.set(name, "standby");
    return false;
  }
  sheet.steps.set(name, "terminating");
  if (!sealed && canSpare(pass, member) && passHook(pass, "beforeTerminate", member, node))
    marks.seal(node, machineKey(instance));
  return sealed;
}
