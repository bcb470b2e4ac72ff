import assert from "node:assert/strict";
import { failure } from "../../../engine/domain/decisions";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";
import type { RolloutPhase } from "../../../engine/domain/status";
import { isOver, transition } from "../../../engine/rollout/phase";
import type { Circumstances, RolloutEvent } from "../../../engine/rollout/phase";

const NOW = 1000;
const release = (revision: string, kubelet: string) => ({ revision, tuple: { kubelet }, templates: {} });

/** An upgrade from revision a to b, whose canary is taking load. */
function circumstances({ spec = {}, settings = {}, run = {}, status = {} } = {}) {
  return {
    now: NOW,
    spec: {
      role: "worker",
      size: { kind: "fixed" },
      settings: { ...DEFAULT_SETTINGS, ...settings },
      ...spec,
    },
    status: {
      run: { upgrades: true, release: release("b", "1.34.3"), previous: release("a", "1.33.4"), ...run },
      canary: { name: "TakingLoad" },
      completed: "a",
      ...status,
    },
  } as Circumstances;
}

const hold = (undo: "stop" | "abort" | "rollback", reason = "it broke", failed = true) =>
  ({ revision: "b", reason, at: NOW, failed, undo }) as const;
const stopping = (more = {}) =>
  ({ name: "Stopping", launches: "known-good", keepsSurge: false, ...more }) as const;
const aborting = (finishesDrains: boolean) =>
  ({ name: "Aborting", hold: hold("abort", "aborted by ann", false), finishesDrains }) as const;
const paused = (resumes) => ({ name: "Paused", by: "ann", resumes }) as const;
const PROGRESSING = { name: "Progressing" } as const;
const ROLLING_BACK = { name: "RollingBack", hold: hold("rollback") } as const;
const HOLDING = stopping({ hold: hold("stop") });
const NOT_HOLDING = stopping({ launches: "target" });

const asks = (kind: "pause" | "abort" | "rollback") => ({ kind, by: "ann" });
const fails = (blame: "canary" | "revision" | "other") => failure(blame, "it broke");
const late = (keepsNodes: boolean) => ({ kind: "out-of-time", reason: "it is late", keepsNodes }) as const;
const [RESUME, DONE] = [{ kind: "resume" }, { kind: "done" }] as const;
const RETARGETED = { kind: "retargeted", message: "another template" } as const;
const rollsBack = { settings: { onFailure: "rollback" } };
const unproven = { status: { canary: { name: "Verifying" } } };
const plain = (phase: RolloutPhase) => JSON.parse(JSON.stringify(phase));

