import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import type { Contender } from "./contenders";
import type { Sample } from "./scorekeeper";

export interface Entry {
  readonly cluster: string;
  readonly contender: Contender;
  readonly samples: readonly Sample[];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** The median, with the least and the most where they differ. */
export function spread(samples: readonly (number | undefined)[], digits: number): string {
  const values = samples.filter((value) => value !== undefined);
  if (values.length === 0) return "";
  const fixed = (value: number): string => Number(value.toFixed(digits)).toFixed(digits);
  const [least, most] = [Math.min(...values), Math.max(...values)].map((value) => fixed(value));
  return `${fixed(median(values))}${least === most ? "" : ` (${least} to ${most})`}`;
}

/** Markdown. Columns with nothing in them are left out. */
export function table(title: string, rows: readonly Readonly<Record<string, string>>[]): string {
  const names = Object.keys(rows[0] ?? {}).filter((name) => rows.some((row) => row[name]));
  const line = (cells: readonly (string | undefined)[]): string => `| ${cells.join(" | ")} |`;
  const body = rows.map((row) => line(names.map((name) => row[name])));
  return [`### ${title}`, "", line(names), line(names.map(() => "---")), ...body, ""].join("\n");
}

export function hardware(): string {
  const memory = Math.round(totalmem() / 2 ** 30);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory} GiB, Node.js ${process.versions.node}`;
  return `${machine}; load average ${loadavg()[0]?.toFixed(1)} at the start.\n`;
}

export function raceTable(title: string, entries: readonly Entry[], realKubectl: boolean): string {
  const labels = {
    noderoll: "noderoll",
    handover: "noderoll, handover",
    kubectl: realKubectl ? "`kubectl drain`" : "`kubectl drain` (model)",
    kops: "kOps (model)",
    karpenter: "Karpenter (model)",
  };
  const rows = entries.map(({ cluster, contender, samples }) => {
    const column = (value: (sample: Sample) => number | undefined, digits: number): string =>
      spread(samples.map(value), digits);
    const lowest = samples
      .map(({ fewestReady }) => fewestReady)
      .sort((a, b) => a.count - a.floor - b.count + b.floor)[0];
    const [fullest] = samples.flatMap(({ machines }) => machines ?? []).sort((a, b) => b.most - a.most);
    return {
      Cluster: cluster,
      Contender: labels[contender],
      Seconds: column((it) => it.seconds, 1),
      Bound: median(samples.map(({ bound }) => bound)).toFixed(1),
      "Over the bound": column((it) => it.seconds / it.bound, 2),
      "Moves per pod": column((it) => it.evicted / it.pods, 2),
      "Fewest Ready (floor)": `${lowest?.count} (${lowest?.floor})`,
      "Short, s": column((it) => it.shortSeconds, 0),
      "Most extra pods": `${Math.max(...samples.map(({ mostExtra }) => mostExtra))}`,
      "Most machines (size + surge)": fullest ? `${fullest.most} (${fullest.allowed})` : "",
      "API requests": column((it) => it.requests, 0),
      "Peak MB": column((it) => it.peakMegabytes, 0),
      "Estimate off by, %": column((it) => it.estimate && 100 * (it.estimate / it.seconds - 1), 0),
      "Next time, %": column((it) => it.nextEstimateRatio && 100 * (it.nextEstimateRatio - 1), 0),
    };
  });
  return table(title, rows);
}
