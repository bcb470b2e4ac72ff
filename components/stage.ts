// What `NodePool` and `NodeRollout` share: a gate, a rollout, and a place in the order of pools.
import "./user-errors";
import * as pulumi from "@pulumi/pulumi";
import type { Asked } from "../engine/controller/queue";
import { UserError } from "../engine/domain/errors";
import { MANAGED_CONTROL_PLANE, type Summary, type TurnOutcome } from "../engine/domain/progress";
import type { ClusterRef } from "../engine/domain/spec";
import { type PreviewOnly, textOf } from "../providers/preview-only";
import { StubResource } from "../providers/resource";
import type { Decision, EarlierPool, Steering, TemplateFix } from "../providers/state";
import { UNKNOWN } from "../providers/unknowns";
import type { RolloutArgs } from "./config/rollout";
import { currentProgram, currentStack } from "./program";
import { refusingSecrets } from "./secrets";
import type { GroupInputs, SpecInputs } from "./spec-inputs";
import { upgradesInPlace } from "../engine/strategies";

/** Names where credentials are, and never holds one. */
export interface ClusterArgs {
  /** A path. @default `KUBECONFIG`, then `~/.kube/config` */
  readonly kubeconfig?: pulumi.Input<string>;
  /** @default the kubeconfig's current context */
  readonly context?: pulumi.Input<string>;
  /** Use the service account of the pod that Pulumi runs in. */
  readonly inCluster?: boolean;
}

export interface VersionArgs {
  readonly kubelet: pulumi.Input<string>;
  /** @default as `kubelet` */
  readonly kubeProxy?: pulumi.Input<string>;
  /** As Nodes report it: `containerd://2.1.4`. */
  readonly runtime?: pulumi.Input<string>;
  readonly image?: pulumi.Input<string>;
}

/** A `NodePool` or a `NodeRollout`. */
export interface Pool extends pulumi.Resource {
  /** How its last rollout ended. */
  readonly summary: pulumi.Output<Summary>;
}

export interface StageArgs {
  readonly cluster: pulumi.Input<ClusterArgs>;
  readonly rollout?: RolloutArgs;
  /** The pools that roll before this one. @default none: it rolls beside the others */
  readonly after?: Pool | readonly Pool[];
  /**
   * The version of a managed control plane that this stack upgrades, such as an EKS cluster's `version`.
   * The pool waits for it, and a preview checks skew against it.
   */
  readonly controlPlaneVersion?: pulumi.Input<string>;
}

class Gate extends StubResource {
  declare readonly decision: pulumi.Output<Decision>;
  declare readonly __report: pulumi.Output<PreviewOnly | undefined>;
}

class Rollout extends StubResource {
  declare readonly summary: pulumi.Output<Summary>;
}

const stages = new WeakMap<pulumi.Resource, Stage>();

const stagesByProgram = new WeakMap<object, Stage[]>();

function stagesOf(program: object): Stage[] {
  const known = stagesByProgram.get(program) ?? [];
  stagesByProgram.set(program, known);
  return known;
}

export function isPool(value: unknown): boolean {
  return stages.has(value as pulumi.Resource);
}

/** By the `version` of a managed control plane: how its turn ends. */
const controlPlanes = new WeakMap<object, pulumi.Output<TurnOutcome>>();

/** A pool that is given this `version` waits behind the control plane, as behind an earlier pool. */
export function goesFirst(version: pulumi.Output<string>, outcome: pulumi.Output<TurnOutcome>): void {
  controlPlanes.set(version, outcome);
}

/** How the turn of the managed control plane with this `version` ends: one entry, or none. */
function turnOf(version: pulumi.Input<string> | undefined): pulumi.Output<TurnOutcome>[] {
  const outcome = controlPlanes.get(version as object);
  return outcome ? [outcome] : [];
}

/** For a resource that goes after these pools and a managed control plane, and which therefore waits for them. */
export function outcomesOf(
  pools: readonly Pool[],
  controlPlaneVersion?: pulumi.Input<string>,
): pulumi.Inputs[] {
  const first = new Set([
    ...turnOf(controlPlaneVersion),
    ...pools.flatMap((pool) => stages.get(pool)?.controlPlane ?? []),
  ]);
  return [
    ...[...first].map((outcome) => ({ pool: MANAGED_CONTROL_PLANE, outcome })),
    ...pools.map(({ summary }) => ({ pool: summary.pool, outcome: summary.outcome })),
  ];
}

