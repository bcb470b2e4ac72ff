// Each part of the planner returns a list of these. `plan` sorts them into its result.
import type { Action, NodeChange, PatchNode } from "./actions";
import type { Node, Taint } from "./objects";
import type { Blame, Wait } from "./waits";

export interface Failure {
  readonly kind: "fail";
  readonly blame: Blame;
  readonly message: string;
}

/** Part of a patch. A node gets one patch in a pass, since a second would lose the compare-and-swap. */
export interface NodeEdit extends Omit<NodeChange, "taints">, Pick<PatchNode, "drain"> {
  readonly kind: "edit-node";
  readonly node: Node;
  readonly addTaint?: Taint;
  /** A taint's key. */
  readonly removeTaint?: string;
}

/** The user hears of it once. */
export interface Warning {
  readonly kind: "warn";
  readonly message: string;
}

export type Decision = Action | NodeEdit | Wait | Failure | Warning;

export function failure(blame: Blame, message: string): Failure {
  return { kind: "fail", blame, message };
}
