// What the fleet's tables share.
import { messageOf, UserError } from "../../engine/domain/errors";
import { groupBy } from "../../engine/domain/group-by";
import { columns, firstFew, formatEstimate, plainLine } from "../../engine/domain/words";
import type { Paint, Style } from "../terminal";
import type { LeftOut } from "./members";

export interface Row {
  /** All columns but the last. The last of these is the verdict, which `style` colours. */
  readonly cells: readonly string[];
  readonly style: Style;
  /** The last column, a line each. */
  readonly remarks: readonly string[];
}

/** Even a bug spoils only its stack's row. It must not end the process under other stacks' rollouts. */
export function rowError(error: unknown): string {
  if (!(error instanceof UserError)) console.error(error);
  return messageOf(error);
}

export function tableLines(heading: readonly string[], rows: readonly Row[], paint: Paint): string[] {
  const lines = rows.flatMap(({ cells, style, remarks }) => {
    const [first = "", ...others] = remarks.flatMap((remark) => remark.split("\n")).filter((it) => it.trim());
    return [
      { cells: [...cells, first], style },
      ...others.map((remark) => ({ cells: [...cells.map(() => ""), remark.trim()], style })),
    ];
  });
  const [top = "", ...body] = columns([heading, ...lines.map(({ cells }) => cells.map(plainLine))]);
  const start = top.indexOf(heading.at(-2) ?? "");
  const coloured = (line: string, style: Style = "bold"): string =>
    line.slice(0, start) + line.slice(start).replace(/^\S+( \S+)*/, (verdict) => paint(style, verdict));
  return [top, ...body.map((line, at) => coloured(line, lines[at]?.style))];
}

export function leftOutLines(leftOut: readonly LeftOut[]): string[] {
  return [...groupBy(leftOut, ({ reason }) => [reason])].map(([reason, stacks]) => {
    const names = stacks.map(({ stack }) => stack);
    return plainLine(`Left out, since ${reason}: ${firstFew(names, 10)}.`);
  });
}

/** Of times in ISO 8601 and UTC. */
export function earliest(times: readonly (string | undefined)[]): string | undefined {
  return times.filter((time) => time !== undefined).sort()[0];
}

export function nextWaitLines(end: string | undefined, now: number): string[] {
  if (end === undefined) return [];
  const left = Date.parse(end) - now;
  return left > 0
    ? [`The next wait ends at ${end}, in ${formatEstimate(left)}.`]
    : [`A wait ended at ${end}; \`noderoll fleet up\` goes on from there.`];
}
