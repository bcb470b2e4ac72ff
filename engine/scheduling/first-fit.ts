// Packs pods onto nodes, to answer one question: is there a place for every pod?
import type { ClusterState } from "../domain/cluster-state";
import { matchesNode, unmetLabel } from "../domain/matching";
import type { Pod } from "../domain/objects";
import type { SchedulerCache } from "./cache";
import { PodFilters, passedMore, slotsFor } from "./filters";
import type { FilterName, Rejection } from "./filters";
import type { NodeInfo } from "./node-info";
import type { Candidate, Preemption } from "./preemption";

export interface Unschedulable {
  readonly pod: Pod;
  /** Absent: there was no node to try. */
  readonly rejection?: Rejection;
  /** The label or taint that keeps it off the node that replaces its own. */
  readonly byReplacement?: Rejection;
}

const TEMPLATE_FILTERS: readonly FilterName[] = ["node-affinity", "topology-label", "taint"];

/** How far the nodes have been tried for pods of one kind. */
interface Search {
  next: number;
  rejection?: Rejection;
  /** Preemption makes no room for them on any node. */
  isHopeless?: boolean;
}

function dependsOnOthers({ placement }: Pod): boolean {
  return !!(placement.spread ?? placement.affinity);
}

/** Returns the pods that are left. Spread and affinity depend on other pods, so those pods are tried again. */
function inRounds(pods: readonly Pod[], bind: (pod: Pod) => boolean): Pod[] {
  const rejected = pods.filter((pod) => !bind(pod));
  let waiting = rejected.filter(dependsOnOthers);
  for (let before = Infinity; waiting.length < before;) {
    before = waiting.length;
    waiting = waiting.filter((pod) => !bind(pod));
  }
  return [...rejected.filter((pod) => !dependsOnOthers(pod)), ...waiting];
}

function hardestFirst(a: Pod, b: Pod): number {
  const isConstrained = ({ placement, claims }: Pod): number =>
    Number(placement.nodeTerms !== undefined || placement.spread !== undefined || claims.length > 0);
  const more = (resource: string): number =>
    (b.placement.requests[resource] ?? 0) - (a.placement.requests[resource] ?? 0);
  return isConstrained(b) - isConstrained(a) || more("cpu") || more("memory");
}

/** Names the label at fault, which the filter leaves out because it costs too much for every node. */
function explained(rejection: Rejection, { placement }: Pod, tried: readonly NodeInfo[]): Rejection {
  if (rejection.filter !== "node-affinity" || "subject" in rejection) return rejection;
  const nodes = tried.map(({ node }) => node);
  return { ...rejection, subject: unmetLabel(placement.nodeTerms ?? [], nodes) };
}

export class FirstFit {
  /** Nodes only fill up, so a node that has rejected a pod need not be tried for another just like it. */
  private readonly searches = new Map<unknown, Search>();
  /** By node terms, which the workloads of a pool share. */
  private readonly starts = new Map<string, number>();
  /** Victims may leave more room than is taken, so every search tries their nodes again, after the others. */
  private readonly freed: NodeInfo[] = [];
  private readonly byReplacement = new Map<Pod, Rejection>();
  /** Each pod that has been bound, and where. */
  readonly bound = new Map<Pod, NodeInfo>();

  constructor(
    private readonly state: ClusterState,
    private readonly cache: SchedulerCache,
    /** The nodes of the cache that take pods, in the order to try them. */
    private readonly candidates: readonly NodeInfo[],
  ) {}

  /**
   * Binds each pod to the node that replaces its own, and returns the pods that do not fit there.
   * Conflicts between pods are not checked, since each pod keeps the neighbours that it has today.
   */
  bindToReplacements(pods: readonly Pod[], replacementOf: (pod: Pod) => NodeInfo | undefined): Pod[] {
    return inRounds(pods, (pod) => {
      const info = replacementOf(pod);
      if (!info) return false;
      const filters = new PodFilters(pod, this.state, this.cache.topology);
      const rejection = filters.checkNode(info) ?? filters.checkSpreadAndAffinity(info);
      if (rejection && TEMPLATE_FILTERS.includes(rejection.filter))
        this.byReplacement.set(pod, explained(rejection, pod, [info]));
      if (rejection) return false;
      this.bind(pod, info);
      return true;
    });
  }

