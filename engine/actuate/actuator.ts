// The only writes of a run: it carries out the planner's actions, and tells the next snapshot how that went.
import type { Action } from "../domain/actions";
import { ConflictError } from "../domain/errors";
import type { Pod } from "../domain/objects";
import { SECOND } from "../domain/settings";
import type { ActuationReport } from "../observe/observer";
import type { Actuation, RunServices } from "./actuation";
import { Dispatcher } from "./dispatcher";
import { carryOut } from "./effects";
import type { Write } from "./effects";
import { Etcd } from "./etcd";
import { HookRunner } from "./hook-runner";

/** An eviction that got no answer, and that the cache has not shown by now, did not happen. */
const UNANSWERED_EVICTION = 30 * SECOND;

export class Actuator {
  private readonly run: Actuation;
  private readonly dispatcher: Dispatcher;
  private readonly hooks: HookRunner;
  private readonly unansweredCordons = new Map<string, string>();
  /** By pod UID: cancels the timer that withdraws its unanswered eviction. */
  private readonly unansweredEvictions = new Map<string, () => void>();

  constructor(services: RunServices, onChange: () => void) {
    const { env, spec, observer, fence } = services;
    this.run = {
      ...services,
      etcd: observer.controlPlane && new Etcd(spec.name, env, observer.controlPlane, fence),
    };
    this.dispatcher = new Dispatcher(
      env,
      { prepare: (it) => this.prepare(it), carryOut: (it) => this.carryOut(it) },
      onChange,
    );
    this.hooks = new HookRunner(env, spec.settings, fence, onChange);
  }

  report(): ActuationReport {
    const { dispatcher, unansweredCordons } = this;
    const { busy, failingCalls } = dispatcher;
    return {
      hooks: this.hooks.results,
      failingCalls,
      unansweredCordons,
      busy,
      fatal: dispatcher.takeFatal(),
    };
  }

  /** Returns when the next action that was put off is due; now, if anything was written. */
  actuate(actions: readonly Action[]): Promise<number> {
    this.hooks.runOnly(actions.filter((it) => it.kind === "hook"));
    return this.dispatcher.dispatch(actions.filter((it) => it.kind !== "hook"));
  }

  async close(): Promise<void> {
    await Promise.all([this.hooks.close(), this.dispatcher.settle()]);
    for (const cancel of this.unansweredEvictions.values()) cancel();
  }

  /** A pool that plans beside this one must see the eviction at once, or both would take the same room. */
  private prepare(action: Write): void {
    const { spec, observer } = this.run;
    if (action.kind === "hand-over" || action.kind === "take-back")
      observer.peers.evictions.handoverSent(action.pod, { pool: spec.name, write: action.kind });
    if (action.kind !== "evict") return;
    this.unansweredEvictions.get(action.pod.uid)?.();
    observer.peers.evictions.sent(action.pod, this.run.env.clock.now());
  }

  private async carryOut(action: Write): Promise<void> {
    try {
      await carryOut(this.run, action);
    } catch (error) {
      if (action.kind === "evict") this.withdrawLater(action.pod);
      if (action.kind === "patch-node" && action.drain?.starts && !(error instanceof ConflictError))
        this.unansweredCordons.set(action.node.name, action.node.resourceVersion);
      throw error;
    }
  }

  private withdrawLater(pod: Pod): void {
    const {
      env,
      observer: { peers },
    } = this.run;
    const withdraw = (): void => {
      peers.evictions.withdrawn(pod);
      peers.notify();
    };
    if (peers.evictions.stateOf(pod) === "sent")
      this.unansweredEvictions.set(pod.uid, env.clock.after(UNANSWERED_EVICTION, withdraw));
  }
}
