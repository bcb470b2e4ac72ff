// Reads the stack config, and reports everything that is wrong with it at once.
import { distance } from "fastest-levenshtein";
import type { z } from "zod";
import { isMapping, section, validKeys } from "../engine/config/forms";
import { isGiven, managedProblems, poolProblems, versionKeys } from "../components/config/pool";
import { type Problem, problemsIn, quote, refuse, suggestion } from "../engine/config/problems";
import { mergeRollout, type RolloutArgs, rolloutKeys } from "../components/config/rollout";
import { withoutValue } from "../components/config/secrets";
import type { NodePoolArgs } from "../components/node-pool";
import { GroupNames } from "../components/resource-names";
import { canonicalTuple } from "../engine/domain/revision";
import type { ClusterRef } from "../engine/domain/spec";
import { type CloudStack, loadCloud, type PoolBasics } from "./cloud";
import { type CycleFinder, followsProblems, withFollowsInRollout } from "./follows";
import { stackKeys, stackPoolKeys } from "./schema";
import { placeOf, refusalOf, secretsIn } from "./secrets";
import { type Meaning, stackFileProblems, typedKey } from "./stack-file";

export const PREFIX = "noderoll:";

type Written = Record<string, unknown>;
type StackChoices = Partial<z.output<z.ZodObject<typeof stackKeys>>> & Written;

export interface PoolConfig {
  /** For its cloud: the parsed keys, that cloud's own among them. */
  readonly keys: PoolBasics & Written;
  /** For `NodePool`, which takes the forms that were written. */
  readonly args: Omit<NodePoolArgs, "cluster" | "machines" | "after">;
  /** The names of the pools that it waits for. */
  readonly after: readonly string[];
  /** Those of `keys` that are Pulumi secrets, such as `bootstrap.script`. */
  readonly secrets: readonly string[];
}

export interface StackConfig {
  /** Absent for `cloud: none`. */
  readonly cloud?: CloudStack;
  readonly keys: Written;
  /** Those of `keys` that are Pulumi secrets, such as `aws.bootstrap.script`. */
  readonly secrets: readonly string[];
  /** For components that take the forms that were written. */
  readonly written: Written;
  readonly cluster?: ClusterRef;
  /** In the order that they roll. */
  readonly pools: readonly PoolConfig[];
}

/** Where the config came from. */
export interface Origin {
  readonly project?: string;
  /** The stack's file, from `readStackFile`. */
  readonly file?: unknown;
  /** Whether a key, with its prefix, is a Pulumi secret or holds one. */
  readonly isSecret?: (key: string) => boolean;
  readonly cycle?: CycleFinder;
}

/** What Pulumi makes of an unquoted date, such as an image called 2026-12-01. */
const GO_DATE = /^(\d{4}-\d\d-\d\d) 00:00:00 \+0000 UTC$/;

