// Which way each pod will leave its node. The drain finds out about room and quota by trying, and a plan must foresee both.
import type { Pod } from "../domain/objects";
import type { RolloutSettings } from "../domain/settings";
import { asksForHandover, mustStayUp, wayOf } from "../pods/handover-rules";
import type { Obstacle, Way } from "../pods/handover-rules";
import { canAddReplica } from "../pods/single-replica";
import type { Context } from "./context";
import { hasPlacedReplacement } from "./moves";

/** Why a pod is not handed over. */
export interface Hindrance {
  readonly code: Obstacle["code"] | "quota" | "room" | "other-pool";
  readonly why: string;
}

/** `obstacle` is absent where nobody asked for a handover. */
export interface ForeseenWay {
  readonly kind: Way["kind"];
  readonly obstacle?: Hindrance;
}

/** What the pods themselves do not show. */
export interface Circumstances {
  readonly mayPatchPods: boolean;
  /** The workloads of which a quota would refuse one more pod. */
  readonly overQuota: ReadonlySet<string>;
  /** By workload: why a policy or webhook denies the patch of its pods. */
  readonly patchRefusals?: ReadonlyMap<string, string>;
  /** Whether one more pod of the workload may find no node. */
  lacksRoom(workload: string): boolean;
}

export const NO_ROOM: Hindrance = { code: "room", why: "its replacement may find no room" };
const DENIED: Hindrance = { code: "permission", why: "a policy denies the patch of its pod" };
const NO_QUOTA: Hindrance = { code: "quota", why: "a ResourceQuota has no room for one more pod" };

export class Ways {
  constructor(
    private readonly state: Context["state"],
    private readonly settings: RolloutSettings,
    readonly circumstances: Circumstances,
  ) {}

  of(pod: Pod): ForeseenWay {
    const { state, settings } = this;
    const node = state.nodes.get(pod.node ?? "");
    if (node && node.health !== "ready") return { kind: "evict" };
    const way = wayOf(pod, state, settings, this.circumstances.mayPatchPods || !!pod.handover);
    if (way.kind !== "handover") return way;
    const isDenied = this.patchRefusalOf(pod) !== undefined;
    // `scale-up` waits for room, and does not evict for want of it.
    if (mustStayUp(pod, state, settings)) return isDenied ? { kind: "scale-up", obstacle: DENIED } : way;
    if (isDenied && !asksForHandover(pod, state, settings)) return { kind: "evict", obstacle: DENIED };
    const lack = this.lackOf(pod);
    return lack ? { kind: "evict", obstacle: lack } : way;
  }

  patchRefusalOf({ workload = "", handover }: Pod): string | undefined {
    return handover ? undefined : this.circumstances.patchRefusals?.get(workload);
  }

  isHandedOver(pod: Pod): boolean {
    return this.of(pod).kind === "handover";
  }

  /** Whether it stays until another pod is there to serve. */
  isReplacedFirst(pod: Pod): boolean {
    return this.of(pod).kind !== "evict";
  }

  /** With `podMoves: handover`, and the permission that it needs. */
  withHandover(): Ways {
    const { state, settings, circumstances } = this;
    return new Ways(state, { ...settings, podMoves: "handover" }, { ...circumstances, mayPatchPods: true });
  }

  /** Whether setting `podMoves` would get a pod handed over that is not now. */
  gainsByHandover(pod: Pod): boolean {
    return (
      this.settings.podMoves !== "handover" &&
      !this.isHandedOver(pod) &&
      this.withHandover().isHandedOver(pod)
    );
  }

  /** Whether setting `singleReplica` would get it a second pod, with or without the permission to patch pods. */
  gainsByScaleUp(pod: Pod): boolean {
    return this.settings.singleReplica !== "scale-up" && canAddReplica(pod, this.state) && !this.lackOf(pod);
  }

  private lackOf(pod: Pod): Hindrance | undefined {
    const { workload = "" } = pod;
    if (hasPlacedReplacement(pod, this.state)) return undefined;
    if (this.circumstances.overQuota.has(workload)) return NO_QUOTA;
    return this.circumstances.lacksRoom(workload) ? NO_ROOM : undefined;
  }
}
