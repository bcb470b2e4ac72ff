// The engine's entry points. Preflight sits above the controller, so it is handed in here.
import { type RingOptions, runDeclared } from "./controller/following";
import * as retirement from "./controller/retirement";
import * as run from "./controller/run";
import type { Summary } from "./domain/progress";
import type { PoolSpec } from "./domain/spec";
import type { Environment } from "./ports/environment";
import { preflight } from "./preflight";

export { announceRemovals, announceRetirement, claimGroup } from "./controller/claims";
export {
  listPools,
  logControl,
  readControls,
  readLiveRun,
  readStatus,
  sendRequest,
  unliftedJournalIn,
} from "./controller/controls";
export { LeaseHeldError } from "./controller/lease";
export { forgetPool } from "./controller/retirement";
export { diffPool } from "./controller/run";
export { leaseName } from "./domain/records/lease";
export { readHistory, readJournal } from "./ports/records";
export { readReports, readRollouts } from "./report/history-reader";

export function runRollout(
  spec: PoolSpec,
  env: Environment,
  options: Partial<run.RunOptions> & RingOptions = {},
): Promise<Summary> {
  const drive = (options.purpose ?? "declared") === "declared" ? runDeclared : run.runRollout;
  return drive(spec, env, {
    ...options,
    preflight: options.preflight ?? ((diff) => preflight(diff, env)),
  });
}

export function retireGroup(spec: PoolSpec, env: Environment, group: retirement.RetiredGroup): Promise<void> {
  return retirement.retireGroup(spec, env, group, (diff) => preflight(diff, env));
}
