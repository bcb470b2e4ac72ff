// After a termination: wait until the machine is off, free what it still holds, and delete its Node.
import type { Node } from "../domain/objects";
import { staysOnNode } from "../pods/classify";
import { lingeringVolumes } from "../pods/volumes";
import { OUT_OF_SERVICE_TAINT } from "../domain/marks";
import { MINUTE } from "../domain/settings";
import { drainMarkOf, isSealed } from "./node-marks";
import type { Pass } from "./pass";
import { machineKey } from "./world";

/** Kubernetes clears an out-of-service node within this time. Deleting the Node does the same, more slowly. */
const FENCING_PATIENCE = MINUTE;
/** Clouds take minutes to shut a machine down, however quickly it was drained. */
const LEAST_TERMINATION_PATIENCE = 15 * MINUTE;

function terminationLimit({ course }: Pass): { ms: number; fix: string } {
  return {
    ms: Math.max(course.spec.settings.drainTimeoutMs, LEAST_TERMINATION_PATIENCE),
    fix: "see what holds it in the cloud, or raise rollout.drainTimeout",
  };
}

function clearAway({ world, sheet, marks }: Pass, node: Node, offSince: number): void {
  const { state, now } = world;
  const stranded = state.podsByNode
    .get(node.name)
    .some((pod) => !staysOnNode(pod, state) && pod.finalizers.length === 0);
  const holdsSomething = stranded || lingeringVolumes(node, state).length > 0;
  if (!holdsSomething || now >= offSince + FENCING_PATIENCE) {
    return sheet.act({ kind: "delete-node", node, why: "its machine is off" });
  }
  if (!node.taints.some(({ key }) => key === OUT_OF_SERVICE_TAINT)) {
    marks.addTaint(
      node,
      { key: OUT_OF_SERVICE_TAINT, value: "nodeshutdown", effect: "NoExecute" },
      "out of service",
    );
  }
  sheet.wake(offSince + FENCING_PATIENCE);
  sheet.wait({
    key: `fence ${node.uid}`,
    node: node.name,
    on: "volume",
    what: `the pods and volumes of ${node.name} to be freed`,
  });
}

/** Returns how many Nodes outlive their instance, and whether anything here is still awaited. */
export function clearRemains(pass: Pass): { lingering: number; busy: boolean } {
  const { course, world, roster, sheet, marks } = pass;
  const { state, memory } = world;
  let busy = false;
  for (const { instance, node } of roster.groups.flatMap(({ terminating }) => terminating)) {
    const name = node?.name ?? instance.id;
    const ours = memory.terminated.has(machineKey(instance)) || (node && drainMarkOf(node));
    if (!ours && roster.queued.length === 0) continue;
    busy = true;
    sheet.steps.set(name, "terminating");
    const what = `instance ${instance.id} to terminate${instance.detail ? ` (${instance.detail})` : ""}`;
    sheet.wait({
      key: `terminate ${instance.id}`,
      node: name,
      on: "cloud",
      what,
      limit: terminationLimit(pass),
    });
  }
  let lingering = 0;
  const marked = state.drainingNodes.filter((node) => drainMarkOf(node)?.pool === course.spec.name);
  for (const node of new Set([...marked, ...state.nodesByPool.get(course.spec.name)])) {
    if (roster.matched.has(node.uid) || node.providerId === undefined) continue;
    const mark = drainMarkOf(node);
    const offSince = memory.off.get(node.providerId);
    const id = world.instanceIdOf(node.providerId);
    if (isSealed(node) && roster.members.some(({ instance }) => instance.id === id)) {
      sheet.act({ kind: "delete-node", node, why: "a new machine has taken its name" });
    } else if (offSince !== undefined) {
      clearAway(pass, node, offSince);
    } else {
      // Being absent from the groups is not being off: it may have been detached, or be another group's.
      if (mark || node.health !== "ready" || memory.seenNodes.has(node.uid))
        sheet.probes.push(node.providerId);
      if (course.retiring.only && !memory.seenNodes.has(node.uid)) continue;
      if (!isSealed(node)) {
        if (mark) marks.endDrain(node, mark);
        continue;
      }
      const what = `the machine of ${node.name} to be off`;
      sheet.wait({
        key: `off ${node.uid}`,
        node: node.name,
        on: "cloud",
        what,
        limit: terminationLimit(pass),
      });
    }
    sheet.steps.set(node.name, "terminating");
    lingering++;
  }
  return { lingering, busy: busy || lingering > 0 };
}
