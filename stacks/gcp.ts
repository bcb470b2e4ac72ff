import { z } from "zod";
import { section } from "../engine/config/forms";
import type { Problem } from "../engine/config/problems";
import { gcpMachines, type GcpMachinesArgs } from "../components/gcp";
import {
  imageProblem,
  machineKeys,
  SECRET_KEYS,
  settingProblems,
  zoneProblems,
} from "../components/gcp/settings";
import type { MachineSettings } from "../components/gcp/settings";
import { defineCloud } from "./cloud";

const REQUIRED = ["machineType", "serviceAccount", "bootstrap"] as const;

const optionalKeys = z.object(machineKeys).partial().shape;

type Choices = Partial<MachineSettings>;

/** A pool's own key replaces the stack's whole. */
function settingsOf(shared: Choices | undefined, pool: Choices): Choices {
  const keys = Object.keys(machineKeys) as (keyof Choices)[];
  return Object.fromEntries(keys.map((key) => [key, pool[key] ?? shared?.[key]]));
}

export const cloud = defineCloud({
  stackKeys: { gcp: section(optionalKeys).optional().describe("Machine settings for every pool on GCP.") },
  poolKeys: optionalKeys,
  secretKeys: SECRET_KEYS,

  check({ gcp }, pool): Problem[] {
    const settings = settingsOf(gcp, pool);
    const image = imageProblem(pool.version.image);
    const joinsAsWorker = pool.role === "control-plane" && settings.bootstrap?.kubeadm;
    return [
      ...REQUIRED.filter((key) => !settings[key]).map((key) => ({
        path: [key],
        message: "is required, here or under noderoll:gcp",
      })),
      ...zoneProblems(pool.zones),
      ...settingProblems(settings, pool.zones),
      ...(image ? [{ path: ["version", "image"], message: image }] : []),
      ...(joinsAsWorker
        ? [{ path: ["bootstrap"], message: "needs a script, as kubeadm here joins workers only" }]
        : []),
    ];
  },

  machines:
    ({ gcp }) =>
    (pool) =>
      gcpMachines({ ...settingsOf(gcp, pool), zones: pool.zones } as GcpMachinesArgs),
});
