// Reads the config's zod schemas into a plain outline, from which the page and the JSON Schema are written.
import { z } from "zod";

export interface Outline {
  readonly description?: string;
  readonly default?: unknown;
  readonly optional?: boolean;
  /** A single value: its name in the reference, and its JSON Schema. */
  readonly form?: string;
  readonly json?: Record<string, unknown>;
  readonly keys?: Record<string, Outline>;
  readonly item?: Outline;
  readonly either?: readonly Outline[];
}

export function outlineKeys(shape: z.ZodRawShape): Record<string, Outline> {
  return Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, outlineOf(schema)]));
}

function structureOf(schema: z.core.$ZodType): Outline {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case "optional":
      return { ...outlineOf(def.innerType), optional: true };
    case "default":
    case "prefault":
      return { ...outlineOf(def.innerType), optional: true, default: def.defaultValue };
    case "readonly":
      return outlineOf(def.innerType);
    case "pipe":
      return outlineOf(def.in._zod.def.type === "transform" ? def.out : def.in);
    case "object":
      return { keys: outlineKeys(def.shape) };
    case "array":
      return { item: outlineOf(def.element) };
    case "union":
      return { either: def.options.map(outlineOf) };
    case "enum":
      return { form: Object.values(def.entries).join(", "), json: { enum: Object.values(def.entries) } };
    case "record":
      return { form: "mapping", json: { type: "object" } };
    case "string":
      return { form: "text", json: { type: "string" } };
    case "transform":
      return { form: "text", json: { type: ["string", "null"], maxLength: 0 } };
    default:
      return { form: "any value", json: {} };
  }
}

function outlineOf(schema: z.core.$ZodType): Outline {
  const { description, default: written, form, either, like, ...json } = z.globalRegistry.get(schema) ?? {};
  const own = either
    ? { either: (either as z.ZodType[]).map(outlineOf) }
    : form
      ? { form: String(form), json }
      : like
        ? outlineOf(like as z.ZodType)
        : structureOf(schema);
  return { ...own, ...(description && { description }), ...(written !== undefined && { default: written }) };
}
