import { readControls, readRollouts } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { plainJson } from "../../engine/domain/words";
import { NO_POOLS, type TargetOptions, withTargets } from "../targets";
import { painterFor } from "../terminal";
import { historyLines } from "./text";
import { historyDocument, type PoolHistory, subjectOf } from "./view";

export interface HistoryOptions extends TargetOptions {
  readonly format: "text" | "json";
}

export function history(options: HistoryOptions): Promise<void> {
  return withTargets(options, async (targets, failures) => {
    if (targets.length === 0 && options.format !== "json") throw new UserError(NO_POOLS);
    const pools = await failures.each(targets, async (target): Promise<PoolHistory> => {
      const { cluster, pool } = target;
      const [subject, rollouts, controls] = await Promise.all([
        subjectOf(target),
        readRollouts(cluster, pool, Date.now()),
        readControls(cluster, pool),
      ]);
      return { ...subject, rollouts, controls: controls.toReversed() };
    });
    if (options.format === "json")
      console.log(plainJson({ format: 1, pools: pools.map(historyDocument) }, 2));
    else if (pools.length > 0)
      console.log(pools.map((it) => historyLines(it, painterFor()).join("\n")).join("\n\n"));
  });
}
