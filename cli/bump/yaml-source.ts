// Finds where a YAML text has a value, and makes the smallest edits there. Printing a document anew would reflow it.
import { isAlias, isMap, isNode, isScalar, isSeq, parseDocument, Scalar } from "yaml";
import type { Document, Node, Pair, YAMLMap } from "yaml";

export interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

type Values = { readonly [key: string]: string | Values };

/** A file, or the JSON in one of its strings. */
interface Layer {
  readonly text: string;
  readonly document: Document;
  readonly isJson: boolean;
  /** The same edit, of the file. */
  inFile(edit: Edit): Edit;
}

function layerOf(text: string, isJson: boolean, inFile: Layer["inFile"]): Layer {
  return { text, isJson, inFile, document: parseDocument(text, { schema: "failsafe", logLevel: "silent" }) };
}

/** Moves an edit of a scalar's value to its source, which has the same characters with quotes, escapes and folds. */
function throughScalar(source: string, { value, range, type }: Scalar, { start, end, text }: Edit): Edit {
  const [first = 0] = range ?? [];
  const isBlock = type === Scalar.BLOCK_FOLDED || type === Scalar.BLOCK_LITERAL;
  let at = isBlock ? source.indexOf("\n", first) : first + Number(type !== Scalar.PLAIN);
  let from: number | undefined;
  for (const [index, character] of String(value).slice(0, end).split("").entries()) {
    if (/\s/.test(character)) continue;
    at = source.indexOf(character, at) + 1;
    if (index >= start) from ??= at - 1;
  }
  return {
    start: from ?? at,
    end: at,
    text: type === Scalar.QUOTE_DOUBLE ? text.replaceAll('"', '\\"') : text,
  };
}

function flowEntries(values: Values, isJson: boolean): string {
  const entry = ([key, value]: [string, string | Values]): string =>
    `${isJson ? `"${key}"` : key}: ${typeof value === "string" ? `"${value}"` : flowMapping(value, isJson)}`;
  return Object.entries(values).map(entry).join(", ");
}

function flowMapping(values: Values, isJson: boolean): string {
  return `{ ${flowEntries(values, isJson)} }`;
}

function blockLines(values: Values, indent: string): string[] {
  return Object.entries(values).flatMap(([key, value]) =>
    typeof value === "string"
      ? `${indent}${key}: ${value}`
      : [`${indent}${key}:`, ...blockLines(value, `${indent}  `)],
  );
}

const keyOf = ({ key }: Pair): unknown => (isScalar(key) ? key.value : undefined);

/** A node of a YAML text. What it reads follows aliases and merge keys; what it edits is the node itself. */
export class Place {
  private json?: Place;

  private constructor(
    readonly path: string,
    private readonly layer: Layer,
    readonly node: unknown,
  ) {}

  static rootOf(path: string, text: string): Place {
    const layer = layerOf(text, false, (edit) => edit);
    return new Place(path, layer, layer.document.contents);
  }

  /** What an alias stands for. */
  get target(): Place {
    return isAlias(this.node) ? this.to(this.node.resolve(this.layer.document)) : this;
  }

  /** Tells a node from any other, however it was reached. */
  get id(): string {
    const [start = 0, end = 0] = this.range;
    return `${this.layer.inFile({ start, end, text: "" }).start} ${this.path}`;
  }

  get text(): string | undefined {
    const { node } = this.target;
    return isScalar(node) ? String(node.value) : undefined;
  }

  /** A mapping that is written here, and has something in it. */
  get isMapping(): boolean {
    return isMap(this.node) && this.node.items.length > 0;
  }

  /** `pulumi config set` without `--path` stores a list or a mapping as JSON text. */
  get decoded(): Place {
    const { node, layer } = this.target;
    if (!isScalar(node) || !/^\s*[[{]/.test(String(node.value))) return this;
    const inner = layerOf(String(node.value), true, (edit) =>
      layer.inFile(throughScalar(layer.text, node, edit)),
    );
    return (this.json ??= new Place(this.path, inner, inner.document.contents));
  }

  /** A single value stands for a list of one. */
  get items(): Place[] {
    const { node } = this.target;
    return isSeq(node) ? node.items.map((item) => this.to(item)) : [this];
  }

  /** The value that this mapping itself has for a key. */
  own(key: string): Place | undefined {
    const pair = isMap(this.node) ? this.node.items.find((it) => keyOf(it) === key) : undefined;
    return pair && this.to(pair.value);
  }

  get(key: string): Place | undefined {
    const { target } = this;
    const merged = (): Place[] => target.own("<<")?.items ?? [];
    return target.own(key) ?? merged().flatMap((it) => it.get(key) ?? [])[0];
  }

  /** The key of this mapping whose value has that offset of the file in it. */
  keyAround(offset: number): unknown {
    const has = ({ value }: Pair): boolean => {
      const [start = 0, end = 0] = this.to(value).range;
      return start <= offset && offset <= end;
    };
    const pair = isMap(this.node) ? this.node.items.find(has) : undefined;
    return pair && keyOf(pair);
  }

  /** A scalar keeps its quotes, anchor, tag and comment. An alias gives way to the value. */
  replace(value: string | Values): Edit {
    const { node, layer } = this;
    if (isScalar(node) && typeof value === "string") {
      const edit = { start: 0, end: String(node.value).length, text: value };
      return layer.inFile(throughScalar(layer.text, node, edit));
    }
    const [start = 0, end = 0] = this.range;
    const text = typeof value === "string" ? `"${value}"` : flowMapping(value, layer.isJson);
    return layer.inFile({ start, end, text: layer.text[start - 1] === ":" ? ` ${text}` : text });
  }

  /** Adds keys to this mapping, after its first entry that takes one line. Nothing if it has none. */
  add(values: Values): Edit | undefined {
    const { text, isJson } = this.layer;
    const map = isMap(this.node) ? (this.node as YAMLMap) : undefined;
    const spans = (map?.items ?? []).flatMap(({ key, value }) => {
      const [start = 0] = this.to(key).range;
      const [, end = 0] = this.to(value).range;
      return (isScalar(value) || isAlias(value)) && !text.slice(start, end).includes("\n")
        ? { start, end }
        : [];
    });
    const [span] = spans;
    if (!span) return undefined;
    if (map?.flow)
      return this.layer.inFile({ start: span.end, end: span.end, text: `, ${flowEntries(values, isJson)}` });
    const rest = /\r?\n|$/.exec(text.slice(span.end));
    const at = span.end + (rest?.index ?? 0);
    const newline = rest?.[0] || (text.includes("\r\n") ? "\r\n" : "\n");
    const indent = " ".repeat(span.start - text.lastIndexOf("\n", span.start) - 1);
    return { start: at, end: at, text: newline + blockLines(values, indent).join(newline) };
  }

  private get range(): readonly number[] {
    return (isNode(this.node) && (this.node as Node).range) || [];
  }

  private to(node: unknown): Place {
    return new Place(this.path, this.layer, node);
  }
}

export function applyEdits(text: string, edits: readonly Edit[]): string {
  const distinct = new Map(edits.map((edit) => [JSON.stringify([edit.start, edit.end, edit.text]), edit]));
  return [...distinct.values()]
    .sort((a, b) => b.start - a.start)
    .reduce((all, { start, end, text }) => all.slice(0, start) + text + all.slice(end), text);
}
