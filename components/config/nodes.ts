// Labels, taints and selectors, by Kubernetes' own rules.
import { z } from "zod";
import { kubeletMaySet } from "../../engine/domain/node";
import { selectorOf } from "../../engine/domain/matching";
import type { Labels, Requirement, Selector, Taint } from "../../engine/domain/objects";
import type { RolloutSettings } from "../../engine/domain/settings";
import {
  either,
  expected,
  form,
  isMapping,
  listOf,
  MOST_NODES,
  oneOf,
  Refusal,
  section,
  text,
} from "../../engine/config/forms";
import { quote } from "../../engine/config/problems";

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?";
/** At most 253 characters, with a letter or digit on both sides of each dot. */
const SUBDOMAIN = "(?![a-z0-9.-]*(?:\\.[.-]|-\\.))[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?";
const KEY = `(?:${SUBDOMAIN}/)?${NAME}`;
const whole = (pattern: string): RegExp => new RegExp(`^${pattern}$`);

const MOST_MARKS = 100;
const KEY_RULE = { pattern: whole(KEY), is: "a Kubernetes key, such as tier or example.com/tier" };
const VALUE_RULE = { pattern: whole(NAME), is: "at most 63 letters and digits, with - _ . inside" };

const markKey = text(KEY_RULE).refine((key) => !key.startsWith("noderoll/"), "noderoll/ is reserved");
const markValue = either(
  (value) => value === "" || value === null,
  z.transform(() => ""),
  text(VALUE_RULE),
);

function labelsWith(key: z.ZodType<string>): z.ZodType<Labels, Labels> {
  return z
    .custom<Labels>()
    .transform((value: unknown, { issues }) => {
      const refuse = (message: string, ...path: string[]): void =>
        void issues.push({ code: "custom", message, path, input: value });
      const entries = isMapping(value) ? Object.entries(value) : [];
      if (!isMapping(value)) refuse(expected("a mapping of labels to values", value).message);
      if (entries.length > MOST_MARKS) refuse(`has ${entries.length} labels, and the limit is ${MOST_MARKS}`);
      const parsed = entries.slice(0, MOST_MARKS).map(([name, entry]) => {
        const parts = [key.safeParse(name), markValue.safeParse(entry)];
        for (const { error } of parts) error?.issues.forEach(({ message }) => refuse(message, name));
        return parts.map(({ data }) => data);
      });
      return Object.fromEntries(parsed) as Labels;
    })
    .meta({ form: "mapping", type: "object" }) as z.ZodType<Labels, Labels>;
}

export const labels = labelsWith(
  markKey.refine(
    kubeletMaySet,
    "is a label that a kubelet may not set on its own node; use a prefix of your own, or node.kubernetes.io/",
  ),
);

const taintFields = section({
  key: markKey.describe("The taint's key."),
  value: markValue.optional().describe("The taint's value."),
  effect: oneOf(["NoSchedule", "PreferNoSchedule", "NoExecute"]).describe("The taint's effect."),
}).transform(({ key, value, effect }): Taint => ({ key, ...(value && { value }), effect }));

const taintText = form<unknown, string>({ form: "key=value:Effect", type: "string" }, (value) => {
  const [, key, taintValue, effect] = /^([^=:]+)(?:=([^:]*))?:(.+)$/.exec(String(value)) ?? [];
  return key ? { key, value: taintValue, effect } : expected("written key=value:Effect", value);
}).pipe(taintFields as z.ZodType<Taint>);

export const taints = listOf(
  either((value) => typeof value === "string", taintText, taintFields),
  { max: MOST_MARKS, commas: true, unique: ({ key, effect }) => `${key}:${effect}` },
);

function requirementOf(term: string): Requirement | undefined {
  const [, not, bare] = whole(`(!?)\\s*(${KEY})`).exec(term) ?? [];
  if (bare) return { key: bare, operator: not ? "DoesNotExist" : "Exists" };
  const [, key, operator, rest = ""] =
    whole(`(${KEY})\\s*(==?|!=)([^=]*)`).exec(term) ??
    whole(`(${KEY})\\s+(in|notin)\\s*\\((.+)\\)`).exec(term) ??
    [];
  const values = rest.split(",").map((value) => value.trim());
  if (!key || values.some((value) => value !== "" && !VALUE_RULE.pattern.test(value))) return undefined;
  return { key, operator: operator === "!=" || operator === "notin" ? "NotIn" : "In", values };
}

function selectorIn(value: unknown): Selector | Refusal {
  const terms = typeof value === "string" ? value.split(/,(?![^(]*\))/) : [""];
  const requirements = terms.map((term) => requirementOf(term.trim()));
  return requirements.every((requirement) => requirement !== undefined)
    ? requirements
    : expected("a label selector such as tier=web,zone in (a,b)", value);
}

const selectorMapping = labelsWith(text(KEY_RULE))
  .refine((mapping) => Object.keys(mapping).length > 0, "is empty, and would select every node")
  .transform(selectorOf);

/** As kubectl's `--selector`, or a mapping of labels. */
export const selector = either(
  isMapping,
  selectorMapping,
  form<Selector, string>({ form: "label selector", type: "string" }, selectorIn),
);

const namesOrSelector = form<{ names: string[] } | Selector, string>(
  { form: "node name or label selector", type: "string" },
  (value) => {
    if (typeof value !== "string" || /[=!(/]/.test(value)) return selectorIn(value);
    const names = value.split(/[\s,]+/);
    const wrong = names.find((name) => !whole(SUBDOMAIN).test(name));
    return wrong === undefined ? { names } : new Refusal(`${quote(wrong)} is no node name or label selector`);
  },
);

export const only = listOf(either(isMapping, selectorMapping, namesOrSelector), {
  min: 1,
  max: MOST_NODES,
}).transform((entries): NonNullable<RolloutSettings["only"]> => ({
  names: entries.flatMap((entry) => ("names" in entry ? entry.names : [])),
  selectors: entries.flatMap((entry) => ("names" in entry ? [] : [entry])),
}));
