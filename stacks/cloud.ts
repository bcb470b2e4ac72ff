// How a cloud plugs into the stack program: `stacks/NAME.ts` exports `cloud = defineCloud({...})`.
import type { z } from "zod";
import type { Problem } from "../engine/config/problems";
import type { Machines } from "../components/machines";
import type { ClusterRef, PoolSpec, VersionTuple } from "../engine/domain/spec";

type Parsed<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

/** What every pool has, whatever its cloud. */
export interface PoolBasics {
  readonly name: string;
  readonly role: PoolSpec["role"];
  readonly zones: readonly string[];
  /** The stack's tuple, with the pool's own members over it. */
  readonly version: VersionTuple;
}

/** Build keys from `components/config/forms`, and `.describe()` each: the reference is generated from them. */
export interface CloudStack<
  Stack extends z.ZodRawShape = z.ZodRawShape,
  Pool extends z.ZodRawShape = z.ZodRawShape,
> {
  /** Its keys beside `noderoll:pools`, without the prefix. */
  readonly stackKeys: Stack;
  /** Its keys beside a pool's `name`. */
  readonly poolKeys: Pool;
  /** Those that may be Pulumi secrets, in a pool or under the key that has the cloud's name. `machines` gets them as Outputs. */
  readonly secretKeys?: readonly string[];
  /** Absent: `noderoll:cluster` is required. */
  defaultCluster?(): ClusterRef;
  /** Absent: a pool's `zones` is required. */
  readonly defaultZones?: readonly string[];
  /** Rules across keys, for a pool whose keys are each valid. Paths start inside the pool. */
  check?(stack: Parsed<Stack>, pool: Parsed<Pool> & PoolBasics): Problem[];
  /** Called once, on a valid config, so it may make resources that the pools share. */
  machines(stack: Parsed<Stack>): (pool: Parsed<Pool> & PoolBasics) => Machines;
}

export function defineCloud<Stack extends z.ZodRawShape, Pool extends z.ZodRawShape>(
  cloud: CloudStack<Stack, Pool>,
): CloudStack<Stack, Pool> {
  return cloud;
}

export const CLOUD_NAMES = ["sandbox", "aws", "gcp"] as const;
export type CloudName = (typeof CLOUD_NAMES)[number];

/** A cloud's file, and with it its SDK, is loaded only when a stack names it. */
export function loadCloud(name: CloudName): CloudStack {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return (require(`./${name}`) as { cloud: CloudStack }).cloud;
}
