// The rollout settings that flags ask for, by the stack config's own rules.
import { resolveRollout, rolloutKeys, rolloutProblems } from "../../components/config/rollout";
import { section, validKeys } from "../../engine/config/forms";
import { type Problem, problemsIn, quote } from "../../engine/config/problems";
import type { RolloutSettings } from "../../engine/domain/settings";

export interface SettingOptions {
  readonly maxSurge?: string;
  readonly maxUnavailable?: string;
  readonly handover?: boolean;
  /** Each is `KEY=VALUE`. */
  readonly set?: readonly string[];
}

export interface Choices {
  readonly settings: RolloutSettings;
  /** As they would stand under `rollout` in a config. */
  readonly written: Readonly<Record<string, unknown>>;
  readonly problems: readonly Problem[];
}

/** They run programs, call addresses or wait for people. */
const OF_A_STACK = ["hooks", "checks", "notify", "inPlace", "windows", "hold", "pauseAfter", "pauseTimeout"];
const LISTS = ["ignore", "blockOn", "only"];

const keys = Object.fromEntries(
  Object.entries(rolloutKeys).filter(([key]) => !OF_A_STACK.includes(key)),
) as typeof rolloutKeys;

interface Entry {
  readonly flag: string;
  readonly key: string;
  readonly value?: string;
}

function entriesOf({ maxSurge, maxUnavailable, handover, set = [] }: SettingOptions): Entry[] {
  const ofFlags = [
    { flag: "--max-surge", key: "maxSurge", value: maxSurge },
    { flag: "--max-unavailable", key: "maxUnavailable", value: maxUnavailable },
    { flag: "--handover", key: "podMoves", value: handover ? "handover" : undefined },
  ];
  const ofSet = set.map((text): Entry => {
    const [, key = "", value] = /^\s*(?:(?:noderoll:)?rollout\.)?([^=:]*)(?:[=:](.*))?$/s.exec(text) ?? [];
    return { flag: "--set", key: key.trim(), value: value?.trim() };
  });
  return [...ofFlags.filter(({ value }) => value !== undefined), ...ofSet];
}

export function choicesOf(options: SettingOptions): Choices {
  const entries = entriesOf(options);
  const written = new Map<string, string | string[]>();
  const problems: Problem[] = [];
  for (const { flag, key, value } of entries) {
    const before = written.get(key);
    const refuse = (message: string): number => problems.push({ path: [flag], message });
    if (value === undefined) refuse(`must be written KEY=VALUE, as in maxSurge=2, not ${quote(key)}`);
    else if (OF_A_STACK.includes(key)) refuse(`${key} can be set only in a stack`);
    else if (LISTS.includes(key))
      written.set(key, [before ?? [], key === "only" ? value : value.split(",")].flat());
    else if (before !== undefined && before !== value)
      refuse(`${quote(key)} is both ${quote(before)} and ${quote(value)}`);
    else written.set(key, value);
  }

  const given = Object.fromEntries(written);
  const valid = validKeys(keys, given);
  const ofRules = rolloutProblems(valid).map(({ path, message }) => ({ path: path.slice(1), message }));
  for (const { path, message } of [...problemsIn(section(keys).safeParse(given).error), ...ofRules]) {
    const key = String(path[0]);
    const flag = entries.find((it) => it.key === key)?.flag ?? "--set";
    problems.push({ path: [flag], message: flag === "--set" ? `${quote(key)} ${message}` : message });
  }
  // A duration is parsed to milliseconds and a list to the engine's own form, which no config takes.
  const asInConfig = Object.entries(valid).map(([key, parsed]) => {
    const typed = written.get(key);
    const isAsTyped = typeof parsed === "object" || (typeof parsed === "number" && parsed !== Number(typed));
    return [key, isAsTyped ? typed : parsed];
  });
  return { settings: resolveRollout(valid), written: Object.fromEntries(asInConfig), problems };
}
