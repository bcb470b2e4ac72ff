import pLimit from "p-limit";
import type { Node } from "../../engine/domain/objects";
import type { Crew } from "./crew";

export type Drain = (node: Node) => Promise<void>;

/** So short that the script around the drain costs next to nothing. */
const SCRIPT_POLL = 0.05;

/** kubectl's pacing: every pod at once, a retry 5 s after a refusal, and a look every second until it is gone. */
export async function modelledDrain(crew: Crew, node: Node): Promise<void> {
  const { pods } = crew.env.cluster.state;
  await crew.cordon(node);
  await Promise.all(
    crew.podsOn(node).map(async (pod) => {
      await crew.poll(
        () => crew.tryEviction(pod),
        () => 5,
      );
      await crew.poll(
        () => !pods.get(pod.uid),
        () => 1,
      );
    }),
  );
}

/** The script that people write: add a node, drain one, remove it, as many at a time as the surge allows. */
export async function kubectlLoop(crew: Crew, drain: Drain): Promise<void> {
  await pLimit(crew.surge).map(crew.outdated, async (node) => {
    const replacement = await crew.launchFor(node);
    await crew.poll(
      () => crew.hasJoined(replacement),
      () => SCRIPT_POLL,
    );
    await drain(node);
    await crew.terminate(node);
    await crew.bury(node, SCRIPT_POLL);
  });
}
