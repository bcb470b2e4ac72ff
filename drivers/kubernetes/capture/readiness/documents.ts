import { parseDocument } from "yaml";
import type { z } from "zod";

/** Nothing, if the text is not YAML or JSON of that shape. The cause is dropped, since it would quote the text. */
export function documentIn<T>(text: string, schema: z.ZodType<T>): T | undefined {
  try {
    const document = parseDocument(text, { uniqueKeys: false, logLevel: "error" });
    return document.errors.length > 0 ? undefined : schema.parse(document.toJS());
  } catch {
    return undefined;
  }
}
