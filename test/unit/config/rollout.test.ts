import assert from "node:assert/strict";
import { rolloutKeys, writtenDefault } from "../../../components/config/rollout";
import { DEFAULT_CONCURRENT_HOOKS, DEFAULT_SETTINGS, HOUR, MINUTE } from "../../../engine/domain/settings";
import { problemsOf, settingsOf } from "./written";

describe("rollout settings", () => {
  it("are the engine's defaults when nothing is set, and when every default is written out", () => {
    const keys = Object.keys(rolloutKeys) as (keyof typeof rolloutKeys)[];
    assert.deepEqual(settingsOf({}), DEFAULT_SETTINGS);
    assert.deepEqual(settingsOf(Object.fromEntries(keys.map((key) => [key, writtenDefault(key)]))), {
      ...DEFAULT_SETTINGS,
      maxConcurrentHooks: DEFAULT_CONCURRENT_HOOKS,
    });
  });

  it("have a key for each of the engine's settings", () => {
    const missing = Object.keys(DEFAULT_SETTINGS).filter((name) => !(name.replace(/Ms$/, "") in rolloutKeys));
    assert.deepEqual(missing, []);
  });

  const readings: [object, object][] = [
    [{ maxSurge: "3" }, { maxSurge: 3 }],
    [{ maxSurge: "25 %" }, { maxSurge: "25%" }],
    [{ maxSurge: 0 }, { maxSurge: 0, maxUnavailable: 1 }],
    [
      { maxSurge: "0%", maxUnavailable: 2 },
      { maxSurge: 0, maxUnavailable: 2 },
    ],
    [{ strategy: "Surge" }, {}],
    [{ strategy: "inPlace" }, { strategy: "in-place", maxUnavailable: 1 }],
    [{ joinTimeout: "15 min" }, {}],
    [{ soak: "1h30m" }, { soakMs: 90 * MINUTE }],
    [{ soak: "1.5 Hours" }, { soakMs: 90 * MINUTE }],
    [{ soak: "5M" }, { soakMs: 5 * MINUTE }],
    [{ jobWait: 0 }, { jobWaitMs: 0 }],
    [
      { maxDuration: "50m", recoveryTimeout: "1h" },
      { maxDurationMs: 50 * MINUTE, recoveryTimeoutMs: HOUR },
    ],
    [
      { repair: "no", waves: "True" },
      { repair: false, waves: true },
    ],
    [{ ignore: "a-b, c" }, { ignore: ["a-b", "c"] }],
    [{ only: "n1, n2" }, { only: { names: ["n1", "n2"], selectors: [] } }],
    [
      { only: ["n1.example.com", "tier!=db,zone in (a, b),!spot", { rack: 7 }] },
      {
        only: {
          names: ["n1.example.com"],
          selectors: [
            [
              { key: "tier", operator: "NotIn", values: ["db"] },
              { key: "zone", operator: "In", values: ["a", "b"] },
              { key: "spot", operator: "DoesNotExist" },
            ],
            [{ key: "rack", operator: "In", values: ["7"] }],
          ],
        },
      },
    ],
    [
      { windows: { schedule: "0  22 * * mon-fri", duration: "4h" } },
      { windows: [{ schedule: "0 22 * * mon-fri", durationMs: 4 * HOUR, timeZone: "UTC" }] },
    ],
    [
      {
        hooks: {
          afterJoin: { command: "./check $NODE" },
          beforeDrain: { command: ["sleep", 1], timeout: "1m" },
        },
      },
      {
        hooks: {
          afterJoin: { command: ["sh", "-c", "./check $NODE"], timeoutMs: 5 * MINUTE },
          beforeDrain: { command: ["sleep", "1"], timeoutMs: MINUTE },
        },
      },
    ],
  ];
  for (const [written, meant] of readings) {
    it(`read ${JSON.stringify(written)}`, () =>
      assert.deepEqual(settingsOf(written), { ...DEFAULT_SETTINGS, ...meant }));
  }

  const refusals: [object, RegExp][] = [
    [{ maxSurge: "0%", maxUnavailable: 0 }, /is 0 and so is maxSurge/],
    [{ strategy: "in-place", maxUnavailable: 0 }, /takes a node out of service/],
    [{ maxSurge: 0.25 }, /or a percent/],
    [{ maxSurge: "150%" }, /to 100%/],
    [{ soak: 300 }, /needs a unit, as in 300s or 300m/],
    [{ soak: "1,5h" }, /must be a duration/],
    [{ soak: "-5m" }, /must be a duration/],
    [{ soak: "9999h" }, /at most 30 days/],
    [{ joinTimeout: "0s" }, /at least 1s/],
    [{ strategy: "bluegren" }, /did you mean blue-green\?/],
    [{ only: [] }, /at least 1 entry/],
    [{ only: ["tier=a=b"] }, /only\[0\]: must be a label selector/],
    [{ windows: [{ schedule: "0 0 31 2 *", duration: "1h" }] }, /name a real time/],
    [{ windows: [{ schedule: "0 0 * * *", duration: "1h", timeZone: "Mars/Olympus" }] }, /timeZone/],
    [{ hooks: { afterJoin: { command: "true", url: "http://example.com" } } }, /either a command, or a url/],
  ];
  for (const [rollout, message] of refusals) {
    it(`refuse ${JSON.stringify(rollout)}`, () =>
      assert.match(problemsOf({}, { rollout }).join("\n"), message));
  }

  it("merge the stack's under the pool's, hook by hook", () => {
    const hook = (command: string) => ({ command: [command] });
    const stack = { maxSurge: 4, soak: "1m", hooks: { afterJoin: hook("a"), beforeDrain: hook("b") } };
    const { maxSurge, soakMs, hooks } = settingsOf(
      { maxSurge: 2, soak: null, hooks: { beforeDrain: hook("c") } },
      { rollout: stack },
    );
    assert.deepEqual([maxSurge, soakMs], [2, MINUTE]);
    assert.deepEqual(
      Object.values(hooks).map((it) => "command" in it && it.command),
      [["a"], ["c"]],
    );
  });

  it("refuse a zero of the stack's together with a zero of the pool's", () => {
    assert.match(
      problemsOf({ rollout: { maxUnavailable: 0 } }, { rollout: { maxSurge: 0 } })[0],
      /is 0 and so is maxSurge/,
    );
  });
});
