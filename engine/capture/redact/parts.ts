// What the schema of a capture is made of. It only ever yields plain JSON.
import { z } from "zod";
import { LARGEST, ROOM_FOR_SURGE } from "../../domain/largest";
import { plainLine } from "../../domain/words";

export type Filter = (text: string) => string;

/** What is kept of each kind of string. The reader of a file keeps all of it. */
export interface Filters {
  /** Of an object. */
  readonly name: Filter;
  /** A key or value of a label, selector or toleration, a finalizer, a scheduler's name. */
  readonly word: Filter;
  readonly resource: Filter;
  readonly image: Filter;
  readonly mountPath: Filter;
  readonly address: Filter;
  readonly volumeHandle: Filter;
  readonly providerId: Filter;
  /** In the words of a kubelet, a controller, a webhook or a container. */
  readonly message: Filter;
  readonly context: Filter;
  /** The value to keep, if any. */
  readonly annotation: (key: string, value: string) => string | undefined;
}

/** A name of most kinds of object, or a UID. A generic ephemeral claim's is a pod's and a volume's together. */
export const NAME = /^[a-z\d][\w.:-]{0,319}$/i;
/** `Deployment/shop/cart`. */
const REFERENCE = /^[a-z\d][\w.:-]{0,319}(\/[a-z\d][\w.:-]{0,319}){2}$/i;
/** What Kubernetes allows in a label's key or value. */
export const WORD = /^([a-z\d][\w./-]{0,319})?$/i;
const LONGEST_TEXT = 2000;
/** In one object's list or map. */
const MOST_ITEMS = 10_000;
export const MOST_NODES = LARGEST.nodes * ROOM_FOR_SURGE;
/** Also of any other kind of object. */
export const MOST_PODS = LARGEST.pods * ROOM_FOR_SURGE;

/** A field that `T` gains later does not compile until it is listed. Any field that is not listed is left out. */
export function fields<T extends object>(shape: {
  [Key in keyof Required<T>]: z.ZodType<T[Key]>;
}): z.ZodType<T> {
  return z.object(shape).overwrite(withoutUndefined) as z.ZodType as z.ZodType<T>;
}

function withoutUndefined<T extends object>(object: T): T {
  if (!Object.values(object).includes(undefined)) return object;
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

function refuse(context: z.RefinementCtx, message: string, path: readonly PropertyKey[] = []): never {
  context.issues.push({ code: "custom", message, path: [...path], input: undefined });
  return z.NEVER;
}

function refuseAs(context: z.RefinementCtx, { issues: [first] }: z.ZodError, ...at: PropertyKey[]): never {
  return refuse(context, first?.message ?? "", [...at, ...(first?.path ?? [])]);
}

/** Unlike `z.array`, it counts first and stops at the first fault, so that a bad file is refused quickly. */
export function list<T>(item: z.ZodType<T>, most = MOST_ITEMS): z.ZodType<readonly T[]> {
  return z.transform((input: unknown, context) => {
    if (!Array.isArray(input)) return refuse(context, "expected a list");
    if (input.length > most) return refuse(context, `has ${input.length} items, and the limit is ${most}`);
    const items: T[] = [];
    for (const each of input) {
      const { data, error } = item.safeParse(each);
      if (error) return refuseAs(context, error, items.length);
      items.push(data);
    }
    return items;
  });
}

/** Parses each object once, so that what replicas share stays shared: the engine keys its caches by identity. */
export function shared<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const parsed = new Map<unknown, T>();
  return z.transform((input: unknown, context) => {
    const known = parsed.get(input);
    if (known !== undefined) return known;
    const { data, error } = schema.safeParse(input);
    if (error) return refuseAs(context, error);
    parsed.set(input, data);
    return data;
  });
}

export function map<T>(key: z.ZodType<string>, value: z.ZodType<T>): z.ZodType<Readonly<Record<string, T>>> {
  const entries = list(z.tuple([key, value]));
  return z.transform((input: unknown, context) => {
    if (typeof input !== "object" || !input || Array.isArray(input)) return refuse(context, "expected a map");
    const { data, error } = entries.safeParse(Object.entries(input));
    return error ? refuse(context, error.issues[0]?.message ?? "") : Object.fromEntries(data);
  });
}

/** One printable line. By itself, only for words of noderoll's own, or that a node or the server reports of itself. */
export function text(filter: Filter = (it) => it): z.ZodString {
  return z.string().overwrite((it) => plainLine(filter(it.slice(0, LONGEST_TEXT))).slice(0, LONGEST_TEXT));
}

export function nameSchema(keep: Filters): z.ZodString {
  return z.string().overwrite(keep.name).regex(NAME, "is not a Kubernetes name");
}

export function referenceSchema(keep: Filters): z.ZodString {
  const filter: Filter = (it) => {
    const [kind = "", namespace = "", ...name] = it.split("/");
    return REFERENCE.test(it) ? it : [kind, namespace, name.join("/")].map(keep.name).join("/");
  };
  return z.string().overwrite(filter).regex(REFERENCE, "is not KIND/NAMESPACE/NAME");
}

export function wordSchema(keep: Filters): z.ZodString {
  return z.string().overwrite(keep.word).regex(WORD, "is not a label's key or value");
}

export const yes = z.literal(true).optional();
export const int32 = z.int32();
export const count = z.int32().min(0);

/** Seconds or a quantity. A server accepts values that JSON cannot hold, and one such pod must not stop a check. */
export const amount = z.preprocess(
  (it) => (typeof it === "number" ? Math.min(Math.max(it, 0), Number.MAX_SAFE_INTEGER) : it),
  z.number(),
);
