// Has the pools of one line take the same build, since a ring takes only what the rings before it have run.
import type { Build, Line } from "../../drivers/catalog";
import { groupBy } from "../../engine/domain/group-by";
import { withoutArchitecture } from "../../engine/domain/version-meaning";
import { compareBuilds } from "../../engine/domain/versions";
import { firstFew } from "../../engine/domain/words";
import type { Choice, Choices } from "./choices";

export interface Party extends Choices {
  /** `STACK/POOL`. */
  readonly label: string;
  readonly line: Line;
  /** It has none of the line's builds yet. */
  readonly crosses: boolean;
}

export interface Outcome {
  /** Absent: it stays as it is. */
  readonly choice?: Choice;
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
}

const NO_BUILD: Build = { id: "", order: "", name: "" };

const keyOf = ({ id }: Build): string => withoutArchitecture(id);
const standing = ({ line, crosses }: Party): Build => (crosses ? NO_BUILD : line.current);
const choiceFor = ({ open }: Party, key: string): Choice | undefined =>
  open.find(({ offer }) => keyOf(offer) === key);
const labels = (parties: readonly Party[]): string => firstFew(parties.map(({ label }) => label));

/** The newest build that all can have. Those that are past it already agree among themselves. */
function targetsOf(parties: readonly Party[]): Map<Party, string> {
  const builds = parties.flatMap((party) => [standing(party), ...party.open.map(({ offer }) => offer)]);
  const newestFirst = [...new Set(builds.sort((a, b) => compareBuilds(b.order, a.order)).map(keyOf))];
  const targets = new Map<Party, string>();
  for (let rest = parties; rest.length > 0; rest = rest.filter((party) => !targets.has(party))) {
    const canHave = (party: Party, key: string): boolean =>
      keyOf(standing(party)) === key || !!choiceFor(party, key);
    const isPast = (party: Party, key: string): boolean =>
      newestFirst.indexOf(keyOf(standing(party))) < newestFirst.indexOf(key);
    // The oldest build that any of them stands on always will do.
    const target = newestFirst.find(
      (key) => rest.some((it) => canHave(it, key)) && rest.every((it) => canHave(it, key) || isPast(it, key)),
    ) as string;
    for (const party of rest) if (canHave(party, target)) targets.set(party, target);
  }
  return targets;
}

function outcomeOf(party: Party, targets: ReadonlyMap<Party, string>): Outcome {
  const target = targets.get(party) ?? "";
  const choice = choiceFor(party, target);
  const others = [...targets.keys()].filter((it) => it !== party);
  const newer = party.closed.filter(
    ({ offer }) => !choice || compareBuilds(offer.order, choice.offer.order) > 0,
  );
  const notes = newer.slice(0, 3).map(({ offer, why }) => `${offer.name} ${why}`);
  const [best] = party.open;
  if (best && best !== choice) {
    const key = keyOf(best.offer);
    const lacking = others.filter((it) => !choiceFor(it, key) && keyOf(standing(it)) !== key);
    notes.unshift(
      `${best.offer.name} waits until ${labels(lacking)} can take it too; --stack bumps one stack alone`,
    );
  }
  const apart = others.filter((it) => targets.get(it) !== target);
  const differs = `it is not on the same build as ${labels(apart)}, since there is none that they can all take`;
  return { choice, notes, warnings: [...(choice?.warnings ?? []), ...(apart.length > 0 ? [differs] : [])] };
}

export function agree(parties: readonly Party[]): Map<Party, Outcome> {
  const lines = [...groupBy(parties, ({ line }) => [withoutArchitecture(line.id)]).values()];
  return new Map(
    lines.flatMap((some) => {
      const targets = targetsOf(some);
      return some.map((party) => [party, outcomeOf(party, targets)] as const);
    }),
  );
}
