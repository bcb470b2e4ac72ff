import assert from "node:assert/strict";
import {
  guardedHost,
  type HookOptions,
  refuseStoredAddress,
  requireHookChoice,
} from "../../../cli/stored-spec";
import type { Host } from "../../../engine/ports/environment";
import { DEFAULT_SETTINGS, type RolloutSettings } from "../../../engine/domain/settings";
import type { PoolSpec } from "../../../engine/domain/spec";

const COMMAND = { command: ["./check", "--all"], timeoutMs: 1000 };
const CALL = { url: "http://127.0.0.1/ok", tokenEnv: "SECRET", timeoutMs: 1000 };

function specWith(settings: Partial<RolloutSettings>): PoolSpec {
  return {
    name: "workers",
    owner: "test",
    role: "worker",
    cloud: { kind: "aws", region: "eu-west-1" },
    size: { kind: "adopted" },
    groups: [],
    settings: { ...DEFAULT_SETTINGS, ...settings },
  };
}

async function whatReachesTheHost(options: HookOptions) {
  const reached: string[] = [];
  const host: Host = {
    identity: "test",
    hostname: "test",
    log() {},
    stopReason: () => undefined,
    runHook: async () => void reached.push("hook"),
    notify: async () => void reached.push("webhook"),
  };
  const guarded = guardedHost(
    host,
    specWith({ notify: { urlEnv: "DATABASE_URL", format: "json" } }),
    options,
  );
  await guarded.notify({ event: "start", pool: "workers", revision: "a", message: "" });
  await guarded
    .runHook(COMMAND, { hook: "afterJoin", pool: "workers", node: "n", instance: "i", revision: "a" }, 1000)
    .catch(() => reached.push("refusal"));
  return reached;
}

describe("a spec that comes from the cluster", () => {
  it("is refused with hooks, showing what they would do and both flags", () => {
    const spec = specWith({ hooks: { afterJoin: COMMAND, beforeDrain: CALL } });
    assert.throws(
      () => requireHookChoice(spec, {}),
      /\.\/check[^]*your \$SECRET[^]*--run-hooks.*--skip-hooks/,
    );
    assert.throws(() => requireHookChoice(specWith({ hooks: { beforeDrain: CALL } }), {}), /--run-hooks/);
    requireHookChoice(spec, { runHooks: true });
    requireHookChoice(spec, { skipHooks: true });
    requireHookChoice(specWith({}), {});
  });

  it("reaches hooks and the webhook only with --run-hooks", async () => {
    assert.deepEqual(await whatReachesTheHost({ runHooks: true }), ["webhook", "hook"]);
    assert.deepEqual(await whatReachesTheHost({ skipHooks: true }), []);
    assert.deepEqual(await whatReachesTheHost({}), ["refusal"]);
  });

  it("cannot point a cloud's SDK at another address", () => {
    const spec = specWith({});
    refuseStoredAddress(spec);
    for (const extra of [{ endpoint: "127.0.0.1" }, { api: { root: "http://127.0.0.1" } }]) {
      assert.throws(
        () => refuseStoredAddress({ ...spec, cloud: { ...spec.cloud, ...extra } }),
        /has an address/,
      );
    }
  });
});
