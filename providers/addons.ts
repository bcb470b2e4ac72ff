// The steps around the patch of an add-on's strategy.
import { setAddonImage } from "../drivers/kubernetes/addon-image";
import {
  type Addon,
  type AddonRef,
  awaitAddon,
  describeAddon,
  readAddon,
} from "../drivers/kubernetes/addons";
import { UserError } from "../engine/domain/errors";
import { describeUnfinished, standsStill, type TurnOutcome } from "../engine/domain/progress";
import type { ClusterRef } from "../engine/domain/spec";
import type { Provider } from "./hosted";
import { print } from "./output";
import type { Stored } from "./state";
import { differIn } from "./unknowns";

/** How the pools that go first have ended. */
export type PoolOutcomes = readonly { readonly pool: string; readonly outcome: TurnOutcome }[];

/** A new kube-proxy or DNS may need the control plane that an unfinished pool was to bring. */
export function unfinishedAmong(pools: PoolOutcomes): PoolOutcomes[number] | undefined {
  return pools.find(({ outcome }) => outcome === "incomplete" || standsStill(outcome));
}

interface AddonState extends Stored {
  readonly cluster: ClusterRef;
  readonly addon: AddonRef;
}

interface CheckInputs extends AddonState {
  readonly container?: string;
  readonly image?: string;
  /** Pulumi leaves keys like this one out of `--diff`. */
  readonly __pools?: PoolOutcomes;
}

interface CheckState extends CheckInputs {
  /** What to patch in; only where an image is asked for. */
  readonly chosen?: Addon["containers"][number];
}

interface ImageState extends AddonState {
  readonly container: Addon["containers"][number];
  /** When it was set. It is unknown in a preview that would set it, and so the wait follows. */
  readonly setAt?: number;
}

interface WaitState extends AddonState {
  readonly timeoutMs: number;
  /** Changes whenever a patch does. */
  readonly patched: unknown;
}

/** A patch that named a container wrongly would add a second one. */
function containerOf({ containers }: Addon, { addon, container }: CheckInputs): Addon["containers"][number] {
  const found =
    container === undefined && containers.length === 1
      ? containers[0]
      : containers.find(({ name }) => name === container);
  if (found) return found;
  const problem = container === undefined ? "has several containers" : `has no container ${container}`;
  const names = containers.map(({ name }) => name).join(", ");
  throw new UserError(`${describeAddon(addon)} ${problem}; set the add-on's container to one of ${names}`);
}

async function check(inputs: CheckInputs): Promise<CheckState> {
  const { cluster, addon, image, __pools: pools = [] } = inputs;
  const live = await readAddon(cluster, addon);
  if (!live) {
    throw new UserError(
      `the cluster has no ${describeAddon(addon)}; install it, or set the add-on's kind, namespace and name`,
    );
  }
  if (image === undefined) return inputs;
  const container = containerOf(live, inputs);
  const unfinished = unfinishedAmong(pools);
  if (!unfinished || container.image === image) return { ...inputs, chosen: { ...container, image } };
  print(
    `warning: ${describeAddon(addon)} stays on ${container.image} while ${describeUnfinished(unfinished)}`,
  );
  return { ...inputs, chosen: container };
}

/** Finds the add-on, and chooses the container and image to patch. */
export const addonCheck: Provider<CheckInputs, CheckInputs, CheckState> = {
  diff: async (olds, news) => ({
    changes:
      differIn(olds, news, ["cluster", "addon", "container", "image"]) || olds.chosen?.image !== olds.image,
  }),
  create: async (inputs) => ({ id: inputs.addon.name, outs: await check(inputs) }),
  update: (_id, inputs) => check(inputs),
  delete: async () => {},
};

async function setImage(inputs: ImageState): Promise<ImageState> {
  await setAddonImage(inputs.cluster, inputs.addon, inputs.container);
  return { ...inputs, setAt: Date.now() };
}

/**
 * Not a patch of the Kubernetes provider's. That compares containers by position, so a patch of any but the first
 * always shows a change, and it takes the image out of a container that the patch stops naming.
 */
export const addonImage: Provider<ImageState> = {
  diff: async (olds, news) => ({ changes: differIn(olds, news, ["cluster", "addon", "container"]) }),

  async read(state) {
    const { cluster, addon, container } = state;
    // The stored cluster may be one that this run corrects.
    const live = await readAddon(cluster, addon).catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
    });
    return { ...state, container: live?.containers.find(({ name }) => name === container.name) ?? container };
  },

  create: async (inputs) => ({ id: inputs.addon.name, outs: await setImage(inputs) }),
  update: (_id, inputs) => setImage(inputs),
  delete: async () => {},
};

async function wait(inputs: WaitState): Promise<WaitState> {
  await awaitAddon(inputs.cluster, inputs.addon, inputs.timeoutMs);
  return inputs;
}

/** Ends once the patched add-on has rolled out. */
export const addonWait: Provider<WaitState> = {
  diff: async (olds, news) => ({ changes: differIn(olds, news, ["cluster", "addon", "patched"]) }),
  create: async (inputs) => ({ id: inputs.addon.name, outs: await wait(inputs) }),
  update: (_id, inputs) => wait(inputs),
  delete: async () => {},
};
