import { UserError } from "../domain/errors";
import { countOf } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { Limits } from "../machines/machine";
import { forControlPlane } from "./control-plane";
import * as STRATEGIES from "./registry";
import type { Strategy } from "./strategy";
import type { RolloutSettings } from "../domain/settings";

export type { Clearance, Strategy } from "./strategy";

export type StrategyName = keyof typeof STRATEGIES;
export const STRATEGY_NAMES = Object.keys(STRATEGIES) as [StrategyName, ...StrategyName[]];

/** For machines in no cloud group, which nothing could replace. */
export const DEFAULT_WITHOUT_GROUPS: StrategyName = "in-place";

/** A spec may come from a record that another release wrote, so its strategy can be any text. */
export function parseStrategyName(name: string): StrategyName {
  if (Object.hasOwn(STRATEGIES, name)) return name as StrategyName;
  throw new UserError(
    `there is no strategy "${name}"; set rollout.strategy to one of ${STRATEGY_NAMES.join(", ")}`,
  );
}

export function strategyNamed(name: string): Strategy {
  return STRATEGIES[parseStrategyName(name)];
}

export function strategyOf({ role, settings }: Pick<PoolSpec, "role" | "settings">): Strategy {
  const strategy = strategyNamed(settings.strategy);
  return role === "control-plane" ? forControlPlane(strategy) : strategy;
}

/** Whether outdated nodes keep their machines. */
export function upgradesInPlace({ strategy }: { readonly strategy: string }): boolean {
  return strategyNamed(strategy).upgradeInPlace !== undefined;
}

export function canSurge(settings: Pick<RolloutSettings, "strategy" | "maxSurge">): boolean {
  return countOf(strategyNamed(settings.strategy).maxSurge(settings), 1, "up") > 0;
}

/** `refused`: the cloud is refusing to launch the surge. */
export function limitsOf(spec: Pick<PoolSpec, "role" | "settings">, size: number, refused = false): Limits {
  const { settings } = spec;
  const strategy = strategyOf(spec);
  const { mostAtOnce = Infinity } = strategy;
  const surge = Math.min(mostAtOnce, countOf(strategy.maxSurge(settings), Math.max(1, size), "up"));
  const drainsFirst =
    surge === 0 || (refused && settings.onNoCapacity === "drain-first" && !strategy.neverDrainsFirst);
  const unavailable = Math.min(mostAtOnce, Math.max(1, countOf(settings.maxUnavailable, size, "down")));
  return { surge, unavailable: drainsFirst ? unavailable : 0 };
}
