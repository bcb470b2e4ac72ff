import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { UserError } from "../../engine/domain/errors";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { parseJson } from "../json";
import { isResource, type PoolResource, poolResource, pulumiSaid, runPulumi } from "../pulumi";
import type { PlanParts } from "./document";
import { poolPlan } from "./forms";

const resourceState = z.object({ type: z.string(), inputs: z.record(z.string(), z.unknown()).optional() });
type ResourceState = z.infer<typeof resourceState>;

/** As much of `pulumi preview --json` as is read. */
export const previewOutput = z
  .object({
    steps: z
      .array(
        z.object({ op: z.string(), oldState: resourceState.optional(), newState: resourceState.optional() }),
      )
      .optional(),
    diagnostics: z
      .array(z.object({ message: z.string().default(""), severity: z.string().optional() }))
      .optional(),
    changeSummary: z.unknown().optional(),
  })
  .refine(({ steps, diagnostics, changeSummary }) => steps ?? diagnostics ?? changeSummary);
type Preview = z.infer<typeof previewOutput>;

/** What a gate leaves for us: in a file, or in its `__plan` input. */
const gatePlan = z.object({ format: z.literal(1), position: z.number(), plan: poolPlan });

function inRollingOrder(texts: readonly string[]): PoolPlan[] {
  return texts
    .map((text) => {
      const found = parseJson(text, gatePlan);
      if (found) return found;
      throw new UserError("the stack's noderoll writes plans that this one cannot read; use `npx noderoll`");
    })
    .sort((a, b) => a.position - b.position)
    .map(({ plan }) => plan);
}

function errorsIn({ diagnostics = [] }: Preview): string[] {
  const errors = diagnostics
    .filter(({ severity }) => severity === "error")
    .map(({ message }) => pulumiSaid(message));
  return [...new Set(errors)];
}

function previewFailed(causes: readonly string[]): UserError {
  const telling = causes.filter((cause) => cause && cause !== "preview failed");
  return new UserError(["pulumi preview failed", ...telling].join("\n"));
}

function poolsIn(states: readonly (ResourceState | undefined)[], kind: "Gate" | "Guard"): PoolResource[] {
  return states.flatMap((state) =>
    state && isResource(state.type, kind) ? (poolResource.safeParse(state.inputs).data ?? []) : [],
  );
}

/** A pool that is renamed in Pulumi alone loses one gate and gains another, and keeps its nodes. */
function removedPools({ steps = [] }: Preview, kept: readonly PoolPlan[]): string[] {
  const deleted = steps.filter(({ op }) => op === "delete").map(({ oldState }) => oldState);
  const declared = steps.filter(({ op }) => op !== "delete").map(({ newState }) => newState);
  const [lostGates, gates] = [poolsIn(deleted, "Gate"), poolsIn(declared, "Gate")];
  const has = (pools: PoolResource[], pool: PoolResource): boolean =>
    pools.some((it) => isDeepStrictEqual(it, pool));
  // Where its name is still planned, it may be that of a pool in another cluster.
  const removed = poolsIn(deleted, "Guard").filter(
    (pool) =>
      !kept.some((plan) => plan.pool === pool.spec.name) || (has(lostGates, pool) && !has(gates, pool)),
  );
  return [...new Set(removed.map(({ spec }) => spec.name))];
}

export function partsOfPreview(preview: Preview): PlanParts {
  const pools = inRollingOrder(
    (preview.steps ?? []).flatMap(({ newState }) => {
      const plan = newState && isResource(newState.type, "Gate") && newState.inputs?.__plan;
      return typeof plan === "string" ? plan : [];
    }),
  );
  // A blocker fails the preview on purpose. After any other failure, a missing plan says nothing of its pool.
  const errors = errorsIn(preview);
  if (errors.length > 0 && !pools.some(({ verdict }) => verdict === "blocked")) throw previewFailed(errors);
  return { pools, removedPools: removedPools(preview, pools) };
}

export async function previewStack(stack: string): Promise<PlanParts> {
  const dir = await mkdtemp(join(tmpdir(), "noderoll-plan-"));
  try {
    const { ok, stdout, stderr } = await runPulumi(["preview", "--json", `--stack=${stack}`], {
      NODEROLL_PLAN_DIR: dir,
    });
    const preview = parseJson(stdout, previewOutput);
    if (!ok || !preview) {
      const errors = preview ? errorsIn(preview) : [stdout.trim()];
      throw previewFailed([...new Set([...errors, pulumiSaid(stderr)])]);
    }
    const files = await readdir(dir);
    const pools = inRollingOrder(await Promise.all(files.map((file) => readFile(join(dir, file), "utf8"))));
    return { stack, pools, removedPools: removedPools(preview, pools) };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
