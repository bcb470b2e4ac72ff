// A pool that leaves the stack. Its guards drain its groups one after the other, and so does its dry run.
import { announceRetirement } from "../../controller/claims";
import { removalSpecOf, retireGroup } from "../../controller/retirement";
import { diffPool } from "../../controller/run";
import type { Finding } from "../../domain/findings";
import type { Departure, PoolDiff } from "../../domain/pool-diff";
import { groupName } from "../../domain/provider-pools";
import { CLAIMS_RECORD, claimsIn } from "../../domain/records/claims";
import type { PoolSpec } from "../../domain/spec";
import { setsOf } from "../../observe/provider-pools";
import type { Environment } from "../../ports/environment";

/** `stored`: the spec of the pool's last run. */
export async function diffRemoval(stored: PoolSpec, env: Environment): Promise<PoolDiff> {
  const diff = await diffPool(removalSpecOf(stored), env);
  return {
    ...diff,
    target: { revision: diff.groups[0]?.template.revision ?? diff.target.revision },
    previous: undefined,
    departures: diff.machines.map((machine): Departure => ({ ...machine, reason: "surplus" })),
    skipped: [],
    sizes: diff.sizes.map(() => 0),
    held: undefined,
    providerPools: diff.providerPools && { missing: [], leaving: [...new Set(diff.groups.map(groupName))] },
    needsRun: true,
  };
}

export async function removePool({ groups }: PoolDiff, spec: PoolSpec, env: Environment): Promise<void> {
  await announceRetirement(spec, env);
  const claims = claimsIn(env.cluster.state.records.get(CLAIMS_RECORD));
  for (const id of setsOf(groups)) {
    const token = claims.find(({ groupId }) => groupId === id)?.token ?? "";
    await retireGroup({ ...spec, groups: [{ id }] }, env, { groupId: id, token }, async () => []);
  }
}

/** A removal goes by the settings of the pool's last run, so a fix that names one needs a step more. */
export function forRemovedPool(pool: string, finding: Finding): Finding {
  if (finding.severity !== "blocker" || !finding.fix.includes("rollout.")) return finding;
  const step = `to change a setting, put pool ${pool} back, run \`pulumi up\` with that setting, and then remove it`;
  return { ...finding, fix: `${finding.fix}; ${step}` };
}
