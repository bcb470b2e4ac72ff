// A model of the pacing of `kops rolling-update cluster` with its default waits. It is not kOps.
import type { Node } from "../../engine/domain/objects";
import type { Crew } from "./crew";
import { modelledDrain } from "./kubectl";

const POST_DRAIN_DELAY = 5;
const NODE_INTERVAL = 15;
const VALIDATE_SUCCESS_PAUSE = 10;
const VALIDATE_RETRY = 30;

export async function kopsModel(crew: Crew): Promise<void> {
  const launched: string[] = [];
  const isValid = (): boolean => launched.every((id) => crew.hasJoined(id));
  const validate = async (): Promise<void> => {
    do {
      await crew.poll(isValid, () => VALIDATE_RETRY);
      await crew.sleep(VALIDATE_SUCCESS_PAUSE);
    } while (!isValid());
  };
  const taint = { key: "kops.k8s.io/scheduled-for-update", effect: "PreferNoSchedule" } as const;
  for (const node of crew.outdated) await crew.taint(node, taint);

  // The nodes that go last are detached first, and the group replaces them. One goes ahead as a canary.
  const detached = crew.outdated.slice(-crew.surge);
  for (const step of [detached.slice(0, 1), detached.slice(1)].filter(({ length }) => length > 0)) {
    for (const node of step) launched.push(await crew.launchFor(node));
    await crew.sleep(NODE_INTERVAL);
    await validate();
  }

  const retire = async (node: Node): Promise<void> => {
    await modelledDrain(crew, node);
    await crew.sleep(POST_DRAIN_DELAY);
    await crew.terminate(node);
    if (!detached.includes(node)) launched.push(await crew.launchFor(node));
    await Promise.all([crew.bury(node, 1), crew.sleep(NODE_INTERVAL)]);
  };
  const running = new Set<Promise<unknown>>();
  for (const node of crew.outdated) {
    const retirement: Promise<unknown> = retire(node).then(() => running.delete(retirement));
    running.add(retirement);
    if (running.size < crew.surge) continue;
    await Promise.race(running);
    await validate();
  }
  if (running.size === 0) return;
  await Promise.all(running);
  await validate();
}
