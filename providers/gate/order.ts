// What the pools that go first mean for this one.
import { isDeepStrictEqual } from "node:util";
import { mayShareCluster } from "../../engine/domain/pool-id";
import type { PoolPlan } from "../../engine/domain/pool-plan";
import { compareVersions, parseVersion } from "../../engine/domain/versions";
import { idOf } from "../identity";
import type { GateInputs, Standstill } from "../state";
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

/**
 * A pool waits behind one that has not finished. It also waits behind one whose upgrade failed or was
 * taken back, if it would make the same upgrade: otherwise any later merge would try it on the next pool.
 */
export function waitingBehind(
  { earlier }: GateInputs,
  { verdict, from, to }: PoolPlan,
): Standstill | undefined {
  if (verdict === "no-change") return undefined;
  const upgrades = from?.tuple !== undefined && !isDeepStrictEqual(from.tuple, to.tuple);
  for (const { name, tuple, heldInConfig, ...pool } of earlier) {
    const outcome = ifKnown(pool.outcome) ?? ifKnown(pool.standstill)?.outcome;
    if (outcome === "incomplete") {
      return {
        outcome,
        behind: name,
        reason: `pool ${name} goes first and has not finished; the next run carries on`,
      };
    }
    if (outcome === "held" && !heldInConfig && upgrades && isDeepStrictEqual(tuple, to.tuple)) {
      return { outcome, behind: name, reason: `pool ${name} goes first and is held on the same versions` };
    }
  }
  return undefined;
}
