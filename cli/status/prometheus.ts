// Status in Prometheus's text format. The names and labels are public: add to them, never change one.
import type { Place } from "../../engine/domain/place";
import { SECOND } from "../../engine/domain/settings";
import { plainText } from "../../engine/domain/words";
import { whyNotAtRest } from "./rest";
import { POOL_STATES, type PoolStatus } from "./view";

type Labels = Readonly<Record<string, string | undefined>>;

/** One that has no value is left out. */
type Sample = readonly [value: number | boolean | undefined, labels?: Labels];

function seconds(time: string | undefined): number | undefined {
  return time === undefined ? undefined : Date.parse(time) / SECOND;
}

const POOL_GAUGES: Readonly<Record<string, readonly [help: string, (pool: PoolStatus) => Sample[]]>> = {
  info: [
    "The revision and versions that the pool last set out for.",
    ({ revision, tuple, image }) => [
      [1, { revision, kubelet: tuple?.kubelet, runtime: tuple?.runtime, image: image?.name }],
    ],
  ],
  at_rest: ["Whether the pool is at rest on its configured revision.", (it) => [[!whyNotAtRest(it)]]],
  state: ["1 for the pool's state.", (it) => POOL_STATES.map((state) => [state === it.state, { state }])],
  failed: [
    "Whether the last run failed, or a failure holds the revision.",
    ({ failure, hold }) => [[Boolean(failure ?? hold?.failed)]],
  ],
  undeployed: [
    "Whether the stack's file has a version that is not deployed.",
    ({ configured }) => [[configured !== undefined]],
  ],
  nodes: [
    "Nodes by revision.",
    ({ revisions = [] }) => revisions.map(({ revision, nodes }) => [nodes, { revision }]),
  ],
  ready_nodes: [
    "Ready nodes by revision.",
    ({ revisions = [] }) => revisions.map(({ revision, ready }) => [ready, { revision }]),
  ],
  image_created_timestamp_seconds: [
    "When the image that a revision's nodes run was made.",
    ({ revisions = [] }) =>
      revisions.map(({ revision, image }) => [seconds(image?.createdAt), { revision, image: image?.name }]),
  ],
  held_timestamp_seconds: ["When the hold was placed.", ({ hold }) => [[seconds(hold?.since)]]],
  queued_timestamp_seconds: ["When the pool began to wait.", ({ queued }) => [[seconds(queued?.since)]]],
  wait_end_timestamp_seconds: [
    "When the wait for earlier rings ends, if nothing else changes.",
    ({ queued }) => [[seconds(queued?.wait?.until)]],
  ],
  run_start_timestamp_seconds: ["When the live run began.", ({ run }) => [[seconds(run?.startedAt)]]],
  run_nodes: ["Nodes that the live run has to move.", ({ run }) => [[run?.total]]],
  run_done_nodes: ["Nodes that the live run has moved.", ({ run }) => [[run?.done]]],
};

const UP = ["noderoll_up", "Whether the cluster's pools could be read."] as const;

/** Each gauge's name and help, for the manual. */
export const GAUGES: readonly (readonly [name: string, help: string])[] = [
  UP,
  ...Object.entries(POOL_GAUGES).map(([name, [help]]) => [poolGauge(name), help] as const),
];

function poolGauge(name: string): string {
  return `noderoll_pool_${name}`;
}

function labelText(labels: Labels): string {
  const pairs = Object.entries(labels).flatMap(([name, value]) =>
    value ? `${name}="${plainText(value).replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"` : [],
  );
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

/** Prometheus refuses a series that comes twice, so the last sample of each counts. */
function gauge(name: string, help: string, samples: readonly Sample[]): string[] {
  const series = new Map(
    samples.flatMap(([value, labels = {}]) => (value === undefined ? [] : [[labelText(labels), value]])),
  );
  if (series.size === 0) return [];
  const lines = [...series].map(([labels, value]) => `${name}${labels} ${Number(value)}`);
  return [`# HELP ${name} ${help}`, `# TYPE ${name} gauge`, ...lines];
}

/** Without its last newline. */
export function prometheusText(pools: readonly PoolStatus[], unreachable: readonly Place[] = []): string {
  const reached = (sources: readonly Place[], up: boolean): Sample[] =>
    sources.map(({ cluster, stack }) => [up, { cluster, stack }]);
  return [
    ...gauge(...UP, [...reached(pools, true), ...reached(unreachable, false)]),
    ...Object.entries(POOL_GAUGES).flatMap(([name, [help, samplesOf]]) => {
      const samples = pools.flatMap((status) => {
        const { cluster, stack, pool } = status;
        return samplesOf(status).map(([value, labels]): Sample => [
          value,
          { cluster, stack, pool, ...labels },
        ]);
      });
      return gauge(poolGauge(name), help, samples);
    }),
  ].join("\n");
}
