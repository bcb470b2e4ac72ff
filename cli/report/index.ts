import { readHistory } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { NO_POOLS, type TargetOptions, withTargets } from "../targets";
import { writePage } from "./output";
import { reportPage } from "./page";

export interface ReportOptions extends TargetOptions {
  readonly output: string;
}

export function report(options: ReportOptions): Promise<void> {
  return withTargets(options, async (targets, failures) => {
    if (targets.length === 0) throw new UserError(NO_POOLS);
    const found = await failures.each(targets, ({ cluster, pool }) => readHistory(cluster, pool));
    const histories = found
      .filter((history) => history !== undefined)
      .sort((a, b) => a.startedAt - b.startedAt);
    if (histories.length === 0) {
      if (failures.any) return;
      throw new UserError(
        `no rollout is on record for ${targets.map(({ pool }) => `pool ${pool}`).join(", ")}`,
      );
    }
    await writePage(options.output, reportPage(histories));
  });
}
