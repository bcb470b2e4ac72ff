import { LARGEST } from "../domain/largest";
import type { Finding } from "../domain/findings";
import { poolFinding } from "./context";
import type { Context } from "./context";

/** A rollout that is under way counts its own surge, so it is let finish. */
export function sizeFindings(context: Context): Finding[] {
  if (context.upgraded.length === 0 || context.journal?.run) return [];
  const kind = (["nodes", "pods"] as const).find((it) => context.state[it].size > LARGEST[it]);
  if (!kind) return [];
  const [found, most] = [context.state[kind].size, LARGEST[kind]].map((it) => it.toLocaleString("en-US"));
  const message = `the cluster has ${found} ${kind}, and noderoll supports at most ${most}`;
  const fix = "make it smaller, or list cluster-too-large in rollout.ignore to try all the same";
  return [poolFinding(context, "cluster-too-large", "blocker", message, fix)];
}
