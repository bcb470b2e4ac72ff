// The deprecated APIs that clients have asked for, from the API servers' metrics.
import type { ServerRequests } from "../../../../engine/capture/readiness/facts";
import { SECOND } from "../../../../engine/domain/settings";
import type { Reader } from "../reader";
import { gaugeIn, readLines } from "./lines";
import type { Lines } from "./lines";

const [REQUESTED, STARTED] = ["apiserver_requested_deprecated_apis", "process_start_time_seconds"];
const WANTED = new RegExp(`^(${REQUESTED}\\{|${STARTED} )`);
/** Each server counts for itself. More would weigh on it: its metrics run to megabytes. */
const SAMPLES = 4;

function requestsIn(answer: Lines): ServerRequests {
  const apis = answer.lines.flatMap((line) => {
    const label = (name: string): string => new RegExp(`[{,]${name}="([\\w.-]*)"`).exec(line)?.[1] ?? "";
    // An API may be deprecated with no end, as Endpoints is.
    const removedIn = Number(/^1\.(\d{1,3})$/.exec(label("removed_release"))?.[1]);
    const apiVersion = [label("group"), label("version")].filter(Boolean).join("/");
    return removedIn ? { apiVersion, resource: label("resource"), removedIn } : [];
  });
  const started = gaugeIn(answer, STARTED);
  return { ...(started && { startedAt: Math.round(started * SECOND) }), apis };
}

/** One for each server that answered. */
export async function readRequests(
  { transport, unread }: Reader,
  signal: AbortSignal,
): Promise<ServerRequests[]> {
  const answers = await Promise.all(
    Array.from({ length: SAMPLES }, () => readLines(transport, "/metrics", WANTED, signal)),
  );
  // An empty page is not that of an API server.
  const servers = answers.filter(({ status, lines }) => status === 200 && lines.length > 0).map(requestsIn);
  if (servers.length === 0) {
    const what = "requests to removed APIs";
    unread.push(
      answers.some(({ status }) => status === 403)
        ? { what, needs: "get /metrics" }
        : { what: `${what} (the API server's metrics did not come)` },
    );
  }
  return [...new Map(servers.map((it) => [it.startedAt, it])).values()].sort(
    (a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0),
  );
}
