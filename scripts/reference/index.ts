// Writes the reference of config keys, finding codes, commands and output, and the JSON Schema: `npm run docs`.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { commandSections } from "./commands";
import { outlineConfig } from "./config";
import { codeTables } from "./findings";
import { jsonSections } from "./json-fields";
import { jsonSchemaOf } from "./json-schema";
import { handWritten, MARKER } from "./marker";
import { gaugeTable, poolLabelTable } from "./names";
import { tablesOf } from "./page";
import { parserOf } from "./parser";
import { releaseTable } from "./releases";

const DOCS = join(__dirname, "..", "..", "docs");

async function formatted(filepath: string, text: string): Promise<[string, string]> {
  return [filepath, await format(text, { ...(await resolveConfig(filepath)), filepath })];
}

function generatedPage(name: string, source: string, rest: string): Promise<[string, string]> {
  const file = join(DOCS, name);
  return formatted(
    file,
    `${handWritten(readFileSync(file, "utf8"))}${MARKER} from ${source}. -->\n\n${rest}`,
  );
}

/** Each generated file, with the content that it should have. */
export function referenceFiles(): Promise<[string, string][]> {
  const config = outlineConfig();
  return Promise.all([
    generatedPage("configuration.md", "the config's schema", tablesOf(config)),
    formatted(join(DOCS, "stack.schema.json"), JSON.stringify(jsonSchemaOf(config))),
    generatedPage("preflight.md", "engine/domain", `${codeTables()}\n${releaseTable()}`),
    generatedPage("commands.md", "each command's help", commandSections(parserOf("cli/main.ts"))),
    generatedPage(
      "output.md",
      "the types in cli",
      `${jsonSections()}\n\n${gaugeTable()}\n${poolLabelTable()}`,
    ),
  ]);
}

if (require.main === module) {
  void referenceFiles().then((files) => files.forEach(([file, content]) => writeFileSync(file, content)));
}
