import * as pulumi from "@pulumi/pulumi";
import { NodePool, type RolloutArgs, type Summary } from "../components";
import { currentProgram } from "../components/program";
import { configSecret, isConfigSecret } from "../components/secrets";
import type { ClusterRef } from "../engine/domain/spec";
import { readConfig } from "./config";
import { cycleInProject } from "./follows";
import { addKubernetesParts, awaitedPools } from "./kubernetes";
import { wrappedAt } from "./secrets";
import { readStackFile } from "./stack-file";

export interface StackOutputs {
  readonly cluster: ClusterRef;
  readonly pools: Readonly<Record<string, pulumi.Output<Summary>>>;
}

export function buildStack(config: Readonly<Record<string, string>>): StackOutputs {
  const stack = readConfig(config, {
    project: pulumi.getProject(),
    file: readStackFile(pulumi.getStack()),
    isSecret: isConfigSecret,
    cycle: (cluster, follows) => cycleInProject({ stack: pulumi.getStack(), cluster, follows }),
  });
  const { cloud, keys: stackKeys, pools, written } = stack;
  const cluster = stack.cluster ?? cloud?.defaultCluster?.() ?? {};
  const machinesOf = cloud?.machines(wrappedAt(stackKeys, stack.secrets, configSecret));
  const context = { cluster, rollout: written.rollout as RolloutArgs | undefined };
  const controlPlaneVersion = cloud?.beforePools?.(stackKeys, context);
  const made = new Map<string, NodePool>();
  for (const { keys, args, after, secrets } of pools) {
    const machines = args.nodeSelector ? undefined : machinesOf?.(wrappedAt(keys, secrets, configSecret));
    const earlier = after.flatMap((name) => made.get(name) ?? []);
    made.set(
      keys.name,
      new NodePool(keys.name, { ...args, cluster, machines, after: earlier, controlPlaneVersion }),
    );
  }
  currentProgram().isComplete = true;
  cloud?.afterPools?.(stackKeys, { ...context, controlPlaneVersion }, awaitedPools(stack, made));
  addKubernetesParts(stack, cluster, made);
  return { cluster, pools: Object.fromEntries([...made].map(([name, { summary }]) => [name, summary])) };
}
