// A point in time, in milliseconds since 1970: as it is stored, and as it is written. Every form is in UTC.
import { z } from "zod";

/** The furthest from 1970 that a Date holds. */
const LAST_TIME = 8.64e15;

/** The schema of a stored time. */
export const time = z.number().min(-LAST_TIME).max(LAST_TIME);

/** `2027-01-02T11:44:02.000Z`. Not every record's schema keeps its times within what a Date holds. */
export function isoTime(at: number): string {
  return new Date(Math.min(Math.max(at, -LAST_TIME), LAST_TIME)).toISOString();
}

/** Or as `isoTime` wrote it in a JSON document. */
export type Time = number | string;

function isoOf(at: Time): string {
  return typeof at === "string" ? at : isoTime(at);
}

/** `2027-01-02T11:44:02Z`. */
export function isoSecond(at: Time): string {
  return isoOf(at).replace(/\.\d+/, "");
}

/** `2027-01-02`. */
export function formatDay(at: Time): string {
  return isoOf(at).replace(/T.*/, "");
}

/** `2027-01-02 11:44 UTC`. */
export function formatMinute(at: Time): string {
  return isoOf(at).replace(/T(\d+:\d+).*/, " $1 UTC");
}

/** `2027-01-02 11:44:02 UTC`. */
export function formatSecond(at: Time): string {
  return isoOf(at).replace(/T([\d:]+).*/, " $1 UTC");
}
