// What the pools that go first mean for this one.
import type { Finding } from "../../engine/domain/findings";
import { isSameJson } from "../../engine/domain/json";
import { mayShareCluster } from "../../engine/domain/pool-id";
import { describeEarlier, MANAGED_CONTROL_PLANE, standsStill } from "../../engine/domain/progress";
import type { PoolPlan } from "../../engine/report/pool-plan";
import type { Journal } from "../../engine/domain/records/journal";
import type { RingWait } from "../../engine/domain/spec";
import { MEMBERS } from "../../engine/domain/version-meaning";
import { compareVersions, minorsAhead, parseMinor, parseVersion } from "../../engine/domain/versions";
import { idOf } from "../identity";
import type { EarlierPool, GateInputs, Standstill } from "../state";
import { hasUnknowns, ifKnown } from "../unknowns";

/** What the API servers will run by this pool's turn, where this run changes that. */
export function foreseenServerVersion({
  cluster,
  controlPlaneVersion,
  earlier,
  spec,
}: GateInputs): string | undefined {
  const ownKubelet = ifKnown(spec.tuple)?.kubelet;
  const versions = earlier
    .filter(({ controlPlane, standstill }) => controlPlane && !ifKnown(standstill))
    .filter((pool) => mayShareCluster(idOf(pool.cluster, pool.name), idOf(cluster, spec.name)))
    .map(({ tuple }) => (hasUnknowns(tuple) ? ownKubelet : tuple?.kubelet));
  // A version that is not known yet gets the benefit of the doubt: `pulumi up` checks the live one.
  versions.push(hasUnknowns(controlPlaneVersion) ? ownKubelet : controlPlaneVersion);
  return versions
    .filter((version) => version !== undefined)
    .map((version) => (parseVersion(version) ? version : `${version}.0`))
    .sort(compareVersions)[0];
}

/** A repair or a resize keeps the revision, and so does not count. Nor does the return to the last complete one. */
function takesNewRevision({ change, from, to }: PoolPlan, journal: Journal | undefined): boolean {
  if (from === undefined || from.revision === to.revision || to.revision === journal?.completed) return false;
  const changesTemplate = journal?.release !== undefined && journal.release.revision !== to.revision;
  return changesTemplate || (change !== "repair" && change !== "resize");
}

/** Whether the pool goes back to its revision before last, and so takes on no version that the held pool has. */
function revertsAwayFrom(held: EarlierPool, { from, to }: PoolPlan, journal: Journal | undefined): boolean {
  const changed = MEMBERS.filter((key) => from?.tuple?.[key] !== to.tuple?.[key]);
  return (
    to.revision === journal?.previous?.revision &&
    changed.every((key) => held.tuple?.[key] !== to.tuple?.[key])
  );
}

function earlierOutcome({ outcome, standstill }: EarlierPool): EarlierPool["outcome"] {
  return ifKnown(outcome) ?? ifKnown(standstill)?.outcome;
}

function ringWaitOf({ standstill }: EarlierPool): RingWait | undefined {
  return ifKnown(standstill)?.ring;
}

/** A pool takes no new revision before one that waits for an earlier ring, and waits as that one does. */
export function sharedRingWait(
  { earlier }: GateInputs,
  plan: PoolPlan,
  journal?: Journal,
): RingWait | undefined {
  const pool = earlier.find(ringWaitOf);
  const wait = pool && ringWaitOf(pool);
  if (!wait || !takesNewRevision(plan, journal) || revertsAwayFrom(pool, plan, journal)) return undefined;
  return { ...wait, reason: `pool ${pool.name} goes first, and ${wait.reason}` };
}

/** The followed clusters may admit a pool's version before the control plane's, which its kubelet must not pass. */
export function controlPlaneWait({ earlier, controlPlaneVersion, spec }: GateInputs): RingWait | undefined {
  const stays = earlier.some((it) => it.name === MANAGED_CONTROL_PLANE && standsStill(earlierOutcome(it)));
  const [kubelet, server] = [ifKnown(spec.tuple)?.kubelet, ifKnown(controlPlaneVersion)].map((it) =>
    parseMinor(it ?? ""),
  );
  return stays && kubelet && server && minorsAhead(kubelet, server) > 0
    ? { reason: `the control plane goes first, and stays on ${controlPlaneVersion} for now` }
    : undefined;
}

/** A new pool is refused rather than left empty, since Pulumi would go on to delete a pool that it succeeds. */
export function heldVersionFindings({ earlier }: GateInputs, { change, from, to }: PoolPlan): Finding[] {
  if (change !== "create" || from !== undefined || to.tuple === undefined) return [];
  return earlier
    .filter((pool) => earlierOutcome(pool) === "held" && !pool.heldInConfig)
    .filter(({ tuple }) => isSameJson(tuple, to.tuple))
    .slice(0, 1)
    .map(({ name }) => ({
      code: "held-version",
      severity: "blocker",
      message: `this new pool would start on the versions for which pool ${name} is held`,
      fix: `give it another version, lift that hold, or set rollout.hold on pool ${name} to let later pools pass`,
      objects: [],
    }));
}

/** Whether a preview cannot tell yet if the pool will wait: any rollout may end incomplete or held. */
export function mayWait({ earlier }: GateInputs, plan: PoolPlan): boolean {
  return plan.verdict !== "no-change" && earlier.some((it) => hasUnknowns(it.outcome) && !ringWaitOf(it));
}

/**
 * A pool waits behind one that has not finished. It takes no new revision behind one that failed or was
 * taken back, whatever their versions: the cause may be anything that the two share.
 * `journal` is the pool's own, and lets a revert be recognised.
 */
export function waitingBehind(
  { earlier }: GateInputs,
  plan: PoolPlan,
  journal?: Journal,
): Standstill | undefined {
  if (plan.verdict === "no-change") return undefined;
  for (const pool of earlier.filter((it) => !ringWaitOf(it))) {
    const { name, heldInConfig } = pool;
    const outcome = earlierOutcome(pool);
    if (outcome === "incomplete") {
      return {
        outcome,
        behind: name,
        reason: `${describeEarlier(name)} goes first and has not finished; the next run carries on`,
      };
    }
    if (
      outcome === "held" &&
      !heldInConfig &&
      takesNewRevision(plan, journal) &&
      !revertsAwayFrom(pool, plan, journal)
    ) {
      const reason = `pool ${name} goes first and is held; lift its hold, or set its rollout.hold to let later pools pass`;
      return { outcome, behind: name, reason };
    }
  }
  return undefined;
}
