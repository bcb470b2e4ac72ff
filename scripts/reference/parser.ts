import { createRequire } from "node:module";
import { join } from "node:path";
import { mock } from "node:test";
import { Command } from "commander";

const load = createRequire(__filename);

/** An entry point starts its parser as it loads, so the parser is caught at that call. Each call gives a new one. */
export function parserOf(entryPoint: string): Command {
  const file = load.resolve(join(__dirname, "..", "..", entryPoint));
  const start = mock.method(Command.prototype, "parseAsync", async () => {});
  try {
    Reflect.deleteProperty(load.cache, file);
    load(file);
    return start.mock.calls[0]?.this as Command;
  } finally {
    start.mock.restore();
  }
}
