// `rollout.checks` in the soak. They are drawn after the rest of a case, which is so the same with and without them.
import * as fc from "fast-check";
import type { RolloutCheck } from "../../../../engine/domain/settings";
import { BAD, ERROR_RATE, GOOD, NO_DATA } from "../checks";
import type { Answer } from "../checks";
import { between, fields, rarely, seconds } from "../random-cases";
import type { Simulation } from "../simulation";
import type { Case } from "./cases";

const MOST_STEPS = 3;

export interface CheckFault {
  readonly kind: "errors" | "fails" | "no-data" | "refuses" | "hangs" | "flaps" | "blinks";
  /** But for `errors`, which follow the new revision's pods: from when, and for how long. */
  readonly afterMs: number;
  readonly forMs: number;
}

const fault = fields<CheckFault>({
  kind: fc.constantFrom(
    "errors",
    "errors",
    "errors",
    "fails",
    "no-data",
    "refuses",
    "hangs",
    "flaps",
    "blinks",
  ),
  afterMs: seconds(0, 0, 70, 150, 300),
  forMs: seconds(45, 200, 7200),
});

/** One case in four has checks, on each of its pools. */
export const checkDraws = rarely(
  fields({
    intervalMs: seconds(20, 30),
    failures: between(1, 3),
    needs: rarely(fc.constantFrom<RolloutCheck["needs"][]>(["newNodes"], ["oldNodes", "newNodes"])),
    faults: fc.array(fc.option(fault, { nil: undefined, freq: 3 }), {
      minLength: MOST_STEPS,
      maxLength: MOST_STEPS,
    }),
  }),
);

type Draw = typeof checkDraws extends fc.Arbitrary<infer T> ? T : never;

export function withChecks(each: Case, draw: Draw): Case {
  if (!draw) return each;
  const { faults, ...check } = draw;
  const pools = each.scenario.pools?.map((pool) => ({
    ...pool,
    settings: { ...pool.settings, checks: [{ ...ERROR_RATE, ...check, name: `rate-${pool.name}` }] },
  }));
  const steps = each.steps.map((step, index) => ({
    ...step,
    ...(faults[index] && { checkFault: faults[index] }),
  }));
  return { ...each, scenario: { ...each.scenario, pools }, steps };
}

/** It lasts until `sim.checks.clear()`. */
export function spoilChecks(sim: Simulation, { kind, afterMs, forMs }: CheckFault): void {
  const from = sim.clock.now() + afterMs;
  for (const { name, revision } of sim.pools) {
    if (kind === "errors") {
      sim.checks.errorsOn(revision, `rate-${name}`);
      continue;
    }
    const turns: Answer[] = {
      fails: [BAD],
      "no-data": [NO_DATA],
      refuses: [new Error("connection refused")],
      hangs: ["hangs" as const],
      flaps: [BAD, GOOD],
      blinks: [NO_DATA, GOOD],
    }[kind];
    const isOn = () => sim.clock.now() >= from && sim.clock.now() < from + forMs;
    sim.checks.answer((_, count) => (isOn() ? turns[count % turns.length]! : GOOD), `rate-${name}`);
  }
}
