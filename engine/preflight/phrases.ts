import type { Finding } from "../domain/findings";
import { firstFew } from "../domain/words";

type Named = { readonly namespace?: string; readonly name: string };

function nameOf({ namespace, name }: Named): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** As `Finding.objects` lists them. */
export function referencesTo(kind: string, objects: readonly Named[]): string[] {
  return [...new Set(objects.map((object) => `${kind}/${nameOf(object)}`))].sort();
}

/** `pod a/b`, or `pods a/b, a/c, a/d and 2 more`. */
export function listed(noun: string, objects: readonly Named[]): string {
  const names = [...new Set(objects.map(nameOf))].sort();
  return `${noun}${names.length === 1 ? "" : "s"} ${firstFew(names)}`;
}

/** A `workloadKey` as people write it: `Deployment shop/web`. */
export function workloadName(key: string): string {
  return key.replace("/", " ");
}

/** The finding, if there is anything to find it in. */
export function ifAny<T>(items: readonly T[], finding: (first: T) => Finding): Finding[] {
  return items[0] === undefined ? [] : [finding(items[0])];
}
