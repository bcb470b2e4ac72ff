import assert from "node:assert/strict";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import type { Timing } from "../../../drivers/kubernetes/connection/timing";
import { until } from "../../../sandbox/wait";
import { reply, useMockServer, type MockServer } from "./mock-server";

const NODES = "/api/v1/nodes";
const PODS = "/api/v1/pods";
const WATCHES = 12;

describe("the Kubernetes driver's cache", () => {
  let server: MockServer;
  useMockServer((it) => (server = it));

  const node = (name: string, step = "listed") => server.put(NODES, { metadata: { name, labels: { step } } });

  async function synced(timing: Partial<Timing> = {}) {
    node("a");
    const cluster = await server.open({ timing });
    await cluster.sync();
    await until("every watch", () => server.watches.size === WATCHES);
    const stepOf = (name: string) => cluster.state.nodes.get(name)?.labels.step;
    /** Resolves once all that the watch was sent before has been taken in. */
    const flush = async () => {
      server.emit(NODES, "ADDED", node("marker"));
      await until("the marker", () => stepOf("marker"));
    };
    return { cluster, stepOf, flush, a: cluster.state.nodes.get("a")! };
  }

  function answerPatch(step: string) {
    const written = node("a", step);
    server.intercept = ({ method }, response) => method === "PATCH" && reply(response, 200, written);
    return written;
  }

  it("is stale until it has read the cluster, and reads it once", async () => {
    const cluster = await server.open();
    assert.match(cluster.staleness()!, /not been read/);
    await Promise.all([cluster.sync(), cluster.sync()]);
    await cluster.sync();
    await until("a current cache", () => !cluster.staleness());
    assert.equal(server.listsOf(NODES).length, 1);
  });

  it("reads every page, and starts over when its place has expired", async () => {
    for (let index = 0; index < 1200; index++) node(`n${index}`);
    server.intercept = ({ query }, response) => {
      if (query.get("continue") !== "1000") return false;
      server.intercept = undefined;
      server.collection(NODES).delete("n0");
      return reply(response, 410);
    };
    const cluster = await server.open();
    await cluster.sync();
    assert.equal(cluster.state.nodes.size, 1199);
    assert.equal(cluster.state.nodes.get("n0"), undefined);
  });

  /** Answers the first list of nodes with this start, and keeps the rest back. */
  function beginFirstPage(token: string) {
    const begun: ServerResponse[] = [];
    server.intercept = ({ path }, response) => {
      if (path !== NODES) return false;
      server.intercept = undefined;
      response.write(`{"metadata":{"resourceVersion":"1","continue":"${token}"},"items":[`);
      return begun.push(response);
    };
    return begun;
  }

  it("reads a thousand volumes afresh in one request", async () => {
    const path = "/api/v1/persistentvolumes";
    for (let at = 0; at < 1000; at++) server.put(path, { metadata: { name: `v${at}` } });
    const volumes = await (await server.open()).listVolumes();
    assert.deepEqual([volumes.length, server.listsOf(path).length], [1000, 1]);
  });

  it("asks for the next page while one is on its way, and for no more", async () => {
    const nodes = Array.from({ length: 1200 }, (_, index) => node(`n${index}`));
    const [begun, cluster] = [beginFirstPage("500"), await server.open()];
    const synced = cluster.sync();
    await until("the second page", () => server.listsOf(NODES).length === 2, 5000);
    begun[0].end(`${JSON.stringify(nodes.slice(0, 500)).slice(1)}}`);
    await synced;
    assert.equal(cluster.state.nodes.size, 1200);
    assert.deepEqual(
      server.listsOf(NODES).map(({ query }) => query.get("continue")),
      [null, "500", "1000"],
    );
  });

  it("drops a page that follows an answer which broke off", async () => {
    for (let index = 0; index < 700; index++) node(`n${index}`);
    const [begun, cluster] = [beginFirstPage("600"), await server.open()];
    const synced = cluster.sync();
    await until("the second page", () => server.listsOf(NODES).length === 2, 5000);
    begun[0].destroy();
    await synced;
    assert.equal(cluster.state.nodes.size, 700);
  });

  it("unpacks a compressed list", async () => {
    const page = JSON.stringify({ metadata: { resourceVersion: "1" }, items: [node("a")] });
    server.intercept = ({ path, raw }, response) =>
      path === NODES &&
      raw.headers["accept-encoding"] === "gzip" &&
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(page));
    server.collection(NODES).clear();
    const cluster = await server.open();
    await cluster.sync();
    assert.equal(cluster.state.nodes.size, 1);
  });

  it("reads a cluster that a surge has taken past the supported size", async () => {
    const page = { metadata: { resourceVersion: "1", remainingItemCount: 10_000 }, items: [] };
    server.intercept = (request, response) =>
      request.path === NODES && server.listsOf(NODES).length <= 1 && reply(response, 200, page);
    await assert.doesNotReject((await server.open()).sync());
  });

  for (const [path, count, message] of [
    [NODES, 10_001, /10,001 nodes, and noderoll supports at most 5,000/],
    [PODS, 300_001, /300,001 pods, and noderoll supports at most 150,000/],
  ] as const) {
    it(`refuses ${count} objects in ${path} on the first page`, async () => {
      const page = { metadata: { continue: "1", remainingItemCount: count }, items: [] };
      server.intercept = (request, response) => request.path === path && reply(response, 200, page);
      await assert.rejects((await server.open()).sync(), message);
      // The second was asked for ahead.
      assert.ok(server.listsOf(path).length <= 2);
    });
  }

  it("never takes a failed list for an empty one, and can try again", async () => {
    server.intercept = ({ path }, response) =>
      path === PODS && reply(response, 403, { message: "pods is forbidden" });
    const cluster = await server.open();
    await assert.rejects(cluster.sync(), {
      name: "UserError",
      message: /cannot list pods: pods is forbidden/,
    });
    assert.ok(cluster.staleness());
    server.intercept = undefined;
    await cluster.sync();
  });

  it("follows events, however the stream cuts them", async () => {
    const { cluster, stepOf } = await synced();
    const bytes = Buffer.from(`${JSON.stringify({ type: "MODIFIED", object: node("a", "é") })}\n`);
    const cut = bytes.indexOf("é") + 1;
    await new Promise((resolve) => server.watchOf(NODES)!.write(bytes.subarray(0, cut), resolve));
    server.watchOf(NODES)!.write(bytes.subarray(cut));
    await until("the change", () => stepOf("a") === "é");
    server.emit(NODES, "DELETED", node("a"));
    await until("the deletion", () => cluster.state.nodes.size === 0);
  });

  for (const ending of ["end", "destroy"] as const) {
    it(`resumes from the last bookmark after a watch's ${ending}, with no new list`, async () => {
      const { flush } = await synced();
      const watch = server.watchOf(NODES)!;
      await flush();
      const resumed = () =>
        server.requests.filter(({ path, query }) => path === NODES && query.has("watch"))[1];
      if (ending === "end") server.emit(NODES, "BOOKMARK", { metadata: { resourceVersion: "900" } });
      watch[ending]();
      assert.equal(
        (await until("the next watch", resumed)).query.get("resourceVersion"),
        ending === "end" ? "900" : "102",
      );
      assert.equal(server.listsOf(NODES).length, 1);
    });
  }

  it("lists again when its version has expired, and drops what vanished meanwhile", async () => {
    const { cluster, stepOf } = await synced();
    server.collection(NODES).delete("a");
    node("b");
    server.emit(NODES, "ERROR", {
      kind: "Status",
      code: 410,
      message: "too old resource version",
      metadata: {},
    });
    await until("the new list", () => stepOf("b"));
    assert.equal(cluster.state.nodes.size, 1);
  });

  it("keeps Deployments when only StatefulSets are listed again", async () => {
    server.put("/apis/apps/v1/deployments", { metadata: { name: "web", namespace: "shop" } });
    const { cluster } = await synced();
    server.put("/apis/apps/v1/statefulsets", { metadata: { name: "db", namespace: "shop" } });
    server.emit("/apis/apps/v1/statefulsets", "ERROR", { code: 410 });
    await until("the new list", () => cluster.state.workloads.get("StatefulSet/shop/db"));
    assert.ok(cluster.state.workloads.get("Deployment/shop/web"));
  });

  it("is stale for as long as the server is away, and keeps what it knew", async () => {
    const { cluster, stepOf } = await synced();
    server.intercept = (_, response) => reply(response, 503, { message: "restarting" });
    server.watchOf(NODES)!.destroy();
    await until("staleness", () => /nodes is behind.*restarting/.test(cluster.staleness() ?? ""));
    assert.equal(stepOf("a"), "listed");

    node("a", "after");
    server.intercept = ({ query }, response) =>
      query.get("resourceVersion") === "101" && reply(response, 410);
    await until("a current cache", () => !cluster.staleness());
    assert.equal(stepOf("a"), "after");
  });

  describe("when a watch is silent", () => {
    const QUICKLY = { silenceMs: 400, echoMs: 100 };

    /** With "a", one node more than a page holds. */
    const fillPage = () => {
      node("a");
      for (let index = 0; index < 500; index++) node(`n${index}`);
    };
    const wholeListsOf = (path: string) => server.listsOf(path).filter(({ query }) => !query.has("continue"));
    /** The other kinds' watches speak, so only a missed echo would list them. */
    let bookmarks: NodeJS.Timeout | undefined;
    const keepPodsTalking = () => {
      const bookmark = { metadata: { resourceVersion: "101" } };
      bookmarks = setInterval(() => server.watchOf(PODS) && server.emit(PODS, "BOOKMARK", bookmark), 20);
    };
    afterEach(() => clearInterval(bookmarks));

    it("finds a change to the second of two nodes at once, and lists no other kind", async () => {
      node("a");
      node("b");
      const { stepOf } = await synced(QUICKLY);
      keepPodsTalking();
      node("b", "changed");
      await until("the next watch", () => server.watchesOf(NODES).length >= 2);
      await until("the change", () => stepOf("b") === "changed", 5000);
      assert.equal(server.listsOf(PODS).length, 1);
    });

    it("finds it too where a proxy closes each idle watch before it counts as silent", async () => {
      node("a");
      node("b");
      const { stepOf } = await synced({ silenceMs: 750 });
      node("b", "changed");
      bookmarks = setInterval(() => server.watchOf(NODES)?.end(), 500);
      await until("the change", () => stepOf("b") === "changed", 10_000);
    });

    it("resumes a large kind from its version, and lists it only after several silences", async () => {
      fillPage();
      const { stepOf } = await synced(QUICKLY);
      keepPodsTalking();
      node("n7", "changed");
      await until("the change", () => stepOf("n7") === "changed", 10_000);
      const versions = server.watchesOf(NODES).map(({ query }) => query.get("resourceVersion"));
      assert.deepEqual(versions.slice(0, 4), Array(4).fill("602"));
      assert.deepEqual([wholeListsOf(NODES).length, server.listsOf(PODS).length], [2, 1]);
    });

    it("stays current during that list, and lets it undo nothing that the watch says meanwhile", async () => {
      fillPage();
      const { cluster, stepOf } = await synced({ silenceMs: 600 });
      const page = { metadata: { resourceVersion: "602" }, items: [...server.collection(NODES).values()] };
      let finishList: (() => Promise<unknown>) | undefined;
      server.intercept = ({ path, query }, response) =>
        path === NODES &&
        query.get("limit") === "500" &&
        (finishList = () => (reply(response, 200, page), once(response, "close")));
      await until("the list", () => finishList, 10_000);
      await until("a current cache", () => !cluster.staleness() && server.watchOf(NODES));
      server.emit(NODES, "MODIFIED", node("n7", "newer"));
      await until("the change", () => stepOf("n7") === "newer");
      const watches = server.watchesOf(NODES).length;
      await finishList!();
      await until("the next watch", () => server.watchesOf(NODES).length > watches);
      assert.equal(stepOf("n7"), "newer");
    });

    it("leaves the watches that speak alone", async () => {
      await synced({ silenceMs: 1500 });
      keepPodsTalking();
      await until("the next watch", () => server.watchesOf(NODES).length >= 2);
      assert.equal(server.watchesOf(PODS).length, 1);
    });

    it("is stale until the next watch has told what a dead connection lost", async () => {
      fillPage();
      const { cluster, stepOf } = await synced({ silenceMs: 400 });
      const lost = node("a", "lost");
      const watches = server.watchesOf(PODS).length;
      await until("the other watches to go round", () => server.watchesOf(PODS).length >= watches + 2);
      assert.match(cluster.staleness()!, /nodes is behind: it went silent/);
      server.emit(NODES, "MODIFIED", lost);
      await until("a current cache", () => !cluster.staleness());
      assert.deepEqual([stepOf("a"), wholeListsOf(NODES).length], ["lost", 1]);
    });

    it("is stale while the server cannot read its storage, though it still takes watches", async () => {
      const { cluster } = await synced({ ...QUICKLY, outageMs: 50 });
      server.intercept = ({ query }, response) =>
        !query.has("watch") && reply(response, 500, { message: "etcdserver: request timed out" });
      await until("staleness", () => /nodes is behind.*etcdserver/.test(cluster.staleness() ?? ""));
      server.intercept = undefined;
      await until("a current cache", () => !cluster.staleness());
    });

    const untold: Record<string, () => unknown> = {
      "a change": () => node("a", "unannounced"),
      "a new object": () => node("b"),
      "a deletion": () => server.collection(NODES).clear(),
      "a restore of etcd": () => ((server.version = 50), node("a", "restored")),
    };
    for (const [what, happen] of Object.entries(untold)) {
      for (const size of ["small", "large"]) {
        it(`lists a ${size} kind again after ${what} that the next watch does not tell of either`, async () => {
          if (size === "large") fillPage();
          const { cluster } = await synced(QUICKLY);
          happen();
          const stored = [...server.collection(NODES).values()].map(
            ({ metadata }) => metadata.resourceVersion,
          );
          const known = () => [...cluster.state.nodes.values()].map((it) => it.resourceVersion);
          await until("the cache to agree", () => known().sort().join() === stored.sort().join());
        });
      }
    }
  });

  it("gives up on every watch at once when one misses a write of our own", async () => {
    const { cluster, a } = await synced({ echoMs: 50 });
    server.put(PODS, { metadata: { name: "unannounced" } });
    answerPatch("written");
    await cluster.patchNode(a, {});
    await until("the pod", () => cluster.state.pods.size === 1, 30_000);
  });

  it("gives up on a watch that misses an eviction", async () => {
    server.put(PODS, { metadata: { name: "web", namespace: "shop" } });
    const { cluster } = await synced({ echoMs: 50 });
    server.collection(PODS).clear();
    server.intercept = ({ method }, response) => method === "POST" && reply(response, 201);
    await cluster.evict(cluster.state.pods.get("web")!);
    await until("the pod to go", () => cluster.state.pods.size === 0, 30_000);
  });

  it("shows a write at once, and lets no older event undo it", async () => {
    const { cluster, a, stepOf } = await synced();
    const older = node("a", "older");
    const marker = node("marker");
    answerPatch("written");
    await cluster.patchNode(a, {});
    assert.equal(stepOf("a"), "written");

    server.emit(NODES, "MODIFIED", older);
    server.emit(NODES, "ADDED", marker);
    await until("the marker", () => stepOf("marker"));
    assert.equal(stepOf("a"), "written");
    server.emit(NODES, "MODIFIED", node("a", "newer"));
    await until("a later change", () => stepOf("a") === "newer");
  });

  it("lets no late answer to a write undo a newer event", async () => {
    const { cluster, a, stepOf, flush } = await synced();
    answerPatch("written");
    server.emit(NODES, "MODIFIED", node("a", "newer"));
    await flush();
    await cluster.patchNode(a, {});
    assert.equal(stepOf("a"), "newer");
  });

  it("lets no list that began before a write undo it", async () => {
    const { cluster, a, stepOf } = await synced();
    const items = [node("marker"), node("a", "older")];
    let finishList: (() => void) | undefined;
    server.intercept = ({ path }, response) =>
      path === NODES && (finishList = () => reply(response, 200, { metadata: items[1]!.metadata, items }));
    server.emit(NODES, "ERROR", { code: 410 });
    await until("the list", () => finishList);
    answerPatch("written");
    await cluster.patchNode(a, {});
    finishList!();
    await until("the marker", () => stepOf("marker"));
    assert.equal(stepOf("a"), "written");
  });

  it("never brings back a node that it deleted, but shows a new one of the same name", async () => {
    const { cluster, a, stepOf, flush } = await synced();
    server.intercept = ({ method }, response) =>
      method === "DELETE" && reply(response, 200, { kind: "Status", metadata: {} });
    await cluster.deleteNode(a);
    server.emit(NODES, "MODIFIED", node("a", "older"));
    await flush();
    assert.equal(stepOf("a"), undefined);
    server.emit(
      NODES,
      "ADDED",
      server.put(NODES, { metadata: { name: "a", uid: "second", labels: { step: "reborn" } } }),
    );
    await until("the new node", () => stepOf("a") === "reborn");
  });

  it("ends every watch when it is closed", async () => {
    const { cluster } = await synced();
    cluster.watchLease("pool", () => {});
    await until("the Lease's watch", () => server.watches.size === WATCHES + 1);
    await cluster.close();
    await until("no watch", () => server.watches.size === 0);
    assert.ok(cluster.staleness());
  });
});
