import { planCapture } from "../../engine/capture/plan";
import { planDocument } from "../plan/document";
import { printPlan } from "../plan";
import type { PlanOptions } from "../plan";
import { readInquiry } from "./question";
import type { QuestionOptions } from "./question";

export type CheckOptions = QuestionOptions & Pick<PlanOptions, "format">;

export async function check(options: CheckOptions): Promise<void> {
  const { capture, question } = await readInquiry(options);
  printPlan(planDocument({ pools: await planCapture(capture, question), removedPools: [] }), options.format);
}
