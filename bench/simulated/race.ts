import { planPool } from "../../engine/simulation/forecast";
import { sleep } from "../../engine/ports/clock";
import type { Clock } from "../../engine/ports/clock";
import type { Cloud } from "../../engine/ports/cloud";
import { HOUR, SECOND } from "../../engine/domain/settings";
import type { BenchCluster } from "../clusters";
import { isNoderoll, roll, specFor } from "../contenders";
import type { Contender } from "../contenders";
import { release } from "../pool";
import type { Release } from "../pool";
import { Scorekeeper } from "../scorekeeper";
import type { Sample } from "../scorekeeper";
import { Stage } from "./stage";

const CALL_MS = 10;
/** The ports' methods that reach no server. */
const LOCAL = new Set([
  "staleness",
  "close",
  "watchLease",
  "recordEvent",
  "instanceIdOf",
  "credentialExpiry",
]);
/** As with the AWS driver. GCP's polls as often, and distrusts its reads for less long. */
const POLLING: Partial<Cloud> = { watch: undefined, pollMs: 5 * SECOND, staleMs: 15 * SECOND };

/** The same port, with calls that take time, and with some members replaced. */
function remote<Port extends object>(port: Port, clock: Clock, replaced: Partial<Port> = {}): Port {
  return new Proxy(port, {
    get(target, name) {
      const member: unknown = Reflect.get(Object.hasOwn(replaced, name) ? replaced : target, name);
      if (typeof member !== "function") return member;
      if (LOCAL.has(String(name))) return member.bind(target);
      return (...args: unknown[]) => sleep(clock, CALL_MS).then(() => member.apply(target, args));
    },
  });
}

async function race(
  stage: Stage,
  cluster: BenchCluster,
  contender: Contender,
  target: Release,
): Promise<Sample> {
  const { clock, world } = stage;
  const env = {
    ...stage.env,
    cluster: remote(stage.env.cluster, clock),
    cloud: remote<Cloud>(stage.env.cloud, clock, POLLING),
  };
  const spec = specFor(contender, await stage.declare(target));
  const plan = isNoderoll(contender) ? await planPool(spec, stage.env) : undefined;
  const keeper = new Scorekeeper(world.state, cluster, () => clock.now());
  const machines = { most: 0, allowed: cluster.nodes + cluster.surge };
  const stopCounting = stage.env.cloud.watch(
    () => (machines.most = Math.max(machines.most, stage.machines())),
  );
  const startedAt = clock.now();
  const recovered = roll(contender, spec, env).then(() => keeper.whenReady());
  await clock.run(recovered, 24 * HOUR);
  stopCounting();
  return {
    ...keeper.score(target.revision, (clock.now() - startedAt) / SECOND),
    machines,
    estimate: plan?.seconds,
  };
}

export async function raceInModel(cluster: BenchCluster, contender: Contender): Promise<Sample> {
  const stage = new Stage(cluster);
  if (!isNoderoll(contender)) stage.favourNewNodes();
  const sample = await race(stage, cluster, contender, release(2));
  if (!isNoderoll(contender)) return sample;
  stage.clock.skip(HOUR);
  const { estimate = NaN, seconds } = await race(stage, cluster, contender, release(3));
  return { ...sample, nextEstimateRatio: estimate / seconds };
}
