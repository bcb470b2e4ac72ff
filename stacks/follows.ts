// `noderoll:follows`, and the rule that it leads to no cycle.
import { isGiven } from "../components/config/pool";
import { rolloutKeys } from "../components/config/rollout";
import { Rings } from "../drivers/project/rings";
import { readStackFiles, type StackFile } from "../drivers/project/stack-files";
import { isMapping, validKeys } from "../engine/config/forms";
import type { Problem } from "../engine/config/problems";
import type { ClusterRef } from "../engine/domain/spec";

type Written = Record<string, unknown>;

/** How following these clusters leads back to the stack's own, if it does. */
export type CycleFinder = (cluster: ClusterRef, follows: readonly ClusterRef[]) => string | undefined;

export function withFollowsInRollout(written: Written): Written {
  const rollout = written.rollout ?? {};
  return isGiven(written, "follows") && isMapping(rollout)
    ? { ...written, rollout: { ...rollout, follows: written.follows } }
    : written;
}

export function followsProblems(written: Written, cluster?: ClusterRef, findCycle?: CycleFinder): Problem[] {
  if (isGiven(written, "follows") && isGiven(written.rollout, "follows"))
    return [{ path: ["follows"], message: "is also set under rollout; keep one of the two" }];
  const rollouts = [withFollowsInRollout(written), written.pools ?? []]
    .flat()
    .map((it) => Object(it).rollout);
  const follows = rollouts.flatMap((it) => validKeys({ follows: rolloutKeys.follows }, it).follows ?? []);
  const cycle =
    cluster &&
    follows.length > 0 &&
    findCycle?.(
      cluster,
      follows.map((it) => it.cluster),
    );
  return cycle ? [{ path: ["follows"], message: `makes a cycle, so no stack could go first: ${cycle}` }] : [];
}

/** The stack's config may come from elsewhere than its file, so it stands in for that. */
export function cycleInProject(own: Pick<StackFile, "stack" | "cluster" | "follows">): string | undefined {
  return new Rings([own, ...readStackFiles().filter(({ stack }) => stack !== own.stack)]).cycleThrough(own);
}
