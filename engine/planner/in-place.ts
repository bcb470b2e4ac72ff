// The steps that take the place of termination when a drained node is upgraded where it stands.
import type { Node, Pod } from "../domain/objects";
import { isUpgradePod } from "../pods/classify";
import { UPGRADE_LABEL } from "../domain/marks";
import { MINUTE } from "../domain/settings";
import { passHook } from "./hooks";
import type { Member } from "./member";
import type { Pass } from "./pass";
import { proofGap } from "./proof";
import type { World } from "./world";

/** The node restores its old kubelet once `joinTimeout` has passed; this lets it tell us so. */
const RESTORE_ALLOWANCE = 2 * MINUTE;

export function upgradePodOn(node: Node, { state }: World): Pod | undefined {
  return state.podsByNode.get(node.name).find((pod) => isUpgradePod(pod) && pod.deletionAt === undefined);
}

export function upgradeInPlace(pass: Pass, member: Member, node: Node): void {
  const { course, world, sheet, marks } = pass;
  const { revision, tuple } = course.release;
  const { joinTimeoutMs, inPlace } = course.spec.settings;
  const pod = upgradePodOn(node, world);
  const installs = pod?.labels[UPGRADE_LABEL] ?? revision;
  const waitFor = (what: string): void =>
    sheet.wait({
      key: `upgrade ${node.uid} ${installs}`,
      node: node.name,
      on: "boot",
      what,
      limit: {
        ms: joinTimeoutMs + RESTORE_ALLOWANCE,
        fix: "look at the node's kubelet, or raise rollout.joinTimeout",
        blame: "revision",
      },
    });
  sheet.steps.set(member.name, "upgrading");
  if (!pod) {
    if (!tuple)
      return sheet.fail("other", `revision ${revision} names no kubelet version to install on ${node.name}`);
    const order = {
      revision,
      kubelet: tuple.kubelet,
      kubeProxy: tuple.kubeProxy,
      ...inPlace,
      timeoutMs: joinTimeoutMs,
    };
    sheet.act({ kind: "upgrade", node, order, why: `to kubelet ${tuple.kubelet}` });
    return waitFor(`the upgrade of ${node.name} to start`);
  }
  if (pod.phase === "Failed") {
    if (installs !== revision) return sheet.act({ kind: "delete-pod", pod, why: "its upgrade was given up" });
    return sheet.fail(
      "revision",
      `the upgrade of node ${node.name} failed: ${pod.problem ?? "its pod gave no reason"}`,
    );
  }
  if (pod.phase !== "Succeeded")
    return waitFor(`the upgrade of ${node.name}${pod.problem ? ` (${pod.problem})` : ""}`);
  // An upgrade that began under another target is stamped as what it is; the next pass judges it afresh.
  if (installs === revision) {
    const gap = proofGap(node, member.group, course, world);
    if (gap) return waitFor(`${node.name}, which ${gap}`);
    if (!passHook(pass, "afterJoin", member, node, "revision")) return;
  }
  marks.stamp(node, installs);
  if (member.mark) returnToService(pass, member, node);
}

/** Undoes a drain. The load balancer comes first, since the mark is what remembers that it must. */
export function returnToService({ sheet, marks }: Pass, { instance, group, mark }: Member, node: Node): void {
  if (instance.balancer === "draining" || instance.balancer === "out") {
    sheet.act({ kind: "serve", group: group.id, instance, serving: true, why: `${node.name} stays` });
  } else if (mark) {
    marks.endDrain(node, mark);
  }
}
