import type { Node, Pod, Workload } from "../../../../engine/domain/objects";
import { SECOND } from "../../../../engine/domain/settings";
import type { HookCall } from "../../../../engine/ports/environment";
import type { Attempt } from "../hooks";
import { plainRevision, revisionOfNode } from "../pool";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import { hasHome } from "./room";

/** Longer than anything takes in a healthy simulation, and shorter than any deadline in the soak. */
const LASTING_MS = 90 * SECOND;

/** A spell in which something was wrong with the world. */
export interface Trouble {
  readonly what: string;
  /**
   * `cluster`: it can stop any pool. `pool`: only its own. `room`: only by leaving a moved pod nowhere to go.
   * `unplaced`: a pod that we moved has no node. `obstacle`: a node must be left alone.
   */
  readonly reach: "cluster" | "pool" | "room" | "unplaced" | "obstacle";
  readonly pool?: Pool;
  /** How long it must last before a run may give up over it. */
  readonly needsMs: number;
  /** The revision that it speaks against. */
  readonly blames?: string;
  /** The key of the workload whose pod it is. */
  readonly workload?: string;
  readonly from: number;
  until: number;
}

type Description = Omit<Trouble, "from" | "until">;

/** Keeps a record of all that could make a run fail, so that a failure with no cause shows. */
export class Troubles {
  private readonly all: Trouble[] = [];
  private readonly open = new Map<string, Trouble>();
  private readonly requests: { pool: Pool; kind: string; at: number }[] = [];

  constructor(private readonly sim: Simulation) {
    const { state, cloud, world } = sim;
    for (const pod of state.pods.values()) this.reviewPod(pod.uid);
    world.soon(() => this.reviewNodes());
    state.pods.subscribe((before, after) => this.reviewPod((after ?? before)!.uid));
    state.nodes.subscribe((before, after) => world.soon(() => this.reviewNode((after ?? before)!.name)));
    state.workloads.subscribe((before, after) => this.reviewQuota((after ?? before)!));
    state.claims.subscribe(() => world.soon(() => this.reviewNodes()));
    cloud.watch(() => this.reviewGroups());
    cloud.onLaunch.add(({ id: groupId }, { id, revision }) => {
      const pool = facts.poolOfGroup(sim, groupId);
      this.set(`boot ${id}`, {
        what: `${id} has not joined`,
        reach: "pool",
        pool,
        needsMs: LASTING_MS,
        blames: revision && plainRevision(revision),
      });
    });
    cloud.onLoss.add(({ id: groupId }, { id, revision, launchedAt }) => {
      const pool = facts.poolOfGroup(sim, groupId);
      const isNew = pool && sim.referee.capacity.isNewcomer(pool, launchedAt);
      const upgrading = state.podsByNode.get(id).find(facts.isOurs)?.labels["noderoll/upgrade"];
      const blames = upgrading ?? (isNew && revision ? plainRevision(revision) : undefined);
      this.set(`loss ${id}`, {
        what: `${id} vanished`,
        reach: blames ? "pool" : "room",
        pool,
        needsMs: 0,
        blames,
      });
      this.set(`loss ${id}`, undefined);
    });
  }

  /** Those that there were at some time since then, however briefly. */
  since(time: number): Trouble[] {
    return this.all.filter(({ until }) => until >= time);
  }

  hasLasted({ from, until, needsMs }: Trouble): boolean {
    return Math.min(until, this.sim.clock.now()) - from >= needsMs;
  }

  /** For a cause that leaves no trace in the cluster or the cloud. */
  note(what: string, pool: Pool, blames?: string): void {
    const now = this.sim.clock.now();
    this.all.push({ what, reach: "pool", pool, needsMs: 0, blames, from: now, until: now });
  }

  /** The same, for one that stands until the faults end. */
  lasts(what: string, pool: Pool, blames?: string): void {
    const key = `${pool.name}: ${what}`;
    this.set(key, { what, reach: "pool", pool, needsMs: 0, blames });
    this.sim.faults.endAfter(Infinity, () => this.set(key, undefined));
  }

  requested(pool: Pool, kind: string): void {
    this.requests.push({ pool, kind, at: this.sim.clock.now() });
  }

  wasAsked(pool: Pool, since: number, kinds = ["pause", "abort", "rollback"]): boolean {
    return this.requests.some((it) => it.pool === pool && it.at >= since && kinds.includes(it.kind));
  }

  hookStarted({ call, hook, faulty }: Attempt): void {
    if (!faulty) return;
    const node = this.sim.state.nodes.get(call.node);
    this.set(`hook ${call.hook} ${call.node}`, {
      what: `the ${call.hook} hook of ${call.node} fails`,
      reach: "pool",
      pool: this.sim.pool(call.pool),
      needsMs: Math.min(LASTING_MS, hook.timeoutMs / 2),
      blames: call.hook === "afterJoin" && node ? revisionOfNode(node) : undefined,
    });
  }

  hookPassed({ hook, node }: HookCall): void {
    this.set(`hook ${hook} ${node}`, undefined);
  }

  /** Nobody runs the pool's hooks now, so none of them fails. */
  hooksStopped(pool: Pool): void {
    for (const [key, it] of this.open)
      if (key.startsWith("hook ") && it.pool === pool) this.set(key, undefined);
  }

  private set(key: string, description: Description | undefined | false): void {
    const known = this.open.get(key);
    if (known?.what === (description || undefined)?.what) return;
    if (known) known.until = this.sim.clock.now();
    this.open.delete(key);
    if (!description) return;
    const trouble = { ...description, from: this.sim.clock.now(), until: Infinity };
    this.open.set(key, trouble);
    this.all.push(trouble);
  }

