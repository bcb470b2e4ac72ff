// Asks the cloud what a pool is about to launch.
import type { ImageFacts } from "../domain/cloud";
import { messageOf, UserError } from "../domain/errors";
import type { Labels } from "../domain/objects";
import type { LaunchFacts } from "../domain/pool-diff";
import type { Release } from "../domain/records/journal";
import type { PoolSpec } from "../domain/spec";
import type { Group } from "../ports/cloud";
import type { Environment } from "../ports/environment";
import { withRetries } from "../ports/retry";

/** An adopted group's settings are in no config, so its old and new templates are compared. */
async function readTemplates(
  groups: readonly Group[],
  { revision, templates }: Release,
  { cloud }: Environment,
): Promise<LaunchFacts["templates"]> {
  for (const { id, instances } of groups) {
    const from = instances.find((it) => it.template && it.revision !== revision)?.template;
    const to = templates[id];
    if (!from || !to) continue;
    const read = async (template: string): Promise<Labels> => ({
      template,
      ...(await cloud.templateFields?.(template)),
    });
    const [before, after] = await Promise.all([read(from), read(to)]);
    return { from: before, to: after };
  }
  return undefined;
}

/** A read that fails is not repeated, and stops nothing: the plan says what it could not check. */
export async function readLaunchFacts(
  spec: PoolSpec,
  groups: readonly Group[],
  release: Release,
  env: Environment,
): Promise<LaunchFacts> {
  try {
    return {
      types: await env.cloud.machineTypes?.(spec, groups),
      templates: spec.size.kind === "adopted" ? await readTemplates(groups, release, env) : undefined,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { unread: messageOf(error) };
  }
}

/** Without an answer, the image is known only by its id. */
export async function readImage(
  spec: PoolSpec,
  { cloud, clock }: Environment,
): Promise<ImageFacts | undefined> {
  if (!cloud.describeImage || spec.tuple?.image === undefined) return undefined;
  try {
    return await withRetries(clock, async () => cloud.describeImage?.(spec));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return undefined;
  }
}
