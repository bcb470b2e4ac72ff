// Every command's `--help`, as a section of one page.
import type { Argument, Command, Option } from "commander";
import { table } from "./page";

function nameOf(command: Command): string {
  return command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();
}

function withDescendants(command: Command): Command[] {
  return [command, ...command.commands.flatMap(withDescendants)];
}

/** Help names flags without backticks, and its `$` and `~` would be Markdown. */
function markdownOf(help: string): string {
  const literal = /`[^`]*`|(?<![\w-])--[a-z-]+(?: (?:--[a-z-]+|json|\w+=[\w-]+))*|\$[A-Z_]+|~[\w/.]+/g;
  return help.replace(literal, (text) => (text.startsWith("`") ? text : `\`${text}\``));
}

function sentenceOf(help: string): string {
  return markdownOf(help.charAt(0).toUpperCase() + help.slice(1).replace(/\.?$/, "."));
}

function rowOf(term: string, input: Argument | Option, isRequired: boolean): string[] {
  const { description, argChoices, defaultValue } = input;
  const choices = argChoices?.map((word) => `\`${word}\``).join(", ");
  const fallback = isRequired ? "required" : defaultValue === undefined ? "" : `\`${String(defaultValue)}\``;
  return [`\`${term}\``, fallback, markdownOf(description) + (choices ? `: ${choices}` : "")];
}

/** An option that the parent has too is listed there alone. */
function rowsOf({ registeredArguments, options, parent }: Command): string[][] {
  const own = options.filter(({ flags }) => !parent?.options.some((it) => it.flags === flags));
  return [
    ...registeredArguments.filter((it) => it.description).map((it) => rowOf(it.name(), it, it.required)),
    ...own.map((it) => rowOf(it.flags, it, it.mandatory)),
  ];
}

/** Commander keeps the text of `addHelpText` only in a listener, so it is read from what help prints. */
function afterwordOf(command: Command): string[] {
  let printed = "";
  command.configureOutput({ writeOut: (text) => (printed += text) }).outputHelp();
  return printed
    .slice(command.helpInformation().length)
    .split(/\n\n|\n(?=Examples:)/)
    .map((paragraph) => paragraph.trim())
    .filter(Boolean);
}

function blockOf(paragraph: string): string {
  const [title, ...lines] = paragraph.split(/\n {2}/);
  if (lines.length === 0) return markdownOf(paragraph);
  if (title !== "Examples:")
    return [`## ${title?.replace(":", "")}`, "", "```text", ...lines, "```"].join("\n");
  return ["```sh", ...lines.map((line) => line.replace(/ {2,}/, "$&# ")), "```"].join("\n");
}

function sectionOf(command: Command): string[] {
  const usage = command.registeredArguments.map((it) => (it.required ? `<${it.name()}>` : `[${it.name()}]`));
  const rows = rowsOf(command);
  return [
    `${command.parent?.parent ? "###" : "##"} ${nameOf(command)}`,
    sentenceOf(command.description()),
    ...(usage.length > 0 ? [`It takes \`${usage.join(" ")}\`.`] : []),
    ...(rows.length > 0 ? [table(["Option", "Default", "Meaning"], rows).join("\n")] : []),
    ...afterwordOf(command).map(blockOf),
  ];
}

export function commandSections(program: Command): string {
  return withDescendants(program).flatMap(sectionOf).join("\n\n");
}
