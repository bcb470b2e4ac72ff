import pLimit from "p-limit";
import { plainJson } from "../../engine/domain/words";
import { planDocument } from "../plan/document";
import { previewStack } from "../plan/preview";
import { painterFor } from "../terminal";
import { findFleet, type Member, positionOf, type Selection } from "./members";
import { type FleetPlan, fleetPlanOf, planExitCode, type StackPlan } from "./plan-document";
import { fleetPlanMarkdown, fleetPlanText } from "./plan-text";
import { openProject } from "./project";
import { rowError } from "./text";

export interface PlanOptions extends Selection {
  readonly format: keyof typeof FORMATS;
}

const FORMATS = {
  text: (plan: FleetPlan) => fleetPlanText(plan, painterFor()),
  markdown: fleetPlanMarkdown,
  json: (plan: FleetPlan) => plainJson(plan, 2),
};

async function planOf(member: Member): Promise<StackPlan> {
  const position = positionOf(member);
  if (member.problem) return { ...position, error: member.problem };
  try {
    return { ...position, plan: planDocument(await previewStack(member.name)) };
  } catch (error) {
    return { ...position, error: rowError(error) };
  }
}

/** A preview changes nothing, so no stack waits for another's, and a failure stops none. */
export async function fleetPlan(options: PlanOptions): Promise<void> {
  const { members, leftOut } = await findFleet(openProject(), options);
  const plan = fleetPlanOf(await pLimit(options.parallel).map(members, planOf), leftOut);
  console.log(FORMATS[options.format](plan));
  process.exitCode = planExitCode(plan);
}
