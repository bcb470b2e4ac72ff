// The forms of what noderoll calls for the user: a URL, a command, and the variable that holds a credential.
import { z } from "zod";
import { either, expected, form, listOf, Refusal, text } from "./forms";

// The next two never quote what was typed: it may be the very credential that does not belong here.
export const variable = form<string, string>(
  { form: "name of an environment variable", type: "string" },
  (value) =>
    typeof value === "string" && /^[A-Za-z_]\w*$/.test(value)
      ? value
      : new Refusal("must be the name of an environment variable, with no $, and not its value"),
);

export const url = form<string, string>({ form: "URL", type: "string" }, (value) => {
  const parsed = typeof value === "string" ? URL.parse(value) : null;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) return new Refusal("must be an http:// or https:// URL");
  return parsed.username || parsed.password
    ? new Refusal("must not hold a user or password, which would be stored in state")
    : String(value);
});

const script = form<string[], string>({ form: "shell command", type: "string" }, (value) =>
  typeof value === "string" && value !== "" ? ["sh", "-c", value] : expected("a command", value),
);
// Arguments reach the program exactly as written, line breaks and spaces included.
const argument = either((value) => typeof value === "string", z.string(), text());

export const command = either(Array.isArray, listOf(argument, { min: 1 }), script);
