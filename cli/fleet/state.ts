// What the fleet reads of a stack's state.
import { z } from "zod";
import { UserError } from "../../engine/domain/errors";
import type { Summary, TurnOutcome } from "../../engine/domain/progress";
import type { ClusterRef } from "../../engine/domain/spec";
import { clusterSchema } from "../../engine/config/cluster";
import { parseJson } from "../json";
import { isResource, pulumiSaid, runPulumi } from "../pulumi";
import { poolsInExport, poolsOfStack, type StoredPool } from "../stored-pools";

export interface StackState {
  readonly pools: readonly StoredPool[];
  /** The clusters that its pools followed in the last update. */
  readonly follows: readonly ClusterRef[];
  /** How each pool's last turn ended. */
  readonly summaries: readonly Pick<Summary, "pool" | "outcome" | "reason">[];
  /** A managed one, unless it is on its version. */
  readonly controlPlane?: { readonly outcome: TurnOutcome; readonly ringWait?: string };
  /** The URNs of what a killed update was creating, which may exist although Pulumi does not know it. */
  readonly pendingCreates: readonly string[];
}

const resource = z.object({
  urn: z.string(),
  type: z.string(),
  inputs: z.unknown().optional(),
  outputs: z.unknown().optional(),
});

const exported = z.object({
  deployment: z.object({
    resources: z.array(resource).default([]),
    pending_operations: z.array(z.object({ type: z.string(), resource })).default([]),
  }),
});

const withSummary = z.object({
  summary: z.object({
    pool: z.string(),
    outcome: z.enum(["complete", "partial", "held", "incomplete"]),
    reason: z.string().optional(),
  }),
});

const withFollows = z.object({
  spec: z.object({ settings: z.object({ follows: z.array(z.object({ cluster: clusterSchema })) }) }),
});

/** Pulumi rewrites the inputs on every update, and the outputs only on a change. */
const unfinishedControlPlane = z
  .object({
    type: z.string().endsWith("noderoll:ManagedControlPlane"),
    inputs: z.object({ ringWait: z.string().optional() }),
    outputs: z.object({ outcome: z.enum(["held", "waiting", "incomplete"]) }),
  })
  .transform(({ inputs, outputs }) => ({ ...inputs, ...outputs }));

/** These keep their progress in the cluster, so creating one again loses nothing. */
const REPEATABLE = ["Gate", "Guard", "Rollout"] as const;

export function stateIn(text: string): StackState {
  const { resources = [], pending_operations: pending = [] } = parseJson(text, exported)?.deployment ?? {};
  const outputsOf = (kind: "Gate" | "Rollout"): unknown[] =>
    resources.filter(({ type }) => isResource(type, kind)).map(({ outputs }) => outputs);
  return {
    pools: poolsInExport(text),
    follows: outputsOf("Gate")
      .flatMap((it) => withFollows.safeParse(it).data?.spec.settings.follows ?? [])
      .map(({ cluster }) => cluster),
    summaries: outputsOf("Rollout").flatMap((it) => withSummary.safeParse(it).data?.summary ?? []),
    controlPlane: resources.map((it) => unfinishedControlPlane.safeParse(it).data).find(Boolean),
    pendingCreates: pending
      .filter(({ type }) => type === "creating")
      .filter(({ resource }) => !REPEATABLE.some((kind) => isResource(resource.type, kind)))
      .map(({ resource }) => resource.urn),
  };
}

/** Not by the Automation API, whose export decrypts every secret, also of a stack that is not ours. */
export async function readState(name: string): Promise<StackState> {
  const { ok, stdout, stderr } = await runPulumi(["stack", "export", `--stack=${name}`]);
  if (!ok) throw new UserError(`cannot read stack ${name}: ${pulumiSaid(stderr)}`);
  const state = stateIn(stdout);
  return state.pools.every(({ ref }) => ref) ? state : { ...state, pools: await poolsOfStack(name) };
}
