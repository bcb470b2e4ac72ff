// Reads the few keys that a catalog needs. Mistakes in the others are left for `pulumi preview`.
import { z } from "zod";
import { isMapping } from "../engine/config/forms";
import { UserError } from "../engine/domain/errors";
import type { StackSettings } from "./catalog";

/** Where every scalar is text, so is YAML's null. */
export function isLeftOut(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "string" && /^(|~|null)$/i.test(value));
}

/** `label` names the value in the config. */
export function setting<T>(label: string, value: unknown, schema: z.ZodType<T>): T | undefined {
  if (isLeftOut(value)) return undefined;
  if (isMapping(value) && "secure" in value)
    throw new UserError(`${label} is a Pulumi secret, which cannot be read here: give it as plain text`);
  const { data, error } = schema.safeParse(value);
  if (error) throw new UserError(`${label} is not valid: correct it, as \`pulumi preview\` says`);
  return data;
}

export function providerSetting<T>(stack: StackSettings, key: string, schema: z.ZodType<T>): T | undefined {
  return setting(key, stack.provider(key), schema);
}

export function keysIn(value: unknown): Readonly<Record<string, unknown>> {
  return isMapping(value) ? value : {};
}

/** The text of `noderoll:SECTION.KEY`. */
export function sectionText({ config }: StackSettings, section: string, key: string): string | undefined {
  const keys = setting(`noderoll:${section}`, config[section], z.record(z.string(), z.unknown()));
  return setting(`noderoll:${section}.${key}`, keys?.[key], z.string().trim());
}