  private reviewGroups(): void {
    const { sim } = this;
    for (const key of this.open.keys()) {
      if (key.startsWith("boot ") && facts.instanceOf(sim, key.slice(5))?.state !== "starting")
        this.set(key, undefined);
      if (key.startsWith("launch ") && !sim.cloud.groups.get(key.slice(7))?.launchError)
        this.set(key, undefined);
    }
    for (const { id, launchError } of sim.cloud.groups.values()) {
      if (!launchError) continue;
      const pool = facts.poolOfGroup(sim, id);
      this.set(`launch ${id}`, { what: `${id} cannot launch`, reach: "pool", pool, needsMs: 0 });
    }
  }

  /** A quota is a cause only for a replica that may not be evicted before a second one runs. */
  private reviewQuota({ kind, namespace, name }: Workload): void {
    const workload = `${kind}/${namespace}/${name}`;
    const { state, pools, referee } = this.sim;
    const staysUp =
      state.workloads.get(workload)?.refusal !== undefined &&
      referee.workloads.replicasOf(workload) === 1 &&
      pools.some(({ config }) => config.settings?.singleReplica === "scale-up");
    const what = `a quota refuses a second pod of ${workload}`;
    this.set(`quota ${workload}`, staysUp && { what, reach: "cluster", needsMs: LASTING_MS, workload });
  }

  private reviewNodes(): void {
    for (const { name } of this.sim.state.nodes.values()) this.reviewNode(name);
  }

  reviewNode(name: string): void {
    const { sim } = this;
    const node = sim.state.nodes.get(name);
    const pool = facts.poolOfNode(sim, name);
    if (!pool) return;
    this.set(`down ${name}`, node && node.health !== "ready" && this.outageOf(node, pool));
    const cordoned = node?.unschedulable && !sim.referee.marks.isCordonedByUs(node);
    const isNew = cordoned && sim.referee.capacity.isNewcomer(pool, facts.instanceOf(sim, name)?.launchedAt);
    const cordon = { what: `somebody has cordoned ${name}`, pool, needsMs: LASTING_MS };
    this.set(
      `cordon ${name}`,
      cordoned && {
        ...cordon,
        ...(isNew ? { reach: "pool", blames: revisionOfNode(node) } : { reach: "room" }),
      },
    );
    // With the surge spent in another zone, guarantee 1 lets no other node go, and its pods have no place.
    const others = cordoned ? [...sim.state.nodes.values()].filter((it) => it !== node) : [];
    const isSurgeSpent = () => {
      const { most, surge } = sim.referee.capacity.account(pool);
      return facts.liveInstancesOf(pool).length >= most + surge;
    };
    const isTied = (pod: Pod) => pod.claims.length > 0 && !hasHome(sim, pod, others);
    this.set(
      `zone ${name}`,
      cordoned &&
        isSurgeSpent() &&
        sim.state.podsByNode.get(name).some(isTied) && { ...cordon, reach: "pool" },
    );
    const obstacle = { reach: "obstacle", pool, needsMs: 0 } as const;
    this.set(
      `data ${name}`,
      node && facts.localDataOn(sim, node) && { ...obstacle, what: `${name} holds local data` },
    );
    this.set(
      `keep ${name}`,
      node && facts.isDoNotDisrupt(node) && { ...obstacle, what: `${name} is do-not-disrupt` },
    );
  }

  private outageOf(node: Node, pool: Pool): Description | undefined {
    const { sim } = this;
    if (sim.referee.capacity.account(pool).terminatedByUs.has(node.name)) return undefined;
    // Through a soak, the new nodes must stay healthy without a break.
    const needsMs = pool.config.settings?.soakMs ? 0 : LASTING_MS;
    return { what: `${node.name} is down`, reach: "cluster", pool, needsMs, blames: revisionOfNode(node) };
  }

  private reviewPod(uid: string): void {
    const { state, clock } = this.sim;
    const pod = state.pods.get(uid);
    const node = state.nodes.get(pod?.node ?? "");
    const pool = node && facts.poolOfNode(this.sim, node.name);
    this.set(`pod ${uid}`, pod && this.ailmentOf(pod, node, pool));
    const holds = pod && pool && facts.isActive(pod) && facts.protectionOf(pod, clock.now());
    const needsMs = holds ? pool.spec().settings.drainTimeoutMs / 2 : 0;
    this.set(
      `hold ${uid}`,
      !!holds && { what: `${pod.name} is marked ${holds}`, reach: "pool", pool, needsMs },
    );
  }

  private ailmentOf(pod: Pod, node: Node | undefined, pool: Pool | undefined): Description | undefined {
    const { faults, referee } = this.sim;
    const { name, workload = "" } = pod;
    if (facts.isOurs(pod)) {
      const upgrade = { what: `${name} has not succeeded`, pool, blames: pod.labels["noderoll/upgrade"] };
      return pod.phase === "Succeeded" ? undefined : { ...upgrade, reach: "pool", needsMs: LASTING_MS };
    }
    if (!facts.isActive(pod)) return undefined;
    if (node && faults.pods.keepsDown(pod, node)) {
      const blames = faults.pods.isBadRelease(pod) ? undefined : revisionOfNode(node);
      return { what: `${name} fails on ${node.name}`, reach: "cluster", pool, needsMs: 0, blames, workload };
    }
    if (pod.ready) return undefined;
    if (pod.node)
      return { what: `${name} is not Ready`, reach: "cluster", pool, needsMs: LASTING_MS, workload };
    if (!pod.problem || facts.isJob(pod)) return undefined;
    const reach = referee?.workloads.isOwed(workload) ? "unplaced" : "cluster";
    return { what: `${name} has no node`, reach, needsMs: LASTING_MS, workload };
  }
}
