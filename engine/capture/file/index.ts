// The snapshot file: one JSON document. What is read is untrusted, since people attach these to bug reports.
import { messageOf, UserError } from "../../domain/errors";
import { ClusterState } from "../../domain/cluster-state";
import { plainJson } from "../../domain/words";
import { tableOf } from "../../simulation/copy";
import { CAPTURED_NAMES } from "../capture";
import type { Capture } from "../capture";
import type { Filters } from "../redact/parts";
import { captureSchema, faultOf } from "../redact/schema";
import { checkHead, FORMAT, KIND } from "./head";
import { packed, unpacked } from "./packing";
import type { Packed } from "./packing";

export const MOST_BYTES = 200_000_000;
/** Bytes alone do not bound what parsing takes: `{},` costs twenty times its size. */
const MOST_VALUES = 10_000_000;

const same = (text: string): string => text;
const KEEP_ALL: Filters = {
  ...{ name: same, word: same, resource: same, image: same, mountPath: same, address: same },
  ...{ volumeHandle: same, providerId: same, message: same, context: same, annotation: (_, value) => value },
};

/** The message of each `UserError` from here follows the file's name. */
export function checkSize(bytes: number): void {
  if (bytes > MOST_BYTES) throw new UserError(`is larger than the limit of ${MOST_BYTES / 1e6} MB`);
}

function checkValues(bytes: Buffer): void {
  const [comma, brace, bracket] = Buffer.from(",{[");
  let values = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === comma || byte === brace || byte === bracket) values++;
  }
  if (values > MOST_VALUES)
    throw new UserError(`has more than the limit of ${MOST_VALUES / 1e6} million values`);
}

function parse(bytes: Buffer): Packed {
  // The decoder drops a byte-order mark.
  const text = new TextDecoder().decode(bytes);
  if (/"__proto__"\s*:/.test(text)) throw new UserError("it has a key __proto__");
  try {
    return JSON.parse(text) as Packed;
  } catch {
    throw new UserError("its JSON is cut short or broken");
  }
}

function checkTables({ tables }: Capture): void {
  const state = new ClusterState();
  for (const name of CAPTURED_NAMES) {
    const keys = new Set<string>();
    for (const row of tables[name]) {
      const key = tableOf(state, name).keyOf(row);
      if (keys.has(key)) throw new UserError(`tables.${name} has ${key} twice`);
      keys.add(key);
    }
  }
}

export function decode(bytes: Buffer): Capture {
  checkHead(bytes);
  checkSize(bytes.length);
  checkValues(bytes);
  try {
    const { data, error } = captureSchema(KEEP_ALL).safeParse(unpacked(parse(bytes)));
    if (error) throw new UserError(faultOf(error));
    checkTables(data);
    return data;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`is damaged: ${messageOf(error)}; copy it again, or take a new snapshot`);
  }
}

/** Of a capture that is redacted already. It refuses what `decode` would. */
export function encode(capture: Capture): Buffer {
  const bytes = Buffer.from(`${plainJson({ kind: KIND, format: FORMAT, ...packed(capture) })}\n`);
  decode(bytes);
  return bytes;
}
