import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import type { Summary } from "../engine/domain/progress";
import { validKeys } from "../engine/config/forms";
import { poolKeys } from "./config/pool";
import { rolloutProblems } from "./config/rollout";
import type { ExistingGroups } from "./machines";
import { type SpecInputs, specInputsOf } from "./spec-inputs";
import { type Pool, Stage, type StageArgs, type VersionArgs } from "./stage";
import { checkArgs } from "./stage-args";

export interface NodeRolloutArgs extends StageArgs {
  /** From a cloud's module, such as `noderoll/aws`. */
  readonly groups: ExistingGroups;
  /** What the groups' template installs. @default none: skew is not checked, nor what new nodes run */
  readonly version?: pulumi.Input<VersionArgs>;
  /** @default "worker" */
  readonly role?: "worker" | "control-plane";
}

const keys = {
  role: poolKeys.role,
  rollout: poolKeys.rollout,
  groups: z.custom<ExistingGroups>(
    (value) => Boolean((value as Partial<ExistingGroups> | undefined)?.groups?.length),
    "must name at least one group, through a cloud's module such as noderoll/aws",
  ),
};

function adopt(
  kind: string,
  name: string,
  args: NodeRolloutArgs,
): [ConstructorParameters<typeof Stage>[1], SpecInputs] {
  const { rollout = {} } = validKeys(keys, args);
  const problems = rolloutProblems(rollout);
  if (rollout.follows?.length) {
    const message = "needs a NodePool: noderoll cannot hold back a template that you make";
    problems.push({ path: ["rollout", "follows"], message });
  }
  const { own, cluster, tuple } = checkArgs(kind, name, args, keys, problems);
  return [
    cluster,
    specInputsOf({ role: own.role, rollout: own.rollout, name, tuple, existing: args.groups }),
  ];
}

/** Safe rollouts for groups that were made elsewhere. Removing it leaves them and their nodes as they are. */
export class NodeRollout extends pulumi.ComponentResource implements Pool {
  readonly summary: pulumi.Output<Summary>;

  /** `name` is also the pool's name in the cluster. */
  constructor(name: string, args: NodeRolloutArgs, opts?: pulumi.ComponentResourceOptions) {
    const [cluster, spec] = adopt("NodeRollout", name, args);
    super("noderoll:index:NodeRollout", name, {}, opts);
    this.summary = new Stage(this, cluster, spec, args).roll(spec.groups);
    this.registerOutputs({});
  }
}

/**
 * Preflight for a template of your own to depend on, so that a blocked upgrade stops before an autoscaler
 * can launch from it. Give it the name and arguments of the `NodeRollout`, with the groups' plain names.
 */
export class RolloutGate extends pulumi.ComponentResource {
  constructor(name: string, args: NodeRolloutArgs, opts?: pulumi.ComponentResourceOptions) {
    const [cluster, spec] = adopt("RolloutGate", name, args);
    super("noderoll:index:RolloutGate", name, {}, opts);
    new Stage(this, cluster, spec, { ...args, beforeTemplate: true });
    this.registerOutputs({});
  }
}
