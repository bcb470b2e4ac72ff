import { HOUR, MINUTE, SECOND } from "./settings";

/** Two units at most: `0.4s`, `45s`, `2m 5s`, `1h 30m`. */
export function formatDuration(ms: number): string {
  const tenths = Math.max(0, Math.round(ms / 100));
  if (tenths < 100) return `${tenths / 10}s`;
  const seconds = Math.round(ms / SECOND);
  if (seconds < 60) return `${seconds}s`;
  if (seconds * SECOND < HOUR) return twoUnits(seconds, "m", "s");
  return twoUnits(Math.round(ms / MINUTE), "h", "m");
}

function twoUnits(small: number, bigUnit: string, smallUnit: string): string {
  const big = `${Math.floor(small / 60)}${bigUnit}`;
  return small % 60 === 0 ? big : `${big} ${small % 60}${smallUnit}`;
}

/** An estimate claims no seconds once it runs to minutes. */
export function formatEstimate(ms: number): string {
  const unit = ms >= 5 * MINUTE ? MINUTE : SECOND;
  return formatDuration(Math.max(1, Math.round(ms / unit)) * unit);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** `a, b, c and 4 more`. */
export function firstFew(names: readonly string[], shown = 3): string {
  const rest = names.length - shown;
  return rest > 0 ? `${names.slice(0, shown).join(", ")} and ${rest} more` : names.join(", ");
}

/** Pads each cell to the width of its column. */
export function columns(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, cell.length)));
  return rows.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
