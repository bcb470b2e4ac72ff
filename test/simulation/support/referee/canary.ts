import type { Node, Pod } from "../../../../engine/domain/objects";
import type { Call } from "../calls";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Report } from "./facts";

const isUpgradeMark = (annotations: Record<string, string | null> = {}) =>
  annotations["noderoll/draining"]?.includes('"outdated"') ?? false;

/** The rest of invariant 4: until a pod has been moved, no revision can have shown that it carries load. */
export class Canary {
  private podsHaveMoved = false;
  /** A return to what the pools ran at first needs no trial. */
  private readonly firstTemplates: Set<string>;

  constructor(private readonly sim: Simulation) {
    this.firstTemplates = new Set(
      sim.pools.flatMap(({ groups }) => groups.map(({ template }) => template.id)),
    );
    sim.state.pods.subscribe((before, after) => {
      if (before?.node && facts.mustMove(before) && !(after && facts.mustMove(after) && !after.deletionAt))
        this.podsHaveMoved = true;
    });
  }

  judge({ method, args }: Call, report: Report): void {
    // A lone replica's twin starts before the replica itself goes.
    if (method === "scaleWorkload" || method === "setMinReplicas") this.podsHaveMoved = true;
    if (this.podsHaveMoved || method !== "patchNode" || !isUpgradeMark(args[1].annotations)) return;
    const { sim } = this;
    const [{ name, health }] = args;
    const pool = facts.poolOfNode(sim, name);
    if (!pool || health !== "ready") return;
    if (pool.groups.some(({ template }) => this.firstTemplates.has(template.id))) return;
    // Nobody waits for a Job to be Ready again, so it can show nothing.
    const isWitness = (pod: Pod) => facts.mustMove(pod) && !pod.workload?.startsWith("Job/");
    const hasPods = (node: Node) => sim.state.podsByNode.get(node.name).some(isWitness);
    const drained = facts
      .nodesOf(sim, pool)
      .filter((it) => it.name !== name && isUpgradeMark(it.annotations));
    if (drained.length > 0 && drained.every((it) => it.health === "ready" && hasPods(it)))
      report(4, `${name} is drained beside ${drained[0]!.name} before any pod has moved`);
  }
}
