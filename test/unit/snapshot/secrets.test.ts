import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import * as fc from "fast-check";
import { Random } from "../../../bench/corpus/random";
import { snapshot } from "../../../cli/snapshot";
import { decode } from "../../../engine/capture/file";
import * as marks from "../../../engine/domain/marks";
import { type MockServer, reply, useMockServer } from "../kubernetes/mock-server";
import { Planter } from "./planted";

const ANNOTATIONS = [
  ...Object.values(marks).filter((it) => typeof it === "string"),
  ...[
    "kubectl.kubernetes.io/last-applied-configuration",
    "nfd.node.kubernetes.io/taints",
    "noderoll/unknown",
  ],
];
const TEMPLATED = { Deployment: "ReplicaSet", StatefulSet: "StatefulSet", DaemonSet: "DaemonSet" };

function plant(server: MockServer, random: Random) {
  server.groupVersions = ["apps/v1", "policy/v1"];
  const planter = new Planter(random);
  const secret = (field: string) => planter.secret(field);
  const namespace = random.pick(["shop", "kube-system"]);
  const make = (kind: string, name: string) => {
    const object = planter.make(`V1${kind}`);
    Object.assign(object.metadata, { name, uid: name, namespace });
    for (const key of ANNOTATIONS) object.metadata.annotations[key] = secret(`${kind}'s ${key}`);
    return object;
  };

  // A node's labels, taints, resources and versions stay, as does a budget's selector.
  const node = make("Node", "named");
  Object.assign(node.metadata, { labels: {}, managedFields: [] });
  Object.assign(node.spec, { taints: [] });
  Object.assign(node.status, {
    allocatable: { cpu: "4" },
    capacity: {},
    nodeInfo: { kubeletVersion: "v1.33.1" },
  });
  const drain = {
    format: 1,
    pool: secret("a drain's pool"),
    reason: "outdated",
    since: 1,
    more: secret("a drain"),
  };
  if (random.chance(0.5))
    node.metadata.annotations[marks.DRAINING] = JSON.stringify({ ...drain, cordoned: true, excluded: true });
  server.put("/api/v1/nodes", node);
  const budget = { ...make("PodDisruptionBudget", "named"), spec: { selector: {}, minAvailable: 1 } };
  server.put("/apis/policy/v1/poddisruptionbudgets", budget);
  const volume = make("PersistentVolume", "named");
  volume.spec.nodeAffinity.required.nodeSelectorTerms = [
    { matchExpressions: [{ key: "zone", operator: "In", values: [secret("a volume's zone")] }] },
  ];
  server.put("/api/v1/persistentvolumes", volume);

  for (const [kind, owner] of [...Object.entries(TEMPLATED), []]) {
    const name = kind?.toLowerCase() ?? "bare";
    const pod = make("Pod", name);
    pod.metadata.labels["controller-revision-hash"] = secret("a pod's revision");
    const handover = { format: 1, pool: secret("a mark's pool"), hash: secret("a mark's hash"), since: 1 };
    const more = { before: { newest: 1, tied: [secret("a mark's UIDs")] }, more: secret("a mark") };
    if (random.chance(0.3))
      pod.metadata.annotations[marks.HANDOVER] = JSON.stringify({ ...handover, ...more });
    if (kind) {
      pod.metadata.ownerReferences = [
        { apiVersion: "apps/v1", kind: owner, name, uid: name, controller: true },
      ];
      const workload = make(kind, name);
      workload.spec.template = { metadata: pod.metadata, spec: pod.spec };
      server.put(`/apis/apps/v1/${name}s`, workload);
    }
    server.put("/api/v1/pods", pod);
  }

  const denial = random.pick([
    'admission webhook "named" denied the request: ',
    "violates PodSecurity: ",
    "",
  ]);
  const [mayDryRun, code] = [random.chance(0.7), random.pick([403, 422])];
  server.intercept = ({ method, path, body }, response) => {
    if (path === "/version") return reply(response, 200, { gitVersion: "v1.34.1" });
    if (path.endsWith("accessreviews"))
      return reply(response, 201, { status: { allowed: mayDryRun || !body.includes("create") } });
    return method === "POST" && reply(response, code, { message: denial + secret("admission's answer") });
  };
  return planter;
}

describe("a snapshot of a cluster with a secret in every free-text field", () => {
  let server: MockServer;
  useMockServer((it) => (server = it));
  let said: string[];
  beforeEach(() => {
    said = [];
    mock.method(console, "error", (line: string) => said.push(line));
  });
  afterEach(() => mock.restoreAll());

  it("holds none of them", async () => {
    const [kubeconfig, output] = [server.writeKubeconfig(), join(server.dir, "snapshot.json")];
    const property = fc.asyncProperty(fc.nat(), async (seed) => {
      const planter = plant(server, new Random(`${seed}`));
      await snapshot({ kubeconfig, output });
      const bytes = readFileSync(output);
      assert.deepEqual(planter.foundIn(bytes.toString()), []);

      // The secrets were served, and the objects that held them are there.
      assert.ok(planter.foundIn(JSON.stringify([...server.collection("/api/v1/pods")])).length > 150);
      const { nodes, pods, workloads, daemonSets, volumes, budgets } = decode(bytes).tables;
      assert.deepEqual(
        [nodes, pods, workloads, daemonSets, volumes, budgets].map((it) => it.length),
        [1, 4, 2, 1, 1, 1],
      );
    });
    await fc.assert(property, { seed: 16, numRuns: 10, endOnFailure: true });
    assert.match(said[0]!, /^Wrote 1 node and 4 pods of cluster .+ to \S+snapshot\.json \(\d+ kB\)\.$/);
    assert.match(said[1]!, /^Not read: .*attached volumes/);
  });
});
