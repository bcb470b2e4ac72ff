import { ControlPlaneView } from "../control-plane/view";
import type { Run } from "../domain/records/journal";
import { newMemory } from "../planner/world";
import type { Memory, World } from "../planner/world";
import type { FailClosedWebhook } from "../ports/cluster";
import type { Environment } from "../ports/environment";
import { takeBaseline } from "./baseline";
import { CloudView } from "./cloud-view";
import { Displacements } from "./displacements";
import type { Situation } from "./situation";

/** Puts together the world that the planner sees, for one look or for a whole run. */
export class Observer {
  readonly memory: Memory;
  readonly cloud: CloudView;
  readonly displacements: Displacements;
  readonly controlPlane?: ControlPlaneView;
  run: Run;
  private readonly established: boolean;
  private readonly instanceIdOf: World["instanceIdOf"];

  constructor(
    private readonly env: Environment,
    situation: Situation,
    webhooks: readonly FailClosedWebhook[] = [],
  ) {
    const { spec, journal, groups } = situation;
    const { state } = env.cluster;
    const now = env.clock.now();
    const { revision } = journal.release;
    const run = journal.run ?? { revision, startedAt: now, displaced: journal.stopped?.displaced ?? {} };
    const surroundings = {
      pool: spec.name,
      revision,
      before: run.startedAt,
      hostname: env.host.hostname,
      webhooks,
    };
    const { displaced } = run;
    const inherits = Object.values(displaced).some(({ inherited }) => inherited);
    this.memory = newMemory(now, { ...takeBaseline(state, surroundings), inherits });
    this.cloud = new CloudView(env, situation, this.memory, groups, journal.ledgers);
    this.controlPlane = ControlPlaneView.of(spec, env);
    this.displacements = new Displacements(state, displaced);
    // A revision that has run the whole pool before needs no second trial.
    const trusted = run.trusted ?? (journal.completed === revision || undefined);
    this.run = { ...run, trusted, displaced: this.displacements.active };
    this.established = journal.completed !== undefined;
    this.instanceIdOf = (providerId) => env.cloud.instanceIdOf(providerId);
  }

  world(): World {
    const { memory, run, established, instanceIdOf } = this;
    const { groups, ledgers } = this.cloud;
    return {
      now: this.env.clock.now(),
      state: this.env.cluster.state,
      groups,
      ledgers,
      instanceIdOf,
      run,
      established,
      memory,
      controlPlane: this.controlPlane?.known,
    };
  }
}
