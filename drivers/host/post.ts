import { LONGEST_TIMER } from "../../engine/ports/clock";
import { excerpt } from "../excerpt";
import { HttpClient, type ResponseBody } from "../http/client";
import { networkProblem } from "../http/errors";
import { proxyUrlFor } from "../http/proxy";

const KEPT_ANSWER = 300;

async function beginningOf(body: ResponseBody): Promise<string> {
  let answer = "";
  try {
    for await (const text of body.setEncoding("utf8")) {
      answer += text;
      if (answer.length > 10 * KEPT_ANSWER) break;
    }
  } catch {
    // What came before it was cut off is still worth showing, less a last word that may be half a secret.
    return answer.replace(/\S+$/, "");
  }
  return answer;
}

/** Returns why it failed, if it did. Webhook URLs are secrets, so the reason never holds this one's path. */
export async function postJson(
  address: string,
  payload: object,
  { timeoutMs, token, signal }: { timeoutMs: number; token?: string; signal?: AbortSignal },
): Promise<string | undefined> {
  const url = URL.parse(address.trim());
  if (url?.protocol !== "http:" && url?.protocol !== "https:") return "is not an http or https URL";
  const deadline = AbortSignal.timeout(Math.min(Math.ceil(timeoutMs), LONGEST_TIMER));
  let client: HttpClient | undefined;
  try {
    client = new HttpClient(url, { proxy: proxyUrlFor(url) });
    const { statusCode: status, body } = await client.request(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify(payload),
      signal: signal ? AbortSignal.any([deadline, signal]) : deadline,
    });
    if (status >= 200 && status < 300) return undefined;

    let answer = await beginningOf(body);
    // Error pages like to quote the request.
    for (const secret of [url.search.slice(1), url.pathname.slice(1), token]) {
      if (secret) answer = answer.replaceAll(secret, "***");
    }
    return `answered ${status} ${excerpt(answer.slice(0, KEPT_ANSWER))}`.trim();
  } catch (error) {
    if (signal?.aborted) return "was cancelled";
    if (deadline.aborted) return `did not answer within ${Math.ceil(timeoutMs / 1000)}s`;
    return `could not be reached: ${networkProblem(error)}`;
  } finally {
    client?.destroy();
  }
}
