// The findings that only a plan has. Most come from its dry run.
import type { Finding } from "../../domain/findings";
import type { PoolDiff } from "../../domain/pool-diff";
import { poolRecordName, requestIn } from "../../domain/records/pool-record";
import { firstFew } from "../../domain/words";
import { hasFinished, onlyHoldsRoom } from "../../pods/classify";
import { ifAny, workloadName } from "../../preflight/phrases";
import { applyPolicy } from "../../preflight/policy";
import { isHealthy } from "../pods";
import type { DryRun } from "./dry-run";
import type { NodeLoad } from "./pod-measurements";
import { sizeAfter } from "./stage";
import type { Stage } from "./stage";
import { nameOf } from "./timeline";

/** A load is a pile-up once it has grown by both this factor and this many pods. */
const PILE_UP = { factor: 1.5, pods: 10 };

const CUT_SHORT =
  "the dry run did not reach every node: the time of the rest is extrapolated, and a stall or a pile-up there is not seen";
const NOT_PLAYED =
  "the dry run did not play this pool: it is timed by the pace of the others, and a stall or a pile-up in it is not seen";

export function pauseWarnings({ state, spec }: PoolDiff): Finding[] {
  const request = requestIn(state.records.get(poolRecordName(spec.name)));
  if (request?.kind !== "pause") return [];
  const message = request.after
    ? "the pools after this one wait, as rollout.pauseAfter asks"
    : `${request.by} has paused this pool, so no drain starts; the plan is of what follows the pause`;
  const fix = `\`noderoll resume --pool ${spec.name}\``;
  return [{ code: "paused", severity: "warning", message, fix, objects: [] }];
}

function alternateFindings({ diff: { alternates = [] } }: Stage): Finding[] {
  const names = alternates.map(nameOf);
  return ifAny(names, () => ({
    code: "surplus-unchecked",
    severity: "warning",
    message: `the shrink may take ${names.length > 1 ? "nodes" : "node"} ${firstFew(names)} instead, once the run-once pods there have ended; the plan counts those workloads too, but looked for no blocker in them`,
    fix: "`pulumi up` checks the nodes that it takes; to choose a node yourself, cordon it",
    objects: names.map((name) => `Node/${name}`),
  }));
}

/** No pod recovers in the model and no autoscaler adds a node, so a stall is certain only where neither is awaited. */
function isCertain({ diff, findings }: Stage, { seen, alone }: DryRun): boolean {
  const { spec, state, journal, machines, departures } = diff;
  const names = machines.flatMap(({ node }) => node?.name ?? []);
  const workloads = new Set([
    ...seen.pods.workloads.keys(),
    ...names.flatMap((name) => state.podsByNode.get(name).flatMap(({ workload }) => workload ?? [])),
  ]);
  const isSettled = (workload: string): boolean =>
    state.podsByWorkload.get(workload).every((pod) => isHealthy(pod) || hasFinished(pod));
  return (
    !alone &&
    spec.size.kind === "fixed" &&
    !journal?.run &&
    !findings.some(({ ignored }) => ignored?.severity === "blocker") &&
    departures.length > 0 &&
    machines.every(({ node }) => node?.health === "ready") &&
    [...workloads].every(isSettled)
  );
}

function stallFindings(stage: Stage, dryRun: DryRun): Finding[] {
  if (dryRun.failure === undefined) return [];
  const certain = isCertain(stage, dryRun);
  return [
    {
      code: "may-stall",
      severity: certain ? "blocker" : "warning",
      message: `the rollout stops in a dry run${certain ? "" : ", where no pod recovers by itself and no autoscaler acts"}: ${dryRun.failure}`,
      fix: certain
        ? "remove that cause, or add may-stall to rollout.ignore to try all the same"
        : "make sure that this will have passed by then; a rollout that stops can be run again",
      objects: [`Pool/${stage.diff.spec.name}`],
    },
  ];
}

function isPileUp(before: number, after: number): boolean {
  return after >= before * PILE_UP.factor && after >= before + PILE_UP.pods;
}

function podsIn(loads: readonly NodeLoad[], pool: string | undefined): number {
  return loads.reduce((sum, it) => (it.pool === pool ? sum + it.pods : sum), 0);
}

