import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

type Body = Record<string, string>;

/** Takes a stack's HTTP hooks at `/hook`, and its notifications at `/notice`. */
export class Listener {
  url = "";
  readonly hooks: Body[] = [];
  readonly notices: Body[] = [];
  /** The hooks of this pool get no answer. */
  ignoredPool?: string;

  private readonly server = createServer(async (request, response) => {
    const body = (await json(request)) as Body;
    const isHook = request.url === "/hook";
    (isHook ? this.hooks : this.notices).push(body);
    if (!isHook || body.pool !== this.ignoredPool) response.end();
  });

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  /** For `rollout.notify.urlEnv`. */
  get env() {
    return { NOTICE_URL: `${this.url}/notice` };
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}
