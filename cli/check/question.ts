// The flags that `check` and `rehearse` share, as what they ask of a capture.
import type { Capture } from "../../engine/capture/capture";
import type { Question } from "../../engine/capture/plan";
import { findPools } from "../../engine/capture/pools";
import type { FoundPool } from "../../engine/capture/pools";
import { type Problem, quote, refuse, suggestion } from "../../engine/config/problems";
import { UserError } from "../../engine/domain/errors";
import type { RolloutSettings } from "../../engine/domain/settings";
import { compareVersions, isEmulated, minorText, parseVersion } from "../../engine/domain/versions";
import { firstFew } from "../../engine/domain/words";
import { upgradesInPlace } from "../../engine/strategies";
import { choicesOf } from "./settings";
import type { Choices, SettingOptions } from "./settings";
import { loadCapture } from "./source";
import type { SourceOptions } from "./source";

export interface QuestionOptions extends SourceOptions, SettingOptions {
  readonly kubelet?: string;
  readonly groupBy?: string;
  readonly pool?: readonly string[];
}

export interface Inquiry extends Pick<Choices, "written"> {
  readonly capture: Capture;
  readonly question: Question;
}

const MOST_POOLS = 200;

const MINOR = /^v?(1\.(?:0|[1-9]\d{0,2}))(?:\.[x*])?$/i;

function kubeletProblems({ kubelet, helm }: QuestionOptions, settings: RolloutSettings): Problem[] {
  if (kubelet === undefined) {
    return [
      ...(helm ? [{ path: ["--helm"], message: "needs --kubelet, the release that removes the APIs" }] : []),
      ...(upgradesInPlace(settings)
        ? [{ path: ["--set"], message: "an upgrade in place needs --kubelet, the version to install" }]
        : []),
    ];
  }
  if (MINOR.test(kubelet.trim()) || parseVersion(kubelet)?.major === 1) return [];
  return [
    { path: ["--kubelet"], message: `must be a version such as 1.34 or 1.34.3, not ${quote(kubelet)}` },
  ];
}

/** A minor version alone means the newest patch of it that the cluster runs, so that it is no downgrade. */
function fullVersion(typed: string, { serverVersions, tables }: Capture): string {
  const minor = MINOR.exec(typed.trim())?.[1];
  if (minor === undefined) return typed.trim().replace(/^v/i, "");
  const running = new Set([...serverVersions, ...tables.nodes.map((it) => it.kubeletVersion)]);
  const patches = [...running]
    .filter((it) => !isEmulated(it))
    .sort(compareVersions)
    .flatMap((it) => parseVersion(it) ?? [])
    .filter((it) => minorText(it) === minor);
  return `${minor}.${patches.at(-1)?.patch ?? 0}`;
}

/** The control plane is left out unless it is named, or is all that there is. */
function chosenAmong(found: readonly FoundPool[], named: readonly string[] | undefined): FoundPool[] {
  if (found.length === 0)
    throw new UserError("the cluster has no nodes, or only virtual ones, and so no machine to replace");
  const workers = found.filter(({ role }) => role === "worker");
  if (!named) return workers.length > 0 ? workers : [...found];
  const names = found.map(({ name }) => name);
  const wanted = named.flatMap((it) => it.split(",")).map((it) => it.trim());
  return [...new Set(wanted)].map((name) => {
    const pool = found.find((it) => it.name === name);
    if (pool) return pool;
    const hint = suggestion(name, names) || `; it has ${firstFew(names, 20)}`;
    throw new UserError(`--pool: the cluster has no pool ${quote(name)}${hint}`);
  });
}

export async function readInquiry(options: QuestionOptions, load = loadCapture): Promise<Inquiry> {
  const { settings, written, problems } = choicesOf(options);
  const mistakes = [...kubeletProblems(options, settings), ...problems];
  if (mistakes.length > 0) throw refuse("the command", mistakes);

  const capture = await load(options, options.kubelet !== undefined);
  const found = findPools(capture.tables.nodes, options.groupBy?.trim());
  const pools = chosenAmong(found, options.pool);
  if (pools.length > MOST_POOLS) {
    throw new UserError(
      `the nodes form ${pools.length} pools, and the limit is ${MOST_POOLS}; name some with --pool, or give --group-by a label with fewer values`,
    );
  }
  const otherPools = found.filter((it) => !pools.includes(it));
  const kubelet = options.kubelet && fullVersion(options.kubelet, capture);
  return { capture, question: { pools, otherPools, settings, kubelet }, written };
}
