// Surveys the stacks, settles on their images, and edits their files.
import { realpathSync } from "node:fs";
import { relative } from "node:path";
import pLimit from "p-limit";
import { Rings } from "../../drivers/project/rings";
import type { StackFile } from "../../drivers/project/stack-files";
import { UserError } from "../../engine/domain/errors";
import { firstFew } from "../../engine/domain/words";
import { agree, type Outcome, type Party } from "./agreement";
import type { Rules } from "./choices";
import { ringWarnings } from "./followers";
import { HoldReader, type OpenCluster } from "./holds";
import { Project, type Member, type Members } from "./project";
import type { PoolReport, Report, StackReport } from "./report";
import { rewrite, Uneditable, type Rewritten } from "./rewrite";
import { controlPlaneWarning, survey, type PoolSurvey, type Survey } from "./survey";
import { writeTexts } from "./write";

const STACKS_AT_ONCE = 8;

export interface Order extends Rules {
  readonly folder: string;
  /** Absent: all that have pools. */
  readonly stacks?: readonly string[];
  readonly dryRun: boolean;
  readonly openCluster: OpenCluster;
}

function selected(project: Project, names: Order["stacks"]): StackFile[] {
  const known = project.stacks.map(({ stack }) => stack);
  const has = known.length > 0 ? `the project has ${firstFew(known, 10)}` : "the project has none";
  // Pulumi also takes ORGANIZATION/PROJECT/STACK.
  const wanted = names?.map((name) => name.replace(/.*\//, ""));
  const unknown = wanted?.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new UserError(`there is no file of a stack "${unknown}": ${has}`);
  const isOurs = (it: StackFile): boolean =>
    Object.keys(it.config).length > 0 || project.problemIn(project.pathOf(it)) !== undefined;
  const found = project.stacks.filter((it) => wanted?.includes(it.stack) ?? isOurs(it));
  if (found.length === 0) throw new UserError("no stack file of this project has noderoll's keys");
  return found;
}

/** A version keeps the `v` that it was written with. */
function asWritten(changes: Members, from: Members): Members {
  const spelt = ([member, value]: [string, string]): [string, string] => {
    const v =
      member === "image" ? "" : (/(?<=^|:\/\/)v(?=\d)/i.exec(from[member as Member] ?? "")?.[0] ?? "");
    return [member, value.replace(/(?<=^|:\/\/)(?=\d)/, v)];
  };
  return Object.fromEntries(Object.entries(changes).map(spelt));
}

function poolReport(
  { name, version, party }: PoolSurvey,
  outcomes: Map<Party, Outcome>,
  minor = "",
): PoolReport {
  const same = { pool: name, from: version, to: version };
  if (typeof party === "string") return { ...same, outcome: "skipped", notes: [party], warnings: [] };
  const { choice, notes, warnings } = outcomes.get(party) as Outcome;
  const all = [...notes, ...(party.line.notes ?? [])];
  if (!choice) {
    const stays = party.crosses
      ? [`it stays on its minor version, with no image of ${minor} that it may take`]
      : [];
    return { ...same, outcome: "unchanged", notes: all, warnings: [...stays, ...warnings] };
  }
  const { name: image, createdAt } = choice.offer;
  const first = party.crosses && controlPlaneWarning(party.line, minor);
  return {
    ...same,
    outcome: "bumped",
    to: { ...version, ...asWritten(choice.changes, version) },
    image: { name: image, ...(createdAt !== undefined && { createdAt: new Date(createdAt).toISOString() }) },
    notes: all,
    warnings: [...(first ? [first] : []), ...warnings],
  };
}

/** A stack that cannot be edited moves to `errors`, and the others are tried again without it. */
function edit(
  project: Project,
  pools: Map<StackFile, PoolReport[]>,
  errors: Map<StackFile, string>,
  dryRun: boolean,
): Rewritten {
  for (;;) {
    const wanted = [...pools].map(([stack, some]) => {
      const bumped = some.filter(({ outcome }) => outcome === "bumped");
      return [stack, new Map(bumped.map(({ pool, to }) => [pool, to]))] as const;
    });
    try {
      const rewritten = rewrite(project, new Map(wanted));
      if (!dryRun) writeTexts(project, rewritten.texts);
      return rewritten;
    } catch (error) {
      const failed = error instanceof Uneditable ? error.stacks.filter((stack) => pools.delete(stack)) : [];
      if (failed.length === 0) throw error;
      for (const stack of failed) errors.set(stack, (error as Uneditable).message);
    }
  }
}

export async function runBump(order: Order): Promise<Report> {
  const project = new Project(order.folder);
  const stacks = selected(project, order.stacks);
  const rings = new Rings(project.stacks);
  const surroundings = {
    project,
    rules: order,
    holds: new HoldReader(order.openCluster),
    followed: (stack: StackFile) => [stack, ...rings.before(stack)].flatMap(({ follows }) => follows),
  };
  const surveys = new Map<StackFile, Survey>();
  const errors = new Map<StackFile, string>();
  await pLimit(STACKS_AT_ONCE).map(stacks, async (stack) => {
    try {
      surveys.set(stack, await survey(stack, surroundings));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      errors.set(stack, error.message);
    }
  });

  const surveyed = stacks.flatMap((stack) => surveys.get(stack)?.pools ?? []);
  const outcomes = agree(surveyed.flatMap(({ party }) => (typeof party === "string" ? [] : party)));
  const pools = new Map(
    [...surveys].map(([stack, it]) => [
      stack,
      it.pools.map((pool) => poolReport(pool, outcomes, order.minor)),
    ]),
  );
  const { texts, parted } = edit(project, pools, errors, order.dryRun);

  const reportOf = (stack: StackFile): StackReport => {
    const [own, { warnings = [], holdsChecked = false } = {}] = [pools.get(stack), surveys.get(stack)];
    if (!own) return { stack: stack.stack, error: errors.get(stack), holdsChecked, warnings: [], pools: [] };
    const waits = ringWarnings(stack, rings, surveys, pools);
    const noted = (it: PoolReport): PoolReport =>
      parted.some((other) => other.stack === stack && other.pool === it.pool)
        ? {
            ...it,
            notes: [
              ...it.notes,
              "it now has a version of its own, since it differs from pools that shared one",
            ],
          }
        : it;
    return { stack: stack.stack, holdsChecked, warnings: [...warnings, ...waits], pools: own.map(noted) };
  };
  const files = [...texts.keys()].map((path) => relative(realpathSync(order.folder), path)).sort();
  return { format: 1, dryRun: order.dryRun, changed: files.length > 0, files, stacks: stacks.map(reportOf) };
}
