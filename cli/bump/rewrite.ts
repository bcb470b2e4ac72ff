// Turns the pools' new versions into edits of the project's files, and proves that those change nothing else.
import { isDeepStrictEqual } from "node:util";
import { decoded, parseTyped, type StackFile } from "../../drivers/project/stack-files";
import { keysIn } from "../../drivers/settings";
import { isMapping } from "../../engine/config/forms";
import { UserError } from "../../engine/domain/errors";
import { groupBy } from "../../engine/domain/group-by";
import { MEMBERS } from "../../engine/domain/version-meaning";
import { textsOf, type Member, type Members, type PoolPlaces, type Project, type Texts } from "./project";
import { applyEdits, Place, type Edit } from "./yaml-source";

/** By stack and then by pool: the members that change, as they are to be written. */
export type Wanted = ReadonlyMap<StackFile, ReadonlyMap<string, Members>>;

/** These stacks cannot be changed. The others may still be. */
export class Uneditable extends UserError {
  constructor(
    readonly stacks: readonly StackFile[],
    message: string,
  ) {
    super(message);
  }
}

export interface Rewritten {
  /** Only the files that change. */
  readonly texts: Texts;
  /** The pools that get members of their own, since they part from others that shared them. */
  readonly parted: readonly { readonly stack: StackFile; readonly pool: string }[];
}

interface Pool extends PoolPlaces {
  readonly stack: StackFile;
  /** Every member, changed or not. */
  readonly wanted: Members;
}

/** One pool's use of one written value. */
interface Use {
  readonly pool: Pool;
  readonly member: Member;
  readonly place: Place;
  readonly wanted: string;
}

/** Such a value needs no escape in any style of YAML or JSON. */
const PLAIN = /^\w[\w.:/@+~-]*$/;

const byHand = (pools: readonly Pool[]): string =>
  `write the new versions by hand, or give ${pools.map(({ name }) => name).join(", ")} a version with no anchor or alias`;

/** What a written value becomes. The pools that want something else get their own. */
function valueFor(uses: readonly Use[], now: string, isFixed: boolean, ofProject: boolean): string {
  const wishes = [...groupBy(uses, ({ wanted }) => [wanted])];
  if (isFixed || (ofProject && wishes.length > 1)) return now;
  const owner = uses.find(
    ({ pool, member, place }) => pool.pool.own("version")?.own(member)?.id === place.id,
  );
  const [most] = wishes.sort(
    ([a, some], [b, others]) => others.length - some.length || +(b === now) - +(a === now),
  );
  return owner?.wanted ?? most?.[0] ?? now;
}

function ownVersionEdits({ pool, own, wanted }: Pool, members: Members): (Edit | undefined)[] {
  const version = pool.own("version");
  if (!version?.isMapping) {
    // This one takes the place of the whole mapping that the pool had by an alias or a merge key.
    const kept = Object.keys(own).map((member) => [member, wanted[member as Member]]);
    const all = { ...Object.fromEntries(kept), ...members };
    return [version ? version.replace(all) : pool.add({ version: all })];
  }
  const entries = Object.entries(members);
  const added = entries.filter(([member]) => !version.own(member));
  return [
    ...entries.flatMap(([member, value]) => version.own(member)?.replace(value) ?? []),
    ...(added.length > 0 ? [version.add(Object.fromEntries(added))] : []),
  ];
}

/** A file's config but for the versions, and for keys of other programs that `edits` are in. */
function restOf(project: Project, text: string, edited: readonly unknown[]): unknown {
  const without = (pool: unknown): unknown => (isMapping(pool) ? { ...pool, version: undefined } : pool);
  const entries = Object.entries(keysIn(keysIn(parseTyped(text).value).config)).map(([key, value]) => {
    const own = project.ownKey(key);
    if (own === "pools") return [key, [decoded(keysIn(value).value ?? value)].flat().map(without)];
    return [key, own === "version" || (!own && edited.includes(key)) ? undefined : value];
  });
  return Object.fromEntries(entries);
}

