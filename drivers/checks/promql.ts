// Placeholders in a PromQL query, such as `node=~"{{newNodes}}"`.
import { quote, suggestion } from "../../engine/config/problems";
import type { CheckCall } from "../../engine/domain/readings";

const NODE_LISTS = ["oldNodes", "newNodes"] as const;
const NAMES = [...NODE_LISTS, "pool"] as const;
type Name = (typeof NAMES)[number];

/** A comment, a string in any of the three quotes, or the start of a placeholder that is in neither. */
const TOKEN = /#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|\{\{[^{}]*\}\}/g;
const PLACEHOLDER = /\{\{\s*([^{}]*?)\s*\}\}/g;
/** As other tools write them. Prometheus would take these for text, which no series matches. */
const FOREIGN = /\$[{(]?(?:NODEROLL_)?(?:old|new)[_-]?nodes\b[})]?|(?<!\{)\{(?:old|new)[_-]?nodes\}/i;
/** An empty regex would match every series that lacks the label. */
const NOTHING = String.raw`\b\B`;

interface Token {
  readonly text: string;
  readonly isString: boolean;
  /** It is the value of a matcher with `=` or `!=`. */
  readonly isExact: boolean;
}

function tokensOf(query: string): Token[] {
  return [...query.matchAll(TOKEN)]
    .filter(([text]) => !text.startsWith("#"))
    .map(({ 0: text, index }) => ({
      text,
      isString: !text.startsWith("{"),
      isExact: query.slice(0, index).trimEnd().endsWith("="),
    }));
}

function namesIn(text: string): string[] {
  return [...text.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);
}

function problemsOf({ text, isString, isExact }: Token): string[] {
  const foreign = FOREIGN.exec(text)?.[0];
  if (foreign) return [`has ${quote(foreign)}; a placeholder is written {{oldNodes}} or {{newNodes}}`];
  return namesIn(text).flatMap((name) => {
    if (!NAMES.some((it) => it === name)) {
      const help = suggestion(name, NAMES) || `; the placeholders are ${NAMES.join(", ")}`;
      return `has ${quote(`{{${name}}}`)}, which is no placeholder${help}`;
    }
    if (!isString) return `has {{${name}}} outside quotes; write label=~"{{${name}}}"`;
    return isExact && name !== "pool" ? `has {{${name}}} after = or !=; it is a regex, so use =~ or !~` : [];
  });
}

export function placeholderProblems(query: string): string[] {
  return [...new Set(tokensOf(query).flatMap(problemsOf))];
}

export function nodeListsIn(query: string): (typeof NODE_LISTS)[number][] {
  const named = tokensOf(query).flatMap(({ text }) => namesIn(text));
  return NODE_LISTS.filter((name) => named.includes(name));
}

/** As RE2 reads it. A quote becomes its code, so that it cannot end a string of any kind. */
function literal(text: string): string {
  return text
    .replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")
    .replace(/["'`\p{Cc}]/gu, (character) => `\\x{${character.charCodeAt(0).toString(16)}}`);
}

function regexFor(name: Name, call: CheckCall): string {
  // A pool's name has nothing to escape, so it serves after `=` too.
  if (name === "pool") return literal(call.pool);
  return `(?:${call[name].map(literal).join("|") || NOTHING})`;
}

/** Of a query that has no `placeholderProblems`. */
export function expand(query: string, call: CheckCall): string {
  return query.replace(TOKEN, (token) => {
    if (token.startsWith("#")) return token;
    return token.replace(PLACEHOLDER, (_, name: Name) => {
      const regex = regexFor(name, call);
      // Only between backticks does a backslash stand for itself.
      return token.startsWith("`") ? regex : regex.replaceAll("\\", "\\\\");
    });
  });
}
