// Whether a workload's pods could be created again: by a dry run where that is allowed, and by reads otherwise.
import type { ClusterState } from "../../../engine/domain/cluster-state";
import type { Pod } from "../../../engine/domain/objects";
import type { Recreation } from "../../../engine/domain/recreation";
import { templateKey } from "../../../engine/preflight/recreation";
import { readAdmission } from "./admission";
import { dryRun } from "./dry-run";
import { gapOf } from "./lookup";
import type { Lookup } from "./lookup";
import { claimReferences, kubeletReferences } from "./references";
import type { Check } from "./references";
import { replacementOf } from "./replacement";

function failed(error: unknown): Recreation {
  return { refusals: [], gaps: [gapOf(error, "some causes")] };
}

function outcomeOf(check: Check): Promise<Recreation> {
  return check.then(
    (verdicts) => ({
      refusals: verdicts.filter(({ onlyExtra }) => !onlyExtra),
      gaps: [],
      ofExtraPod: verdicts.find(({ onlyExtra }) => onlyExtra),
    }),
    failed,
  );
}

async function merged(parts: readonly (Recreation | Promise<Recreation>)[]): Promise<Recreation> {
  const all = await Promise.all(parts);
  const ofExtraPod = all.find((it) => it.ofExtraPod)?.ofExtraPod;
  return {
    refusals: all.flatMap(({ refusals }) => refusals),
    gaps: all.flatMap(({ gaps }) => gaps),
    ...(ofExtraPod && { ofExtraPod }),
  };
}

async function checkTemplate(lookup: Lookup, state: ClusterState, pod: Pod): Promise<Recreation> {
  const replacement = await replacementOf(lookup, state, pod);
  const admission = outcomeOf(dryRun(lookup, state, pod, replacement)).then((asked) =>
    asked.gaps.length === 0
      ? asked
      : merged([asked, ...readAdmission(lookup, state, pod, replacement).map(outcomeOf)]),
  );
  return merged([admission, ...kubeletReferences(lookup, replacement).map(outcomeOf)]);
}

export async function checkRecreation(
  lookup: Lookup,
  state: ClusterState,
  replicas: readonly Pod[],
): Promise<Recreation> {
  if (replicas.length === 0) return { refusals: [], gaps: [] };
  // Admission has seen the youngest most recently.
  const pod = replicas.reduce((a, b) => (b.createdAt > a.createdAt ? b : a));
  const key = `recreation of ${templateKey(pod)}`;
  return merged([
    lookup.cached(key, () => checkTemplate(lookup, state, pod).catch(failed)),
    ...replicas.flatMap((replica) => claimReferences(lookup, state, replica)).map(outcomeOf),
  ]);
}
