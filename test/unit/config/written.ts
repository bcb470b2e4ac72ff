import assert from "node:assert/strict";
import { rolloutSchema, resolveRollout } from "../../../components/config/rollout";
import { UserError } from "../../../engine/domain/errors";
import { readConfig } from "../../../stacks/config";

/** Text for every value, and JSON for lists and mappings. Keys without a namespace get ours. */
export function asPulumiPasses(config: object) {
  const entries = Object.entries(config).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    entries.map(([key, value]) => [
      key.includes(":") ? key : `noderoll:${key}`,
      typeof value === "object" ? JSON.stringify(value) : String(value),
    ]),
  );
}

/** A valid stack of one pool, with these keys over it. */
export function read(stack: object = {}, pool: object = {}) {
  const pools = [{ name: "workers", size: 6, ...pool }];
  return readConfig(asPulumiPasses({ cloud: "sandbox", version: { kubelet: "1.34.3" }, pools, ...stack }));
}

export function settingsOf(rollout: object, stack: object = {}) {
  return resolveRollout(rolloutSchema.parse(read(stack, { rollout }).pools[0].args.rollout));
}

/** The lines of the error. */
export function problemsOf(stack: object, pool: object = {}) {
  try {
    read(stack, pool);
  } catch (error) {
    assert.ok(error instanceof UserError, String(error));
    return error.message
      .split("\n")
      .slice(1)
      .map((line) => line.trim());
  }
  return assert.fail("the config was accepted");
}
