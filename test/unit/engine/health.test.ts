import assert from "node:assert/strict";
import type { Node } from "../../../engine/domain/objects";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";
import type { MachinePhase } from "../../../engine/domain/status";
import { healthOf } from "../../../engine/machines/health";

const settings = { ...DEFAULT_SETTINGS, joinTimeoutMs: 900, repairAfterMs: 300 };
const node = (health: Node["health"], healthSince: number) => ({ health, healthSince }) as Node;
const IN_SERVICE = { name: "InService" } as const;
const verifying = (again: boolean) => ({ name: "Verifying", since: 0, again }) as const;

describe("a machine's health", () => {
  it("is Healthy whenever its Node is Ready", () => {
    assert.deepEqual(healthOf(node("ready", 0), verifying(false), settings, 1e9), { name: "Healthy" });
  });

  const rows: [what: string, node: Node | undefined, phase: MachinePhase, deadAt: number][] = [
    ["repairAfter, when it is NotReady", node("not-ready", 50), IN_SERVICE, 350],
    ["repairAfter, when it is unreachable", node("unreachable", 50), { name: "Draining" }, 350],
    ["repairAfter, when it has been in service before", node("not-ready", 50), verifying(true), 350],
    ["joinTimeout, when it has no Node yet", undefined, { name: "Provisioning", since: 10 }, 910],
    ["joinTimeout, when its Node has never been Ready", node("not-ready", 50), verifying(false), 900],
    ["repairAfter, when it has joined late", node("not-ready", 800), verifying(false), 1100],
  ];
  for (const [what, node, phase, deadAt] of rows) {
    it(`is Suspect, and Dead only after ${what}`, () => {
      assert.deepEqual(healthOf(node, phase, settings, deadAt - 1), { name: "Suspect", deadAt });
      assert.deepEqual(healthOf(node, phase, settings, deadAt), { name: "Dead", since: deadAt });
    });
  }
});
