// A rollout's settings, as a rehearsal runs them.
import { MINUTE, recoveryTimeoutOf, SECOND } from "../../engine/domain/settings";
import type { RolloutSettings } from "../../engine/domain/settings";
import { formatDuration } from "../../engine/domain/words";

/** A minute passes in a second. */
export const TIME_SCALE = 60;

/** The control plane is real and runs no faster, so a shorter timeout could pass on a busy machine for no fault. */
const LEAST_TIMEOUT = 30 * SECOND;

function timeout(ms: number): number {
  return Math.min(ms, Math.max(ms / TIME_SCALE, LEAST_TIMEOUT));
}

export function rehearsedSettings(settings: RolloutSettings): RolloutSettings {
  return {
    ...settings,
    joinTimeoutMs: timeout(settings.joinTimeoutMs),
    drainTimeoutMs: timeout(settings.drainTimeoutMs),
    recoveryTimeoutMs: timeout(recoveryTimeoutOf(settings)),
    volumeTimeoutMs: timeout(settings.volumeTimeoutMs),
    repairAfterMs: timeout(settings.repairAfterMs),
    jobWaitMs: settings.jobWaitMs / TIME_SCALE,
    soakMs: settings.soakMs / TIME_SCALE,
    loadBalancerDelayMs: settings.loadBalancerDelayMs / TIME_SCALE,
    // The whole run does not scale, since the control plane's share of it does not.
    maxDurationMs: undefined,
    // No other run wants the pool, and a busy machine must not cost this one its Lease.
    leaseDurationMs: MINUTE,
  };
}

export function describeTime(settings: RolloutSettings): string {
  const drain = [settings.drainTimeoutMs, timeout(settings.drainTimeoutMs)].map(formatDuration);
  return (
    `boots, pods and soaks ran ${TIME_SCALE} times faster and the control plane did not, so no time here is a forecast; ` +
    `timeouts were cut likewise, but not below ${formatDuration(LEAST_TIMEOUT)} (drainTimeout: ${drain[1]} for ${drain[0]})`
  );
}
