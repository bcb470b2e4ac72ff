// A small scheduler for one question: is there a place for every pod?
import { matches, matchesNode, repellingTaint } from "../domain/matching";
import type { Node, Pod, PodTerm } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import { HOSTNAME_LABEL, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { isLive } from "./budget-terms";
import type { Resident } from "./census";
import { Topology } from "./topology";
import type { Rule } from "./topology";

/** A node with the pods that it will hold. */
export class Seat {
  readonly pods: Pod[] = [];
  private readonly used = new Map<string, number>();

  constructor(
    readonly node: Node,
    pods: readonly Pod[],
  ) {
    for (const pod of pods) if (isLive(pod)) this.take(pod);
  }

  take(pod: Pod): void {
    const { requests } = pod.placement;
    this.pods.push(pod);
    for (const name in requests) this.used.set(name, (this.used.get(name) ?? 0) + (requests[name] ?? 0));
  }

  /** The resource that the node has too little of for the pod. */
  lacks({ placement: { requests } }: Pod): string | undefined {
    const { allocatable } = this.node;
    if (this.pods.length >= (allocatable.pods ?? Infinity)) return "pod slots";
    for (const name in requests) {
      const wanted = requests[name] ?? 0;
      if (wanted > 0 && wanted + (this.used.get(name) ?? 0) > (allocatable[name] ?? 0)) return name;
    }
    return undefined;
  }
}

/** How far a pod got on a node, in the order that the rules are tried. The furthest explains it best. */
const STAGES = ["labels", "volume", "taint", "room", "company", "affinity"] as const;

export interface Refusal {
  readonly stage: (typeof STAGES)[number];
  readonly reason: string;
}

const NO_NODE: Refusal = { stage: "labels", reason: "no node would be left" };
const WRONG_LABELS: Refusal = {
  stage: "labels",
  reason: "no node would match its node selector or affinity",
};
const PORT_TAKEN: Refusal = {
  stage: "company",
  reason: "its host port would be taken on every node with room",
};
const REPELLED: Refusal = {
  stage: "company",
  reason: "its anti-affinity would rule out every node with room",
};
const LONELY: Refusal = {
  stage: "affinity",
  reason: "no node with room would be beside the pods that its affinity asks for",
};

export class Seating {
  private readonly topology: Topology;
  /** Seats only fill up, so one that has refused a pod need not be asked about another just like it. */
  private readonly searches = new Map<unknown, { next: number; best?: Refusal }>();

  constructor(
    private readonly state: ClusterState,
    private readonly seats: readonly Seat[],
    /** Nodes that will be gone, and whose pods are therefore nowhere until they are seated. */
    vacated: ReadonlySet<string>,
  ) {
    const open = new Set(seats.map(({ node }) => node.name));
    const closed = [...state.nodes.values()]
      .filter(({ name }) => !vacated.has(name) && !open.has(name))
      .map((node) => new Seat(node, state.podsByNode.get(node.name)));
    const all = [...seats, ...closed];
    this.topology = new Topology(
      all.map(({ node }) => node),
      () => all.flatMap(({ node, pods }) => pods.map((pod): Resident => [pod, node])),
    );
  }

  /** Seats the pod on the node that replaces its own, where it keeps the company that it has today. */
  follow(pod: Pod, seat: Seat): boolean {
    if (this.exclusion(pod, seat.node) ?? seat.lacks(pod)) return false;
    if (this.passingRules(pod).some(([allows]) => !allows(seat.node))) return false;
    this.assign(pod, seat);
    return true;
  }

  /** Seats the pod on the first node that will have it, or says why none will. */
  place(pod: Pod): Refusal | undefined {
    const { placement, namespace } = pod;
    const likeness = pod.claims.length > 0 ? this.volumeKey(pod) : placement;
    const search = this.searches.get(likeness) ?? { next: 0 };
    this.searches.set(likeness, search);
    const apart = placement.antiAffinity
      .filter(({ topologyKey }) => topologyKey !== HOSTNAME_LABEL)
      .map((term) => this.topology.apart({ ...term, namespaces: [namespace] }));
    const passing = this.passingRules(pod);
    let forNow: Refusal | undefined;
    for (let index = search.next, seat; (seat = this.seats[index]); index++) {
      const { node } = seat;
      const objection = passing.find(([allows]) => !allows(node))?.[1];
      if (objection && forNow) continue;
      const refusal = this.refusal(pod, seat, apart);
      if (!refusal && !objection) return void this.assign(pod, seat);
      if (!refusal) forNow = objection;
      else if (!search.best || STAGES.indexOf(refusal.stage) > STAGES.indexOf(search.best.stage))
        search.best = refusal;
      if (!forNow) search.next++;
    }
    return forNow ?? search.best ?? NO_NODE;
  }

  /** The rules that other pods' arrival can satisfy. */
  private passingRules(pod: Pod): (readonly [Rule, Refusal])[] {
    const { affinity = [], spread = [] } = pod.placement;
    const uneven = (key: string): Refusal => ({
      stage: "company",
      reason: `its topology spread over ${key} would rule out every node with room`,
    });
    return [
      ...spread.map((rule) => [this.topology.spread(pod, rule), uneven(rule.topologyKey)] as const),
      ...affinity.map((term) => [this.topology.beside(pod, term), LONELY] as const),
    ];
  }

  private volumeKey(pod: Pod): string {
    return JSON.stringify([pod.placement, this.state.volumesOf(pod).map(({ nodeTerms }) => nodeTerms)]);
  }

  private assign(pod: Pod, seat: Seat): void {
    seat.take(pod);
    this.topology.census.arrived([pod, seat.node]);
  }

  private exclusion(pod: Pod, node: Node): Refusal | undefined {
    const { nodeTerms, tolerations, affinity = [], spread = [] } = pod.placement;
    if (!matchesNode(nodeTerms, node)) return WRONG_LABELS;
    const lacksKey = ({ topologyKey }: PodTerm): boolean => !(topologyKey in node.labels);
    const term = spread.find(lacksKey) ?? affinity.find(lacksKey);
    if (term) return { stage: "labels", reason: `no node for it would have the label ${term.topologyKey}` };
    const volume =
      pod.claims.length > 0 && this.state.volumesOf(pod).find((it) => !matchesNode(it.nodeTerms, node));
    if (volume)
      return { stage: "volume", reason: `no node for it would be in the zone of volume ${volume.name}` };
    const taint = repellingTaint(
      tolerations,
      node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT),
    );
    return taint && { stage: "taint", reason: `it does not tolerate taint ${taint.key}` };
  }

  private refusal(pod: Pod, seat: Seat, apart: readonly Rule[]): Refusal | undefined {
    const excluded = this.exclusion(pod, seat.node);
    if (excluded) return excluded;
    const lacking = seat.lacks(pod);
    if (lacking) return { stage: "room", reason: `no node for it would have enough ${lacking} left` };

    const { hostPorts, antiAffinity } = pod.placement;
    if (hostPorts.some((port) => seat.pods.some(({ placement }) => placement.hostPorts.includes(port))))
      return PORT_TAKEN;
    const isRepelled = antiAffinity.some(
      ({ topologyKey, selector }) =>
        topologyKey === HOSTNAME_LABEL &&
        seat.pods.some(({ namespace, labels }) => namespace === pod.namespace && matches(selector, labels)),
    );
    return isRepelled || apart.some((allows) => !allows(seat.node)) ? REPELLED : undefined;
  }
}
