import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { messageOf, UserError } from "../../engine/domain/errors";
import { describePlace } from "../../engine/domain/place";
import { plainLine } from "../../engine/domain/words";
import { parseJson } from "../json";
import { painterFor } from "../terminal";
import { exitCodeOf, type PlanDocument, planDocument, planJson, type PlanParts } from "./document";
import { savedPlan } from "./forms";
import { planMarkdown } from "./markdown";
import { partsOfPreview, previewOutput, previewStack } from "./preview";
import { planText } from "./text";

export interface PlanOptions {
  readonly stack?: string;
  readonly from?: string;
  readonly format: keyof typeof FORMATS;
}

/** Last, so that the verdict stays first. */
function placeLines({ stack, pools, removals }: PlanDocument): string[] {
  const clusters = new Set([...pools, ...removals].flatMap(({ clusterName }) => clusterName ?? []));
  const place = describePlace({ cluster: [...clusters].join(" and "), stack });
  return place ? ["", plainLine(place)] : [];
}

const FORMATS = {
  text: (document: PlanDocument) => [planText(document, painterFor()), ...placeLines(document)].join("\n"),
  markdown: planMarkdown,
  json: planJson,
};

async function readText(file: string): Promise<string> {
  try {
    const bytes = await (file === "-" ? buffer(process.stdin) : readFile(file));
    // PowerShell redirects output as UTF-16. The decoder drops either byte-order mark.
    return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
  } catch (error) {
    throw new UserError(`cannot read --from ${file}: ${messageOf(error)}`);
  }
}

async function readParts(file: string): Promise<PlanParts> {
  const text = await readText(file);
  const saved = parseJson(text, savedPlan);
  if (saved) return saved;
  const preview = parseJson(text, previewOutput);
  if (preview) return partsOfPreview(preview);
  const cause = text.trim()
    ? "is neither the output of `pulumi preview --json` nor a JSON plan of format 1"
    : "is empty; did `pulumi preview --json` fail?";
  throw new UserError(`${file === "-" ? "stdin" : file} ${cause}`);
}

function gather({ stack, from }: PlanOptions): Promise<PlanParts> {
  if (stack) return previewStack(stack);
  if (from) return readParts(from);
  throw new UserError("plan needs --stack NAME, or --from FILE with the output of `pulumi preview --json`");
}

export async function plan(options: PlanOptions): Promise<void> {
  const document = planDocument(await gather(options));
  console.log(FORMATS[options.format](document));
  process.exitCode = exitCodeOf(document);
}
