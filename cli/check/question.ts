// The flags that `check` and `rehearse` share, as what they ask of a capture.
import type { Capture } from "../../engine/capture/capture";
import type { Question } from "../../engine/capture/plan";
import { findPools } from "../../engine/capture/pools";
import { DEFAULT_SETTINGS } from "../../engine/domain/settings";
import { loadCapture } from "./source";
import type { SourceOptions } from "./source";

export interface QuestionOptions extends SourceOptions {
  readonly kubelet?: string;
  readonly groupBy?: string;
  readonly pool?: readonly string[];
  readonly handover?: boolean;
}

export interface Inquiry {
  readonly capture: Capture;
  readonly question: Question;
}

export async function readInquiry(options: QuestionOptions): Promise<Inquiry> {
  const capture = await loadCapture(options, options.kubelet !== undefined);
  const pools = findPools(capture.tables.nodes, options.groupBy);
  const settings = { ...DEFAULT_SETTINGS, ...(options.handover && { podMoves: "handover" as const }) };
  return { capture, question: { pools, settings, kubelet: options.kubelet } };
}
