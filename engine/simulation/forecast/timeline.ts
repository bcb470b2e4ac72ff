// When each node leaves: as played through, and by extrapolation where the dry run was cut short.
import type { Pod } from "../../domain/objects";
import { staysOnNode } from "../../pods/classify";
import { windowOf } from "../../domain/pool-diff";
import type { Departure, PoolDiff } from "../../domain/pool-diff";
import type { Passage } from "./measurements";
import { inSeconds } from "../../report/pool-plan";
import type { PlannedNode } from "../../report/pool-plan";
import type { Stage } from "./stage";
import type { DryRun } from "./dry-run";

export interface Timeline {
  readonly nodes: PlannedNode[];
  readonly ms?: number;
}

export function nameOf({ node, instance }: Pick<Departure, "node" | "instance">): string {
  return node?.name ?? instance.id;
}

export function podsToMove({ state }: PoolDiff, name: string): Pod[] {
  return state.podsByNode.get(name).filter((pod) => !staysOnNode(pod, state) && pod.deletionAt === undefined);
}

/** The time from one node's end to the next one's, over whole turns of the sliding window. */
function pacePerNode(diff: PoolDiff, { seen }: DryRun, window: number): number {
  const ends = [...seen.passages.values()].flatMap(({ endMs }) => endMs ?? []).sort((a, b) => a - b);
  const span = Math.floor((ends.length - 1) / window) * window;
  if (span > 0) return ((ends.at(-1) ?? 0) - (ends.at(-1 - span) ?? 0)) / span;
  if (ends.length >= window) {
    // One turn is over. Later ones have its boot and its drains, and no canary to wait for.
    const passages = [...seen.passages.values()];
    const drains = passages.flatMap(({ startMs, endMs }) => (endMs === undefined ? [] : endMs - startMs));
    return ((passages[0]?.startMs ?? 0) + drains.reduce((sum, ms) => sum + ms, 0) / drains.length) / window;
  }
  // Not one turn is over, so the pods moved are all that there is to go by.
  const pods = diff.departures.reduce((sum, it) => sum + podsToMove(diff, nameOf(it)).length, 0);
  const nodesWorth = (seen.podsMoved / Math.max(1, pods)) * diff.departures.length;
  return seen.elapsedMs / Math.max(1, seen.nodesDone, nodesWorth);
}

function extrapolate(diff: PoolDiff, dryRun: DryRun, names: readonly string[]): Map<string, Passage> {
  const { passages, elapsedMs } = dryRun.seen;
  const window = windowOf(diff);
  const perNode = pacePerNode(diff, dryRun, window);
  const done = [...passages.values()].flatMap(({ startMs, endMs }) =>
    endMs === undefined ? [] : { startMs, endMs },
  );
  const drainMs = done.reduce((sum, it) => sum + it.endMs - it.startMs, 0) / done.length || perNode * window;
  const ends = done.map(({ endMs }) => endMs).sort((a, b) => a - b);
  return new Map(
    names.map((name) => {
      const passage = passages.get(name);
      if (passage?.endMs !== undefined) return [name, passage];
      const turn = Math.min(window, names.length);
      const endMs = Math.max(elapsedMs, (ends.at(-turn) ?? 0) + perNode * turn);
      ends.push(endMs);
      return [name, { startMs: passage?.startMs ?? Math.max(elapsedMs, endMs - drainMs), endMs }];
    }),
  );
}

/** How often the window fills. */
export function turnsOf(diff: PoolDiff): number {
  return Math.max(1, Math.ceil(diff.departures.length / windowOf(diff)));
}

/** How long a turn of the window takes in the pools that were played, for those that were not. */
export function usualTurn(dryRuns: ReadonlyMap<Stage, DryRun>): number | undefined {
  let [ms, turns] = [0, 0];
  for (const [{ diff }, dryRun] of dryRuns) {
    if (dryRun.failure !== undefined) continue;
    ms += timelineOf(diff, dryRun).ms ?? 0;
    turns += turnsOf(diff);
  }
  return turns > 0 ? ms / turns : undefined;
}

/** Without a dry run that went well, the nodes come in the planner's order of preference, with no times. */
export function timelineOf(diff: PoolDiff, dryRun: DryRun | undefined): Timeline {
  const departures = new Map(diff.departures.map((it) => [nameOf(it), it]));
  const alternates = new Set(diff.alternates?.map(nameOf));
  const machines = new Map(diff.machines.map((it) => [nameOf(it), it]));
  const timed = dryRun && dryRun.failure === undefined ? dryRun : undefined;
  const begun = [...(timed?.seen.passages.keys() ?? [])].filter((name) => machines.has(name));
  const names = timed?.outcome ? begun : [...new Set([...begun, ...departures.keys()])];
  const passages = timed && (timed.outcome ? timed.seen.passages : extrapolate(diff, timed, names));
  const nodes = names.map((name): PlannedNode => {
    const passage = passages?.get(name);
    return {
      name,
      zone: machines.get(name)?.instance.zone ?? "",
      reason: departures.get(name)?.reason ?? (alternates.has(name) ? "surplus" : "unhealthy"),
      pods: podsToMove(diff, name).length,
      drainStartSeconds: passage && inSeconds(passage.startMs),
      doneSeconds: passage && inSeconds(passage.endMs ?? timed?.seen.elapsedMs ?? 0),
    };
  });
  const ms =
    timed &&
    names.reduce((last, name) => Math.max(last, passages?.get(name)?.endMs ?? 0), timed.seen.elapsedMs);
  return { nodes, ms };
}
