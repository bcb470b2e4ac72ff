// Joins the runs of a rollout, for its report.
import type { CheckHistory, History, NodeHistory, Step, WorkloadHistory } from "../domain/progress";
import type { Timeline } from "../domain/records/timelines";

const MOST_SAMPLES = 800;

/** Rows of the same key are merged, and the others kept. */
function mergedBy<T>(
  key: (row: T) => string,
  earlier: readonly T[],
  later: readonly T[],
  merge: (a: T, b: T) => T,
): T[] {
  const rows = new Map(earlier.map((row) => [key(row), row]));
  for (const row of later) {
    const known = rows.get(key(row));
    rows.set(key(row), known ? merge(known, row) : row);
  }
  return [...rows.values()];
}

function sums(...records: Readonly<Record<string, number>>[]): Record<string, number> {
  const total = new Map<string, number>();
  for (const [key, value] of records.flatMap((it) => Object.entries(it)))
    total.set(key, (total.get(key) ?? 0) + value);
  return Object.fromEntries(total);
}

function joinNodes({ nodes, result, durationMs: at }: History, later: History): NodeHistory[] {
  // A run that was killed may have taken further steps than it wrote down.
  const lasting: Step[] =
    result === "running" ? ["gone", "current"] : ["gone", "current", "queued", "skipped"];
  const ended = nodes.map((node) =>
    lasting.includes(node.steps.at(-1)?.[1] ?? "gone") ? node : { ...node, until: node.until ?? at },
  );
  const shifted = later.nodes.map((node): NodeHistory => ({
    ...node,
    steps: node.steps.map(([offset, step]) => [at + offset, step]),
  }));
  return mergedBy(
    ({ name }) => name,
    ended,
    shifted,
    (a, b) => ({
      ...b,
      reason: a.reason ?? b.reason,
      steps: [...a.steps, ...b.steps.slice(b.steps[0]?.[1] === a.steps.at(-1)?.[1] ? 1 : 0)],
    }),
  );
}

/** Halves a long series, and keeps its lows. */
function thinnedReady(ready: WorkloadHistory["ready"]): WorkloadHistory["ready"] {
  if (ready.length <= MOST_SAMPLES) return ready;
  return ready.flatMap((sample, index) => {
    const next = ready[index + 1];
    return !next
      ? [sample]
      : index % 2 === 1
        ? []
        : [next[1] < sample[1] && index + 2 < ready.length ? next : sample];
  });
}

function joinWorkloads({ workloads, durationMs: at }: History, later: History): WorkloadHistory[] {
  const margin = ({ fewestReady, floor }: WorkloadHistory): number => fewestReady - floor;
  const shifted = later.workloads.map((it): WorkloadHistory => ({
    ...it,
    ready: it.ready.map(([offset, count]) => [at + offset, count]),
  }));
  const joined = mergedBy(
    ({ workload }) => workload,
    workloads,
    shifted,
    (a, b) => ({
      // A workload may have been scaled in between, so its figures are those of its worst run.
      ...(margin(a) <= margin(b) ? a : b),
      evicted: a.evicted + b.evicted,
      handedOver: (a.handedOver ?? 0) + (b.handedOver ?? 0) || undefined,
      ready: thinnedReady([...a.ready, ...b.ready]),
    }),
  );
  return joined.sort((a, b) => margin(a) - margin(b) || b.evicted - a.evicted);
}

function joinChecks({ checks, durationMs: at }: History, later: History): History["checks"] {
  if (!later.checks) return checks;
  const shifted = later.checks.map((it): CheckHistory => ({
    ...it,
    readings: it.readings.map(([offset, ...rest]) => [at + offset, ...rest]),
  }));
  return mergedBy(
    ({ name }) => name,
    checks ?? [],
    shifted,
    (a, b) => ({
      ...b,
      text: b.text ?? a.text,
      trouble: b.trouble ?? a.trouble,
      readings: [...a.readings, ...b.readings],
    }),
  );
}

/** The timeline of `rollout` with this run in it. A timeline of another rollout is left behind. */
export function joined(earlier: Timeline | undefined, run: History, rollout: number): Timeline {
  const { startedAt, durationMs } = run;
  if (earlier?.rollout !== rollout) return { ...run, rollout, runs: [{ startedAt, offset: 0, durationMs }] };
  if (earlier.runs.some((it) => it.startedAt === startedAt)) return earlier;
  const most = (key: "nodes" | "workloads"): number =>
    Math.max(earlier.omitted?.[key] ?? 0, run.omitted?.[key] ?? 0);
  return {
    ...earlier,
    result: run.result,
    message: run.message,
    durationMs: earlier.durationMs + durationMs,
    runs: [...earlier.runs, { startedAt, offset: earlier.durationMs, durationMs }],
    peakInstances: Math.max(earlier.peakInstances, run.peakInstances),
    podsEvicted: earlier.podsEvicted + run.podsEvicted,
    podsHandedOver: (earlier.podsHandedOver ?? 0) + (run.podsHandedOver ?? 0) || undefined,
    nodes: joinNodes(earlier, run),
    workloads: joinWorkloads(earlier, run),
    checks: joinChecks(earlier, run),
    waitedMs: sums(earlier.waitedMs, run.waitedMs),
    budgetWaitedMs: sums(earlier.budgetWaitedMs, run.budgetWaitedMs),
    omitted: (earlier.omitted ?? run.omitted) && { nodes: most("nodes"), workloads: most("workloads") },
  };
}
