import { selectorOf } from "../../../engine/domain/matching";
import type { Spread } from "../../../engine/domain/objects";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../../../engine/domain/marks";
import { table, type AppCase, type Case } from "./support";

const NOWHERE = ["blocker pods-fit-nowhere"];
const term = (topologyKey: string, app: string) => ({
  topologyKey,
  selector: selectorOf({ app }),
  namespaces: ["shop"],
});
const spread = (topologyKey: string, more: Partial<Spread> = {}): Spread[] => [
  {
    ...term(topologyKey, "web"),
    maxSkew: 1,
    minDomains: 1,
    honoursAffinity: true,
    honoursTaints: false,
    ...more,
  },
];
const each = (count: number, nodes = ["n1", "n2", "n3"]) => nodes.flatMap((node) => Array(count).fill(node));
const tainted = { fate: "foreign", taints: [{ key: "control-plane", effect: "NoSchedule" }] } as const;

describe("preflight: topology spread", () => {
  const zones = [{}, { zone: "b" }, { zone: "c" }];
  const byZone = (more: Partial<Spread> = {}): AppCase => ({ on: each(4), spread: spread(ZONE_LABEL, more) });

  table([
    [
      "passes an even spread on nodes that are exactly full",
      { nodes: zones, apps: [{ ...byZone(), requests: { cpu: 1000 } }] },
      [],
    ],
    [
      "evens out a spread that has drifted",
      { nodes: zones, apps: [{ ...byZone(), on: each(6, ["n1"]) }] },
      [],
    ],
    [
      "blocks where a zone that the pods cannot use holds the others down",
      { nodes: [...zones, { ...tainted, zone: "d" }], apps: [byZone()] },
      NOWHERE,
      /topology spread over topology.kubernetes.io\/zone/,
    ],
    [
      "leaves that zone out where the constraint honours taints",
      { nodes: [...zones, { ...tainted, zone: "d" }], apps: [byZone({ honoursTaints: true })] },
      [],
    ],
    [
      "leaves out a zone that the pods' affinity rules out",
      {
        nodes: [...zones, { ...tainted, zone: "d" }],
        apps: [{ ...byZone(), nodeTerms: [[{ key: ZONE_LABEL, operator: "NotIn", values: ["d"] }]] }],
      },
      [],
    ],
    [
      "passes the removal of a zone",
      { nodes: [{}, { zone: "b" }, { zone: "c", fate: "surplus" }], apps: [byZone()] },
      [],
    ],
    [
      "blocks it where that leaves fewer than minDomains",
      { nodes: [{}, { zone: "b" }, { zone: "c", fate: "surplus" }], apps: [byZone({ minDomains: 3 })] },
      NOWHERE,
    ],
    [
      "blocks where new nodes lack the label that the pods spread over",
      { nodes: [{ labels: { rack: "1" } }, { labels: { rack: "2" } }], apps: [{ spread: spread("rack") }] },
      NOWHERE,
      /would have the label rack/,
    ],
  ]);

  describe("over a node that is being drained", () => {
    const CODE = "spread-counts-drained-node";
    const byHost = (count: number, more: Partial<Spread> = {}): Case => ({
      apps: [{ on: each(count), spread: spread(HOSTNAME_LABEL, more) }],
    });

    table([
      ["passes one replica on each host", byHost(1), []],
      ["warns where the last replacement waits for the node to go", byHost(3), [`warning ${CODE}`]],
      [
        "blocks where an earlier one does, and uses up the budget",
        byHost(4),
        [`blocker ${CODE}`],
        /Deployment shop\/web would use up its budget before node n1 is empty/,
        /nodeTaintsPolicy: Honor/,
      ],
      ["passes a constraint that honours taints", byHost(4, { honoursTaints: true }), []],
      ["passes a skew that takes in all of a node's replicas", byHost(4, { maxSkew: 4 }), []],
      [
        "only warns where more new nodes may help",
        { ...byHost(4), diff: { maxSurge: 3 } },
        [`warning ${CODE}`],
      ],
      [
        "passes where other hosts are empty",
        { nodes: [{}, {}, {}], apps: [{ on: ["n1", "n1"], spread: spread(HOSTNAME_LABEL) }] },
        [],
      ],
      [
        "counts a zone whose only node is away",
        { nodes: zones, diff: { maxSurge: 0 }, apps: [byZone()] },
        [`blocker ${CODE}`],
      ],
      [
        "passes a zone that has another",
        { nodes: [{}, {}, {}], diff: { maxSurge: 0 }, apps: [byZone()] },
        [],
      ],
    ]);
  });
});

describe("preflight: pod affinity", () => {
  const beside = (app: string, key = HOSTNAME_LABEL): AppCase => ({ affinity: [term(key, app)] });
  const cache = { name: "cache", requests: { cpu: 2000 } };

  table([
    [
      "moves pods with those that they want, whichever comes first",
      { nodes: [{}, {}], apps: [{ ...beside("cache"), requests: { cpu: 2000 } }, cache] },
      [],
    ],
    [
      "counts on a DaemonSet's pods on new nodes",
      { apps: [beside("agent"), { name: "agent", kind: "DaemonSet" }] },
      [],
    ],
    ["lets the first of a set that wants itself go anywhere", { apps: [beside("web", ZONE_LABEL)] }, []],
    ["blocks where what they want no longer runs", { apps: [beside("cache")] }, NOWHERE, /its affinity/],
    [
      "does not take another namespace's pods for those",
      { apps: [beside("cache"), { ...cache, pod: { namespace: "other" } }] },
      NOWHERE,
    ],
    [
      "warns where those that they want leave no room beside them",
      {
        nodes: [{}, { fate: "foreign" }],
        apps: [
          { ...beside("cache"), on: ["n1", "n1"], requests: { cpu: 1500 } },
          { ...cache, on: ["n2"] },
        ],
      },
      ["warning pods-fit-nowhere"],
    ],
  ]);
});

describe("preflight: pod anti-affinity", () => {
  const apartFrom = (app: string, key: string) => ({ antiAffinity: [term(key, app)] });
  const shrinking = [{ fate: "surplus" }, { fate: "stays" }] as const;

  table([
    [
      "blocks where a pod's own anti-affinity rules out the zone that is left",
      {
        nodes: [...shrinking],
        apps: [
          { on: ["n1", "n1"], ...apartFrom("batch", ZONE_LABEL) },
          { name: "batch", on: ["n2", "n2"] },
        ],
      },
      NOWHERE,
      /its anti-affinity/,
    ],
    ...[ZONE_LABEL, HOSTNAME_LABEL].map((key) => [
      `warns where another pod's anti-affinity over ${key} does`,
      {
        nodes: [...shrinking],
        apps: [{ on: ["n1", "n1"] }, { name: "batch", on: ["n2", "n2"], ...apartFrom("web", key) }],
      },
      ["warning pods-fit-nowhere"],
      /the anti-affinity of other pods/,
    ]),
  ]);
});
