// What the components for a managed service's control plane and add-ons share.
import "./user-errors";
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { duration, section } from "../engine/config/forms";
import { parseArgs, problemsIn, refuse } from "../engine/config/problems";
import { UserError } from "../engine/domain/errors";
import type { TurnOutcome } from "../engine/domain/progress";
import { HOUR, type RolloutSettings } from "../engine/domain/settings";
import type { FindingPolicy } from "../engine/preflight/policy";
import { type PreviewOnly, textOf } from "../providers/preview-only";
import { StubResource } from "../providers/resource";
import { findingSettings } from "./config/ignore";
import { clusterSchema } from "../engine/config/cluster";
import { ringSettings, type RolloutArgs, rolloutSchema } from "./config/rollout";
import { parseCluster, problemsNow } from "./inputs";
import type { CloudInput } from "./machines";
import { outputProblems, refusingSecrets } from "./secrets";
import { type ClusterArgs, goesFirst } from "./stage";

export interface ManagedArgs {
  /** Only `ignore` and `blockOn` apply, and to a control plane `hold`, `windows` and `follows`. A pool's settings can be passed whole. */
  readonly rollout?: RolloutArgs;
  /** How long to wait for the service. @default 2h for a control plane, 30m for each add-on */
  readonly timeout?: string;
  /** @default the stack's default provider */
  readonly provider?: pulumi.ProviderResource;
}

export interface ControlPlaneArgs extends ManagedArgs {
  readonly cluster: pulumi.Input<ClusterArgs>;
  /** The least that it should run. A control plane that is newer is left as it is. */
  readonly version: pulumi.Input<string>;
}

export const updateTimeout = duration({ atLeast: "1s" });

const sharedKeys = { rollout: rolloutSchema.optional(), timeout: updateTimeout.optional() };

type Schemas = Readonly<Record<string, z.ZodType>>;

interface CheckedArgs<Plain extends Schemas> {
  readonly own: z.output<z.ZodObject<Plain>>;
  readonly policy: FindingPolicy;
  readonly timing: Partial<Pick<RolloutSettings, "hold" | "windows" | "follows" | "skipFollowsFor">>;
  readonly timeoutMs?: number;
}

/** Reports all that can be found now in one error. The keys in `inputs` may be Outputs, and the others not. */
export function checkArgs<Plain extends Schemas>(
  subject: string,
  args: ManagedArgs,
  inputs: Schemas,
  plain: Plain,
): CheckedArgs<Plain> {
  const apart = Object.fromEntries(
    [...Object.keys(inputs), "provider"].map((key) => [key, z.unknown().optional()]),
  );
  const outputs = outputProblems(Object.fromEntries(Object.entries(args).filter(([key]) => !(key in apart))));
  if (outputs.length > 0) throw refuse(subject, outputs);
  const { data, error } = section({ ...apart, ...sharedKeys, ...plain }).safeParse(args);
  const problems = [
    ...Object.entries(inputs).flatMap(([key, schema]) => problemsNow(key, schema, Reflect.get(args, key))),
    ...problemsIn(error),
  ];
  if (problems.length > 0) throw refuse(subject, problems);
  const { rollout, timeout } = data as z.output<z.ZodObject<typeof sharedKeys>>;
  const policy = findingSettings(rollout?.ignore, rollout?.blockOn);
  const timing = { hold: rollout?.hold, windows: rollout?.windows, ...ringSettings(rollout) };
  return { own: data as CheckedArgs<Plain>["own"], policy, timing, timeoutMs: timeout };
}

export class ManagedResource extends StubResource {
  declare readonly __refusal: pulumi.Output<PreviewOnly | undefined>;
  /** This and `outcome` are only a control plane's. */
  declare readonly resulting: pulumi.Output<string>;
  declare readonly outcome: pulumi.Output<TurnOutcome>;

  constructor(
    kind: "ManagedControlPlane" | "ManagedAddons",
    name: string,
    inputs: pulumi.Inputs,
    opts: pulumi.CustomResourceOptions,
  ) {
    super(kind, name, { ...inputs, preview: pulumi.runtime.isDryRun(), __refusal: undefined }, opts);
    this.__refusal.apply((carried) => {
      const refusal = textOf(carried);
      if (refusal !== undefined) throw new UserError(refusal);
    });
  }
}

export interface Service {
  /** The keys that name its cluster. */
  readonly keys: Schemas;
  readonly version: z.ZodType<string>;
  cloud(): CloudInput;
}

/** Upgrades a managed cluster's control plane through its service. Deleting it does nothing to the cluster. */
export abstract class ManagedControlPlane extends pulumi.ComponentResource {
  /** What it runs once it is done, which a preview knows. Give it to each pool as `controlPlaneVersion`. */
  readonly version: pulumi.Output<string>;

  constructor(
    type: string,
    name: string,
    args: ControlPlaneArgs,
    service: Service,
    opts?: pulumi.ComponentResourceOptions,
  ) {
    const subject = `${type.split(":").at(-1)} ${name}`;
    const inputs = { ...service.keys, cluster: clusterSchema, version: service.version };
    const { policy, timing, timeoutMs = 2 * HOUR } = checkArgs(subject, args, inputs, {});
    super(type, name, {}, opts);
    const { cloud, version } = refusingSecrets(subject, { cloud: service.cloud(), version: args.version });
    const schema = section({ version: service.version });
    const resource = new ManagedResource(
      "ManagedControlPlane",
      name,
      {
        cluster: parseCluster(subject, args.cluster),
        cloud,
        version: pulumi.output({ version }).apply((given) => parseArgs(subject, schema, given).version),
        policy,
        ...timing,
        timeoutMs,
        resulting: undefined,
        outcome: undefined,
      },
      { parent: this },
    );
    this.version = resource.resulting;
    goesFirst(this.version, resource.outcome);
    this.registerOutputs({ version: this.version });
  }
}
