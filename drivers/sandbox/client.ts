import { readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { ConflictError, messageOf, TransientError, UserError } from "../../engine/domain/errors";
import { endpointFile } from "./api";
import type * as api from "./api";

const CALL_TIMEOUT_MS = 120_000;

export class SandboxDownError extends UserError {
  constructor(dir: string) {
    super(`no sandbox is running in ${dir}; start one with \`noderoll sandbox up --dir ${dir}\``);
  }
}

/** Talks to the cloud of the sandbox in a folder. Deleting what is already gone is fine. */
export class SandboxClient {
  constructor(readonly dir: string) {}

  createTemplate(content: api.TemplateContent): Promise<api.SandboxTemplate> {
    return this.call("createTemplate", content);
  }

  listTemplates(): Promise<api.SandboxTemplate[]> {
    return this.call("listTemplates");
  }

  /** Resolves to false, and keeps it, while a group or an instance uses it. */
  deleteTemplate(id: string): Promise<boolean> {
    return this.call("deleteTemplate", { id });
  }

  /** It starts empty, with bounds of zero and with scale-in protection. */
  createGroup(group: api.NewGroup): Promise<api.SandboxGroup> {
    return this.call("createGroup", group);
  }

  listGroups(): Promise<api.SandboxGroup[]> {
    return this.call("listGroups");
  }

  updateGroup(id: string, change: api.GroupChange): Promise<api.SandboxGroup> {
    return this.call("updateGroup", { id, ...change });
  }

  /** Lowers the desired size, unless the group has more instances than that. */
  async cancelLaunches(id: string, desired: number): Promise<void> {
    await this.call("cancelLaunches", { id, desired });
  }

  /** Terminates whatever instances it still has, undrained, as a real cloud does. */
  async deleteGroup(id: string): Promise<void> {
    await this.call("deleteGroup", { id });
  }

  /** Terminated ones are left out. */
  listInstances(): Promise<api.SandboxInstance[]> {
    return this.call("listInstances");
  }

  async terminate(group: string, instance: string, options: { shrink: boolean }): Promise<void> {
    await this.call("terminate", { group, instance, shrink: options.shrink });
  }

  async setServing(instance: string, serving: boolean): Promise<void> {
    await this.call("setServing", { instance, serving });
  }

  async fault(fault: api.Fault): Promise<void> {
    await this.call("fault", fault);
  }

  /** Ends when the signal aborts or the sandbox stops. */
  async *events(signal: AbortSignal): AsyncGenerator<api.CloudEvent> {
    const response = await this.send("events", {}, signal);
    try {
      for await (const line of createInterface({ input: response })) yield JSON.parse(line) as api.CloudEvent;
    } catch (error) {
      if (!signal.aborted) throw new TransientError(`the sandbox's events broke off: ${messageOf(error)}`);
    } finally {
      response.destroy();
    }
  }

  /** Any action of the API, by name. */
  async call<Answer>(action: string, body: object = {}): Promise<Answer> {
    const response = await this.send(action, body, AbortSignal.timeout(CALL_TIMEOUT_MS));
    const answer = await text(response).catch((error: unknown) => {
      throw new TransientError(`the sandbox's answer to ${action} broke off: ${messageOf(error)}`);
    });
    return JSON.parse(answer) as Answer;
  }

  private async send(action: string, body: object, signal: AbortSignal): Promise<IncomingMessage> {
    const { port, token } = this.endpoint();
    const headers = { authorization: `Bearer ${token}` };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ host: "127.0.0.1", port, method: "POST", path: `/${action}`, headers, signal }, resolve)
        .on("error", (error: NodeJS.ErrnoException) =>
          reject(
            error.code === "ECONNREFUSED"
              ? new SandboxDownError(this.dir)
              : new TransientError(`the sandbox did not answer ${action}: ${error.message}`),
          ),
        )
        .end(JSON.stringify(body));
    });
    if (response.statusCode === 200) return response;
    const message = await text(response);
    // After a crash, the port may have gone to another program.
    if (response.statusCode === 401) throw new SandboxDownError(this.dir);
    if (response.statusCode === 409) throw new ConflictError(message);
    throw response.statusCode === 400 ? new UserError(message) : new TransientError(message);
  }

  private endpoint(): api.Endpoint {
    try {
      return JSON.parse(readFileSync(endpointFile(this.dir), "utf8")) as api.Endpoint;
    } catch {
      throw new SandboxDownError(this.dir);
    }
  }
}
