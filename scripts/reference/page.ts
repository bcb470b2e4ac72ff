import { PREFIX } from "../../stacks/config";
import type { ConfigOutline, Keys } from "./config";
import type { Outline } from "./outline";

function formOf({ form, json, keys, item, either }: Outline): string {
  if (either) return [...new Set(either.map(formOf))].join(" or ");
  if (item) return `list of: ${formOf(item)}`;
  if (keys) return "mapping";
  return Array.isArray(json?.enum) ? json.enum.map((word) => `\`${word}\``).join(", ") : (form ?? "");
}

function innerKeys({ keys, item, either = [] }: Outline, name: string): [string, Keys][] {
  if (keys) return [[`${name}.`, keys]];
  return item ? innerKeys(item, `${name}[]`) : either.flatMap((choice) => innerKeys(choice, name));
}

/** Keys that are described elsewhere on the page, or by their first sibling, are not opened again. */
const DESCRIBED_ONCE = /^(noderoll:)?rollout$|^version$|^hooks\.before/;

function rowsOf(keys: Keys, prefix: string): string[][] {
  return Object.entries(keys).flatMap(([key, outline]) => {
    const name = prefix + key;
    const shown =
      typeof outline.default === "object" ? JSON.stringify(outline.default) : String(outline.default);
    const fallback = outline.default !== undefined ? `\`${shown}\`` : outline.optional ? "" : "required";
    const inner = DESCRIBED_ONCE.test(name) ? [] : innerKeys(outline, name);
    const form = name === `${PREFIX}pools` ? "list of pools" : formOf(outline);
    return [
      [`\`${name}\``, form, fallback, outline.description ?? ""],
      ...inner.flatMap(([under, more]) => rowsOf(more, under)),
    ];
  });
}

export function table(head: string[], rows: string[][]): string[] {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "-"), ...rows].map(line);
}

export function section(
  title: string,
  rows: string[][],
  head = ["Key", "Form", "Default", "Meaning"],
): string[] {
  return rows.length > 0 ? [`## ${title}`, "", ...table(head, rows), ""] : [];
}

function secretRows(clouds: ConfigOutline["clouds"]): string[][] {
  return clouds
    .filter(({ secretKeys }) => secretKeys.length > 0)
    .map(({ name, secretKeys }) => [name, secretKeys.map((key) => `\`${key}\``).join(", ")]);
}

export function tablesOf({ stack, pool, rollout, clouds }: ConfigOutline): string {
  return [
    ...section("The stack", rowsOf(stack, PREFIX)),
    ...section("A pool", rowsOf(pool, "")),
    ...section("Rollout settings", rowsOf(rollout, "")),
    ...clouds.flatMap((cloud) => [
      ...section(`The stack, on ${cloud.name}`, rowsOf(cloud.stack, PREFIX)),
      ...section(`A pool, on ${cloud.name}`, rowsOf(cloud.pool, "")),
    ]),
    ...section("Keys that may be secrets", secretRows(clouds), ["Cloud", "Keys, of the stack or of a pool"]),
  ].join("\n");
}
