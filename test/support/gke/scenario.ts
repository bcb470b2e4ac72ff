import assert from "node:assert/strict";
import type { container_v1 as v1 } from "@googleapis/container";
import type { Release, ScenarioInstance } from "../cloud-scenario";
import { PROJECT } from "../gcp/catalog";
import type { Vm } from "../gcp/compute";
import { joinSandbox } from "../gcp/nodes";
import { scenarioCloudOf } from "../gcp/scenario";
import type { FakeGcp } from "../gcp/server";
import type { ManagedScenarioCloud } from "../managed-scenario";
import type { TestSandbox } from "../sandbox";
import { fakeGke } from "./index";
import { nodeOf } from "./machines";
import { VERSIONS } from "./versions";

/** GKE's own is the same for every version, and the sandbox's pods can fail only by their node's image. */
export const osImageOf = (release: Release): string => `Container-Optimized OS from Google (${release})`;

/** Call it inside `describe`, after `useSandbox`: a fake whose machines join the sandbox. */
export function useGke(
  sandbox: TestSandbox,
  cluster: v1.Schema$Cluster,
): { fake: FakeGcp; cloud: ManagedScenarioCloud } {
  const fake = fakeGke(cluster);
  const { compute, gke } = fake;
  const env: NodeJS.ProcessEnv = { GOOGLE_PROJECT: PROJECT };
  let bootFailures: unknown[];

  const releases = new Map<string, Release>();
  /** It is remembered, since a machine is reported off after its template may have gone. */
  const releaseOf = (vm: Vm): Release => {
    const known = releases.get(vm.template);
    if (known) return known;
    const { kubelet } = nodeOf(vm, compute);
    const release = (["old", "new", "patched"] as const).find((it) => kubelet === `v${VERSIONS[it]}`)!;
    releases.set(vm.template, release);
    return release;
  };

  before(async () => {
    Object.assign(env, (await fake.start()).env);
    bootFailures = await joinSandbox(compute, sandbox, async (vm) => ({
      ...nodeOf(vm, compute),
      image: osImageOf(releaseOf(vm)),
    }));
  });
  afterEach(() => assert.deepEqual([fake.misuse, bootFailures], [[], []]));
  after(() => fake.stop());

  const instanceOf = (vm: Vm): ScenarioInstance => ({
    id: vm.name,
    node: vm.name,
    zone: vm.zone,
    release: releaseOf(vm),
  });
  const cloud: ManagedScenarioCloud = {
    ...scenarioCloudOf(fake, env, instanceOf),
    rollerCalls: () => gke.rolls,
    providerPools: () =>
      gke.pools.filter(({ stored }) => stored.status !== "STOPPING").map(({ name }) => name),
  };
  return { fake, cloud };
}
