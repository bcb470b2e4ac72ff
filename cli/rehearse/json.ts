import { plainJson } from "../../engine/domain/words";
import { planDocument } from "../plan/document";
import { headline, isFinished, type Rehearsal } from "./summary";

/** What `noderoll rehearse --json` prints. Public: add fields, never change one. */
export function rehearsalJson(rehearsal: Rehearsal): string {
  const { cluster, plans, premise, trial } = rehearsal;
  const document = {
    format: 1,
    cluster,
    finished: isFinished(rehearsal),
    summary: headline(rehearsal),
    premise,
    plan: planDocument({ pools: plans, removedPools: [] }),
    // These are absent where the plan is blocked.
    pools: trial?.runs.map(({ pool, result, message, nodesReplaced }) => ({
      pool,
      result,
      message,
      nodesReplaced,
    })),
    figures: trial?.figures,
    wentDown: trial?.wentDown,
    notReproduced: trial?.notReproduced,
    notCompared: trial?.notCompared,
  };
  return plainJson(document, 2);
}
