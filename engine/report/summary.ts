// How a run ended, in figures and in words.
import { revisionOfMachine } from "../domain/cloud";
import type { PoolDiff } from "../domain/pool-diff";
import type { Summary } from "../domain/progress";
import type { Hold } from "../domain/records/journal";
import type { RingWait } from "../domain/spec";
import type { Status } from "../domain/status";
import { counted, firstFew, formatDuration } from "../domain/words";
import type { Inventory } from "../machines/machine";
import { describeWait } from "../rings/admission";
import { holdOf } from "../rollout/phase";
import type { Recorder } from "./recorder";

type Verdict = Pick<Summary, "outcome" | "reason">;

function partial(left: readonly { name: string; why?: string }[]): Verdict {
  const [first] = left;
  if (!first) return { outcome: "complete" };
  const names = firstFew(left.map(({ name }) => name));
  return {
    outcome: "partial",
    reason: `left ${names} alone: ${first.why ?? "only `pulumi up` replaces outdated nodes"}`,
  };
}

/** For a run that had nothing to do. */
export function idleSummary({
  spec,
  target: { revision, tuple },
  machines,
  skipped,
  held,
}: PoolDiff): Summary {
  const left = skipped.map(({ node, instance, why }) => ({ name: node?.name ?? instance.id, why }));
  const verdict: Verdict = held ? { outcome: "held", reason: held } : partial(left);
  const outdated = machines.filter((it) => revisionOfMachine(it) !== revision).length;
  const untouched = { added: 0, removed: 0, upgradedInPlace: 0, podsEvicted: 0, seconds: 0 };
  return {
    pool: spec.name,
    ...verdict,
    revision,
    tuple,
    nodes: machines.length,
    outdated,
    peakInstances: machines.length,
    ...untouched,
  };
}

export function summaryOf(
  pool: string,
  { run, phase }: Status,
  inventory: Inventory | undefined,
  recorder: Recorder,
  now: number,
): Summary {
  const { revision, tuple } = run.release;
  const machines = inventory?.machines.toArray() ?? [];
  const left = machines.flatMap<{ name: string; why?: string }>(({ name, disposition, revision: own }) =>
    disposition.name === "Skip" ? { name, why: disposition.why } : own === revision ? [] : { name },
  );
  let verdict = partial(left);
  const hold = holdOf(phase) ?? run.hold;
  if (hold) {
    const { reason: skipped } = partial(left.filter(({ why }) => why));
    verdict = { outcome: "held", reason: skipped ? `${hold.reason}; ${skipped}` : hold.reason };
  }
  if (phase.name === "Stopped" && phase.outOfTime)
    verdict = { outcome: "incomplete", reason: phase.outOfTime };
  const { added, removed, upgradedInPlace, podsEvicted, peakInstances, startedAt } = recorder;
  return {
    pool,
    ...verdict,
    revision,
    tuple,
    nodes: machines.length,
    outdated: machines.filter((machine) => machine.revision !== revision).length,
    ...{ added, removed, upgradedInPlace, podsEvicted, peakInstances },
    ...(recorder.podsHandedOver > 0 && { podsHandedOver: recorder.podsHandedOver }),
    seconds: Math.round((now - startedAt) / 100) / 10,
  };
}

/** The run's resize or repair may be done, and is stored as that, but what `pulumi up` has asked for is not. */
export function waitingSummary(summary: Summary, wait: RingWait): Summary {
  return { ...summary, outcome: "incomplete", reason: describeWait(wait) };
}

/** `7 pods moved`, or `7 pods moved: 5 handed over and 2 evicted`. */
export function describeMoves(moved: number, handedOver = 0): string {
  if (handedOver === moved && moved > 0) return `${counted(moved, "pod")} handed over`;
  const ways = handedOver > 0 ? `: ${handedOver} handed over and ${moved - handedOver} evicted` : "";
  return `${counted(moved, "pod")} moved${ways}`;
}

export function describeSummary({
  outcome,
  reason,
  nodes,
  outdated,
  revision,
  added,
  removed,
  upgradedInPlace,
  podsEvicted,
  podsHandedOver,
  seconds,
}: Summary): string {
  const changes = [
    added > 0 && `${added} added`,
    removed > 0 && `${removed} removed`,
    upgradedInPlace > 0 && `${upgradedInPlace} upgraded in place`,
    podsEvicted > 0 && describeMoves(podsEvicted, podsHandedOver),
  ].filter(Boolean);
  const did = changes.length > 0 ? ` (${changes.join(", ")}) in ${formatDuration(seconds * 1000)}` : "";
  return `${outcome}: ${nodes - outdated}/${nodes} nodes on revision ${revision}${did}${reason ? `; ${reason}` : ""}`;
}

function describeHold(
  { revision, undo }: Hold,
  { run: { previous }, completed, checks }: Status,
  { machines }: Inventory,
  onRevision: number,
): string[] {
  const others = machines
    .toArray()
    .filter((machine) => machine.revision !== previous?.revision)
    .map(({ name }) => name);
  const retry = "fix or revert the config, or try it again after `noderoll resume`";
  if (undo === "rollback") {
    const except = others.length > 0 ? `, except ${firstFew(others)}` : "";
    return [
      `rolled back to revision ${previous?.revision}${except}`,
      `revision ${revision} is held: ${retry}`,
    ];
  }
  const launches =
    previous && completed !== revision ? `, and new machines launch from revision ${previous.revision}` : "";
  const back =
    previous && onRevision > 0
      ? `\`noderoll rollback\` takes its nodes back to revision ${previous.revision}; or `
      : "";
  return [
    `stopped with ${onRevision} of ${machines.size} nodes on the revision${launches}`,
    `revision ${revision} is held: ${back}${retry}`,
    ...(back && checks?.each.some(({ failures }) => failures > 0)
      ? [
          "no corrected revision starts while these nodes keep a check failing, so run `noderoll rollback` first",
        ]
      : []),
  ];
}

/** What a failed or stopped run has left behind, and how to go on. */
export function aftermath(
  status: Status,
  inventory: Inventory | undefined,
  { nodes, outdated }: Summary,
): string[] {
  const { phase } = status;
  if (!inventory || (phase.name === "Stopped" && !phase.tidy))
    return ["the pool could not be tidied up; the next run carries on from here"];
  const extra = nodes - inventory.size;
  const surge =
    extra > 0 ? [`${counted(extra, "extra node")} ${extra > 1 ? "stay" : "stays"} for the next run`] : [];
  const hold = holdOf(phase) ?? status.run.hold;
  if (hold) return [...surge, ...describeHold(hold, status, inventory, nodes - outdated)];
  return [
    ...surge,
    `${nodes - outdated} of ${nodes} nodes are on the revision; \`pulumi up\` carries on from here`,
  ];
}
