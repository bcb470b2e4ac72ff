import assert from "node:assert/strict";
import type { Release, ScenarioCloud, ScenarioInstance } from "../cloud-scenario";
import type { ProviderPlugin } from "../provider-plugin";
import type { TestSandbox } from "../sandbox";
import { PROJECT } from "./catalog";
import type { Vm } from "./compute";
import { joinSandbox } from "./nodes";
import { startGcpPlugin } from "./plugin";
import { FakeGcp } from "./server";

export const tupleOf = (release: Release) => ({
  kubelet: release === "old" ? "1.33.4" : "1.34.3",
  image: `node-${release}`,
});

export function scenarioCloudOf(
  { compute }: FakeGcp,
  env: NodeJS.ProcessEnv,
  instanceOf: (vm: Vm) => ScenarioInstance,
): ScenarioCloud {
  return {
    env,
    log: compute.log,
    victims: compute.victims,
    instances: () => compute.vms.filter(({ action }) => action !== "DELETING").map(instanceOf),
    watch(listener) {
      const started = (vm: Vm) => listener("starting", instanceOf(vm));
      const stopped = (vm: Vm) => listener("off", instanceOf(vm));
      compute.on("boot", started).on("off", stopped);
      return () => void compute.off("boot", started).off("off", stopped);
    },
  };
}

/** Call it inside `describe`, after `useSandbox`: a fake whose machines join the sandbox, and Pulumi's plugin for it. */
export function useGcp(sandbox: TestSandbox) {
  const fake = new FakeGcp();
  const { compute } = fake;
  const env: NodeJS.ProcessEnv = { GOOGLE_PROJECT: PROJECT };
  let plugin: ProviderPlugin;
  let bootFailures: unknown[];

  before(async () => {
    await fake.start();
    plugin = await startGcpPlugin(compute);
    bootFailures = await joinSandbox(compute, sandbox);
    Object.assign(env, fake.env, plugin.env);
  });
  afterEach(() => assert.deepEqual([fake.misuse, bootFailures], [[], []]));
  after(() => {
    plugin.close();
    fake.stop();
  });

  const instanceOf = ({ name, zone, template }: Vm): ScenarioInstance => {
    const image = compute.templates.get(template)?.properties?.disks?.[0].initializeParams?.sourceImage;
    return { id: name, node: name, zone, release: image?.replace(/.*node-/, "") as Release };
  };
  return { fake, cloud: scenarioCloudOf(fake, env, instanceOf) };
}