/** Pulumi hands over every value as text, and lists and mappings as JSON. */
function decode(config: Readonly<Record<string, string>>): Written {
  const undated = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? value.replace(GO_DATE, "$1") : value;
  const decoded = (value: string): unknown => {
    try {
      return /^\s*[[{]/.test(value) ? JSON.parse(value, undated) : value || undefined;
    } catch {
      return value;
    }
  };
  const own = Object.entries(config).filter(([key]) => key.startsWith(PREFIX));
  return Object.fromEntries(own.map(([key, value]) => [key.slice(PREFIX.length), decoded(value)]));
}

/** Pulumi files a key with no prefix under the project's name, and takes any other prefix for a package's. */
function prefixProblems(
  config: Readonly<Record<string, string>>,
  shape: z.ZodRawShape,
  { project }: Origin,
): Problem[] {
  return Object.keys(config).flatMap((typed) => {
    const [namespace = "", key = ""] = typed.split(":");
    if (!Object.hasOwn(shape, key) || Object.hasOwn(config, PREFIX + key)) return [];
    if (namespace === project) return { path: [key], message: `is written without its prefix, ${PREFIX}` };
    const misspelt = distance(`${namespace.toLowerCase()}:`, PREFIX) <= 2;
    return misspelt ? { path: [key], message: `is misspelt as ${quote(typed)}` } : [];
  });
}

function whereItBelongs(key: string, shape: z.ZodRawShape): string | undefined {
  if (Object.hasOwn(rolloutKeys, key)) return "belongs under rollout";
  if (Object.hasOwn(versionKeys, key)) return "belongs under version";
  const [, parent = ""] = /^(\w+)[.[]/.exec(key) ?? [];
  return Object.hasOwn(shape, parent)
    ? `belongs under ${parent}, a level for each dot; \`pulumi config set\` does that only with --path`
    : undefined;
}

/** With no valid cloud to ask, keys that might be a cloud's own are given the benefit of the doubt. */
function problemsOfKeys(shape: z.ZodRawShape, written: unknown, cloudKnown: boolean): Problem[] {
  const problems = problemsIn(section(shape).safeParse(written).error);
  return problems.flatMap((problem) => {
    const [key, ...deeper] = problem.path;
    if (typeof key !== "string" || deeper.length > 0 || Object.hasOwn(shape, key)) return [problem];
    const message = whereItBelongs(key, shape);
    if (message) return [{ ...problem, message }];
    return cloudKnown || suggestion(key, Object.keys(shape)) ? [problem] : [];
  });
}

interface Context {
  readonly written: Written;
  readonly stack: StackChoices;
  readonly cloud?: CloudStack;
  /** Whether the cloud's own rules can be asked. */
  readonly stackValid: boolean;
}

function readPool(written: Written, context: Context): { pool?: PoolConfig; problems: Problem[] } {
  const { stack, cloud } = context;
  const selects = isGiven(written, "nodeSelector");
  const shape = { ...stackPoolKeys, ...(selects ? {} : cloud?.poolKeys) };
  const valid = validKeys(shape, written);
  const pause = valid.pauseAfter === undefined ? {} : { pauseAfter: valid.pauseAfter };
  const rollout = mergeRollout(
    validKeys(rolloutKeys, context.written.rollout),
    validKeys(rolloutKeys, written.rollout),
  );
  const managed = selects ? undefined : cloud?.managed;
  const adopts = managed !== undefined && isGiven(written, "adopt");
  const problems = [
    ...problemsOfKeys(shape, written, stack.cloud !== undefined),
    ...poolProblems(written, { ...valid, rollout }, adopts),
    ...(managed ? managedProblems({ ...valid, rollout }) : []),
  ];
  const missing = (message: string, ...path: string[]): number => problems.push({ path, message });

  if (![written, context.written].some(({ version }) => isGiven(version, "kubelet"))) {
    missing(`is required, here or under ${PREFIX}version`, "version", "kubelet");
  }
  if (!selects && stack.cloud === "none") missing(`is required with ${PREFIX}cloud: none`, "nodeSelector");
  const needsZones = !selects && cloud && !cloud.defaultZones && (!adopts || managed.adoptsByZone);
  if (needsZones && !isGiven(written, "zones")) missing(`is required on ${stack.cloud}`, "zones");

  const { kubelet, ...members } = { ...stack.version, ...valid.version };
  if (problems.length > 0 || !context.stackValid || !kubelet || !valid.name) return { problems };
  const version = canonicalTuple({ kubelet, ...members });
  const keys = {
    ...valid,
    name: valid.name,
    role: valid.role ?? "worker",
    zones: valid.zones ?? cloud?.defaultZones ?? [],
    version,
  };
  const { size, minSize, maxSize, role, labels, taints } = valid;
  const merged = mergeRollout(context.written.rollout as RolloutArgs, written.rollout as RolloutArgs);
  const nodeSelector = (written.nodeSelector ?? undefined) as NodePoolArgs["nodeSelector"];
  const args = {
    version,
    size,
    minSize,
    maxSize,
    role,
    labels,
    taints,
    nodeSelector,
    rollout: { ...merged, ...pause },
  };
  return {
    pool: { keys, args, after: [], secrets: [] },
    problems: (selects ? [] : cloud?.check?.(stack, keys)) ?? [],
  };
}

const orderKeys = { name: stackPoolKeys.name, role: stackPoolKeys.role, after: stackPoolKeys.after };

/** Control-plane pools go first; otherwise the order is as listed. */
function orderPools(
  pools: readonly unknown[],
): { index: number; name?: string; after?: string[]; controlPlane: boolean }[] {
  return pools
    .map((pool, index) => ({ index, ...validKeys(orderKeys, pool) }))
    .map(({ role, ...pool }) => ({ ...pool, controlPlane: role === "control-plane" }))
    .sort((a, b) => Number(b.controlPlane) - Number(a.controlPlane));
}

function orderProblems(order: ReturnType<typeof orderPools>): Problem[] {
  const names = order.map(({ name = "" }) => name);
  return order.flatMap(({ index, name, after = [] }, position) => {
    const first = order.find((pool) => pool.name === name)?.index;
    const twice = {
      path: ["pools", index, "name"],
      message: `${quote(name)} is also the name of pools[${first}]`,
    };
    const misnamed = after
      .filter((other) => !names.slice(0, position).includes(other))
      .map((other) => ({
        path: ["pools", index, "after"],
        message: names.includes(other)
          ? `${other} must be listed before this pool`
          : `there is no pool ${other}${suggestion(other, names)}`,
      }));
    return name !== undefined && first !== index ? [twice, ...misnamed] : misnamed;
  });
}

function groupNameProblems(pools: readonly unknown[], cloud: CloudStack | undefined): Problem[] {
  const names = new GroupNames();
  return pools.flatMap((pool, index) => {
    const { name, zones } = validKeys({ name: stackPoolKeys.name, zones: stackPoolKeys.zones }, pool);
    if (!name || isGiven(pool, "nodeSelector")) return [];
    return names
      .claim(name, zones ?? cloud?.defaultZones ?? [])
      .map(({ path, message }) => ({ path: ["pools", index, ...path], message }));
  });
}

/** Two pools would each drain the same nodes, and each make a successor. */
function adoptionProblems(pools: readonly unknown[], { managed, poolKeys }: CloudStack): Problem[] {
  const names = pools.map((pool) => {
    const { adopt } = validKeys(poolKeys, pool);
    return typeof adopt === "string" ? (managed?.nameIn?.(adopt) ?? adopt) : undefined;
  });
  return names.flatMap((name, index) => {
    const first = names.indexOf(name);
    const message = `${name} is also adopted by pools[${first}]; remove one of the two pools`;
    return name === undefined || first === index ? [] : { path: ["pools", index, "adopt"], message };
  });
}

export function readConfig(config: Readonly<Record<string, string>>, origin: Origin = {}): StackConfig {
  const written = decode(config);
  const { cloud: name } = validKeys({ cloud: stackKeys.cloud }, written);
  const cloud = name === undefined || name === "none" ? undefined : loadCloud(name);
  const secretPlace = (path: Problem["path"]): ReturnType<typeof placeOf> =>
    placeOf(path, name, cloud?.secretKeys ?? []);
  const secrets = Object.entries(written)
    .filter(([key]) => origin.isSecret?.(PREFIX + key))
    .flatMap(([key, value]) => secretsIn(value, typedKey(origin.file, PREFIX, key), [key]));
  // Before any other check, whose message might quote the secret.
  const refused = secrets.filter(({ path }) => !secretPlace(path));
  if (refused.length > 0) throw refuse("the stack config", refused.map(refusalOf), PREFIX);
  const places = secrets.flatMap(({ path }) => secretPlace(path) ?? []);

  const shape = { ...stackKeys, ...cloud?.stackKeys };
  const stack: StackChoices = validKeys(shape, written);
  const problems = problemsOfKeys(shape, written, name !== undefined);
  const whole = withFollowsInRollout(written);
  const context = { written: whole, stack, cloud, stackValid: problems.length === 0 };
  problems.push(...followsProblems(written, stack.cluster, origin.cycle));
  if (name && !cloud?.defaultCluster && !isGiven(written, "cluster")) {
    problems.push({ path: ["cluster"], message: "is required: the cluster's kubeconfig, context or both" });
  }

  const read = (stack.pools ?? []).map((pool, index) => {
    const result = isMapping(pool) ? readPool(pool, context) : { problems: problemsOfKeys({}, pool, true) };
    problems.push(
      ...result.problems.map(({ path, message }) => ({ path: ["pools", index, ...path], message })),
    );
    return result.pool;
  });
  const order = orderPools(stack.pools ?? []);
  problems.push(...orderProblems(order), ...groupNameProblems(stack.pools ?? [], cloud));
  if (cloud?.managed) problems.push(...adoptionProblems(stack.pools ?? [], cloud));
  const meaning: Meaning = (key, value) =>
    key === "pools"
      ? validKeys({ ...stackPoolKeys, ...cloud?.poolKeys }, value)
      : validKeys(shape, { [key]: value });
  problems.push(...prefixProblems(config, shape, origin));
  problems.push(...stackFileProblems(origin.file, PREFIX, written, meaning));
  if (problems.length > 0) {
    const shown = problems.map((problem) => (secretPlace(problem.path) ? withoutValue(problem) : problem));
    throw refuse("the stack config", shown, PREFIX);
  }

  const pools: PoolConfig[] = [];
  for (const { index, after } of order) {
    const waitsFor = ({ keys, args }: PoolConfig): boolean =>
      !after ||
      after.includes(keys.name) ||
      keys.role === "control-plane" ||
      validKeys(rolloutKeys, args.rollout).pauseAfter === true;
    pools.push({
      ...(read[index] as PoolConfig),
      after: pools.filter(waitsFor).map(({ keys }) => keys.name),
      secrets: places.filter(({ at }) => at[1] === index).map(({ key }) => key),
    });
  }
  const shared = places.filter(({ at }) => at.length === 1).map(({ key }) => `${name}.${key}`);
  return { cloud, keys: stack, secrets: shared, written: whole, cluster: stack.cluster, pools };
}
