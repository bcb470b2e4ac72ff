// What several commands' definitions share.
import { type Command, Option } from "commander";

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Parses an option that may be given more than once. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/**
 * Offers `--format text|json|...others`, and `--json` as its short form. The action reads only `options.format`.
 */
export function withFormats(command: Command, ...others: readonly string[]): Command {
  const formats = ["text", "json", ...others];
  return command
    .addOption(new Option("-f, --format <format>", "how to print it").choices(formats).default("text"))
    .option("--json", "the same as --format json")
    .hook("preAction", () => {
      const { json, format } = command.opts<{ json?: boolean; format: string }>();
      if (!json) return;
      if (format !== "json" && command.getOptionValueSource("format") === "cli")
        command.error(`error: option '--json' cannot be used with '--format ${format}'`);
      command.setOptionValue("format", "json");
    });
}

export function outputOption(): Option {
  return new Option("-o, --output <file>", "where to write the report; - is stdout").default(
    "noderoll-report.html",
  );
}
