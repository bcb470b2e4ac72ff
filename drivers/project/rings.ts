// Which of a project's stacks follow which. They are matched by their API servers, however each names its cluster.
import { contentHash } from "../../engine/domain/revision";
import type { ClusterRef } from "../../engine/domain/spec";
import { clusterIdOf } from "..";
import type { StackFile } from "./stack-files";

type Follower = Pick<StackFile, "follows">;
type Member = Pick<StackFile, "stack" | "cluster" | "follows">;

export class Rings<Stack extends Member> {
  private readonly ids = new Map<string, string>();
  private readonly earlier = new Map<Follower, Stack[]>();

  constructor(readonly stacks: readonly Stack[]) {}

  /** The stacks whose cluster this one follows. */
  followedBy(stack: Follower): Stack[] {
    const known = this.earlier.get(stack);
    if (known) return known;
    const ids = stack.follows.map((ref) => this.idOf(ref));
    const found = this.stacks.filter(
      ({ cluster }) => ids.length && cluster && ids.includes(this.idOf(cluster)),
    );
    this.earlier.set(stack, found);
    return found;
  }

  /** Those, and all that they follow in turn. It includes the stack itself only in a cycle. */
  before(stack: Follower): Stack[] {
    const found = new Set(this.followedBy(stack));
    for (const it of found) for (const next of this.followedBy(it)) found.add(next);
    return [...found];
  }

  /** The shortest way from the stack back to itself, as in `a follows b, which follows a`. */
  cycleThrough(stack: Stack): string | undefined {
    const ways = new Map(this.followedBy(stack).map((it) => [it, [it.stack]]));
    for (const [it, way] of ways)
      for (const next of this.followedBy(it)) if (!ways.has(next)) ways.set(next, [...way, next.stack]);
    const way = ways.get(stack);
    return way && `stack ${stack.stack} follows ${way.join(", which follows ")}`;
  }

  private idOf(ref: ClusterRef): string {
    const key = contentHash(ref);
    const id = this.ids.get(key) ?? clusterIdOf(ref) ?? key;
    this.ids.set(key, id);
    return id;
  }
}
