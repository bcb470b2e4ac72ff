// What each pool of one stack could take.
import { z } from "zod";
import { rolloutKeys } from "../../components/config/rollout";
import type { Catalog, Line, Question } from "../../drivers/catalog";
import type { StackFile } from "../../drivers/project/stack-files";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { keysIn, setting } from "../../drivers/settings";
import { oneOf, text } from "../../engine/config/forms";
import { UserError } from "../../engine/domain/errors";
import { canonicalTuple } from "../../engine/domain/revision";
import type { ClusterRef } from "../../engine/domain/spec";
import {
  compareBuilds,
  minorsAhead,
  minorText,
  parseMinor,
  parseVersion,
} from "../../engine/domain/versions";
import { upgradesInPlace } from "../../engine/strategies";
import type { Party } from "./agreement";
import { CATALOGS, openCatalog, type CloudName } from "./catalogs";
import { choicesOf, type Rules } from "./choices";
import type { HoldReader, Holds } from "./holds";
import { textsOf, type Members, type PoolPlaces, type Project } from "./project";

export interface PoolSurvey {
  readonly name: string;
  /** As it is written. */
  readonly version: Members;
  /** Or why it is left alone. */
  readonly party: Party | string;
}

export interface Survey {
  readonly pools: readonly PoolSurvey[];
  readonly warnings: readonly string[];
  readonly holdsChecked: boolean;
}

type Keys = Question["keys"];

const CLOUDS = [...(Object.keys(CATALOGS) as CloudName[]), "none" as const];

function whyLeftAlone({ config }: StackFile, keys: Keys): string | undefined {
  const rollout = <T>(key: string, schema: z.ZodType<T>): T | undefined =>
    [keys, config]
      .map((it) => setting("rollout", it.rollout, z.record(z.string(), z.unknown()))?.[key])
      .flatMap((value) => setting(`rollout.${key}`, value, schema) ?? [])[0];
  if (rollout("hold", rolloutKeys.hold)) return "rollout.hold is set";
  const strategy = rollout("strategy", rolloutKeys.strategy);
  const isInPlace = keys.nodeSelector || (strategy && upgradesInPlace({ strategy }));
  return isInPlace ? "it is upgraded in place, which changes no image" : undefined;
}

function questionOf(keys: Keys, { version: places }: PoolPlaces, rules: Rules): Question | string {
  const unread = Object.entries(places).find(([, place]) => !text().safeParse(place.text).success);
  if (unread) throw new UserError(`version.${unread[0]} is a Pulumi secret, or is not one line of text`);
  const written = textsOf(places);
  if (!written.kubelet)
    throw new UserError("the stack's file has no version.kubelet for it as plain text: write it there");
  const own = parseVersion(written.kubelet);
  if (!own)
    throw new UserError(`version.kubelet must be a full version such as 1.34.3, not ${written.kubelet}`);
  const minor = rules.minor ?? minorText(own);
  const steps = minorsAhead(parseMinor(minor) ?? own, own);
  if (steps < 0) return `it is on ${minorText(own)}, which is past ${minor}`;
  if (steps > 1) {
    const next = minorText({ ...own, minor: own.minor + 1 });
    throw new UserError(
      `it is on ${minorText(own)}, and goes up one minor version at a time: use --minor ${next}`,
    );
  }
  const { kubeProxy, ...rest } = canonicalTuple({ ...written, kubelet: written.kubelet });
  return { keys, version: { ...rest, ...(written.kubeProxy && { kubeProxy }) }, minor, crosses: steps === 1 };
}

export function controlPlaneWarning({ controlPlane }: Line, minor: string): string | undefined {
  if (!controlPlane) return `the control plane must run ${minor} before these nodes do`;
  return compareBuilds(controlPlane, minor) < 0
    ? `the control plane is at ${controlPlane}, and preflight blocks nodes of ${minor} until it is upgraded, as with controlPlaneVersion`
    : undefined;
}

/** The stack's own cluster, where its file or the selected sandbox tells. */
function clusterOf({ cluster, config }: StackFile, cloud: string): ClusterRef | undefined {
  const sandbox = cloud === "sandbox" && config.cluster === undefined && process.env.NODEROLL_SANDBOX;
  return sandbox ? { kubeconfig: kubeconfigFile(sandbox) } : cluster;
}

/** A hold from before journals named images has only the id, which is another in each region. */
function uncomparable({ held }: Holds): string[] {
  return held
    .filter(({ image, tuple }) => !image && tuple?.image?.startsWith("ami-"))
    .map(
      ({ tuple, where }) =>
        `the hold on ${tuple?.image} in ${where} was not checked against other regions' images`,
    );
}

export interface Surroundings {
  readonly project: Project;
  readonly rules: Rules;
  readonly holds: HoldReader;
  /** The clusters that the stack follows, directly or not. */
  followed(stack: StackFile): ClusterRef[];
}

export async function survey(
  stack: StackFile,
  { project, rules, holds, followed }: Surroundings,
): Promise<Survey> {
  const problem = project.problemIn(project.pathOf(stack));
  if (problem) throw new UserError(`${stack.path} ${problem}`);
  const cloud = setting("noderoll:cloud", stack.config.cloud, oneOf(CLOUDS));
  const written = setting("noderoll:pools", stack.config.pools, z.unknown());
  if (!cloud || !written)
    throw new UserError(`${stack.path} sets no noderoll:${cloud ? "pools" : "cloud"}: write it there`);

  let catalog: Catalog | undefined;
  const places = project.poolsOf(stack);
  const asking = places.map(async (pool, index) => {
    const { name } = pool;
    if (!name || places.findIndex((it) => it.name === name) !== index)
      throw new UserError(`pools[${index}] needs a name of its own`);
    try {
      const keys = keysIn([written].flat()[index]);
      const question = whyLeftAlone(stack, keys) ?? questionOf(keys, pool, rules);
      if (typeof question === "string" || cloud === "none")
        return { pool, line: typeof question === "string" ? question : "it is in no cloud" };
      catalog ??= openCatalog(cloud, project.settingsOf(stack));
      return { pool, question, line: await catalog(question) };
    } catch (error) {
      throw error instanceof UserError ? new UserError(`pool ${name}: ${error.message}`) : error;
    }
  });
  const asked = await Promise.all(asking);

  const own = clusterOf(stack, cloud);
  const matters = asked.some(({ line }) => typeof line !== "string");
  const found = await holds.in(matters ? [...(own ? [own] : []), ...followed(stack)] : []);
  const unchecked = [
    ...(matters && !own
      ? ["holds were not checked in the stack's cluster: noderoll:cluster does not name it"]
      : []),
    ...found.unchecked,
    ...uncomparable(found),
  ];
  const pools = asked.map(({ pool: { name, version }, question, line }): PoolSurvey => {
    const common = { name, version: textsOf(version) };
    if (typeof line === "string" || !question) return { ...common, party: String(line) };
    const choices = choicesOf(line, question, rules, found.held);
    return {
      ...common,
      party: { label: `${stack.stack}/${name}`, line, crosses: question.crosses, ...choices },
    };
  });
  const imported = project.importsEnvironments(stack) ? ["what its ESC environments set was not read"] : [];
  return { pools, warnings: [...unchecked, ...imported], holdsChecked: unchecked.length === 0 };
}
