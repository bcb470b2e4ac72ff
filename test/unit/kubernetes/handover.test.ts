import assert from "node:assert/strict";
import type { ServerResponse } from "node:http";
import { mock } from "node:test";
import { ConflictError, TransientError } from "../../../engine/domain/errors";
import { HANDOVER } from "../../../engine/domain/marks";
import { MINUTE } from "../../../engine/domain/settings";
import { type MockServer, reply, useMockServer } from "./mock-server";

const PODS = "/api/v1/namespaces/shop/pods";
const SERVICES = "/api/v1/services";
const mark = { format: 1, pool: "workers", hash: "abc", since: 1 } as const;

// What a real server cannot be made to do on cue.
describe("the writes of a handover", () => {
  let server: MockServer;
  let onPatch: (response: ServerResponse) => unknown;
  useMockServer((it) => {
    server = it;
    server.intercept = ({ method }, response) => method === "PATCH" && onPatch(response);
  });
  afterEach(() => mock.restoreAll());

  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web-abc" };
  const identity = { namespace: "shop", name: "web-abc-1" };
  const controlled = {
    metadata: {
      ...identity,
      labels: { "pod-template-hash": "abc" },
      ownerReferences: [{ ...owner, controller: true }],
    },
  };
  const loose = {
    metadata: {
      ...identity,
      labels: { [HANDOVER]: "workers" },
      annotations: { [HANDOVER]: JSON.stringify(mark) },
      ownerReferences: [{ ...owner, controller: false }],
    },
  };
  const patches = () => server.requests.filter(({ method }) => method === "PATCH");

  async function scene(object: typeof controlled | typeof loose = controlled) {
    server.collection(PODS).set(identity.name, server.put("/api/v1/pods", object));
    const cluster = await server.open();
    await cluster.sync();
    return { cluster, pod: cluster.state.pods.get(identity.name)! };
  }

  it("swaps the version that it has just read, and shows the answer with no word from the watch", async () => {
    const { cluster, pod } = await scene();
    const { resourceVersion } = server.put(PODS, controlled).metadata;
    onPatch = (response) => reply(response, 409, { message: "the object has been modified" });
    await assert.rejects(cluster.handOver(pod, mark), ConflictError);
    assert.equal(JSON.parse(patches()[0]!.body).metadata.resourceVersion, resourceVersion);
    onPatch = (response) => reply(response, 200, server.put(PODS, loose));
    await cluster.handOver(pod, mark);
    assert.deepEqual(cluster.state.pods.get(pod.uid)!.handover, mark);
    onPatch = (response) => reply(response, 200, server.put(PODS, controlled));
    await cluster.takeBack(pod);
    assert.deepEqual(cluster.state.pods.get(pod.uid), pod);
  });

  it("does not write again after a lost answer", async () => {
    const { cluster, pod } = await scene();
    onPatch = (response) => server.put(PODS, loose) && response.destroy();
    await assert.rejects(cluster.handOver(pod, mark), TransientError);
    await cluster.handOver(pod, mark);
    assert.deepEqual([patches().length, cluster.state.pods.get(pod.uid)!.handover], [1, mark]);
  });

  it("takes a dry run that decides nothing for no refusal", async () => {
    const { cluster, pod } = await scene();
    onPatch = (response) =>
      reply(response, 400, { message: 'admission webhook "w" does not support dry run' });
    assert.equal(await cluster.checkHandover!(pod, "workers"), undefined);
    onPatch = (response) => response.destroy();
    assert.equal(await cluster.checkHandover!(pod, "workers"), undefined);
    assert.deepEqual(
      patches().map(({ query }) => query.get("dryRun")),
      ["All", "All"],
    );
  });

  const denial = 'admission webhook "w.test" denied the request: no';
  for (const [code, message, expected] of [
    [404, denial, /denied the request: no$/],
    [500, denial, /denied the request: no$/],
    [403, "cannot set an ownerRef on a resource you can't delete", /permission to delete pods\)$/],
    [422, 'pod updates may not change fields\n+ Value: "hunter2"', /may not change fields$/],
  ] as const) {
    it(`reads ${code} ${message.split("\n")[0]} as a refusal`, async () => {
      const { cluster, pod } = await scene();
      onPatch = (response) => reply(response, code, { message });
      assert.match((await cluster.handOver(pod, mark))!, expected);
    });

    it(`fails to take a pod back on ${code}, in the same words`, async () => {
      const { cluster, pod } = await scene(loose);
      onPatch = (response) => reply(response, code, { message });
      await assert.rejects(cluster.takeBack(pod), ({ message: said }: Error) =>
        expected.test(said.replace(/; .*/, "")),
      );
      assert.ok(cluster.state.pods.get(pod.uid)!.handover);
    });
  }

  it("lists Services again before a handover once the list is a minute old, and keeps it if that fails", async () => {
    const { cluster, pod } = await scene();
    const later = (ms: number) => mock.method(Date, "now", () => new Date().getTime() + ms);
    onPatch = (response) => reply(response, 200, controlled);
    server.put(SERVICES, { metadata: identity, spec: { selector: controlled.metadata.labels } });
    await cluster.handOver(pod, mark);
    assert.equal(server.listsOf(SERVICES).length, 1);
    later(MINUTE);
    await assert.rejects(cluster.handOver(pod, mark), /Service\/shop\/web-abc-1 selects it/);
    later(3 * MINUTE);
    server.intercept = ({ path }, response) => path === SERVICES && reply(response, 403);
    await assert.rejects(cluster.handOver(pod, mark), /selects it/);
    assert.equal(server.listsOf(SERVICES).length, 3);
  });
});
