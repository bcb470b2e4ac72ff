export const MARKER = "<!-- `npm run docs` writes the rest of this page";

/** What stands before the marker, or all of a page that has none. */
export function handWritten(page: string): string {
  return page.split(MARKER)[0] ?? "";
}
