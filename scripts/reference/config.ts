import { rolloutKeys, writtenDefault } from "../../components/config/rollout";
import { CLOUD_NAMES, loadCloud } from "../../stacks/cloud";
import { stackKeys, stackPoolKeys } from "../../stacks/schema";
import { type Outline, outlineKeys } from "./outline";

export type Keys = Record<string, Outline>;

interface CloudOutline {
  readonly name: string;
  readonly stack: Keys;
  readonly pool: Keys;
  readonly secretKeys: readonly string[];
}

export interface ConfigOutline {
  readonly stack: Keys;
  readonly pool: Keys;
  readonly rollout: Keys;
  readonly clouds: readonly CloudOutline[];
}

export function outlineConfig(): ConfigOutline {
  const rollout = Object.entries(outlineKeys(rolloutKeys)).map(([key, outline]) => [
    key,
    { ...outline, default: writtenDefault(key as keyof typeof rolloutKeys) },
  ]);
  const clouds = CLOUD_NAMES.map((name) => {
    const { secretKeys = [], ...cloud } = loadCloud(name);
    return { name, stack: outlineKeys(cloud.stackKeys), pool: outlineKeys(cloud.poolKeys), secretKeys };
  });
  return {
    stack: outlineKeys(stackKeys),
    pool: outlineKeys(stackPoolKeys),
    rollout: Object.fromEntries(rollout),
    clouds,
  };
}
