import { runRollout } from "../../engine";
import type { Environment } from "../../engine/ports/environment";
import type { PoolSpec } from "../../engine/domain/spec";
import { Crew } from "./crew";
import { karpenterModel } from "./karpenter";
import { kopsModel } from "./kops";
import { kubectlLoop, modelledDrain } from "./kubectl";
import type { Drain } from "./kubectl";

export const CONTENDERS = ["noderoll", "handover", "kubectl", "kops", "karpenter"] as const;
export type Contender = (typeof CONTENDERS)[number];

/** `noderoll` has the default settings, so it evicts. `handover` is noderoll with `podMoves: handover`. */
export function isNoderoll(contender: Contender): boolean {
  return contender === "noderoll" || contender === "handover";
}

export function specFor(contender: Contender, spec: PoolSpec): PoolSpec {
  return contender === "handover" ? { ...spec, settings: { ...spec.settings, podMoves: "handover" } } : spec;
}

/** The groups launch the new template already. `drain` is the real `kubectl drain`, where there is an API server. */
export async function roll(
  contender: Contender,
  spec: PoolSpec,
  env: Environment,
  drain?: Drain,
): Promise<void> {
  if (isNoderoll(contender)) return void (await runRollout(spec, env));
  await env.cluster.sync();
  const crew = new Crew(env, spec);
  if (contender === "kubectl") return kubectlLoop(crew, drain ?? ((node) => modelledDrain(crew, node)));
  return contender === "kops" ? kopsModel(crew) : karpenterModel(crew);
}
