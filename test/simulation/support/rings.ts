// Clusters that follow one another.
import assert from "node:assert/strict";
import { obstacleTo } from "../../../engine/rings/admission";
import { simulate } from ".";
import { MINUTE } from "./expect";

export const HOUR = 60 * MINUTE;
export const web = { name: "web", replicas: 6, budget: { maxUnavailable: 2 } };
export const settings = { follows: [{ cluster: { context: "staging" }, bakeMs: HOUR }] };

export async function cluster(scenario = {}) {
  const sim = simulate({ workloads: [web], ...scenario });
  for (const { name } of sim.pools) await sim.converge({ pool: name });
  return sim;
}

export const versionOf = (sim, image) => ({ tuple: sim.pool().spec({ image }).tuple });

export function obstacle(staging, image = "b", bakeMs: number | null = HOUR) {
  const followed = { name: "staging", id: "s", bakeMs: bakeMs ?? undefined, state: staging.state };
  const wanted = typeof image === "string" ? versionOf(staging, image) : image;
  return obstacleTo(wanted, [followed], "p", staging.clock.now());
}

export async function baked(scenario = {}) {
  const staging = await cluster(scenario);
  for (const { name } of staging.pools) await staging.converge({ pool: name, image: "b" });
  await staging.wait(HOUR);
  assert.equal(obstacle(staging), undefined);
  return staging;
}

export const asked = (sim, pool, image, wait?) => ({ ...sim.pool(pool).spec({ image }), hold: false, wait });
