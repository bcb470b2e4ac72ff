import { isVirtual } from "../../engine/capture/pools";
import type { FoundPool, Manager } from "../../engine/capture/pools";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { type PlanDocument, planDocument } from "../plan/document";
import type { NextStep } from "./adoption";
import type { Inquiry } from "./question";

/** What `noderoll check --format json` prints. Public: add fields, never change one. */
export interface CheckDocument extends PlanDocument {
  /** The kubeconfig's context. A snapshot may hold only a part of it. */
  readonly cluster?: string;
  /** When the cluster was read, in ISO 8601. */
  readonly takenAt: string;
  readonly foundPools: readonly {
    readonly name: string;
    readonly manager?: Manager;
    readonly nodes: number;
    /** It is among `pools`. */
    readonly planned: boolean;
  }[];
  /** Fargate's and virtual-kubelet's, which are in no pool. */
  readonly virtualNodes: number;
  readonly nextSteps: readonly NextStep[];
}

export function checkDocument(
  { capture, question }: Inquiry,
  plans: readonly PoolPlan[],
  nextSteps: readonly NextStep[],
): CheckDocument {
  const entries = (pools: readonly FoundPool[], planned: boolean): CheckDocument["foundPools"] =>
    pools.map(({ name, manager, nodes }) => ({ name, manager, nodes: nodes.length, planned }));
  return {
    ...planDocument({ pools: plans, removedPools: [] }),
    takenAt: new Date(capture.takenAt).toISOString(),
    foundPools: [...entries(question.pools, true), ...entries(question.otherPools ?? [], false)],
    virtualNodes: capture.tables.nodes.filter(isVirtual).length,
    nextSteps,
  };
}
