// Which of a project's stacks are the fleet, and in which ring each is.
import pLimit from "p-limit";
import { Rings } from "../../drivers/project/rings";
import type { StackFile } from "../../drivers/project/stack-files";
import { UserError } from "../../engine/domain/errors";
import type { ClusterRef } from "../../engine/domain/spec";
import { firstFew } from "../../engine/domain/words";
import type { StoredPool } from "../stored-pools";
import type { StackState } from "./state";

/** How each row of the fleet's JSON begins. Public: add fields, never change one. */
export interface Position {
  readonly stack: string;
  /** 1 for a stack that follows no other stack of the project. */
  readonly ring: number;
  /** The stacks that it follows directly. */
  readonly follows: readonly string[];
}

export interface Member extends Position {
  /** As the backend lists it. */
  readonly name: string;
  /** All the fleet's stacks that go before it. */
  readonly after: readonly string[];
  readonly file?: StackFile;
  /** From its state, where its file does not name its cluster. */
  readonly stored?: readonly StoredPool[];
  /** Why nothing can be done with it, and the fix. */
  readonly problem?: string;
}

export interface LeftOut {
  readonly stack: string;
  readonly reason: string;
}

export interface Fleet {
  /** Ring by ring. */
  readonly members: readonly Member[];
  readonly leftOut: readonly LeftOut[];
}

export interface Project {
  readonly files: readonly StackFile[];
  stackNames(): Promise<readonly string[]>;
  readState(name: string): Promise<Pick<StackState, "pools" | "follows">>;
}

export interface Selection {
  readonly stack?: readonly string[];
  readonly parallel: number;
  /** Ask Pulumi only about stacks whose files do not name their cluster. */
  readonly trustFiles?: boolean;
}

interface Candidate extends Omit<Member, "ring" | "follows" | "after"> {
  readonly cluster?: ClusterRef;
  readonly follows: readonly ClusterRef[];
}

const shortName = (name: string): string => name.slice(name.lastIndexOf("/") + 1);

/** A stack is never created: after a login to the wrong backend, that would make every pool a second time. */
function listedAs(wanted: string, names: readonly string[]): string {
  const stack = shortName(wanted);
  const alike = names.filter((name) => shortName(name) === stack);
  const [only, ...others] = alike;
  if (names.includes(wanted) || (only && wanted !== stack)) return wanted;
  if (only && others.length === 0) return only;
  throw new UserError(
    only
      ? `it may be any of ${alike.join(", ")}; choose one with --stack`
      : `the backend has no stack ${stack}; check \`pulumi whoami -v\`, or create it with \`pulumi stack init ${stack}\``,
  );
}

async function candidateOf(wanted: string, project: Project, trustFiles = false): Promise<Candidate> {
  const stack = shortName(wanted);
  const file = project.files.find((it) => it.stack === stack);
  const known = { stack, name: wanted, file, cluster: file?.cluster, follows: file?.follows ?? [] };
  const suffices = file?.cluster && file.pools.length > 0;
  if (suffices && trustFiles) return known;
  try {
    const name = listedAs(wanted, await project.stackNames());
    if (suffices) return { ...known, name };
    const { pools, follows } = await project.readState(name);
    return {
      ...known,
      name,
      stored: pools,
      cluster: known.cluster ?? pools[0]?.ref,
      follows: file?.pools.length ? known.follows : follows,
      problem: file?.error,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...known, problem: file?.error ?? error.message };
  }
}

/** A program of the user's own has none of our keys, and shows itself by its state. */
function isForeign({ file, stored, problem }: Candidate): boolean {
  return Object.keys(file?.config ?? {}).length === 0 && !stored?.length && !problem;
}

function inRings(chosen: readonly Candidate[], others: readonly Candidate[]): Member[] {
  const rings = new Rings([...chosen, ...others]);
  const cycle = chosen.flatMap((it) => [it, ...rings.before(it)]).find((it) => rings.cycleThrough(it));
  if (cycle) {
    throw new UserError(
      `${rings.cycleThrough(cycle)}, so none of them could go first; remove one of those entries from noderoll:follows`,
    );
  }
  const numbers = new Map<Candidate, number>();
  const ringOf = (it: Candidate): number => {
    const ring = numbers.get(it) ?? 1 + Math.max(0, ...rings.followedBy(it).map(ringOf));
    numbers.set(it, ring);
    return ring;
  };
  return chosen
    .map((it) => ({
      ...it,
      ring: ringOf(it),
      follows: rings.followedBy(it).map(({ stack }) => stack),
      after: rings.before(it).flatMap((earlier) => (chosen.includes(earlier) ? earlier.stack : [])),
    }))
    .sort((a, b) => a.ring - b.ring || a.stack.localeCompare(b.stack, "en", { numeric: true }));
}

async function refuseUnknown(named: readonly string[], project: Project): Promise<void> {
  const filed = project.files.map(({ stack }) => stack);
  for (const name of named) {
    const stack = shortName(name);
    const twin = named.find((other) => other !== name && shortName(other) === stack);
    if (twin) throw new UserError(`--stack ${name} and --stack ${twin} share one file; name one of them`);
    if (filed.includes(stack) || (await project.stackNames()).map(shortName).includes(stack)) continue;
    throw new UserError(`the project has no stack ${name}; it has ${firstFew(filed, 20) || "none"}`);
  }
}

export async function findFleet(project: Project, selection: Selection): Promise<Fleet> {
  const { files } = project;
  const named = selection.stack && [...new Set(selection.stack)];
  // A backend that cannot be reached is one error, and not one for each stack.
  const listed = selection.trustFiles ? [] : await project.stackNames();
  await refuseUnknown(named ?? [], project);
  const found = await pLimit(selection.parallel).map(named ?? files.map(({ stack }) => stack), (name) =>
    candidateOf(name, project, selection.trustFiles),
  );
  const chosen = found.filter((it) => named || !isForeign(it));
  const others = files.filter(({ stack }) => !found.some((it) => it.stack === stack));
  const unfiled = named ? [] : listed.filter((name) => !files.some(({ stack }) => stack === shortName(name)));
  if (chosen.length === 0) {
    throw new UserError(
      `${process.cwd()} has no stack file with noderoll's pools; run this in the folder of the project's Pulumi.yaml`,
    );
  }
  return {
    members: inRings(
      chosen,
      others.map((file) => ({ ...file, name: file.stack })),
    ),
    leftOut: [
      ...found
        .filter((it) => !chosen.includes(it))
        .map(({ stack }) => ({ stack, reason: "it has no noderoll pool" })),
      ...unfiled.map((stack) => ({ stack, reason: "it has no stack file here" })),
    ],
  };
}

export function positionOf({ stack, ring, follows }: Position): Position {
  return { stack, ring, follows };
}
