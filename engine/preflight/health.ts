import type { Node } from "../domain/objects";
import type { Finding } from "../domain/findings";
import { countOf, SECOND } from "../domain/settings";
import { ifAny, listed, referencesTo } from "./phrases";
import { isOnTarget, nodesOf } from "./context";
import type { Context } from "./context";

/** A kubelet registers its node and reports NotReady in two steps. */
const REGISTRATION_MS = 5 * SECOND;

function isStillJoining(node: Node, { now, spec, journal }: Context): boolean {
  const isYoung = now - node.createdAt < spec.settings.joinTimeoutMs;
  const wasNeverReady = node.healthSince - node.createdAt <= REGISTRATION_MS;
  // An interrupted run has left it behind, and the next one will prove it or give it up.
  const isSurge = journal?.run !== undefined;
  return node.health === "not-ready" && isYoung && (wasNeverReady || isSurge);
}

function failingRevision(context: Context, leaving: ReadonlySet<Node>): Finding[] {
  if (context.upgraded.length === 0) return [];
  const failing = nodesOf(context.machines.filter((machine) => isOnTarget(machine, context))).filter(
    (node) => node.health !== "ready" && !leaving.has(node) && !isStillJoining(node, context),
  );
  return ifAny(failing, ({ healthMessage }) => ({
    code: "new-node-not-ready",
    severity: "blocker",
    message: `the revision that the pool is moving to is not Ready on ${listed("node", failing)}${healthMessage ? `: ${healthMessage}` : ""}`,
    fix: "find out why before more nodes follow; to have a node replaced, annotate it with noderoll/replace",
    objects: referencesTo("Node", failing),
  }));
}

function unreadyCluster(
  context: Context,
  leaving: ReadonlySet<Node>,
  reported: readonly string[],
): Finding[] {
  const { nodes } = context.state;
  const { maxUnreadyNodes } = context.spec.settings;
  if (context.disrupted.size === 0) return [];
  const unready = [...nodes.values()].filter(
    (node) => node.health !== "ready" && !leaving.has(node) && !isStillJoining(node, context),
  );
  const objects = referencesTo("Node", unready);
  const share = `${unready.length} of the cluster's ${nodes.size} nodes ${unready.length === 1 ? "is" : "are"} not Ready`;
  if (maxUnreadyNodes === undefined) {
    const unreported = objects.filter((object) => !reported.includes(object));
    return ifAny(unreported, () => ({
      code: "cluster-unhealthy",
      severity: "warning",
      message: `${share}: ${listed("node", unready)}`,
      fix: "repair them first; set rollout.maxUnreadyNodes to have that stop a rollout",
      objects,
    }));
  }
  const limit = countOf(maxUnreadyNodes, nodes.size, "down");
  return ifAny(unready.slice(limit), () => ({
    code: "cluster-unhealthy",
    severity: "blocker",
    message: `${share}, and ${limit} may be: ${listed("node", unready)}`,
    fix: "repair them first, or raise rollout.maxUnreadyNodes",
    objects,
  }));
}

export function healthFindings(context: Context): Finding[] {
  const leaving = new Set(nodesOf(context.leavers));
  const failing = failingRevision(context, leaving);
  return [...failing, ...unreadyCluster(context, leaving, failing[0]?.objects ?? [])];
}
