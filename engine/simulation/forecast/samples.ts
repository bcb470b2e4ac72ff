// Times that the cluster's own timestamps show. Kubernetes keeps only whole seconds.
import { lastBootOf } from "../../domain/cloud";
import type { Pod } from "../../domain/objects";
import type { PoolDiff } from "../../domain/pool-diff";
import { MINUTE, SECOND } from "../../domain/settings";

/** A longer time is a later change of readiness, not the start. */
const LONGEST_START_MS = 15 * MINUTE;

function withoutOutliers(samples: readonly number[]): number[] {
  const possible = samples.filter((ms) => ms >= 0 && ms <= LONGEST_START_MS);
  const median = possible.toSorted((a, b) => a - b)[(possible.length - 1) >> 1] ?? NaN;
  return possible.filter((ms) => Math.abs(ms - median) <= Math.max(SECOND, median / 2));
}

/** The median alone is rough where there are few samples. */
export function meanOf(samples: readonly number[]): number | undefined {
  return samples.length > 0 ? samples.reduce((sum, ms) => sum + ms, 0) / samples.length : undefined;
}

/** Going by the first `most` that have started. */
export function usualStart(pods: Iterable<Pod>, most: number): number | undefined {
  const samples = [];
  for (const { readyAt, startedAt } of pods) {
    if (readyAt !== undefined && startedAt !== undefined) samples.push(readyAt - startedAt);
    if (samples.length === most) break;
  }
  return meanOf(withoutOutliers(samples));
}

/**
 * The boots of the pool's machines, with their spread: launches that go together end with the slowest.
 * A rollout's own median is the better middle, since it counts from the call to the cloud.
 */
export function bootTimes({ journal, machines }: PoolDiff): number[] {
  const samples = withoutOutliers(
    machines.flatMap(({ instance, node }) => {
      const at = lastBootOf(instance);
      return at !== undefined && node?.health === "ready" ? node.healthSince - (at - (at % SECOND)) : [];
    }),
  );
  const measured = journal?.timings?.bootMs;
  const middle =
    measured === undefined ? meanOf(samples) : samples.toSorted((a, b) => a - b)[samples.length >> 1];
  if (middle === undefined) return measured === undefined ? [] : [measured];
  // A difference of a second may be rounding alone.
  return samples.map((ms) =>
    Math.max(0, (measured ?? middle) + (Math.abs(ms - middle) > SECOND ? ms - middle : 0)),
  );
}