describe("the rollout's phase", () => {
  const rows: [what: string, from: RolloutPhase, event: RolloutEvent, to: RolloutPhase, given?: object][] = [
    ["completes", PROGRESSING, DONE, { name: "Complete" }],
    ["pauses", PROGRESSING, asks("pause"), paused(PROGRESSING)],
    ["pauses a rollback", ROLLING_BACK, asks("pause"), paused(ROLLING_BACK)],
    ["does not pause a stop", HOLDING, asks("pause"), HOLDING],
    ["resumes what it paused", paused(ROLLING_BACK), RESUME, ROLLING_BACK],
    ["does not complete in a pause", paused(PROGRESSING), DONE, paused(PROGRESSING)],

    ["aborts, and finishes its drains", paused(PROGRESSING), asks("abort"), aborting(true)],
    [
      "aborts, and takes a soaking node back",
      PROGRESSING,
      asks("abort"),
      aborting(false),
      { settings: { soakMs: 1 } },
    ],
    [
      "aborts, and takes the old side back",
      PROGRESSING,
      asks("abort"),
      aborting(false),
      { settings: { strategy: "blue-green" } },
    ],
    ["gives up the drain that an abort is stuck on", aborting(true), fails("other"), aborting(false)],
    [
      "stops a rollback that is aborted, and keeps its reason",
      ROLLING_BACK,
      asks("abort"),
      stopping({ hold: hold("stop", "it broke; aborted by ann") }),
    ],
    [
      "rolls back on request, which is no failure",
      PROGRESSING,
      asks("rollback"),
      { name: "RollingBack", hold: hold("rollback", "rolled back by ann", false) },
    ],
    [
      "remembers a failure through a rollback on request",
      HOLDING,
      asks("rollback"),
      { name: "RollingBack", hold: hold("rollback", "it broke; rolled back by ann", true) },
    ],

    ["rolls back a canary that never worked", PROGRESSING, fails("canary"), ROLLING_BACK],
    ["holds a revision that fails", PROGRESSING, fails("revision"), HOLDING],
    ["rolls it back by opt-in", PROGRESSING, fails("revision"), ROLLING_BACK, rollsBack],
    [
      "takes no control plane back a minor version",
      PROGRESSING,
      fails("revision"),
      HOLDING,
      { ...rollsBack, spec: { role: "control-plane" } },
    ],
    [
      "holds nothing for a failure that is not the revision's",
      PROGRESSING,
      fails("other"),
      NOT_HOLDING,
      rollsBack,
    ],
    ["holds nothing in a repair", PROGRESSING, fails("canary"), NOT_HOLDING, { run: { upgrades: false } }],
    [
      "holds nothing in a new pool",
      PROGRESSING,
      fails("canary"),
      NOT_HOLDING,
      { run: { previous: undefined } },
    ],
    [
      "holds no revision that has run the pool",
      PROGRESSING,
      fails("canary"),
      NOT_HOLDING,
      { status: { completed: "b" } },
    ],
    ["leaves no group on a template that is unproven", PROGRESSING, fails("other"), stopping(), unproven],
    [
      "leaves a group on the template that is the only record of its target",
      PROGRESSING,
      fails("other"),
      NOT_HOLDING,
      { ...unproven, spec: { size: { kind: "adopted" }, groups: [{ id: "g" }] } },
    ],
    ["stops a rollback that fails", ROLLING_BACK, fails("other"), HOLDING],
    ["keeps the surge where a stop fails", HOLDING, fails("other"), { ...HOLDING, keepsSurge: true }],
    ["leaves somebody else's template alone", PROGRESSING, RETARGETED, stopping({ launches: "unchanged" })],

    ["tidies up when time runs out", PROGRESSING, late(false), { ...NOT_HOLDING, outOfTime: "it is late" }],
    [
      "keeps soaking nodes for the next run",
      PROGRESSING,
      late(true),
      { name: "Stopped", tidy: false, outOfTime: "it is late" },
    ],
    ["ends a stop as Stopped", NOT_HOLDING, DONE, { name: "Stopped", tidy: true }],
    ["ends a stop that holds as Held", HOLDING, DONE, { name: "Held", hold: hold("stop") }],
    ["ends a rollback as Held", ROLLING_BACK, DONE, { name: "Held", hold: hold("rollback") }],
  ];
  for (const [what, from, event, to, given] of rows) {
    it(what, () => assert.deepEqual(plain(transition(from, event, circumstances(given))), plain(to)));
  }

  const everyPhase = rows.flatMap(([, from, , to]) => [from, to]);

  it("is over after four failures in a row, from wherever it starts", () => {
    for (const phase of everyPhase) {
      for (const blame of ["canary", "revision", "other"] as const) {
        const last = [1, 2, 3, 4].reduce((it) => transition(it, fails(blame), circumstances()), phase);
        assert.ok(isOver(last), `${JSON.stringify(phase)} leads to ${JSON.stringify(last)}`);
      }
    }
  });

  it("takes no event once it is over", () => {
    for (const phase of everyPhase.filter(isOver)) {
      for (const [, , event] of rows) assert.equal(transition(phase, event, circumstances()), phase);
    }
  });
});
