// A model of the pacing of Karpenter's drift replacement, with a budget of as many nodes as the surge. It is
// not Karpenter, which also packs pods anew and may need fewer replacements.
import type { Node } from "../../engine/domain/objects";
import type { Crew } from "./crew";

const DISRUPTION_LOOP = 10;
const LEAST_DRAIN = 5;
const INSTANCE_POLL = 5;

function backoff(first: number): (attempt: number) => number {
  return (attempt) => Math.min(10, first * 2 ** attempt);
}

async function replace(crew: Crew, node: Node): Promise<void> {
  const { state } = crew.env.cluster;
  await crew.taint(node, { key: "karpenter.sh/disrupted", effect: "NoSchedule" });
  const replacement = await crew.launchFor(node);
  await crew.poll(() => crew.hasJoined(replacement), backoff(1));
  await Promise.all([
    ...crew.podsOn(node).map((pod) => crew.poll(() => crew.tryEviction(pod), backoff(0.1))),
    crew.poll(
      () => crew.podsOn(node).length + state.attachmentsByNode.get(node.name).length === 0,
      () => 1,
    ),
    crew.sleep(LEAST_DRAIN),
  ]);
  await crew.terminate(node);
  await crew.bury(node, INSTANCE_POLL);
}

export async function karpenterModel(crew: Crew): Promise<void> {
  const { state } = crew.env.cluster;
  const isFree = (node: Node): boolean =>
    crew
      .podsOn(node)
      .every((pod) => state.budgetsOf(pod).every(({ disruptionsAllowed }) => disruptionsAllowed > 0));
  const queue = new Set(crew.outdated);
  const running = new Set<Promise<unknown>>();
  while (queue.size > 0) {
    const node = running.size < crew.surge ? [...queue].find(isFree) : undefined;
    if (!node) {
      await crew.sleep(DISRUPTION_LOOP);
      continue;
    }
    queue.delete(node);
    const replacement: Promise<unknown> = replace(crew, node).then(() => running.delete(replacement));
    running.add(replacement);
  }
  await Promise.all(running);
}
