// Calls to one server of the control plane at its own address.
import type { IncomingMessage } from "node:http";
import type { RequestOptions } from "node:https";
import { TransientError } from "../../../engine/domain/errors";
import { excerpt } from "../../excerpt";
import { agentFor, proxyFor } from "../../http/proxy";
import { networkProblem, readBody, send } from "../../http/send";

export interface Route {
  readonly tls: Pick<RequestOptions, "ca" | "cert" | "key" | "rejectUnauthorized" | "servername">;
  /** The kubeconfig's `proxy-url`. */
  readonly proxy?: string;
}

/** On a connection of its own. With a body it is a POST. Throws a `TransientError` for any answer but 200. */
export async function callDirectly<T>(
  route: Route,
  call: { url: string; body?: object; timeoutMs: number },
  receive: (response: IncomingMessage) => Promise<T>,
): Promise<T> {
  const url = URL.parse(call.url);
  if (url?.protocol !== "https:") throw new TransientError(`${call.url} is no https address`);
  const agent = await agentFor(url, route.proxy ?? proxyFor(url));
  const signal = AbortSignal.timeout(call.timeoutMs);
  try {
    const body = call.body && JSON.stringify(call.body);
    const response = await send(url, { ...route.tls, method: body ? "POST" : "GET", agent, body, signal });
    if (response.statusCode === 200) return await receive(response);
    const text = await readBody(response);
    const words =
      /"(?:error|message)": ?"([^"]*)"/.exec(text)?.[1] ?? text.match(/^\[-\].*/gm)?.join(", ") ?? text;
    throw new Error(`${response.statusCode} ${excerpt(words)}`);
  } catch (error) {
    const problem = signal.aborted ? `no answer within ${call.timeoutMs / 1000}s` : networkProblem(error);
    throw new TransientError(`${url.host}: ${problem}`);
  } finally {
    agent.destroy();
  }
}
