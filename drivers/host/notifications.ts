import { describePool, type Place } from "../../engine/domain/place";
import type { Notice } from "../../engine/domain/progress";
import { SECOND } from "../../engine/domain/settings";
import type { Notifications } from "../../engine/domain/settings";
import { postJson } from "./post";

const TIMEOUT_MS = 5 * SECOND;
const LONGEST_SLACK_TEXT = 3000;

const HEADLINES: Record<Notice["event"], string> = {
  start: "started",
  stall: "stalled",
  failure: "failed",
  completion: "ended",
};

function slackMessage({ event, pool, message, ...place }: Notice & Place): object {
  const text = `noderoll: the rollout of ${describePool(pool, place)} ${HEADLINES[event]}\n${message}`
    .slice(0, LONGEST_SLACK_TEXT)
    // Slack reads these three as mentions and links even with formatting off.
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
  return { text, mrkdwn: false };
}

/** Returns why it was not delivered, if it was not. */
export async function deliver(
  { urlEnv, format }: Notifications,
  notice: Notice & Place,
): Promise<string | undefined> {
  const url = process.env[urlEnv];
  if (!url) return `${urlEnv} is not set`;
  const failure = await postJson(url, format === "slack" ? slackMessage(notice) : notice, {
    timeoutMs: TIMEOUT_MS,
  });
  return failure && `the address in ${urlEnv} ${failure}`;
}
