import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { command as commandLine } from "../../engine/config/calls";
import type { CheckCall } from "../../engine/domain/readings";
import { runCommand } from "../command";
import { excerpt } from "../excerpt";
import { commandProblem } from "../host/programs";
import { checkSource } from "./source";

/** Other codes are those of a shell or of curl that could not ask, which says nothing of the revision. */
const FAILED = 1;
/** Linux starts no program with a variable of 128 KiB, and a rollout's surge adds names. */
const LONGEST_LISTS = 60_000;
const KEPT_OUTPUT = 150;
const SECRET_NAME = /TOKEN|SECRET|PASS(WORD|PHRASE)|KEY|CREDENTIAL|AUTH(?!OR_)|BEARER/i;
const SHORTEST_SECRET = 8;

/** The output is kept in the pool's records, and `set -x` or `curl -v` prints tokens. */
function withoutSecrets(output: string, named: readonly string[] = []): string {
  return Object.entries(process.env)
    .flatMap(([name, value = ""]) => (named.includes(name) || SECRET_NAME.test(name) ? value.trim() : []))
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length)
    .reduce((text, secret) => text.replaceAll(secret, "***"), output);
}

/**
 * Both lists go into files once they are too long together. So a script that cannot read files finds out
 * before the first drain, and not when the new nodes have become many.
 */
async function withNodeLists<T>(
  { oldNodes, newNodes }: CheckCall,
  work: (variables: Record<string, string>) => Promise<T>,
): Promise<T> {
  const lists = Object.entries({ NODEROLL_OLD_NODES: oldNodes, NODEROLL_NEW_NODES: newNodes });
  if ([...oldNodes, ...newNodes].join(" ").length <= LONGEST_LISTS)
    return work(Object.fromEntries(lists.map(([name, nodes]) => [name, nodes.join(" ")])));
  const folder = await mkdtemp(join(tmpdir(), "noderoll-check-"));
  try {
    for (const [name, nodes] of lists)
      await writeFile(join(folder, name), nodes.map((it) => `${it}\n`).join(""));
    return await work(Object.fromEntries(lists.map(([name]) => [name, `@${join(folder, name)}`])));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export const command = checkSource({
  description:
    "A program and its arguments, or one text for `sh -c`. 0 passes, 1 fails, and all else is unknown.",
  schema: commandLine,
  hasEffects: true,
  trustNeeded: (argv) => `runs ${JSON.stringify(argv)}`,
  problem: commandProblem,

  async read(argv, context) {
    const { name, pool, revision, timeoutMs, signal } = context;
    const about = { NODEROLL_CHECK: name, NODEROLL_POOL: pool, NODEROLL_REVISION: revision };
    const { failure, exitCode, stdout, stderr } = await withNodeLists(context, (lists) =>
      runCommand(argv, { ...about, ...lists }, timeoutMs, signal),
    );
    const output = [stdout, stderr]
      .map((text) => excerpt(withoutSecrets(text, context.access.secretVariables), KEPT_OUTPUT))
      .join(" ")
      .trim();
    if (!failure) return { kind: "verdict", passed: true, ...(output && { text: output }) };
    const text = `${argv[0]} ${failure}${output && `: ${output}`}`;
    return exitCode === FAILED ? { kind: "verdict", passed: false, text } : { kind: "unknown", cause: text };
  },
});
