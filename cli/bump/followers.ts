// Whether the rings will let a bumped stack take its new versions.
import type { Rings } from "../../drivers/project/rings";
import type { StackFile } from "../../drivers/project/stack-files";
import { canonicalTuple } from "../../engine/domain/revision";
import { covers, describeVersion, type Described } from "../../engine/domain/version-meaning";
import type { PoolReport } from "./report";
import type { Survey } from "./survey";

export function ringWarnings(
  stack: StackFile,
  rings: Rings<StackFile>,
  surveys: ReadonlyMap<StackFile, Survey>,
  reports: ReadonlyMap<StackFile, readonly PoolReport[]>,
): string[] {
  const versionsOf = (of: StackFile, only?: PoolReport["outcome"]): Described[] =>
    (reports.get(of) ?? []).flatMap(({ outcome, to: { kubelet, ...rest }, image }, index) => {
      if (!kubelet || (only && outcome !== only)) return [];
      const party = surveys.get(of)?.pools[index]?.party;
      const current = typeof party === "object" ? party.line.current : undefined;
      const named = rest.image === undefined ? undefined : (image ?? current);
      return { tuple: canonicalTuple({ ...rest, kubelet }), image: named };
    });
  const wanted = versionsOf(stack, "bumped");
  const leftOut = wanted.length > 0 ? rings.before(stack).filter((it) => !reports.has(it)) : [];
  const unmatched = stack.follows.flatMap((cluster) => {
    const earlier = rings.followedBy({ follows: [cluster] });
    if (earlier.length === 0 || earlier.some((it) => leftOut.includes(it))) return [];
    const theirs = earlier.flatMap((it) => versionsOf(it));
    const names = earlier.map((it) => it.stack).join(" and ");
    return wanted
      .filter((version) => !theirs.some((it) => covers(it, version)))
      .map(
        (version) =>
          `it follows stack ${names}, where no pool is set to ${describeVersion(version)}, and waits until one has run that`,
      );
  });
  return [
    ...leftOut.map(
      (it) => `it follows stack ${it.stack}, which was not bumped, and waits until that has run the same`,
    ),
    ...new Set(unmatched),
  ];
}
