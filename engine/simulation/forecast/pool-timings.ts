// The pools of a cluster share one world, and each has measured times of its own.
import type { Instance } from "../../domain/cloud";
import type { Journal } from "../../domain/records/journal";
import { inSeconds } from "../../report/pool-plan";
import type { Guess } from "../../report/pool-plan";
import type { ModelCloud, Timings } from "..";
import type { Stage } from "./stage";
import { observedTimings } from "./timings";
import type { ObservedTimings } from "./timings";

/** What a pool has not measured itself, another pool of its cluster may have. That beats a guess. */
function measuredFor(stage: Stage, stages: readonly Stage[]): Journal["timings"] {
  const all = [stage, ...stages].flatMap(({ diff }) => diff.journal?.timings ?? []);
  const first = (key: "terminateMs" | "podStopMs" | "upgradeMs"): number | undefined =>
    all.find((it) => it[key] !== undefined)?.[key];
  return {
    terminateMs:
      stage.diff.journal?.timings?.terminateMs ?? stage.env.cloud.shutdownMs ?? first("terminateMs"),
    podStopMs: first("podStopMs"),
    upgradeMs: first("upgradeMs"),
    slowStopsMs: Object.fromEntries(all.toReversed().flatMap((it) => Object.entries(it.slowStopsMs ?? {}))),
  };
}

export class PoolTimings {
  private readonly byNode = new Map<string, Timings>();
  private readonly byStage = new Map<Stage, ObservedTimings>();
  private readonly clouds: [ModelCloud, Timings][] = [];
  /** For what belongs to no pool. */
  private readonly usual: Timings;

  constructor(stages: readonly Stage[]) {
    const grainMs = stages.some(({ diff, rolls }) => rolls && diff.machines.length > 100) ? 1000 : 50;
    const hasPast = ({ diff }: Stage): boolean =>
      diff.machines.length > 0 || diff.journal?.timings !== undefined;
    // It stands in for a pool that has never had a machine.
    const sample = stages.find(hasPast) ?? (stages[0] as Stage);
    const timingsOf = (stage: Stage): ObservedTimings =>
      observedTimings((hasPast(stage) ? stage : sample).diff, {
        grainMs,
        measured: measuredFor(stage, stages),
      });
    for (const stage of stages) {
      const timings = timingsOf(stage);
      this.byStage.set(stage, timings);
      for (const { node } of stage.diff.machines) if (node) this.byNode.set(node.name, timings);
    }
    this.usual = timingsOf(sample);
  }

  addCloud(stage: Stage, cloud: ModelCloud): void {
    this.clouds.push([cloud, this.byStage.get(stage) ?? this.usual]);
  }

  /** Those that its dry run has rested on. */
  guessesOf(stage: Stage): Guess[] {
    const guesses = [...(this.byStage.get(stage)?.guesses ?? [])];
    return guesses.map(([step, ms]) => ({ step, ...(ms !== undefined && { seconds: inSeconds(ms) }) }));
  }

  ofWorld(): Timings {
    const ofInstance = ({ id }: Instance): Timings =>
      this.clouds.find(([cloud]) => cloud.isRunning(id))?.[1] ?? this.usual;
    const ofNode = (name = ""): Timings => this.byNode.get(name) ?? this.usual;
    return {
      ...this.usual,
      boot: (instance) => ofInstance(instance).boot(instance),
      terminate: (instance) => ofInstance(instance).terminate(instance),
      podStop: (pod) => ofNode(pod.node).podStop(pod),
      podRun: (pod) => ofNode(pod.node).podRun(pod),
      upgrade: (node, kubelet) => ofNode(node.name).upgrade(node, kubelet),
    };
  }
}
