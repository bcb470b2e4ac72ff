import { z } from "zod";
import { count } from "../engine/config/forms";

/** The same setting on every cloud. */
export const gpuResources = z
  .record(z.string(), count(1, 1024), { error: "must be a mapping of resource names to counts" })
  .optional()
  .describe(
    "What a node must advertise before it counts; `{}` for nothing. Default: its machine's GPUs. Under DRA, `nvidia.com/gpu` counts the devices of the driver `gpu.nvidia.com`; give any other driver by its name.",
  );
