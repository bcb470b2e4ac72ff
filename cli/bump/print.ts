import { MEMBERS } from "../../engine/domain/version-meaning";
import { groupBy } from "../../engine/domain/group-by";
import { columns, counted, firstFew, plainLine } from "../../engine/domain/words";
import { code, prose, table } from "../plan/markdown-text";
import type { PoolReport, Report } from "./report";

/** GitHub refuses a pull request whose body has more than 65,536 characters. */
const LONGEST_BODY = 60_000;

const isBumped = ({ outcome }: PoolReport): boolean => outcome === "bumped";

function changesOf({ from, to }: PoolReport): [member: string, from: string, to: string][] {
  return MEMBERS.filter((it) => from[it] !== to[it]).map((it) => [it, from[it] ?? "", to[it] ?? ""]);
}

function summaryOf({ stacks, dryRun }: Report): string {
  const bumped = stacks.map(({ pools }) => pools.filter(isBumped).length).filter(Boolean);
  const pools = counted(
    bumped.reduce((sum, count) => sum + count, 0),
    "pool",
  );
  const failed = stacks.filter(({ error }) => error).length;
  const done = `${dryRun ? "Would bump" : "Bumped"} ${pools} in ${counted(bumped.length, "stack")}.`;
  return (
    (bumped.length > 0 ? done : "Nothing changed.") +
    (failed > 0 ? ` ${counted(failed, "stack")} failed.` : "")
  );
}

function headingOf({ pool, outcome, image }: PoolReport): string {
  if (!image) return `${pool}: ${outcome}`;
  return `${pool}: ${image.name}${image.createdAt ? `, of ${image.createdAt.split("T")[0]}` : ""}`;
}

export function reportText(report: Report): string {
  const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);
  const marked = (mark: string, lines: readonly string[]): string[] => lines.map((it) => `${mark}: ${it}`);
  const lines = report.stacks.flatMap(({ stack, error, warnings, pools }) => [
    `stack ${stack}`,
    ...indented([
      ...(error ? ["failed, and is unchanged"] : []),
      ...marked("warning", warnings),
      ...pools.flatMap((pool) => [
        `pool ${headingOf(pool)}`,
        ...indented([
          ...columns(changesOf(pool).map(([member, from, to]) => [member, `${from} -> ${to}`])),
          ...marked("warning", pool.warnings),
          ...marked("note", pool.notes),
        ]),
      ]),
    ]),
  ]);
  const files = report.changed && !report.dryRun ? ` Wrote ${firstFew(report.files)}.` : "";
  return [...lines, "", summaryOf(report) + files].map(plainLine).join("\n");
}

/** What several stacks or pools share is said once. */
function section(title: string, entries: readonly { about: string; message: string }[]): string[] {
  const items = [...groupBy(entries, ({ message }) => [message])].map(
    ([message, some]) =>
      `- ${firstFew(
        some.map(({ about }) => code(about)),
        5,
      )}: ${prose(message)}`,
  );
  return items.length > 0 ? [`### ${title}`, items.join("\n")] : [];
}

export function reportMarkdown(report: Report): string {
  const pools = report.stacks.flatMap(({ stack, pools }) =>
    pools.map((pool) => ({ ...pool, about: `${stack}/${pool.pool}` })),
  );
  const ofStacks = (
    pick: (stack: Report["stacks"][number]) => readonly string[],
  ): Parameters<typeof section>[1] =>
    report.stacks.flatMap((it) => pick(it).map((message) => ({ about: it.stack, message })));
  const ofPools = (key: "notes" | "warnings"): Parameters<typeof section>[1] =>
    pools.flatMap((it) => it[key].map((message) => ({ about: it.about, message })));
  const rows = pools.filter(isBumped).map((pool) => [
    code(pool.about),
    code(pool.image?.name ?? ""),
    pool.image?.createdAt?.split("T")[0] ?? "not known",
    changesOf(pool)
      .map(([member, from, to]) => `${member} ${code(from)} → ${code(to)}`)
      .join("<br>"),
  ]);
  const body = [
    "## Node images",
    summaryOf(report),
    ...section(
      "Errors",
      ofStacks(({ error }) => (error ? [error] : [])),
    ),
    ...section("Before you merge", [...ofStacks(({ warnings }) => warnings), ...ofPools("warnings")]),
    ...(rows.length > 0 ? ["### Changes", table(["Pool", "Image", "Published", "Change"], rows)] : []),
    ...section("Notes", ofPools("notes")),
  ].join("\n\n");
  if (body.length <= LONGEST_BODY) return body;
  return `${body.slice(0, body.lastIndexOf("\n", LONGEST_BODY))}\n\nThe rest is left out; the diff has every change.`;
}
