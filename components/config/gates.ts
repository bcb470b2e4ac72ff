// Maintenance windows, hooks and notifications.
import { Cron } from "croner";
import { z } from "zod";
import { type Hook, type MaintenanceWindow, MINUTE } from "../../engine/domain/settings";
import { command, url, variable } from "../../engine/config/calls";
import { duration, expected, form, oneOf, section } from "../../engine/config/forms";

const DEFAULT_HOOK_TIMEOUT_MS = 5 * MINUTE;

function succeeds(attempt: () => unknown): boolean {
  try {
    return Boolean(attempt());
  } catch {
    return false;
  }
}

export const schedule = form<string, string>({ form: "five cron fields", type: "string" }, (value) => {
  const fields = typeof value === "string" ? value.split(/\s+/) : [];
  return fields.length === 5 && succeeds(() => new Cron(fields.join(" ")).nextRun())
    ? fields.join(" ")
    : expected('five cron fields that name a real time, such as "0 22 * * mon-fri"', value);
});

const timeZone = form<string, string>({ form: "time zone", type: "string" }, (value) =>
  typeof value === "string" && succeeds(() => new Intl.DateTimeFormat("en", { timeZone: value }))
    ? value
    : expected("a time zone such as Europe/Berlin", value),
);

export const maintenanceWindow = section({
  schedule: schedule.describe("When the window opens."),
  duration: duration({ atLeast: "1m" }).describe("How long it stays open."),
  timeZone: timeZone.default("UTC").describe("The time zone of the schedule."),
}).transform(({ duration, ...when }): MaintenanceWindow => ({ ...when, durationMs: duration }));

export const hook = section({
  command: command
    .optional()
    .describe("A program and its arguments, or one text for `sh -c`. It passes by exiting with 0."),
  url: url.optional().describe("Gets a POST of JSON, in place of a command. It passes with a 2xx answer."),
  tokenEnv: variable.optional().describe("Holds a bearer token for the URL."),
  timeout: duration({ atLeast: "1s" })
    .optional()
    .meta({ description: "The hook's deadline.", default: "5m" }),
}).transform(({ command, url, tokenEnv, timeout: timeoutMs = DEFAULT_HOOK_TIMEOUT_MS }, context): Hook => {
  if (url && !command) return { timeoutMs, url, ...(tokenEnv && { tokenEnv }) };
  if (command && !url && !tokenEnv) return { timeoutMs, command };
  const message = "needs either a command, or a url with an optional tokenEnv";
  context.issues.push({ code: "custom", message, input: undefined });
  return z.NEVER;
});

export const notifications = section({
  urlEnv: variable.describe("Holds the webhook's URL."),
  format: oneOf(["json", "slack"]).default("json").describe("The shape of the message."),
});
