// What a pool is, whatever its cloud.
import type { z } from "zod";
import type { PoolSize } from "../../engine/domain/spec";
import { parseVersion } from "../../engine/domain/versions";
import {
  count,
  expected,
  form,
  isMapping,
  listOf,
  MOST_NODES,
  oneOf,
  Refusal,
  section,
  text,
} from "../../engine/config/forms";
import { labels, selector, taints } from "./nodes";
import type { Problem } from "../../engine/config/problems";
import { type RolloutChoices, rolloutProblems, rolloutSchema } from "./rollout";
import { DEFAULT_WITHOUT_GROUPS, upgradesInPlace } from "../../engine/strategies";

export const poolName = text({
  pattern: /^[a-z0-9](?:[a-z0-9-]{0,38}[a-z0-9])?$/,
  is: "at most 40 lowercase letters and digits, with hyphens inside",
});

/** No release is numbered so: no package or image of that name would be found. */
function leadingZero(version: string): Refusal | undefined {
  const meant = version.replace(/^\d+\.\d+\.\d+/, (numbers) => numbers.split(".").map(Number).join("."));
  return meant === version
    ? undefined
    : new Refusal(`has a leading zero, which no release has; did you mean ${meant}?`);
}

const version = form<string, string>({ form: "version", type: "string" }, (value) => {
  if (typeof value === "number") {
    return new Refusal(
      `YAML read this as the number ${value} (it turns 1.30 into 1.3); write the full version, such as 1.30.4`,
    );
  }
  const bare = typeof value === "string" ? value.replace(/^v/i, "") : "";
  return parseVersion(bare) && /^[\w.+~-]+$/.test(bare) && !/^\d+\.\d+\.\d+\.\d*$/.test(bare)
    ? (leadingZero(bare) ?? bare)
    : expected("a full version with its patch number, such as 1.34.3", value);
});

const runtime = form<string, string>({ form: "runtime://version", type: "string" }, (value) => {
  const [, name, release = ""] = /^([a-z][\w-]*):\/\/v?([\w.+~-]+)$/i.exec(String(value)) ?? [];
  // Docker's releases were once numbered by month, as in 19.03.15.
  const zero = name?.toLowerCase() === "docker" ? undefined : leadingZero(release);
  return name && parseVersion(release)
    ? (zero ?? `${name.toLowerCase()}://${release}`)
    : expected("written as Nodes report it, such as containerd://2.1.4", value);
});

export const versionKeys = {
  kubelet: version.describe("The kubelet's version."),
  kubeProxy: version.optional().describe("The version of kube-proxy. Left out: as `kubelet`."),
  runtime: runtime.optional().describe("The container runtime, as Nodes report it: `containerd://2.1.4`."),
  image: text().optional().describe("The machine image, pinned."),
};

export const versionSchema = section(versionKeys);
export const versionOverrides = section({
  ...versionKeys,
  kubelet: version.optional().describe("The kubelet's version."),
});

export const zoneList = listOf(
  text({ pattern: /^[a-z0-9][a-z0-9-]{0,62}$/, is: "a zone's name, in lowercase" }),
  { min: 1, max: 20, commas: true, unique: true },
);

const nodes = count(0, MOST_NODES).optional();

export const poolKeys = {
  size: nodes.describe("How many nodes the pool has, spread evenly over its zones."),
  minSize: nodes.describe("With `maxSize`, in place of `size`, where an autoscaler owns the size."),
  maxSize: nodes.describe("The most nodes that the autoscaler may ask for."),
  role: oneOf(["worker", "control-plane"]).default("worker").describe("Control-plane pools roll first."),
  labels: labels.optional().describe("Labels of its nodes. A change replaces them."),
  taints: taints.optional().describe("Taints of its nodes. A change replaces them."),
  nodeSelector: selector
    .optional()
    .describe(
      "In place of a size and machines: existing nodes in no cloud group, which are upgraded in place.",
    ),
  rollout: rolloutSchema.optional().describe("How this pool rolls."),
};

export type PoolChoices = z.output<z.ZodObject<typeof poolKeys>>;

export function isGiven(written: unknown, key: string): boolean {
  return isMapping(written) && written[key] !== undefined && written[key] !== null;
}

/** Machines in no group can only be upgraded where they stand. */
export function rolloutOf({ rollout, nodeSelector }: Partial<PoolChoices>): RolloutChoices {
  return { ...(nodeSelector && { strategy: DEFAULT_WITHOUT_GROUPS }), ...rollout };
}

function selectedProblems(written: unknown, valid: Partial<PoolChoices>): Problem[] {
  const { strategy = DEFAULT_WITHOUT_GROUPS } = valid.rollout ?? {};
  const misplaced = ["size", "minSize", "maxSize", "labels", "taints", "zones", "machines"];
  const problems: Problem[] = misplaced
    .filter((key) => isGiven(written, key))
    .map((key) => ({ path: [key], message: "does not go with nodeSelector, whose nodes already exist" }));
  const message = `is ${strategy}, but nodes chosen by nodeSelector can only be upgraded in-place`;
  return upgradesInPlace({ strategy }) ? problems : [...problems, { path: ["rollout", "strategy"], message }];
}

function sizeProblems(
  written: unknown,
  { minSize, maxSize }: Partial<PoolChoices>,
  adopts: boolean,
): Problem[] {
  const [fixed, min, max] = ["size", "minSize", "maxSize"].map((key) => isGiven(written, key));
  const problem = (key: string, message: string): Problem[] => [{ path: [key], message }];
  if (fixed) return min || max ? problem("size", "does not go with minSize and maxSize; choose one way") : [];
  if (!min && !max) return adopts ? [] : problem("size", "is required, or else minSize and maxSize");
  if (!min) return problem("minSize", "is required beside maxSize");
  if (!max) return problem("maxSize", "is required beside minSize");
  return (minSize ?? 0) > (maxSize ?? Infinity) ? problem("minSize", `is above maxSize, ${maxSize}`) : [];
}

/** The rules across a pool's keys. `valid` holds those of the written keys that parsed. A pool that adopts needs no size. */
export function poolProblems(written: unknown, valid: Partial<PoolChoices>, adopts = false): Problem[] {
  const own = isGiven(written, "nodeSelector")
    ? selectedProblems(written, valid)
    : sizeProblems(written, valid, adopts);
  return [...own, ...rolloutProblems(rolloutOf(valid))];
}

/** What no managed service's pool can do. */
export function managedProblems({ role, rollout }: Partial<PoolChoices>): Problem[] {
  const { strategy } = rollout ?? {};
  const problems: Problem[] = [];
  if (role === "control-plane") {
    const message = "cannot be control-plane, which the service runs; upgrade that with controlPlaneVersion";
    problems.push({ path: ["role"], message });
  }
  if (strategy && upgradesInPlace({ strategy })) {
    const message = `cannot be ${strategy}, since the service owns what its nodes run; use surge or blue-green`;
    problems.push({ path: ["rollout", "strategy"], message });
  }
  return problems;
}

export function sizeOf({ size, minSize, maxSize }: PoolChoices): PoolSize {
  if (size !== undefined) return { kind: "fixed", size };
  return minSize !== undefined && maxSize !== undefined
    ? { kind: "range", min: minSize, max: maxSize }
    : { kind: "adopted" };
}
