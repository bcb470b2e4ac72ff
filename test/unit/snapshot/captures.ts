import { HAZARDS } from "../../../bench/corpus";
import { Random } from "../../../bench/corpus/random";
import { modelTestbed } from "../../../bench/truth/model/testbed";
import { wholeCorpus } from "../../../bench/truth/scenario";
import { install } from "../../../bench/truth/trial";
import { CAPTURED_NAMES } from "../../../engine/capture/capture";
import type { Capture, CapturedTables } from "../../../engine/capture/capture";
import { POOL_LABEL } from "../../../engine/domain/marks";
import type { Pod } from "../../../engine/domain/objects";

/** Every system of the corpus, or else these hazards, running in the model. */
export async function corpusCapture(hazards?: readonly (keyof typeof HAZARDS)[]): Promise<Capture> {
  const whole = wholeCorpus();
  const site = { platform: {}, apps: {}, pool: "compute", poolLabel: POOL_LABEL, nodes: 3 };
  const systems = hazards?.map(
    (name) => [name, HAZARDS[name]({ ...site, random: new Random(name) })] as const,
  );
  const scenario = systems ? { ...whole, systems: new Map(systems) } : whole;
  const testbed = await modelTestbed(scenario);
  await install(testbed, scenario);
  const tables = Object.fromEntries(
    CAPTURED_NAMES.map((name) => [name, [...testbed.api.state[name].values()]]),
  );
  return {
    ...{ takenAt: testbed.now(), serverVersions: ["v1.34.3"], tables: tables as unknown as CapturedTables },
    ...{
      hashUsersUnread: [],
      devicesForbidden: false,
      failClosedWebhooks: [],
      evictionWebhooks: [],
      unread: [],
    },
  };
}

export function withPods(capture: Capture, change: (pod: Pod, index: number) => object): Capture {
  const pods = capture.tables.pods.map((pod, index) => ({ ...pod, ...change(pod, index) }));
  return { ...capture, tables: { ...capture.tables, pods } };
}
