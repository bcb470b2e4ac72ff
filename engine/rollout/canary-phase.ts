// How far the new revision is trusted, as a state machine. First one node must come up on it. Then the pods of
// one old node must run on it, and stay healthy through the soak.
import { SECOND } from "../domain/settings";
import type { CanaryPhase } from "../domain/status";
import type { CheckGate } from "./context";

/** With checks, the time soaked is stored this often at most. */
const SOAK_STEP = 10 * SECOND;

type Soaking = Extract<CanaryPhase, { name: "Soaking" }>;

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
  /** Absent: there are none. */
  readonly checks?: Omit<CheckGate, "watched">;
  /** The rollout has failed for the revision's sake. */
  readonly failed: boolean;
}

/** When the soak will be over. Nothing while its clock stands. */
export function soakEnd({ since, soakedMs = 0 }: Soaking, soakMs: number): number | undefined {
  return since === undefined ? undefined : since + soakMs - soakedMs;
}

/** A lapse of health starts the soak again. A check that does not pass only stops its clock. */
function soak(phase: Soaking, facts: CanaryFacts, soakMs: number, now: number): CanaryPhase {
  const { passing = true, confirmed = true, observedUntil } = facts.checks ?? {};
  const { since, soakedMs } = phase;
  if (!facts.proven || !facts.healthy)
    return (since ?? soakedMs) === undefined ? phase : { ...phase, since: undefined, soakedMs: undefined };
  if (since === undefined) return passing ? { ...phase, since: now, begun: true } : phase;
  const total = (soakedMs ?? 0) + Math.max(0, (observedUntil ?? now) - since);
  if (!passing) return { ...phase, since: undefined, soakedMs: total };
  if (total >= soakMs && confirmed) return { name: "Promoted" };
  return observedUntil !== undefined && now - since >= SOAK_STEP
    ? { ...phase, since: now, soakedMs: total }
    : phase;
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
      return facts.checks?.confirmed === false
        ? phase
        : { name: "Soaking", trial, inconclusive, begun: false };
    case "Soaking":
      return soak(phase, facts, soakMs, now);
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