function pileUpFindings({ diff }: Stage, { seen: { pods, podsMoved }, outcome }: DryRun): Finding[] {
  if (outcome === undefined || podsMoved === 0) return [];
  const { loadsBefore, loadsAfter } = pods;
  // Where the pool shrinks, its pods are meant to go elsewhere.
  const pools = sizeAfter(diff) < diff.machines.length ? [] : [...pods.strays.keys()];
  const piles = pools.flatMap((pool) => {
    const [before, after] = [podsIn(loadsBefore, pool), podsIn(loadsAfter, pool)];
    const name = pool === undefined ? "the nodes outside any pool" : `pool ${pool}`;
    return isPileUp(before, after) ? { pool, text: `${name} would go from ${before} to ${after} pods` } : [];
  });
  const most = loadsBefore.reduce((count, it) => Math.max(count, it.pods), 0);
  const fullest = loadsAfter.reduce((a, b) => (b.pods > a.pods ? b : a), { node: "", pods: 0 });
  if (isPileUp(most, fullest.pods)) {
    const where = fullest.pool === undefined ? `node ${fullest.node}` : `a node of pool ${fullest.pool}`;
    piles.push({
      pool: fullest.pool,
      text: `${where} would hold ${fullest.pods} pods, where the fullest now has ${most}`,
    });
  }
  if (piles.length === 0) return [];
  return [
    {
      code: "pods-pile-up",
      severity: "warning",
      message: `pods would pile up: ${piles.map(({ text }) => text).join("; ")}`,
      fix: "keep more nodes, roll with a rollout.maxSurge of 1 or more, or tie the workloads to their pool with a nodeSelector",
      objects: [...new Set(piles.flatMap(({ pool }) => (pool === undefined ? [] : `Pool/${pool}`)))],
    },
  ];
}

function turnFindings(
  { diff, findings }: Stage,
  { atItsTurn, alone }: Pick<DryRun, "atItsTurn" | "alone">,
): Finding[] {
  const isNew = ({ code, objects }: Finding): boolean =>
    !findings.some(
      (it) =>
        it.code === code &&
        it.ignored?.severity === "blocker" &&
        objects.every((one) => it.objects.includes(one)),
    );
  const unchecked: Finding = {
    code: "scheduling-unchecked",
    severity: "warning",
    message:
      "whether this pool has room to roll with no surge was judged without the pods that earlier pools leave on it",
    fix: "`pulumi up` checks it at its turn, before it is touched; a rollout.maxSurge of 1 or more needs no such room",
    objects: [`Pool/${diff.spec.name}`],
  };
  return [
    ...atItsTurn
      .filter(isNew)
      .map((it) => ({ ...it, message: `once earlier pools have moved their pods, ${it.message}` })),
    ...(alone && diff.maxSurge === 0 && diff.departures.some(({ reason }) => reason !== "surplus")
      ? [unchecked]
      : []),
  ];
}

function headroomFindings({ diff }: Stage, { seen, outcome }: DryRun): Finding[] {
  const lost = [...seen.pods.workloads]
    .filter(([key, { pod }]) => outcome && onlyHoldsRoom(pod, diff.state) && seen.pods.leftPending.has(key))
    .map(([key]) => key);
  return ifAny(lost, () => ({
    code: "headroom-lost",
    severity: "warning",
    message: `placeholder pods of ${firstFew(lost.map(workloadName))} would be left Pending when this pool is done, so the room that they hold is gone`,
    fix: "keep more nodes, unless an autoscaler or another pool will add one",
    objects: lost,
  }));
}

function partialFinding({ diff }: Stage, message: string): Finding {
  return {
    code: "dry-run-partial",
    severity: "warning",
    message,
    fix: "a rollout checks the pool's room again at its turn, and one that stops can be run again",
    objects: [`Pool/${diff.spec.name}`],
  };
}

function findingsOf(stage: Stage, dryRun: DryRun | undefined): Finding[] {
  if (!dryRun)
    return [
      ...turnFindings(stage, { atItsTurn: [], alone: stage.after.size > 0 }),
      ...alternateFindings(stage),
      partialFinding(stage, NOT_PLAYED),
    ];
  const checks = [turnFindings, stallFindings, pileUpFindings, headroomFindings, alternateFindings];
  const isCutShort = dryRun.outcome === undefined && dryRun.failure === undefined;
  return [
    ...checks.flatMap((check) => check(stage, dryRun)),
    ...(isCutShort ? [partialFinding(stage, CUT_SHORT)] : []),
  ];
}

export function forecastFindings(stage: Stage, dryRun: DryRun | undefined): Finding[] {
  return stage.rolls ? applyPolicy(findingsOf(stage, dryRun), stage.diff) : [];
}
