import { openCluster } from "../../drivers";
import { UserError } from "../../engine/domain/errors";
import { durationOf } from "../duration";
import { plainJson } from "../../engine/domain/words";
import type { Rules } from "./choices";
import { reportMarkdown, reportText } from "./print";
import type { Report } from "./report";
import { runBump } from "./run";

export interface BumpOptions {
  readonly stack?: readonly string[];
  readonly all?: boolean;
  readonly minAge: string;
  readonly minor?: string;
  readonly dryRun?: boolean;
  readonly format: "text" | "markdown" | "json";
}

const PRINTERS: Record<BumpOptions["format"], (report: Report) => string> = {
  text: reportText,
  markdown: reportMarkdown,
  json: (report) => plainJson(report, 2),
};

export function rulesOf({ minAge, minor: target }: Pick<BumpOptions, "minAge" | "minor">): Rules {
  const minAgeMs = durationOf("--min-age", minAge);
  const [, minor, patch] = /^v?(1\.[1-9]\d{0,2})(\.(?:0|[1-9]\d{0,2}))?$/i.exec(target ?? "") ?? [];
  if (target !== undefined && !minor)
    throw new UserError(`--minor must be a version such as 1.35 or 1.35.2, not "${target}"`);
  return { now: Date.now(), minAgeMs, minor, kubelet: patch && minor + patch };
}

export async function bump(options: BumpOptions): Promise<void> {
  const { stack: stacks, all, dryRun = false, format } = options;
  if (!stacks && !all)
    throw new UserError("bump needs --stack NAME, or --all for every stack of the project");
  const report = await runBump({ ...rulesOf(options), folder: ".", stacks, dryRun, openCluster });
  console.log(PRINTERS[format](report));
  const errors = report.stacks.flatMap(({ stack, error }) => (error ? `stack ${stack}: ${error}` : []));
  if (errors.length > 0) throw new UserError(errors.join("\n"));
}
