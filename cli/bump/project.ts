// A project's files as text, and where each pool's version is written in them.
import { isUtf8 } from "node:buffer";
import { readFileSync, realpathSync } from "node:fs";
import type { StackSettings } from "../../drivers/catalog";
import { decoded, parseTyped, projectFileIn, readStackFiles } from "../../drivers/project/stack-files";
import type { StackFile } from "../../drivers/project/stack-files";
import { isLeftOut, keysIn } from "../../drivers/settings";
import { messageOf, UserError } from "../../engine/domain/errors";
import { MEMBERS } from "../../engine/domain/version-meaning";
import { Place } from "./yaml-source";

export type Member = (typeof MEMBERS)[number];
export type Members<Value = string> = Partial<Record<Member, Value>>;

/** By real path, so that two links to one file are one file. */
export type Texts = ReadonlyMap<string, string>;

export interface PoolPlaces {
  readonly name: string;
  readonly pool: Place;
  /** The members of its own `version`, and those that it has with the stack's under them. */
  readonly own: Members<Place>;
  readonly version: Members<Place>;
}

function membersIn(version: Place | undefined): Members<Place> {
  const found = MEMBERS.map((member) => [member, version?.get(member)] as const);
  return Object.fromEntries(found.filter(([, place]) => place && !isLeftOut(place.text ?? place)));
}

export function textsOf(places: Members<Place>): Members {
  return Object.fromEntries(Object.entries(places).map(([member, { text }]) => [member, text]));
}

export class Project {
  readonly stacks: readonly StackFile[];
  readonly path: string;
  readonly texts = new Map<string, string>();
  private readonly name: unknown;
  private readonly realPaths = new Map<string, string>();
  private readonly problems = new Map<string, string>();

  constructor(folder: string) {
    const path = projectFileIn(folder);
    if (!path)
      throw new UserError("there is no Pulumi.yaml here: run `noderoll bump` in the project's folder");
    try {
      this.stacks = readStackFiles(folder);
      this.path = this.read(path);
    } catch (error) {
      if (!(error as NodeJS.ErrnoException).code) throw error;
      throw new UserError(`cannot read the project's files: ${messageOf(error)}`);
    }
    const problem = this.problemIn(this.path);
    if (problem) throw new UserError(`${path} ${problem}`);
    this.name = this.valueOf(this.path).name;
    for (const stack of this.stacks) {
      try {
        this.read(stack.path);
      } catch (error) {
        this.problems.set(stack.path, `cannot be read: ${messageOf(error)}`);
      }
    }
  }

  pathOf({ path }: StackFile): string {
    return this.realPaths.get(path) ?? path;
  }

  /** Why the file can be neither read nor edited. */
  problemIn(path: string): string | undefined {
    if (this.problems.has(path)) return this.problems.get(path);
    const text = this.texts.get(path) ?? "";
    // Pulumi takes that for a line's end, and our parser does not.
    if (/\r(?!\n)/.test(text)) return "ends lines with a carriage return alone: save it with LF or CRLF";
    const { error } = parseTyped(text);
    return error && `is not valid YAML: ${error}`;
  }

  /** Whether Pulumi adds to the file's config from elsewhere. */
  importsEnvironments(stack: StackFile): boolean {
    return this.valueOf(this.pathOf(stack)).environment !== undefined;
  }

  settingsOf(stack: StackFile): StackSettings {
    const [own, shared] = [this.pathOf(stack), this.path].map((path) => keysIn(this.valueOf(path).config));
    return {
      config: stack.config,
      provider: (key) => decoded(own?.[key] ?? keysIn(shared?.[key]).value ?? shared?.[key]),
    };
  }

  /** Without its prefix, if it is one of ours. In a project called noderoll, the prefix may be left out. */
  ownKey(key: string): string | undefined {
    return /^noderoll:(.*)/.exec(key.includes(":") ? key : `${this.name}:${key}`)?.[1];
  }

  /** In the order of the config. `texts` may be edited ones. */
  poolsOf(stack: StackFile, texts: Texts = this.texts): PoolPlaces[] {
    const [own, shared] = [this.pathOf(stack), this.path].map((path) =>
      Place.rootOf(path, texts.get(path) ?? "").get("config"),
    );
    const find = (key: string): Place | undefined => {
      const within = (config?: Place): Place | undefined =>
        config?.get(`noderoll:${key}`) ?? (this.ownKey(key) ? config?.get(key) : undefined);
      return (within(own) ?? within(shared)?.get("value") ?? within(shared))?.decoded;
    };
    const ofStack = membersIn(find("version"));
    return (find("pools")?.items ?? []).map((pool) => {
      const own = membersIn(pool.get("version"));
      return { name: pool.get("name")?.text?.trim() ?? "", pool, own, version: { ...ofStack, ...own } };
    });
  }

  private valueOf(path: string): Readonly<Record<string, unknown>> {
    return keysIn(parseTyped(this.texts.get(path) ?? "").value);
  }

  private read(path: string): string {
    const real = realpathSync(path);
    const bytes = readFileSync(real);
    if (!isUtf8(bytes) || bytes.includes(0)) this.problems.set(real, "is not UTF-8: save it as that");
    this.realPaths.set(path, real);
    this.texts.set(real, bytes.toString());
    return real;
  }
}
