// Command lines of the manual, put to the parsers of the programs that they name. No action runs.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { parserOf } from "../../../scripts/reference/parser";
import { ROOT } from "../../support/root";

const ACCEPTED = new Error("accepted");
const { scripts } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

function silence(command: Command) {
  command.exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
  command.commands.forEach(silence);
}

function checkerOf(entryPoint: string) {
  const program = parserOf(entryPoint);
  silence(program);
  program.hook("preAction", () => Promise.reject(ACCEPTED));
  return (args: string[]) =>
    program.parseAsync(args, { from: "user" }).catch((error) => {
      // Naming a command or a group of them, or asking for help, is no mistake.
      const isOnlyNamed = args.length === 1 && error.code === "commander.missingMandatoryOptionValue";
      if (error !== ACCEPTED && !isOnlyNamed && !/^commander\.(help|version)/.test(error.code)) throw error;
    });
}

function filtersOf(...folders: string[]) {
  const files = folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`),
  );
  return (filters: string[]) => {
    for (const filter of filters) {
      assert.ok(
        files.some((name) => name.endsWith(".test.ts") && name.includes(filter)),
        `no test file's name contains ${filter}`,
      );
    }
  };
}

const noderoll = checkerOf("cli/main.ts");
const ARGUMENTS_OF: Record<string, (args: string[]) => unknown> = {
  start: (args) => noderoll(["demo", ...args]),
  sandbox: (args) => noderoll(["sandbox", ...args]),
  bench: checkerOf("bench/main.ts"),
  soak: checkerOf("test/simulation/soak.ts"),
  test: filtersOf("test/sandbox", "test/simulation", "test/unit"),
  "test:extended": filtersOf("test/extended"),
};

/** Each call of `noderoll` or of a script in some shell text, up to its pipe, redirection or comment. */
export function commandsIn(shell: string) {
  const call = /(?<=^|[|&;(] ?|^\w+=\S+ )(?:(?:npx )?noderoll|npm (?:run|start|test))(?: [^|&;<>)#\n]*|$)/gm;
  return shell.replaceAll("\\\n", "").match(call) ?? [];
}

export async function parseCommand(line: string) {
  const words = (line.match(/"[^"]*"|'[^']*'|[^\s[\]]+/g) ?? [])
    .filter((word) => word !== "..." && word !== "npx")
    .map((word) => (/^(N|SECONDS|SEED)$/.test(word) ? "1" : word.replace(/^["']|["']$/g, "")));
  if (words[0] === "noderoll") return noderoll(words.slice(1));

  const split = words.includes("--") ? words.indexOf("--") : words.length;
  const [script = "", ...stray] = words.slice(1, split).filter((word) => word !== "run" && word !== "-s");
  assert.ok(script in scripts, `package.json has no script ${script}`);
  assert.deepEqual(stray, [], "a script's arguments go after --");
  const args = words.slice(split + 1);
  return ARGUMENTS_OF[script] ? ARGUMENTS_OF[script](args) : assert.deepEqual(args, []);
}
