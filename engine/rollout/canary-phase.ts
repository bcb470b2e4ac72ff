// How far the new revision is trusted, as a state machine. First one node must come up on it. Then the pods of
// one old node must run on it, and stay healthy through the soak.
import type { CanaryPhase } from "../domain/status";

export type Trial = NonNullable<Extract<CanaryPhase, { name: "TakingLoad" }>["trial"]>;

export interface CanaryFacts {
  /** A machine on the revision has a Node. */
  readonly joined: boolean;
  /** A node on the revision passes its readiness checks. */
  readonly proven: boolean;
  /** The old node whose pods try the revision. */
  readonly trial?: Trial;
  /** `inconclusive`: its pods have recovered, but none on the revision, and another node could do better. */
  readonly load: "pending" | "carried" | "inconclusive";
  /** The new nodes and the moved workloads are all healthy. */
  readonly healthy: boolean;
  /** The rollout has failed for the revision's sake. */
  readonly failed: boolean;
}

/** The phase that follows, or the same one. */
function step(phase: CanaryPhase, facts: CanaryFacts, soakMs: number, now: number): CanaryPhase {
  if (phase.name === "Promoted" || phase.name === "Failed") return phase;
  if (facts.failed) return { name: "Failed" };
  const { trial, inconclusive } = phase;
  const named = (name: "Launching" | "Verifying" | "TakingLoad"): CanaryPhase => ({
    name,
    trial,
    inconclusive,
  });
  switch (phase.name) {
    case "Launching":
      return facts.joined ? named("Verifying") : phase;
    case "Verifying":
      if (facts.proven) return named("TakingLoad");
      return facts.joined ? phase : named("Launching");
    case "TakingLoad":
      if (!trial || !facts.proven || facts.load === "pending") return phase;
      if (facts.load === "inconclusive")
        return { name: "TakingLoad", inconclusive: [...inconclusive, trial.node] };
      return { name: "Soaking", trial, inconclusive, begun: false };
    case "Soaking":
      if (!facts.proven || !facts.healthy)
        return phase.since === undefined ? phase : { ...phase, since: undefined };
      if (phase.since === undefined) return { ...phase, since: now, begun: true };
      return now >= phase.since + soakMs ? { name: "Promoted" } : phase;
  }
}

/** Takes as many steps as the facts allow. A phase that is unchanged is returned as the same object. */
export function transition(phase: CanaryPhase, facts: CanaryFacts, soakMs: number, now: number): CanaryPhase {
  let current =
    "inconclusive" in phase && phase.trial !== facts.trial ? { ...phase, trial: facts.trial } : phase;
  for (
    let next = step(current, facts, soakMs, now);
    next !== current;
    next = step(current, facts, soakMs, now)
  )
    current = next;
  return current;
}
