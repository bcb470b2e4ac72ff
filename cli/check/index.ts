import { clusterNameOf } from "../../drivers";
import { planCapture } from "../../engine/capture/plan";
import { exitCodeOf, planJson } from "../plan/document";
import { painterFor } from "../terminal";
import { nextSteps } from "./adoption";
import { type CheckDocument, checkDocument } from "./document";
import { type QuestionOptions, readInquiry } from "./question";
import { checkMarkdown, checkText } from "./text";

export interface CheckOptions extends QuestionOptions {
  readonly format: keyof typeof FORMATS;
  readonly thorough?: boolean;
}

const FORMATS = {
  text: (document: CheckDocument) => checkText(document, painterFor()),
  markdown: checkMarkdown,
  json: planJson,
};

export async function check(options: CheckOptions): Promise<void> {
  const inquiry = await readInquiry(options);
  const { capture, question } = inquiry;
  // A capture may hold only a part of the context's name.
  const cluster = options.snapshot === undefined ? clusterNameOf(options) : capture.clusterName;
  const steps = nextSteps(inquiry, cluster ?? "CONTEXT", options.groupBy?.trim());
  const document = {
    ...checkDocument(inquiry, await planCapture(capture, question, options), steps),
    cluster,
  };
  console.log(FORMATS[options.format](document));
  process.exitCode = exitCodeOf(document);
}