  /** Binds each pod to the first node that passes the filters, and returns the pods that fit none. */
  bindAll(pods: readonly Pod[]): Unschedulable[] {
    const rejections = new Map<Pod, Rejection | undefined>();
    const left = inRounds(pods.toSorted(hardestFirst), (pod) => {
      const { info, rejection } = this.find(pod);
      if (info) this.bind(pod, info);
      else rejections.set(pod, rejection);
      return info !== undefined;
    });
    return left.map((pod) => ({
      pod,
      rejection: rejections.get(pod),
      byReplacement: this.byReplacement.get(pod),
    }));
  }

  /** Binds a pod that fits no node in the place of pods of a lower priority, which are taken off their node. */
  preempt(pod: Pod, preemption: Preemption): Candidate | undefined {
    const search = this.searchFor(new PodFilters(pod, this.state, this.cache.topology));
    const chosen = search.isHopeless ? undefined : preemption.choose(pod, this.candidates);
    search.isHopeless = !chosen && !dependsOnOthers(pod);
    if (!chosen) return undefined;
    for (const victim of chosen.victims) {
      this.cache.removePod(chosen.info, victim);
      this.bound.delete(victim);
    }
    this.bind(pod, chosen.info);
    this.freed.push(chosen.info);
    return chosen;
  }

  private nodeAt(index: number): NodeInfo | undefined {
    const { candidates, freed } = this;
    return index < candidates.length ? candidates[index] : freed[index - candidates.length];
  }

  private bind(pod: Pod, info: NodeInfo): void {
    this.cache.addPod(info, pod);
    this.bound.set(pod, info);
  }

  private find(pod: Pod): { info?: NodeInfo; rejection?: Rejection } {
    const filters = new PodFilters(pod, this.state, this.cache.topology);
    const search = this.searchFor(filters);
    // A rejection that may not hold for the next pod of this kind, so the search cannot move past its node.
    let provisional: Rejection | undefined;
    for (let index = search.next, info; (info = this.nodeAt(index)); index++) {
      const late = filters.checkSpreadAndAffinity(info) ?? filters.checkExistingAntiAffinity(info);
      if (late && !passedMore(late, provisional)) continue;
      const lasting = filters.checkNode(info) ?? filters.checkConflicts(info);
      if (!lasting && !late) return { info };
      if (!lasting) provisional = late;
      else if (passedMore(lasting, search.rejection)) search.rejection = lasting;
      if (!provisional) search.next++;
    }
    search.rejection &&= explained(search.rejection, pod, this.candidates);
    return { rejection: provisional ?? search.rejection };
  }

  private searchFor(filters: PodFilters): Search {
    const { placement, claims } = filters.pod;
    // Volumes are not part of a placement.
    const kind =
      claims.length > 0
        ? JSON.stringify([placement, filters.nodeTerms(), this.state.volumesOf(filters.pod).map(slotsFor)])
        : placement;
    const search = this.searches.get(kind) ?? { next: this.startFor(placement) };
    this.searches.set(kind, search);
    return search;
  }

  /** The first node that the pod's labels allow. Where there is none, all are tried for the reason. */
  private startFor({ nodeTerms }: Pod["placement"]): number {
    if (!nodeTerms) return 0;
    const key = JSON.stringify(nodeTerms);
    const start =
      this.starts.get(key) ??
      Math.max(
        0,
        this.candidates.findIndex(({ node }) => matchesNode(nodeTerms, node)),
      );
    this.starts.set(key, start);
    return start;
  }
}
