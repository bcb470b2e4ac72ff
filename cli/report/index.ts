import { readReports } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { plainJson } from "../../engine/domain/words";
import { subjectOf } from "../history/view";
import { NO_POOLS, type TargetOptions, withTargets } from "../targets";
import { inOrder, reportDocument } from "./document";
import { writePage } from "./output";
import { reportPage } from "./page";

export interface ReportOptions extends TargetOptions {
  readonly output: string;
  /** `text` is the page too. */
  readonly format: "text" | "html" | "json";
}

export function report(options: ReportOptions): Promise<void> {
  return withTargets(options, async (targets, failures) => {
    if (targets.length === 0) throw new UserError(NO_POOLS);
    const found = await failures.each(targets, async (target) => {
      const [subject, reports] = await Promise.all([
        subjectOf(target),
        readReports(target.cluster, target.pool, Date.now()),
      ]);
      return reports.map((it) => ({ ...subject, ...it }));
    });
    const reports = inOrder(found.flat());
    if (reports.length === 0) {
      if (failures.any) return;
      throw new UserError(
        `no rollout is on record for ${targets.map(({ pool }) => `pool ${pool}`).join(", ")}`,
      );
    }
    await writePage(
      options.output,
      options.format === "json" ? plainJson(reportDocument(reports), 2) : reportPage(reports),
    );
  });
}
