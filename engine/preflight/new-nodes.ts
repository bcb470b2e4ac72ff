// A guess at the nodes that a rollout will leave behind, from the ones that the pool has now.
import type { Labels, Node, Taint } from "../domain/objects";
import { PLACE_LABEL, relocated } from "../domain/places";
import { HOSTNAME_LABEL, POOL_LABEL, REVISION_LABEL, ZONE_LABEL } from "../domain/marks";
import type { GroupSpec } from "../domain/spec";
import type { PoolDiff } from "../domain/pool-diff";
import { groupBy } from "./moves";
import { isOnTarget, nodesOf, staysInPlace } from "./context";
import type { Leaver, Context } from "./context";

export interface NewNode {
  readonly node: Node;
  /** The node that it was copied from, whose DaemonSet pods it will also run. */
  readonly like: Node;
  /** It takes the place of `like`, in the same zone. */
  readonly isReplacement: boolean;
}

/** Taints that come and go, or that an agent removes once the node is up. */
const TRANSIENT_TAINT =
  /^(node\.(cloudprovider\.)?kubernetes\.io\/|noderoll\/|karpenter\.sh\/|(startup|status)-taint\.)|ClusterAutoscaler$|\/agent-not-ready$/;

function keysOnAll(nodes: readonly Node[], keysOf: (node: Node) => string[]): Set<string> {
  const holders = groupBy(nodes, (node) => [...new Set(keysOf(node))]);
  return new Set([...holders].filter(([, group]) => group.length === nodes.length).map(([key]) => key));
}

/** Makes the taints that a new node has once it is up from those of an old one. */
export function taintInheritance({ spec, journal, machines }: PoolDiff): (old: readonly Taint[]) => Taint[] {
  const ready = nodesOf(machines).filter(({ health }) => health === "ready");
  const usualTaints = keysOnAll(ready, ({ taints }) => taints.map(({ key }) => key));
  // A taint that nodes were born with and no longer have is a start-up taint, whatever its name.
  const born = ready.filter(({ labels }) => labels[REVISION_LABEL] === journal?.spec.revision);
  const isShed = ({ key }: Taint): boolean => born.some(({ taints }) => !taints.some((it) => it.key === key));
  const shed = new Set(journal?.spec.taints?.filter(isShed).map(({ key }) => key));
  const lasts = ({ key }: Taint): boolean => !TRANSIENT_TAINT.test(key) && !shed.has(key);
  return (old) => (spec.taints ?? old.filter(({ key }) => usualTaints.has(key))).filter(lasts);
}

/** Makes the labels and taints of a new node from those of an old one. */
function inheritance(context: Context): (old: Node) => { labels: Labels; taints: readonly Taint[] } {
  const { spec, target, journal } = context;
  const ready = context.machines.filter(({ node }) => node?.health === "ready");
  const proven = nodesOf(ready.filter((machine) => isOnTarget(machine, context)));
  const usualLabels = keysOnAll(nodesOf(ready), ({ labels }) => Object.keys(labels));
  const provenLabels = keysOnAll(proven, ({ labels }) => Object.keys(labels));
  // Without a domain, a label that the template does not give was put there by hand, unless a hook does it.
  const comesByItself = (key: string): boolean =>
    key.includes("/") || !spec.labels || spec.settings.hooks.afterJoin !== undefined;
  const wasDeclared = (key: string): boolean =>
    spec.labels !== undefined && Object.hasOwn(journal?.spec.labels ?? {}, key);
  const isInherited = (key: string): boolean =>
    PLACE_LABEL.test(key) ||
    (usualLabels.has(key) && (provenLabels.has(key) || (comesByItself(key) && !wasDeclared(key))));
  const taintsAfter = taintInheritance(context);

  const own = spec.labels && { ...spec.labels, [POOL_LABEL]: spec.name, [REVISION_LABEL]: target.revision };
  return ({ labels, taints }) => ({
    labels: { ...Object.fromEntries(Object.entries(labels).filter(([key]) => isInherited(key))), ...own },
    taints: taintsAfter(taints),
  });
}

/** A group may span zones. Where its surge is already up, the launches still to come go to the other zones. */
function unreplacedFirst(
  leavers: readonly Leaver[],
  staying: readonly Node[],
  { journal }: Context,
): Leaver[] {
  const filled = new Map<string | undefined, number>();
  const fill = ({ labels }: Node): number => {
    const zone = labels[ZONE_LABEL];
    const excess = filled.get(zone) ?? -(journal?.run?.zoneSizes?.[zone ?? ""] ?? 0);
    filled.set(zone, excess + 1);
    return excess;
  };
  staying.forEach(fill);
  return leavers
    .map((leaver) => ({
      leaver,
      rank: leaver.reason === "surplus" ? Number.MAX_SAFE_INTEGER : fill(leaver.node),
    }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ leaver }) => leaver);
}

export function newNodesOf(context: Context): NewNode[] {
  const inherit = inheritance(context);
  const made: NewNode[] = [];
  const add = (like: Node, isReplacement: boolean, group?: GroupSpec): void => {
    const name = `new node ${made.length + 1}`;
    const { labels, taints } = inherit(like);
    // Storage drivers name the host under keys of their own.
    const ownNames = Object.keys(labels).filter((key) =>
      [like.name, like.labels[HOSTNAME_LABEL]].includes(labels[key]),
    );
    const node = {
      ...like,
      name,
      taints,
      labels: {
        ...relocated(labels, group?.zone),
        ...Object.fromEntries([HOSTNAME_LABEL, ...ownNames].map((key) => [key, name])),
      },
    };
    made.push({ node, like, isReplacement });
  };

  const leaving = new Set(
    context.departures
      .filter((departure) => !staysInPlace(departure, context))
      .map(({ instance }) => instance),
  );
  const byGroup = groupBy(context.machines, ({ group }) => [group]);
  const leaversByGroup = groupBy(context.leavers, ({ group, instance }) =>
    leaving.has(instance) ? [group] : [],
  );
  context.spec.groups.forEach((group, index) => {
    const machines = byGroup.get(group.id ?? "") ?? [];
    const staying = nodesOf(machines.filter(({ instance }) => !leaving.has(instance)));
    const replaced = nodesOf(unreplacedFirst(leaversByGroup.get(group.id ?? "") ?? [], staying, context));
    const [neighbour] = nodesOf(machines);
    const sample = neighbour ?? context.leavers[0]?.node;
    for (let count = 0; sample && count < (context.sizes[index] ?? 0) - staying.length; count++) {
      const old = replaced[count];
      add(old ?? sample, old !== undefined, neighbour ? undefined : group);
    }
  });
  return made;
}
