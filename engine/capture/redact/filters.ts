// What is kept of each kind of string: a name, a word that is no secret, or only what the engine reads of it.
import parseDuration from "parse-duration";
import * as marks from "../../domain/marks";
import { DEVICES } from "../../domain/placement";
import { drainMarkOf } from "../../domain/records/drain-mark";
import { parseVersion, tagOfImage } from "../../domain/versions";
import { PAUSE_IMAGE } from "../../pods/classify";
import { DATA, DATABASE, PLAIN_SCRATCH, SCRATCH } from "../../preflight/empty-dirs";
import { DISCOVERED_TAINTS } from "../../preflight/inheritance";
import type { Capture } from "../capture";
import { knownPhrasesOf } from "./messages";
import { NAME, WORD } from "./parts";
import type { Filter, Filters } from "./parts";
import { vocabularyOf } from "./vocabulary";

const CSI_DRIVER = /^kubernetes\.io\/csi\/[\w.-]+\^/;
/** These name a zone and an instance, and a project at most. Others may hold a subscription or an account. */
const PLAIN_PROVIDER_ID = /^(aws:\/\/\/[a-z\d-]*\/i-[\da-f]+|gce:\/\/[a-z\d.:-]+\/[a-z\d-]+\/[a-z\d-]+)$/;
const DURATION = /^(\d{1,6}(\.\d{1,3})?(ms|s|m|h)){1,4}$/;

/** Equal strings get equal numbers. A hash would let a guess be tested, and a counter does not. */
function numbering(isFree: (number: number) => boolean): (text: string) => number {
  const numbers = new Map<string, number>();
  let last = 0;
  return (text) => {
    if (!numbers.has(text)) {
      do last++;
      while (!isFree(last));
      numbers.set(text, last);
    }
    return numbers.get(text) ?? last;
  };
}

/** `postgres` for `bitnami/postgresql-repmgr`: the rest of the word is not from the engine's list. */
function databaseOf(image: string): string | undefined {
  const word = DATABASE.exec(image)?.[2]?.toLowerCase() ?? "";
  return [...word].map((_, at) => word.slice(0, at + 1)).find((start) => DATABASE.test(start));
}

/** The version, and whether a vendor's suffix or a digest follows it. */
function versionTagOf(image: string): string {
  const tag = tagOfImage(image) ?? "";
  if (!parseVersion(tag)) return "";
  const plain = /^v?\d+\.\d+\.\d+/i.exec(tag)?.[0];
  return image.endsWith(`:${plain}`) ? `:${plain}` : `:${plain}-redacted`;
}

function drainMarkIn(value: string, word: Filter): string {
  const mark = drainMarkOf({ annotations: { [marks.DRAINING]: value } });
  if (!mark) return "";
  const { format, pool, reason, since, cordoned, excluded, standby, abandoned } = mark;
  return JSON.stringify({ format, pool: word(pool), reason, since, cordoned, excluded, standby, abandoned });
}

/** Karpenter takes `true` or a duration. */
function doNotDisruptIn(value: string): string {
  if (value === "true" || DURATION.test(value)) return value;
  const ms = parseDuration(value) ?? 0;
  return ms > 0 ? `${Math.min(Math.ceil(ms / 1000), 999_999)}s` : "false";
}

/** The annotations that stay, on any kind of object. */
function annotationFilters({ name, word, image }: Omit<Filters, "annotation">): Map<string, Filter> {
  const firstWords = (value: string): string =>
    value
      .split(",")
      .map((it) => word(it.trim().split(/[=:]/)[0] ?? ""))
      .join();
  const each = (filter: Filter, keys: readonly string[]): [string, Filter][] =>
    keys.map((key) => [key, filter]);
  return new Map([
    ...each(word, [marks.SAFE_TO_EVICT, marks.DO_NOT_EVICT, marks.POD_MOVES, marks.SCALED_UP, marks.REPLACE]),
    ...each(word, [marks.AFTER_JOIN, marks.TERMINATING, marks.SHIELDED, marks.SCALE_DOWN_DISABLED]),
    ...each(firstWords, [marks.SAFE_TO_EVICT_VOLUMES, DISCOVERED_TAINTS]),
    ...each(image, [marks.KUBE_PROXY_FROM, marks.KUBE_PROXY_FAILED]),
    ...each(
      name,
      ["owner-name", "owner-kind", "cluster-name", "machine"].map((it) => `cluster.x-k8s.io/${it}`),
    ),
    [marks.DO_NOT_DISRUPT, doNotDisruptIn],
    [marks.DRAINING, (value) => drainMarkIn(value, word)],
  ]);
}

export function filtersFor(capture: Capture): Filters {
  const vocabulary = vocabularyOf(capture);
  const numberOf = numbering((number) => !vocabulary.has(`redacted-${number}`));
  const token = (text: string): string => `redacted-${numberOf(text)}`;
  const { pods, daemonSets } = capture.tables;
  const systemImages = new Set(
    [...pods, ...daemonSets].filter(({ namespace }) => namespace === "kube-system").map(({ image }) => image),
  );

  const filters: Omit<Filters, "annotation"> = {
    name: (name) => (NAME.test(name) ? name : token(name)),
    word: (word) => (vocabulary.has(word) && WORD.test(word) ? word : token(word)),
    resource: (name) =>
      vocabulary.has(name) ? name : `${name.startsWith(DEVICES) ? DEVICES : "example.com/"}${token(name)}`,
    image: (image) => {
      const kind = PAUSE_IMAGE.test(image) ? "pause" : databaseOf(image);
      return `${token(image)}${kind ? `/${kind}` : ""}${systemImages.has(image) ? versionTagOf(image) : ""}`;
    },
    mountPath: (path) => {
      const use = PLAIN_SCRATCH.test(path) ? "/tmp" : SCRATCH.test(path) ? "/config" : "";
      return `/${token(path)}${DATA.test(path) ? "/data" : ""}${use}`;
    },
    // From the range for documentation.
    address: (address) =>
      `2001:db8::${numberOf(address).toString(16).padStart(8, "0").replace(/.{4}/, "$&:")}`,
    volumeHandle: (handle) => `${CSI_DRIVER.exec(handle)?.[0] ?? ""}${token(handle)}`,
    providerId: (id) =>
      PLAIN_PROVIDER_ID.test(id) ? id : `${/^[a-z\d-]+:\/\//.exec(id)?.[0] ?? ""}${token(id)}`,
    message: knownPhrasesOf,
    // An ARN holds an account's id, and kubeadm, eksctl and OpenShift put the user's name in.
    context: (context) => /^(?:arn:.*:cluster\/|.*@)?([\w.-]+)$/.exec(context)?.[1] ?? token(context),
  };
  const annotations = annotationFilters(filters);
  return { ...filters, annotation: (key, value) => annotations.get(key)?.(value) };
}
