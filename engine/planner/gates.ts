// Conditions in the wider cluster that hold back new drains.
import type { ClusterState } from "../domain/cluster-state";
import { countOf } from "../domain/settings";
import type { TimedWait } from "./decision";
import { drainMarkOf } from "./node-marks";
import type { Pass } from "./pass";
import type { Course } from "./world";

interface Drain {
  readonly node: string;
  readonly since: number;
}

export function drainsInCluster(state: ClusterState): Drain[] {
  return state.drainingNodes.map((node) => ({ node: node.name, since: drainMarkOf(node)?.since ?? 0 }));
}

export function clusterSlotWait({ spec: { settings } }: Course, drains: readonly Drain[]): TimedWait {
  const nodes = drains.map(({ node }) => node).join(", ");
  return {
    key: `cluster drains ${nodes}`,
    on: "gate",
    what: `the drain of ${nodes} to end`,
    limit: {
      ms: 2 * settings.drainTimeoutMs,
      fix: "finish or abort that rollout, or raise rollout.maxClusterDrains",
    },
  };
}

/** Nodes that this rollout is bringing up or taking away are not counted. */
export function unreadyClusterWait({ course, world, roster }: Pass): TimedWait | undefined {
  const { maxUnreadyNodes, joinTimeoutMs } = course.spec.settings;
  if (maxUnreadyNodes === undefined || course.givesBack) return undefined;
  const ours = new Set(roster.members.filter(({ reason, fresh }) => reason ?? fresh).map(({ name }) => name));
  const down = [...world.state.nodes.values()].filter(
    (node) => node.health !== "ready" && !ours.has(node.name) && !drainMarkOf(node),
  );
  const most = countOf(maxUnreadyNodes, world.state.nodes.size, "down");
  if (down.length <= most) return undefined;
  const names = down.slice(0, 3).map(({ name }) => name);
  return {
    key: "unready cluster",
    on: "gate",
    what: `the cluster to recover: ${down.length} nodes are not Ready (${names.join(", ")}), and ${most} may be`,
    limit: { ms: joinTimeoutMs, fix: "mend those nodes, or raise rollout.maxUnreadyNodes" },
  };
}