function verify(
  project: Project,
  pools: readonly Pool[],
  edits: ReadonlyMap<string, Edit[]>,
  texts: Texts,
): void {
  const changing = pools.filter(({ version, wanted }) => !isDeepStrictEqual(textsOf(version), wanted));
  const refuse = (path: string, problem: string): Uneditable => {
    const here = changing.filter(({ stack }) => path === project.path || project.pathOf(stack) === path);
    const blamed = here.length > 0 ? here : changing;
    return new Uneditable([...new Set(blamed.map(({ stack }) => stack))], `${problem}: ${byHand(blamed)}`);
  };
  for (const [path, some] of edits) {
    const [before = "", after = ""] = [project.texts.get(path), texts.get(path)];
    if (parseTyped(after).error) throw refuse(path, "its layout cannot be edited safely");
    const config = Place.rootOf(path, before).get("config");
    const edited = some.map(({ start }) => config?.keyAround(start));
    const [was, is] = [before, after].map((text) => keysIn(restOf(project, text, edited)));
    const key = Object.keys({ ...was, ...is }).find((it) => !isDeepStrictEqual(was?.[it], is?.[it]));
    if (key) throw refuse(path, `a new version would change ${key} too`);
  }
  for (const stack of new Set(pools.map((pool) => pool.stack))) {
    const own = pools.filter((pool) => pool.stack === stack);
    const after = project.poolsOf(stack, texts);
    const wrong = own.find(
      ({ wanted }, index) => !isDeepStrictEqual(textsOf(after[index]?.version ?? {}), wanted),
    );
    if (wrong)
      throw refuse(project.pathOf(stack), `an edit would leave pool ${wrong.name} with the wrong version`);
  }
}

/** Writes nothing. Every stack of the project counts, since any may share a value with another. */
export function rewrite(project: Project, wanted: Wanted): Rewritten {
  const readable = project.stacks.filter((stack) => !project.problemIn(project.pathOf(stack)));
  const pools = readable.flatMap((stack) =>
    project.poolsOf(stack).map((it): Pool => {
      const changes = wanted.get(stack)?.get(it.name);
      const odd = Object.values(changes ?? {}).find((value) => !PLAIN.test(value));
      if (odd !== undefined) throw new Uneditable([stack], `${odd} has unusual characters: write it by hand`);
      return { ...it, stack, wanted: { ...textsOf(it.version), ...changes } };
    }),
  );
  const uses = pools.flatMap((pool) =>
    MEMBERS.flatMap((member): Use[] => {
      const [place, wanted] = [pool.version[member]?.target, pool.wanted[member]];
      return place && wanted !== undefined ? [{ pool, member, place, wanted }] : [];
    }),
  );

  const edits = new Map<string, Edit[]>();
  const note = ({ path }: Place, edit: Edit): unknown => edits.set(path, [...(edits.get(path) ?? []), edit]);
  const parted = new Map<Pool, Members>();
  for (const shared of groupBy(uses, ({ place }) => [place.id]).values()) {
    const { place } = shared[0] as Use;
    const [now = "", ofProject] = [place.text, place.path === project.path];
    // A stack whose file cannot be read may have its version from the project's.
    const isFixed =
      (ofProject && readable.length < project.stacks.length) ||
      shared.some(({ pool }) => !wanted.has(pool.stack));
    const value = valueFor(shared, now, isFixed, ofProject);
    if (value !== now) note(place, place.replace(value));
    for (const { pool, member, wanted } of shared)
      if (wanted !== value) parted.set(pool, { ...parted.get(pool), [member]: wanted });
  }
  for (const [pool, members] of parted) {
    if (pool.pool.path === project.path) {
      const fix = "bump all stacks at once, or give this one a noderoll:version of its own";
      throw new Uneditable(
        [pool.stack],
        `pool ${pool.name} and its version are in the project's config, where other pools share them: ${fix}`,
      );
    }
    for (const edit of ownVersionEdits(pool, members)) {
      if (!edit)
        throw new Uneditable([pool.stack], `pool ${pool.name} needs a version of its own: ${byHand([pool])}`);
      note(pool.pool, edit);
    }
  }

  const texts = new Map(
    [...edits].map(([path, some]) => [path, applyEdits(project.texts.get(path) ?? "", some)]),
  );
  verify(project, pools, edits, new Map([...project.texts, ...texts]));
  return { texts, parted: [...parted.keys()].map(({ stack, name }) => ({ stack, pool: name })) };
}
