import assert from "node:assert/strict";
import type { MachinePhase } from "../../../engine/domain/status";
import { transition } from "../../../engine/machines/phase";
import type { MachineFacts } from "../../../engine/machines/phase";

const [BEFORE, NOW] = [100, 200];
const FACTS = ["joined", "verified", "cordoned", "emptied", "detached", "upgrading", "terminating"] as const;

const PHASES = {
  Provisioning: { name: "Provisioning", since: BEFORE },
  Verifying: { name: "Verifying", since: BEFORE, again: false },
  InService: { name: "InService" },
  Draining: { name: "Draining" },
  Detaching: { name: "Detaching" },
  Standby: { name: "Standby" },
  Upgrading: { name: "Upgrading" },
  Terminating: { name: "Terminating" },
} satisfies Record<MachinePhase["name"], MachinePhase>;
const VERIFYING_AGAIN = { name: "Verifying", since: NOW, again: true } as const;

function factsOf(holding: readonly string[]) {
  return Object.fromEntries(FACTS.map((fact) => [fact, holding.includes(fact)])) as unknown as MachineFacts;
}

describe("a machine's phase", () => {
  const rows: [from: keyof typeof PHASES, facts: string, to: MachinePhase][] = [
    ["Provisioning", "", PHASES.Provisioning],
    ["Provisioning", "joined", PHASES.Verifying],
    ["Provisioning", "joined verified", PHASES.InService],
    ["Provisioning", "joined cordoned emptied detached", PHASES.Standby],
    ["Verifying", "joined", PHASES.Verifying],
    ["Verifying", "joined cordoned", PHASES.Draining],
    ["InService", "joined", VERIFYING_AGAIN],
    ["InService", "", { name: "Provisioning", since: NOW, again: true }],
    ["Verifying", "", { name: "Provisioning", since: NOW }],
    ["InService", "joined verified cordoned", PHASES.Draining],
    ["InService", "joined verified terminating", PHASES.Terminating],
    ["Draining", "joined", VERIFYING_AGAIN],
    ["Draining", "joined verified", PHASES.InService],
    ["Draining", "joined cordoned detached", PHASES.Draining],
    ["Draining", "joined cordoned emptied", PHASES.Detaching],
    ["Detaching", "joined cordoned", PHASES.Draining],
    ["Detaching", "joined cordoned emptied detached", PHASES.Standby],
    ["Standby", "joined cordoned detached", PHASES.Draining],
    ["Standby", "joined cordoned emptied", PHASES.Detaching],
    ["Standby", "joined verified", PHASES.InService],
    ["Standby", "joined cordoned emptied detached upgrading", PHASES.Upgrading],
    ["Standby", "joined cordoned emptied detached terminating", PHASES.Terminating],
    ["Upgrading", "joined cordoned upgrading", PHASES.Upgrading],
    ["Upgrading", "joined", VERIFYING_AGAIN],
    ["Terminating", "joined verified terminating", PHASES.Terminating],
    ["Terminating", "joined cordoned", PHASES.Draining],
  ];
  for (const [from, facts, to] of rows) {
    it(`goes from ${from} to ${to.name} when it is: ${facts || "not joined"}`, () => {
      assert.deepEqual(transition(PHASES[from], factsOf(facts.split(" ")), NOW), to);
    });
  }

  const everyCase = Array.from({ length: 2 ** FACTS.length }, (_, bits) =>
    factsOf(FACTS.filter((_, index) => bits & (1 << index))),
  );

  it("follows from the facts, so that a new run finds the same one", () => {
    for (const facts of everyCase) {
      const names = Object.values(PHASES).map((phase) => transition(phase, facts, NOW).name);
      assert.equal(new Set(names).size, 1, `${names} for ${JSON.stringify(facts)}`);
    }
  });

  it("stays the same object while the facts do not change", () => {
    for (const facts of everyCase) {
      for (const phase of Object.values(PHASES)) {
        const next = transition(phase, facts, NOW);
        assert.equal(transition(next, facts, NOW + 1), next);
      }
    }
  });
});
