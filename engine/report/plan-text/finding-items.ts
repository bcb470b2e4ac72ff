// One finding as an entry of a plan, in full or in brief.
import { generalMessage } from "../../domain/finding-codes";
import { type Harm } from "../../domain/finding-codes/entry";
import { firstFew } from "../../domain/words";
import { listedObjects, type StackFinding } from "./findings";
import { poolsPhrase } from "./headline";
import { shortName } from "./phrases";
import type { Summary } from "./summary";

/** One thing to know. Its texts hold users' words, which each format must make safe. */
export interface Item {
  readonly label: string;
  readonly code?: string;
  readonly text: string;
  /** Further lines of the same kind as `text`. */
  readonly more?: readonly string[];
  readonly fix?: string;
  /** How much attention the label asks for. */
  readonly weight?: "blocker" | "warning";
}

const MOST_LOSSES = 24;
/** The most objects that an entry names, unless they are losses or room is short. */
export const MOST_OBJECTS = 8;

export function inPools(names: readonly string[], { pools }: Summary): string {
  return names.length > 0 && names.length < pools.length ? ` (${poolsPhrase(names)})` : "";
}

/** The objects that the messages do not name. */
function unnamedIn(messages: readonly string[], finding: StackFinding): string[] {
  const words = new Set(messages.flatMap((message) => message.split(/[\s,:;()]+/)));
  const isNamed = (object: string): boolean =>
    words.has(object) || words.has(object.slice(object.indexOf("/") + 1));
  const listed = listedObjects(finding);
  // A message may name a lone workload by its pod.
  const [lone = ""] = listed.length === 1 ? listed : [];
  if (lone && messages.some((message) => message.includes(`${lone.slice(lone.indexOf("/") + 1)}-`)))
    return [];
  return listed.filter((object) => !isNamed(object));
}

/** Codes whose message is one sentence around a list of workloads, so that the pools' lists can be joined. */
const LISTING_CODES = ["single-replica", "empty-dir", "scratch-volumes"];

/** The cause once, and its objects, each with what a message adds to it in brackets. */
function joinedText(finding: StackFinding, unnamed: number, objects: number): string {
  const noted = finding.messages.flatMap((message) => [...message.matchAll(/(\S+) (\S+)( \([^()]*\))/g)]);
  const notes = new Map(noted.map(([, kind, name, note]) => [`${kind}/${name}`, note]));
  const listed = listedObjects(finding).map((object) => object + (notes.get(object) ?? ""));
  const most = Math.max(objects, Math.min(MOST_LOSSES, listed.length - unnamed));
  return `${generalMessage(finding.code)}: ${firstFew(listed, most)}`;
}

/** With the pools' own messages, and then the objects that those leave out. */
export function fullItem(finding: StackFinding, summary: Summary, objects: number, messages = 3): Item {
  const [first = finding.message, ...others] = finding.messages.slice(0, messages);
  const unnamed = unnamedIn([first, ...others], finding);
  const hidden = finding.messages.length - messages;
  const rest = unnamed.length > 0 ? [`concerns ${firstFew(unnamed, objects)}`] : [];
  const item: Item = {
    label: finding.harm === "unchecked" && finding.severity === "warning" ? "not checked" : finding.severity,
    weight: finding.severity,
    code: finding.code,
    text: first + (others.length === 0 ? inPools(finding.pools, summary) : ""),
    more: [...others, ...(hidden > 0 && rest.length === 0 ? [`and ${hidden} more of this kind`] : rest)],
    fix: finding.fix,
  };
  const isSplit = item.more?.length && listedObjects(finding).length > 0;
  if (!isSplit || !LISTING_CODES.includes(finding.code)) return item;
  const text = joinedText(finding, unnamedIn(finding.messages, finding).length, objects);
  return { ...item, text: text + inPools(finding.pools, summary), more: [] };
}

/** One sentence for all pools, and its objects. */
export function briefItem(
  finding: StackFinding,
  summary: Summary,
  detail: { readonly objects: number; readonly fixes: readonly Harm[] },
): Item {
  // A check's message names its gravest losses, so the list keeps every object that some message names.
  const unnamed = new Set(finding.harm === "loss" ? unnamedIn(finding.messages, finding) : []);
  // A budget is known by the workload that it guards.
  const guarded = listedObjects(finding).filter((object) => !object.startsWith("PodDisruptionBudget/"));
  const all = guarded.length > 0 ? guarded : listedObjects(finding);
  const named = all.filter((object) => !unnamed.has(object));
  const objects =
    finding.harm === "loss" ? Math.min(MOST_LOSSES, Math.max(MOST_OBJECTS, named.length)) : detail.objects;
  const fix = detail.fixes.includes(finding.harm) ? finding.fix : undefined;
  const full = { ...fullItem(finding, summary, objects), fix };
  const listed = [...named, ...unnamed].map(shortName);
  // A message that stands for all pools says more than the code's general one.
  if (listed.length === 0 || (finding.messages.length === 1 && (fix || full.more?.length === 0))) return full;
  return { ...full, text: `${generalMessage(finding.code)}: ${firstFew(listed, objects)}`, more: [] };
}
