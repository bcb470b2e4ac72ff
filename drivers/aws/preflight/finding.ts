import type { Finding } from "../../../engine/domain/findings";

type Make = (code: string, message: string, fix: string) => Finding;

export function findingsAbout(object: string): { blocker: Make; warning: Make } {
  const make =
    (severity: Finding["severity"]): Make =>
    (code, message, fix) => ({ code, severity, message, fix, objects: [object] });
  return { blocker: make("blocker"), warning: make("warning") };
}

/** The findings whose condition held. */
export function those(...candidates: (Finding | false | undefined | "" | 0)[]): Finding[] {
  return candidates.filter((candidate) => typeof candidate === "object");
}