/** By how they are written, since an Output might depend on an earlier pool, which could then never start. */
function isSameCluster(a: StageArgs["cluster"], b: StageArgs["cluster"]): boolean {
  if ([a, b].some((it) => pulumi.Output.isInstance(it) || it instanceof Promise)) return a === b;
  const keys = ["kubeconfig", "context", "inCluster"] as const;
  return keys.every(
    (key) => ((a as ClusterArgs)[key] || undefined) === ((b as ClusterArgs)[key] || undefined),
  );
}

/** A preview is another run than its update, and an update plan would hold the update to the preview's value. */
function ofThisRun<Value>(value: Value): Value | string {
  return pulumi.runtime.isDryRun() ? UNKNOWN : value;
}

export class Stage {
  readonly gate: Gate;
  readonly owner: pulumi.Output<string>;
  readonly controlPlane: readonly pulumi.Output<TurnOutcome>[];
  private readonly earlier: readonly Stage[];
  private readonly later = new Map<string, string>();
  private readonly program = currentProgram();
  private readonly siblings = stagesOf(this.program);
  private rollout?: Rollout;

  constructor(
    private readonly parent: pulumi.Resource,
    private readonly cluster: pulumi.Output<ClusterRef>,
    private readonly spec: SpecInputs,
    private readonly args: StageArgs & {
      beforeTemplate?: true;
      templateFixes?: pulumi.Output<readonly TemplateFix[]>;
      groupSettings?: readonly string[];
    },
  ) {
    const { after = [], beforeTemplate, templateFixes } = args;
    const { controlPlaneVersion } = refusingSecrets(`pool ${spec.name}`, {
      controlPlaneVersion: args.controlPlaneVersion,
    });
    const direct = [after].flat().flatMap((pool) => stages.get(pool) ?? []);
    this.earlier = [...new Set(direct.flatMap((stage) => [...stage.earlier, stage]))];
    this.controlPlane = turnOf(args.controlPlaneVersion);
    const outline = this.program.outline();
    const inputs = {
      cluster,
      spec,
      __stack: currentStack(),
      preview: pulumi.runtime.isDryRun(),
      position: this.program.nextPosition(),
      earlier: [
        ...this.controlPlane.map((outcome) => ({
          name: MANAGED_CONTROL_PLANE,
          cluster,
          controlPlane: false,
          heldInConfig: true,
          outcome,
        })),
        ...this.earlier.map((stage) => stage.asEarlierPool()),
      ],
      controlPlaneVersion,
      beforeTemplate,
      templateFixes,
      groupSettings: args.groupSettings,
      program: outline,
      steering: outline.then(() => this.steering()),
      siblings: outline.then(() => (pulumi.runtime.isDryRun() ? undefined : this.askedOfOthers())),
      decision: undefined,
      __report: undefined,
    };
    this.gate = new Gate("Gate", spec.name, inputs, { parent });
    this.owner = this.decided("owner");
    pulumi.all([this.decided("blocked"), this.gate.__report]).apply(([blocked, carried]) => {
      const report = textOf(carried);
      const [headline, ...rest] = report?.split("\n") ?? [];
      if (report !== undefined && !blocked) void pulumi.log.info(report);
      // Not a ResourceError: Pulumi prints its stack in colour, and Node.js 22.22 loops for ever on Pulumi's own frames.
      if (blocked) throw new UserError([headline, blocked, ...rest].join("\n"));
    });
  }

  /**
   * One key at a time, since a preview may leave another unknown. Undefined where `--target` leaves out a gate
   * that does not exist yet.
   */
  decided<Key extends keyof Decision>(key: Key): pulumi.Output<Decision[Key]> {
    return this.gate.decision[key] as unknown as pulumi.Output<Decision[Key]>;
  }

