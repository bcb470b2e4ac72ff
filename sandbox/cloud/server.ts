import { randomBytes, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { z } from "zod";
import type { Endpoint } from "../../drivers/sandbox/api";
import { ConflictError, messageOf, UserError } from "../../engine/domain/errors";
import { listenOnLoopback } from "../control-plane/ports";
import type { Faults } from "./faults";
import type { Fleet } from "./fleet";

const name = z.string().min(1);
const count = z.int().min(0);
const byId = z.object({ id: name });
export const labels = z.record(name, z.string());
export const taints = z
  .object({
    key: name,
    value: z.string().optional(),
    effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
  })
  .array();
export const hardware = z
  .object({ architecture: z.string(), allocatable: labels, volumeLimits: z.record(name, count) })
  .partial();
const template = z.object({
  owner: name,
  pool: name,
  revision: name,
  role: z.enum(["worker", "control-plane"]).optional(),
  tuple: z.object({ kubelet: name, kubeProxy: name, runtime: name.optional(), image: name.optional() }),
  labels: labels.optional(),
  taints: taints.optional(),
  hardware: hardware.optional(),
  bootMs: z.number().min(0).optional(),
});
const newGroup = z.object({ pool: name, zone: name, template: name });
const groupChange = z
  .object({ template: name, min: count, max: count, desired: count, ifDesired: count })
  .extend({ scaleInProtection: z.boolean(), vacancies: z.record(z.string(), z.number()) })
  .partial();
const termination = z.object({ group: name, instance: name, shrink: z.boolean() });
const fault = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("never-joins"), image: name }),
  z.object({ kind: z.enum(["stop-kubelet", "reclaim"]), node: name }),
  z.object({ kind: z.literal("quota"), instances: count }),
  z.object({ kind: z.literal("broken-kubelet"), version: name }),
  z.object({ kind: z.literal("slow-detach"), seconds: z.number().min(0) }),
  z.object({ kind: z.enum(["restart-apiserver", "clear"]) }),
]);

/** By path. */
export type Actions = Record<string, (body: unknown) => unknown>;

function actionsOf(fleet: Fleet, faults: Faults): Actions {
  return {
    "/createTemplate": (body) => fleet.createTemplate(template.parse(body)),
    "/listTemplates": () => fleet.listTemplates(),
    "/deleteTemplate": (body) => fleet.deleteTemplate(byId.parse(body).id),
    "/createGroup": (body) => fleet.createGroup(newGroup.parse(body)),
    "/listGroups": () => fleet.listGroups(),
    "/updateGroup": (body) => fleet.updateGroup(byId.parse(body).id, groupChange.parse(body)),
    "/cancelLaunches": (body) => {
      const { id, desired } = byId.extend({ desired: count }).parse(body);
      fleet.cancelLaunches(id, desired);
    },
    "/deleteGroup": (body) => fleet.deleteGroup(byId.parse(body).id),
    "/listInstances": () => fleet.listInstances(),
    "/terminate": (body) => {
      const { group, instance, shrink } = termination.parse(body);
      fleet.terminate(group, instance, shrink);
    },
    "/setServing": (body) => {
      const { instance, serving } = z.object({ instance: name, serving: z.boolean() }).parse(body);
      return fleet.setServing(instance, serving);
    },
    "/fault": (body) => faults.inject(fault.parse(body)),
  };
}

function refusalOf(error: unknown): [status: number, message: string] {
  if (error instanceof z.ZodError) return [400, z.prettifyError(error)];
  if (error instanceof ConflictError) return [409, error.message];
  return [error instanceof UserError || error instanceof SyntaxError ? 400 : 500, messageOf(error)];
}

/** Serves the cloud's API on loopback, to callers who can read the sandbox's folder. */
export async function serveCloud(fleet: Fleet, faults: Faults, others: Actions): Promise<Endpoint> {
  const token = randomBytes(24).toString("hex");
  const expected = Buffer.from(`Bearer ${token}`);
  const actions = { ...actionsOf(fleet, faults), ...others };

  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<unknown> => {
    const given = Buffer.from(request.headers.authorization ?? "");
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      return response.writeHead(401).end("wrong token");
    }
    if (request.url === "/events") {
      const unsubscribe = fleet.subscribe((event) => response.write(`${JSON.stringify(event)}\n`));
      return response.on("close", unsubscribe);
    }
    const action = actions[request.url ?? ""];
    if (!action) throw new UserError(`the sandbox has no action ${request.url}`);
    return response.end(JSON.stringify((await action(JSON.parse(await text(request)))) ?? null));
  };

  const server = createServer((request, response) => {
    answer(request, response).catch((error: unknown) => {
      const [status, message] = refusalOf(error);
      response.writeHead(status).end(message);
    });
  });
  // Clients close their idle connections; the server doing so would race with their next call.
  server.keepAliveTimeout = 0;
  return { format: 1, port: await listenOnLoopback(server), token };
}
