// What the sandbox's daemon does for a replica that is being built.
import { z } from "zod";
import { ZONE_LABEL } from "../../engine/domain/marks";
import type { Fleet } from "../cloud/fleet";
import { hardware, labels, taints } from "../cloud/server";
import type { Actions } from "../cloud/server";
import type { ControlPlane } from "../control-plane";
import type { SimulatedKubelets } from "../kubelet";
import { startStandIn } from "./stand-in";

const node = hardware.extend({
  // It becomes part of a path.
  name: z.string().regex(/^[a-z0-9][a-z0-9.-]*$/),
  ...{ kubelet: z.string(), runtime: z.string(), image: z.string() },
  ...{ labels, annotations: labels, taints, cordoned: z.boolean(), troubles: z.string().array() },
});
const group = z.object({ pool: z.string(), template: z.string(), nodes: node.array() });

export function replicaActions(
  fleet: Fleet,
  kubelets: SimulatedKubelets,
  controlPlane: ControlPlane,
): Actions {
  let standIn: Promise<void> | undefined;
  return {
    "/startStandIn": () => (standIn ??= startStandIn(controlPlane.api)),
    "/runControllers": (body) =>
      controlPlane.runControllers(z.object({ running: z.boolean() }).parse(body).running),
    "/importGroup": (body) => {
      const { pool, template, nodes } = group.parse(body);
      const machines = nodes.map((spec) => ({
        node: spec.name,
        zone: spec.labels[ZONE_LABEL] ?? "",
        boot: (providerId: string) => kubelets.boot({ ...spec, providerId }),
      }));
      return fleet.importGroup(pool, template, machines);
    },
  };
}
