// Pacing by recovery: a node's turn is not over until the workloads moved off it are as healthy as they were.
import { qualifiedName } from "../domain/objects";
import type { Health } from "../drain/health";
import type { Pass } from "./pass";
import type { Roster } from "./roster";

export interface Recovery {
  /** Displaced workloads that are not back yet. */
  readonly short: ReadonlySet<string>;
  /** Nodes that have gone, and whose workloads are not back. Each still takes up a place in the window. */
  readonly owing: number;
  /** A moved pod visibly cannot start, so moving more would only spread the harm. */
  readonly failing: boolean;
  /** Those of `short` that only lack replicas which broke on old nodes. The revision has not been near those. */
  readonly unrelated: ReadonlySet<string>;
}

function describe(workload: string, { ready, replicas, unready }: Health): string {
  const pod = unready.find(({ problem }) => problem) ?? unready[0];
  const where = pod?.node ? `is not Ready on ${pod.node}` : "has no node";
  const cause = pod ? `; pod ${qualifiedName(pod)} ${where}${pod.problem ? `: ${pod.problem}` : ""}` : "";
  return `${workload} to recover (${ready}/${replicas} Ready${cause})`;
}

function brokeOnOldNodes({ replicas, ready, unready }: Health, { members }: Roster): boolean {
  return (
    unready.length > 0 &&
    ready + unready.length >= replicas &&
    unready.every(({ node }) => members.some(({ name, current }) => name === node && !current))
  );
}

export function trackRecovery(pass: Pass, draining: ReadonlySet<string>): Recovery {
  const { world, course, roster, sheet, limits } = pass;
  const { recoveryTimeoutMs, drainTimeoutMs } = course.spec.settings;
  const goingBack = course.phase === "rolling-back";
  // On any other course, the nodes that are not current are those of the revision on trial.
  const headsForward = !goingBack && !course.givesBack;
  let leaving: Set<string> | undefined;
  const isCure = ({ unready }: Health): boolean => {
    const nodes = (leaving ??= new Set([...draining, ...roster.queued.map(({ name }) => name)]));
    return nodes.size > 0 && unready.some((pod) => !pod.node || nodes.has(pod.node));
  };
  const capacityOnItsWay =
    limits.unavailable > 0 &&
    (draining.size > 0 ||
      roster.members.some(({ gap, fresh }) => gap && fresh) ||
      roster.groups.some((it) => it.unlaunched > 0));
  const short = new Set<string>();
  const owing = new Set<string>();
  const unrelated = new Set<string>();
  let failing = false;
  for (const [workload, { node, inherited }] of Object.entries(world.run.displaced)) {
    const health = pass.allowance.health(workload);
    if (health.short === 0) continue;
    // Going back is itself the cure for pods that fail on the nodes that it removes.
    if ((goingBack || inherited) && isCure(health)) continue;
    short.add(workload);
    if (headsForward && brokeOnOldNodes(health, roster)) unrelated.add(workload);
    if (health.changesAt) sheet.wake(health.changesAt);
    const stillMoving = world.state.podsByWorkload.get(workload).some((pod) => draining.has(pod.node ?? ""));
    if (!stillMoving && !draining.has(node)) owing.add(node);
    failing ||= health.unready.some(({ problem }) => problem);
    const awaitsRoom = capacityOnItsWay && !stillMoving && health.unready.every((pod) => !pod.node);
    sheet.wait({
      key: `recover ${workload} ${world.memory.evictions.get(workload)?.count ?? 0} ${awaitsRoom} ${goingBack}`,
      on: "workload",
      what: describe(workload, health),
      limit: awaitsRoom
        ? undefined
        : {
            ms: recoveryTimeoutMs ?? drainTimeoutMs,
            fix: "see why its pods do not start, or raise rollout.recoveryTimeout",
            blame: unrelated.has(workload) ? "other" : "revision",
          },
    });
  }
  return { short, owing: owing.size, failing, unrelated };
}
