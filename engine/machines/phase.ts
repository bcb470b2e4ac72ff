// A machine's life, as a state machine. It is driven by what is observed, so a new run finds the same phase.
import type { MachinePhase } from "../domain/status";

export interface MachineFacts {
  /** It has a Node. */
  readonly joined: boolean;
  /** It passes its readiness checks, or needs none. */
  readonly verified: boolean;
  /** It works, and only waits out `loadBalancerDelay` or its hook. That time does not count against it. */
  readonly admitting?: boolean;
  /** Its Node has our drain mark. */
  readonly cordoned: boolean;
  /** No pod is left to move. */
  readonly emptied: boolean;
  /** Its volumes are detached, and load balancers have let go of it. */
  readonly detached: boolean;
  /** The pod that upgrades it in place exists. */
  readonly upgrading: boolean;
  /** Its Node is marked as terminating. */
  readonly terminating: boolean;
}

/** It has no Node, or one that has never been in service. */
export function isStarting(phase: MachinePhase): boolean {
  return phase.name === "Provisioning" || (phase.name === "Verifying" && !phase.again);
}

/** It has been in service, and has since failed a check or lost its Node. */
export function hasLapsed(phase: MachinePhase): boolean {
  return "again" in phase && !!phase.again;
}

/** A node that lapses while it is being admitted gets its time anew, but not for ever. */
const MOST_LAPSES = 3;

function afterLapse(
  { since, again, lapses = 0 }: MachinePhase & { name: "Verifying" },
  now: number,
): MachinePhase {
  return { name: "Verifying", since: lapses < MOST_LAPSES ? now : since, again, lapses: lapses + 1 };
}

/** The phase that follows, or the same one. */
function step(phase: MachinePhase, facts: MachineFacts, now: number): MachinePhase {
  if (phase.name === "Provisioning")
    return facts.joined ? { name: "Verifying", since: phase.since, again: false } : phase;
  if (!facts.joined) return { name: "Provisioning", since: now, ...(!isStarting(phase) && { again: true }) };
  if (facts.terminating) return phase.name === "Terminating" ? phase : { name: "Terminating" };
  const uncordoned = { name: "Verifying", since: now, again: true } as const;
  switch (phase.name) {
    case "Verifying":
      if (facts.cordoned) return { name: "Draining" };
      if (facts.verified) return { name: "InService" };
      if (facts.admitting) return phase.admitting ? phase : { ...phase, admitting: true };
      return phase.admitting ? afterLapse(phase, now) : phase;
    case "InService":
      if (facts.cordoned) return { name: "Draining" };
      return facts.verified ? phase : { name: "Verifying", since: now, again: true };
    case "Draining":
      if (!facts.cordoned) return uncordoned;
      if (facts.upgrading) return { name: "Upgrading" };
      return facts.emptied ? { name: "Detaching" } : phase;
    case "Detaching":
      if (!facts.cordoned || facts.upgrading || !facts.emptied) return { name: "Draining" };
      return facts.detached ? { name: "Standby" } : phase;
    case "Standby":
      return !facts.cordoned || facts.upgrading || !facts.emptied || !facts.detached
        ? { name: "Draining" }
        : phase;
    case "Upgrading":
      return facts.cordoned && facts.upgrading ? phase : { name: "Draining" };
    case "Terminating":
      // Only somebody else can have removed the mark.
      return { name: "Draining" };
  }
}

/** Takes as many steps as the facts allow. A phase that ends up unchanged is returned as the same object. */
export function transition(phase: MachinePhase, facts: MachineFacts, now: number): MachinePhase {
  let current = phase;
  for (let next = step(current, facts, now); next !== current; next = step(current, facts, now))
    current = next;
  return current.name === phase.name && !("since" in current) ? phase : current;
}
