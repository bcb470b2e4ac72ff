import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { messageOf, UserError } from "../engine/domain/errors";

export interface PulumiResult {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

export const NOT_ON_PATH = "it is not on PATH; see https://www.pulumi.com/docs/install/";

export async function runPulumi(args: readonly string[], env: NodeJS.ProcessEnv = {}): Promise<PulumiResult> {
  const child = spawn("pulumi", [...args, "--non-interactive", "--color=never"], {
    env: { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true", ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  try {
    const [stdout, stderr] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { ok: child.exitCode === 0, stdout, stderr };
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code === "ENOENT" ? NOT_ON_PATH : messageOf(error);
    throw new UserError(`--stack needs the pulumi command, and ${cause}`);
  }
}

/** What Pulumi says outside a project, where it cannot tell whose stack a short name means, in any of its wordings. */
const NO_PROJECT = /pass the fully qualified (stack )?name/;

/** Pulumi's own words for a failure, ready to follow ours. */
export function pulumiSaid(output: string): string {
  if (NO_PROJECT.test(output)) {
    return `there is no Pulumi project in ${process.cwd()}; run this in the folder of its Pulumi.yaml`;
  }
  return output.trim().replace(/^error: /, "");
}

/** Whether the type is that resource of ours; without a name, any of them. */
export function isResource(type: string, name: "Gate" | "Guard" | "Rollout" | "" = ""): boolean {
  return type.startsWith(`pulumi-nodejs:dynamic/noderoll:${name}`);
}

/** What each of our resources keeps of its pool. Release 0.1.0 may have stored `cluster` as a secret. */
export const poolResource = z.object({
  cluster: z.unknown(),
  spec: z.object({ name: z.string() }),
});
export type PoolResource = z.infer<typeof poolResource>;
