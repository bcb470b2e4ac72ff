import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { rolloutKeys } from "../../../components/config/rollout";
import { ROOT } from "../../support/root";
import { read } from "../config/written";
import { commandsIn, parseCommand } from "./commands";
import { blocksOf, checkAll, PAGES, spansOf, tokensOf } from "./pages";
import { typeChecker } from "./snippets";

/** Blocks in any other language would go unchecked. */
const LANGUAGES = ["sh", "console", "yaml", "json", "ts", "text", "mermaid"];

/** Their readers have the source. */
const FOR_CLONES = ["docs/architecture.md", "docs/benchmarks.md"];

function shellOf(page: string) {
  const prompted = blocksOf(page, "console").flatMap((block) => block.match(/(?<=^\$ ).*/gm) ?? []);
  return [...blocksOf(page, "sh"), ...prompted];
}

/** A table headed `noderoll sandbox ...` lists the ends of that command. */
function tabulatedCommands(page: string) {
  return tokensOf(page, "table").flatMap(({ header, rows }) => {
    const start = /^`(noderoll .*)\.\.\.`$/.exec(header[0]!.text)?.[1];
    return start ? rows.map(([cell]) => start + cell!.text.replaceAll("`", "")) : [];
  });
}

function yamlOf(page: string) {
  const hereDocuments = shellOf(page).flatMap(
    (text) => text.match(/(?<=\.yaml <<'?EOF'?\n)[^]*?(?=^EOF)/gm) ?? [],
  );
  return [...blocksOf(page, "yaml"), ...hereDocuments];
}

function anchorsOf(page: string) {
  return tokensOf(page, "heading").map(({ text }) =>
    text
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

describe("the manual", function () {
  this.timeout(300_000);

  it("names a known language on every block", () =>
    checkAll(
      (page) => tokensOf(page, "code").map(({ lang }) => lang ?? ""),
      (language) => assert.ok(LANGUAGES.includes(language), `use one of ${LANGUAGES.join(", ")}`),
    ));

  it("has shell blocks that bash can read", () =>
    checkAll(shellOf, (input) => execFileSync("bash", ["-n"], { input, stdio: "pipe" })));

  it("gives only commands that their programs accept", () =>
    checkAll(
      (page) => [...shellOf(page), ...spansOf(page), ...tabulatedCommands(page)].flatMap(commandsIn),
      parseCommand,
    ));

  it("gives only valid stack configs, whole or in part", () =>
    checkAll(
      (page) => [...yamlOf(page), ...blocksOf(page, "json")],
      (text) => {
        const document = parse(text);
        const config = document.config ?? document;
        if (Object.keys(config).some((key) => key.startsWith("noderoll:"))) read(config);
      },
    ));

  it("names only rollout settings that exist, with values that they take", () =>
    checkAll(
      (page) =>
        spansOf(page).filter(
          (text) => /^rollout\./.test(text) || (text.includes(": ") && text.split(":")[0]! in rolloutKeys),
        ),
      (text) => {
        const [, key, value] = /^(?:rollout\.)?(\w+)(?:: (.+))?/.exec(text)!;
        assert.ok(key! in rolloutKeys, "there is no such setting");
        if (value) rolloutKeys[key].parse(parse(value));
      },
    ));

  it("has TypeScript that fits the library's types", () => {
    const snippetsOf = (page: string) => blocksOf(page, "ts");
    const errorsIn = typeChecker(PAGES.flatMap(snippetsOf));
    return checkAll(snippetsOf, (snippet) => assert.deepEqual(errorsIn(snippet), []));
  });

  it("links only to files and headings that exist", () =>
    checkAll(
      (page) =>
        [...tokensOf(page, "link"), ...tokensOf(page, "image")].flatMap(({ href }) =>
          URL.canParse(href) ? [] : href,
        ),
      (href, page) => {
        const [path, anchor] = href.split("#");
        const target = path ? join(dirname(page), path) : page;
        assert.ok(existsSync(join(ROOT, target)), "there is no such file");
        if (anchor) assert.ok(anchorsOf(target).includes(anchor), "there is no such heading");
      },
    ));

  it("links only to files that the package ships, from the pages for users", () =>
    checkAll(
      (page) =>
        FOR_CLONES.includes(page)
          ? []
          : tokensOf(page, "link").flatMap(({ href }) => href.match(/^\.\.\/.*/) ?? []),
      (href) => assert.match(href, /^\.\.\/(examples\/|README\.md)/, "an installed package lacks it"),
    ));

  it("names only files of the repository that exist", () =>
    checkAll(
      (page) =>
        spansOf(page).filter((text) =>
          /^(bench|cli|components|docs|drivers|engine|examples|providers|sandbox|scripts|stacks|test)\/[a-z\d./-]*$/.test(
            text,
          ),
        ),
      (path) => assert.ok(existsSync(join(ROOT, path)), "there is no such file"),
    ));
});
