// Tries each of `rollout.checks` once, so that a typo shows before any machine is launched.
import type { Probe } from "../domain/check-probe";
import type { Finding } from "../domain/findings";
import { type CheckCall, judge } from "../domain/readings";
import type { RolloutCheck } from "../domain/settings";
import type { Environment } from "../ports/environment";
import { type Context, isOnTarget, nodesOf } from "./context";

function findingsOf(check: RolloutCheck, probe: Probe, readOnly: boolean, aside: string): Finding[] {
  const here = readOnly ? " here" : "";
  const finding = (code: string, severity: Finding["severity"], what: string, fix: string): Finding[] => [
    { code, severity, message: `check ${check.name} ${what}`, fix, objects: [`Check/${check.name}`] },
  ];
  const correct = "correct the check in rollout.checks";
  if (probe.kind === "not-run") return [];
  // As any reading is: on one short line.
  const { outcome, text } = judge(
    check,
    probe.kind === "read" ? probe.reading : { ...probe, kind: "unknown" },
  );
  if (probe.kind === "rejected")
    return finding("check-rejected", "blocker", `can never pass: ${text}`, correct);
  if (probe.kind === "cannot-run") {
    const fix = `provide that where \`pulumi up\` runs, or ${correct}`;
    return finding("check-cannot-run", readOnly ? "warning" : "blocker", `cannot run${here}: ${text}`, fix);
  }
  if (outcome === "fail") {
    const fix = `no upgrade starts while it fails; mend the cause, or ${correct}`;
    return finding("check-failing", "warning", `fails now${aside}: ${text}`, fix);
  }
  // Stand-ins are excused for having no data.
  const when =
    aside && probe.kind === "read" && probe.reading.kind === "values" ? "once pods run on a new node, " : "";
  const fix = `${when}no drain starts until it passes where \`pulumi up\` runs; mend the cause, or ${correct}`;
  return outcome === "unknown"
    ? finding("check-unknown", "warning", `is unknown${here}${aside}: ${text}`, fix)
    : [];
}

export async function checkFindings(
  context: Context,
  { host }: Environment,
  readOnly: boolean,
): Promise<Finding[]> {
  const { spec, target, journal, machines, upgraded } = context;
  const { checks = [] } = spec.settings;
  // No check has a say in a resize, a repair, or a return to what the whole pool last ran.
  if (checks.length === 0 || upgraded.length === 0 || journal?.completed === target.revision) return [];
  const namesOf = (isNew: boolean): string[] =>
    nodesOf(machines.filter((it) => isOnTarget(it, context) === isNew))
      .map(({ name }) => name)
      .sort();
  const call: CheckCall = {
    pool: spec.name,
    revision: target.revision,
    oldNodes: namesOf(false),
    newNodes: namesOf(true),
  };

  const found = checks.map(async (check) => {
    // A misspelt metric shows as no data only where data is to be expected.
    const standsIn = check.needs?.includes("newNodes") && call.newNodes.length === 0;
    const probe = await host.probeCheck?.(check, standsIn ? { ...call, newNodes: call.oldNodes } : call);
    const aside = standsIn ? ", with today's nodes as the new ones" : "";
    return probe ? findingsOf(check, probe, readOnly, aside) : [];
  });
  return (await Promise.all(found)).flat();
}
