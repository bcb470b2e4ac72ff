import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { handWritten, MARKER } from "../../../scripts/reference/marker";
import { ROOT } from "../../support/root";
import { PAGES, tokensOf } from "./pages";

const MOST_PAGES = 21;
const MOST_WORDS = 27_000;

describe("the manual's extent", () => {
  const pages = PAGES.filter((page) => page.startsWith("docs/"));
  const textOf = (page: string) => readFileSync(join(ROOT, page), "utf8");

  it(`is at most ${MOST_PAGES} pages, the generated reference aside`, () => {
    const written = pages.filter((page) => !textOf(page).includes(MARKER));
    assert.ok(written.length <= MOST_PAGES, `it has ${written.length}: ${written.join(", ")}`);
  });

  it(`is at most ${MOST_WORDS} words, with the tops of the generated pages`, () => {
    const words = pages.flatMap((page) => handWritten(textOf(page)).match(/\S+/g) ?? []).length;
    assert.ok(words <= MOST_WORDS, `it has ${words}`);
  });

  it("is linked from the README, page by page", () => {
    const linked = tokensOf("README.md", "link").map(({ href }) => href.split("#")[0]);
    assert.deepEqual(
      pages.filter((page) => !linked.includes(page)),
      [],
    );
  });
});
