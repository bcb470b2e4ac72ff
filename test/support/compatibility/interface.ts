// All that users' programs, configs and scripts may rely on, as one line for each fact.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { createHost } from "../../../drivers/host";
import { outlineConfig } from "../../../scripts/reference/config";
import { jsonSchemaOf } from "../../../scripts/reference/json-schema";
import { parserOf } from "../../../scripts/reference/parser";
import { lost } from "./fixtures";
import { revisions } from "./revisions";
import { entryPoints, Sources } from "./sources";

const load = createRequire(__filename);

let compiled: Sources | undefined;
const sources = () => (compiled ??= new Sources());

function packageExports() {
  return entryPoints().flatMap(({ name, file }) => {
    // Loading the stack program would run it.
    const values = file.endsWith(".ts") && name !== "noderoll/stack" ? Object.keys(load(file)) : [];
    return [
      name,
      ...sources()
        .exportsOf(file)
        .map((it) => `${name} exports ${it.name}`),
      ...values.map((key) => `${name} exports ${key} as a value`),
    ];
  });
}

interface Schema {
  type?: string | string[];
  enum?: unknown[];
  default?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  anyOf?: Schema[];
  $ref?: string;
}

function keysOf(schema: Schema, path: string): string[] {
  return [
    path,
    ...[schema.type ?? schema.$ref ?? []].flat().map((type) => `${path} takes ${type}`),
    ...(schema.enum ?? []).map((word) => `${path} takes ${JSON.stringify(word)}`),
    ...(schema.default === undefined ? [] : [`${path} defaults to ${JSON.stringify(schema.default)}`]),
    ...(schema.anyOf ?? []).flatMap((form) => keysOf(form, path)),
    ...(schema.items ? keysOf(schema.items, `${path}[]`) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, value]) => {
      const inner = path ? `${path}.${key}` : key;
      return [...keysOf(value, inner), ...(schema.required?.includes(key) ? [] : [`${inner} is optional`])];
    }),
  ];
}

function configKeys() {
  const outline = outlineConfig();
  const keysWith = (clouds: typeof outline.clouds) => {
    const { properties, definitions } = jsonSchemaOf({ ...outline, clouds }) as Record<
      string,
      Record<string, Schema>
    >;
    const keys = [...keysOf(properties!.config!, ""), ...keysOf(definitions!.rollout!, "rollout")];
    return keys.filter((line) => /^\w/.test(line));
  };
  const shared = keysWith([]);
  const own = outline.clouds.flatMap((cloud) =>
    lost(keysWith([cloud]), shared).map((line) => `on ${cloud.name}, ${line}`),
  );
  return [...shared, ...own];
}

function usageOf(command: Command, path: string): string[] {
  const values = (name: string, it: { argChoices?: string[]; defaultValue?: unknown }) => [
    ...(it.argChoices ?? []).map((word) => `${name} takes ${word}`),
    ...(it.defaultValue === undefined ? [] : [`${name} defaults to ${it.defaultValue}`]),
  ];
  return [
    path,
    ...command.registeredArguments.flatMap((argument, index) => {
      const name = `${path} ARGUMENT${index + 1}`;
      return [name, ...(argument.required ? [] : [`${name} is optional`]), ...values(name, argument)];
    }),
    ...command.options.flatMap((option) => {
      const name = `${path} ${option.long}${option.required ? " VALUE" : ""}`;
      return [name, ...(option.short ? [`${name} is also ${option.short}`] : []), ...values(name, option)];
    }),
    ...command.commands.flatMap((it) => usageOf(it, `${path} ${it.name()}`)),
  ];
}

/** What a hook's command finds in its environment. */
async function hookVariables() {
  const dir = mkdtempSync(join(tmpdir(), "noderoll-hook-"));
  const [file, timeoutMs] = [join(dir, "env"), 50_000];
  const call = { pool: "the-pool", node: "the-node", instance: "the-instance", revision: "the-revision" };
  try {
    const hook = { command: ["sh", "-c", 'env > "$0"', file], timeoutMs };
    await createHost(undefined).runHook(hook, { hook: "beforeDrain", ...call }, timeoutMs);
    const given = readFileSync(file, "utf8").match(/^NODEROLL_\w+=.*/gm) ?? [];
    return given.filter((line) => !(line.split("=")[0]! in process.env));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export const INTERFACE: Record<string, () => string[] | Promise<string[]>> = {
  exports: packageExports,
  "config keys": configKeys,
  "commands and flags": () => usageOf(parserOf("cli/main.ts"), "noderoll"),
  "JSON fields": () => sources().jsonFields(),
  "hook variables": hookVariables,
  "finding codes": () => sources().findingCodes(),
  "mark names": () => sources().markNames(),
  revisions,
};

export async function describeInterface() {
  const parts: Record<string, string[]> = {};
  for (const [part, read] of Object.entries(INTERFACE)) parts[part] = [...new Set(await read())].sort();
  return `${JSON.stringify(parts, undefined, 1)}\n`;
}
