// What several commands' definitions share.
import { Option } from "commander";

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Parses an option that may be given more than once. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function formatOption(): Option {
  return new Option("-f, --format <format>", "how to print it")
    .choices(["text", "markdown", "json"])
    .default("text");
}

export function outputOption(): Option {
  return new Option("-o, --output <file>", "where to write the report; - is stdout").default(
    "noderoll-report.html",
  );
}
