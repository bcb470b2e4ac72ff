import { countOf } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";

export interface Limits {
  readonly size: number;
  readonly surge: number;
  readonly unavailable: number;
}

/** `noCapacity`: the cloud is refusing to launch the surge. */
export function limitsOf({ settings, role }: PoolSpec, size: number, noCapacity = false): Limits {
  const atMost = role === "control-plane" ? 1 : Infinity;
  const unavailable = Math.min(atMost, Math.max(1, countOf(settings.maxUnavailable, size, "down")));
  if (settings.strategy === "in-place") return { size, surge: 0, unavailable };
  const wanted = settings.strategy === "blue-green" ? "100%" : settings.maxSurge;
  const surge = Math.min(atMost, countOf(wanted, Math.max(1, size), "up"));
  const drainsFirst =
    surge === 0 || (noCapacity && role === "worker" && settings.onNoCapacity === "drain-first");
  return { size, surge, unavailable: drainsFirst ? unavailable : 0 };
}

/** A total shared out evenly over groups; the first ones take the remainder. */
export function shareOf(total: number, index: number, groups: number): number {
  return Math.floor(total / groups) + (index < total % groups ? 1 : 0);
}