  /** What the zone's group launches: the declared template, or the live one through a standstill. */
  templateFor(zone: string, template: pulumi.Output<string>): pulumi.Output<string> {
    // It depends on the template either way, since an update plan refuses dependencies that the preview lacked.
    const { keep } = pulumi.output({ keep: this.decided("keep"), template });
    return keep.apply((live) => live?.[zone] ?? template) as pulumi.Output<string>;
  }

  /** In state before the group has an instance. It holds no revision, so an upgrade leaves it alone. */
  guard(name: string, zone: string | undefined, groupId: pulumi.Output<string>): pulumi.Resource {
    const { name: pool, role, cloud, size, settings } = this.spec;
    const spec = {
      name: pool,
      owner: this.owner,
      role,
      cloud,
      size,
      settings,
      groups: [{ zone, id: groupId }],
    };
    const inputs = { cluster: this.cluster, spec, groupId, __stack: currentStack() };
    return new StubResource("Guard", name, inputs, { parent: this.parent });
  }

  roll(groups: readonly GroupInputs[], guards: pulumi.Resource[] = []): pulumi.Output<Summary> {
    this.program.addPool(this.spec);
    this.announce();
    // By the time the gate has decided, the program has declared the later pools.
    const { laterPools, otherPools } = this.owner.apply(() => this.steering());
    const inputs = {
      cluster: this.cluster,
      spec: { ...this.spec, owner: this.owner, groups, laterPools, otherPools },
      standstill: this.decided("standstill"),
      __stack: currentStack(),
      __change: this.owner.apply(() => ofThisRun(this.program.changeId())),
      __startedAt:
        this.spec.settings.maxDurationMs === undefined
          ? undefined
          : ofThisRun(Math.round(performance.timeOrigin)),
      summary: undefined,
    };
    this.rollout = new Rollout("Rollout", this.spec.name, inputs, { parent: this.parent, dependsOn: guards });
    stages.set(this.parent, this);
    this.siblings.push(this);
    return this.rollout.summary;
  }

  /** The pools that this one steers its pods away from. One that is held is left alone. */
  private steering(): Required<Steering> {
    const others = this.siblings.filter(
      ({ spec, args }) =>
        spec.name !== this.spec.name &&
        spec.role === "worker" &&
        !spec.settings.hold &&
        isSameCluster(args.cluster, this.args.cluster),
    );
    return {
      laterPools: [...this.later].map(([name, revision]) => ({ name, revision })),
      otherPools: this.spec.role === "worker" ? others.map(({ spec }) => spec.name) : [],
    };
  }

  /** Outputs are not awaited: one might depend on an earlier pool, which could then never start. */
  private askedOfOthers(): Asked[] {
    return this.siblings
      .filter(
        ({ spec, args }) => spec.name !== this.spec.name && isSameCluster(args.cluster, this.args.cluster),
      )
      .flatMap(({ spec: { name, revision, tuple, settings } }) =>
        tuple && !pulumi.Output.isInstance(tuple)
          ? {
              name,
              tuple,
              revision: typeof revision === "string" ? revision : undefined,
              hold: settings.hold,
            }
          : [],
      );
  }

  /** Tells the cluster's pools that go first, up to a pause, so that they steer pods away from this one's outdated nodes. */
  private announce(): void {
    const { name, revision, settings } = this.spec;
    // An Output might depend on an earlier pool, which could then never start.
    if (typeof revision !== "string" || settings.hold || settings.only) return;
    const beforePause = this.earlier
      .filter(({ spec }) => spec.settings.pauseAfter)
      .flatMap((stage) => [stage, ...stage.earlier]);
    for (const stage of this.earlier) {
      if (!beforePause.includes(stage) && isSameCluster(stage.args.cluster, this.args.cluster))
        stage.later.set(name, revision);
    }
  }

  /** Its `outcome` is what makes a later gate wait for this rollout. */
  private asEarlierPool(): Record<keyof EarlierPool, unknown> {
    const { name, role, tuple, settings } = this.spec;
    return {
      name,
      cluster: this.cluster,
      tuple,
      controlPlane: role === "control-plane" && !upgradesInPlace(settings),
      heldInConfig: settings.hold,
      standstill: this.decided("standstill"),
      outcome: this.rollout?.summary.outcome,
    };
  }
}
