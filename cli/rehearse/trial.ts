// From an empty folder to a rollout that has been compared with its plan.
import { SECOND } from "../../engine/domain/settings";
import { compareVersions, minorText, parseVersion } from "../../engine/domain/versions";
import { counted } from "../../engine/domain/words";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { up } from "../../sandbox";
import { type ReplicaProgress, buildReplica } from "../../sandbox/replica";
import { nearestKubernetes } from "../../sandbox/toolchain";
import type { Inquiry } from "../check/question";
import { compare } from "./comparison";
import type { Omission } from "./comparison";
import { runRollouts } from "./rollouts";
import { describeTime, rehearsedSettings, TIME_SCALE } from "./settings";
import type { Trial } from "./summary";

export interface TrialOptions {
  readonly dir: string;
  /** The sandbox's release. Absent: the nearest to the source's. */
  readonly kubernetes?: string;
  readonly signal: AbortSignal;
  log(line: string): void;
}

const PROGRESS_EVERY = 3 * SECOND;

const NEVER_REPRODUCED: Omission = {
  what: "node autoscalers, what the containers do, their traffic, the new nodes' image, and the cloud",
  objects: [],
};

function minorOf(version: string): string | undefined {
  const parsed = parseVersion(version);
  return parsed && minorText(parsed);
}

/** A line when a step ends, and now and then in between. */
function buildProgress(log: TrialOptions["log"]): (progress: ReplicaProgress) => void {
  let last = { line: "", at: Date.now() };
  return ({ step, done, total }) => {
    const line = `  ${step}: ${done} of ${total}`;
    const isDue = done === total || Date.now() - last.at >= PROGRESS_EVERY;
    if (total === 0 || line === last.line || !isDue) return;
    last = { line, at: Date.now() };
    log(line);
  };
}

/** The sandbox renames a pool whose name is no DNS label. The result puts the source's names back in a text. */
export function sourceNames(
  specs: readonly { name: string }[],
  plans: readonly { pool: string }[],
): (text: string) => string {
  return (text) =>
    specs.reduce((said, { name }, index) => said.replaceAll(name, () => plans[index]?.pool ?? name), text);
}

export async function runTrial(
  { capture, question }: Inquiry,
  plans: readonly PoolPlan[],
  { dir, kubernetes, signal, log }: TrialOptions,
): Promise<Trial> {
  const { serverVersions, tables } = capture;
  const [source = "unknown"] = serverVersions.toSorted(compareVersions);
  const release = kubernetes ?? nearestKubernetes(source);
  log(`starting a sandbox on Kubernetes ${release}; programs that it lacks are installed first`);
  await up(dir, { kubernetes: release, pulumi: false, temporary: true, signal });

  log(`building ${counted(tables.nodes.length, "node")} and ${counted(tables.pods.length, "pod")} in it`);
  const replica = await buildReplica(dir, capture, question, {
    timeScale: TIME_SCALE,
    settings: rehearsedSettings(question.settings),
    signal,
    onProgress: buildProgress(log),
  });
  const named = sourceNames(replica.specs, plans);
  const observed = await runRollouts(dir, replica.specs, {
    serverVersions,
    signal,
    log: (line) => log(named(line)),
  });

  const own: Omission[] = [
    {
      what: `the control plane's release (the sandbox ran ${release}, and skew was judged by this one)`,
      objects: minorOf(source) === minorOf(release) ? [] : [source],
    },
    {
      what: "a limit on the whole run's time",
      objects: question.settings.maxDurationMs ? ["maxDuration"] : [],
    },
    { what: "what did not come to the source's state before the rollout began", objects: replica.unsettled },
  ];
  return {
    runs: observed.runs.map((run) => ({
      ...run,
      pool: named(run.pool),
      message: run.message && named(run.message),
    })),
    ...compare(plans, observed),
    notReproduced: [
      ...own.filter(({ objects }) => objects.length > 0),
      ...replica.notReproduced,
      NEVER_REPRODUCED,
    ],
    time: describeTime(question.settings),
  };
}
