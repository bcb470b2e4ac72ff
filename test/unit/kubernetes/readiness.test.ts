import assert from "node:assert/strict";
import type { ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import { captureCluster, type CaptureOptions } from "../../../drivers/kubernetes/capture";
import { FLAG_DEFAULTS } from "../../../drivers/kubernetes/capture/readiness/kubelets";
import { RELEASES } from "../../../engine/domain/release-table";
import { base64, type MockServer, reply, useMockServer } from "./mock-server";

const SYSTEM = "/api/v1/namespaces/kube-system";
const FLOW = "flowcontrol.apiserver.k8s.io";
const SECRET = "hunter2";
const LONG = 60_000;

type Page = string | object | number | ((response: ServerResponse) => unknown);

describe("reading a cluster's readiness", () => {
  let server: MockServer;
  /** By path. A number is the API server's own refusal. */
  let pages: Record<string, Page>;

  useMockServer((it) => {
    server = it;
    server.groupVersions = ["apps/v1", "policy/v1", "autoscaling/v2", "storage.k8s.io/v1"];
    pages = { "/version": { gitVersion: "v1.34.3" }, "/metrics": "process_start_time_seconds 1.7e+09\n" };
    server.intercept = ({ path }, response) => {
      const page = pages[path];
      if (page === undefined) return false;
      if (typeof page === "number") return reply(response, page);
      if (typeof page === "function") page(response);
      else response.end(typeof page === "string" ? page : JSON.stringify(page));
      return true;
    };
    addNode("a");
  });

  function addNode(name: string, nodeInfo = {}) {
    const status = {
      conditions: [{ type: "Ready", status: "True" }],
      nodeInfo: { kubeletVersion: "v1.34.3", ...nodeInfo },
    };
    server.put("/api/v1/nodes", { metadata: { name }, status });
  }

  const proxy = (page: string, node = "a") => `/api/v1/nodes/${node}/proxy/${page}`;
  const requested = (part: string) => server.requests.filter(({ path }) => path.includes(part));

  function capture(options: CaptureOptions = {}) {
    const deadlines = { kubeletsMs: LONG, metricsMs: LONG };
    return captureCluster(
      { kubeconfig: server.writeKubeconfig() },
      { readiness: true, deadlines, ...options },
    );
  }

  async function read(options?: CaptureOptions) {
    const { readiness } = await capture(options);
    assert.ok(!JSON.stringify(readiness).includes(SECRET));
    return readiness!;
  }

  it("asks for nothing of it unless it is told to, and for no Secret without --helm", async () => {
    assert.equal((await capture({ readiness: false })).readiness, undefined);
    assert.deepEqual(["/proxy", "/metrics", "configmaps"].flatMap(requested), []);
    assert.equal((await read()).helm, undefined);
    assert.deepEqual(requested("secrets"), []);
  });

  describe("of kubelets", () => {
    const flagz = (delimiter: string, flags: object) =>
      ["", "kubelet flags", "Warning: This endpoint is not meant to be machine parseable", ""]
        .concat(Object.entries({ kubeconfig: "/k", ...flags }).map((it) => it.join(delimiter)))
        .join("\n");

    it("keeps gates, the cgroup version, and the names of removed flags that are not at their default", async () => {
      const staticPodURLHeader = { Authorization: [SECRET] };
      pages[proxy("configz")] = { kubeletconfig: { featureGates: { NodeSwap: false }, staticPodURLHeader } };
      pages[proxy("metrics")] = "# TYPE kubelet_cgroup_version gauge\nkubelet_cgroup_version 1\n";
      const flags = {
        "storage-driver-password": SECRET,
        "containerd-namespace": "k8s.io",
        "pod-infra-container-image": "",
      };
      for (const delimiter of [":", ": ", "=", " "]) {
        pages[proxy("flagz")] = flagz(delimiter, flags);
        assert.deepEqual((await read()).kubelets, [
          {
            node: "a",
            gates: [{ name: "NodeSwap", enabled: false }],
            flags: ["--storage-driver-password"],
            cgroupVersion: 1,
          },
        ]);
      }
    });

    it("knows the default of every removed flag that /flagz can show, and of each release", async () => {
      const removed = RELEASES.filter(({ minor }) => minor > 32).flatMap((it) => it.removedFlags);
      assert.deepEqual(Object.keys(FLAG_DEFAULTS).sort(), removed.sort());
      addNode("b", { kubeletVersion: "v1.33.4" });
      for (const node of "ab")
        pages[proxy("flagz", node)] = flagz("=", {
          "pod-infra-container-image": "registry.k8s.io/pause:3.10",
        });
      assert.deepEqual(
        (await read()).kubelets.map(({ flags }) => flags),
        [["--pod-infra-container-image"], []],
      );
    });

    it("takes no other page for an answer", async () => {
      for (const page of ["configz", "flagz", "metrics"]) pages[proxy(page)] = "<html>please sign in</html>";
      assert.deepEqual((await read()).kubelets, [{ node: "a" }]);
    });

    it("asks them before the pods are listed", async () => {
      const asked = new Promise<void>((resolve) => {
        pages[proxy("metrics")] = (response) => response.end("kubelet_cgroup_version 1\n", resolve);
      });
      pages["/api/v1/pods"] = (response) => asked.then(() => response.end('{"metadata":{},"items":[]}'));
      assert.deepEqual((await read()).kubelets, [{ node: "a", cgroupVersion: 1 }]);
    });

    it("gives up on one that never answers, or stops halfway", async () => {
      pages[proxy("configz")] = () => {};
      pages[proxy("metrics")] = (response) => response.write("kubelet_cgroup_version 1\n");
      pages[proxy("flagz")] = (response) => response.write(flagz("=", {}), () => response.destroy());
      const { kubelets, kubeletsForbidden } = await read({ deadlines: { kubeletsMs: 200, metricsMs: LONG } });
      assert.deepEqual(
        { kubelets, kubeletsForbidden },
        { kubelets: [{ node: "a" }], kubeletsForbidden: false },
      );
    });

    it("tells the API server's refusal from a kubelet's", async () => {
      pages[proxy("configz")] = 403;
      assert.equal((await read()).kubeletsForbidden, true);
      pages[proxy("configz")] = (response) =>
        response.writeHead(403).end("Forbidden (user=apiserver, verb=get)");
      assert.equal((await read()).kubeletsForbidden, false);
    });

    it("reads kubeadm's config, and says when it cannot", async () => {
      const path = `${SYSTEM}/configmaps/kubelet-config`;
      pages[path] = {
        data: { kubelet: "kind: KubeletConfiguration\nfailCgroupV1: false\nfeatureGates:\n  KMSv2: true\n" },
      };
      assert.deepEqual((await read()).kubeadm, {
        gates: [{ name: "KMSv2", enabled: true }],
        allowsCgroupV1: true,
      });
      pages[path] = { data: { kubelet: `a: [${SECRET}` } };
      assert.match((await read()).unread[0]!.what, /kubeadm's kubelet config \(it is damaged/);
      pages[path] = 403;
      assert.match((await read()).unread[0]!.needs!, /get configmaps kubelet-config/);
    });
  });

  describe("of kube-proxy", () => {
    function run(command: string[], labels: object = { "k8s-app": "kube-proxy" }) {
      const pod = {
        metadata: { name: "kube-proxy-a", namespace: "kube-system", labels },
        spec: { containers: [{ command }] },
      };
      for (const path of ["/api/v1/pods", `${SYSTEM}/pods`]) server.put(path, pod);
    }
    const configure = (name: string, key: string, mode: string) =>
      (pages[`${SYSTEM}/configmaps/${name}`] = {
        data: { [key]: `kind: KubeProxyConfiguration\nmode: "${mode}"\n` },
      });

    it("reads its mode from kubeadm's or EKS's ConfigMap, if it runs", async () => {
      configure("kube-proxy", "config.conf", "ipvs");
      assert.equal((await read()).usesIpvs, false);
      run(["kube-proxy", "--config=/c", "--proxy-mode=ipvs"]);
      assert.equal((await read()).usesIpvs, true);
      pages[`${SYSTEM}/configmaps/kube-proxy`] = { data: { kubeconfig: "kind: Config" } };
      for (const mode of ["ipvs", "iptables"]) {
        configure("kube-proxy-config", "config", mode);
        assert.equal((await read()).usesIpvs, mode === "ipvs");
      }
    });

    it("reads it from a static pod's shell command", async () => {
      run(["sh", "-c", "exec kube-proxy --kubeconfig=/k --proxy-mode ipvs"], { component: "kube-proxy" });
      assert.equal((await read()).usesIpvs, true);
    });

    it("says when its config is out of reach", async () => {
      run(["kube-proxy", "--config", "/c"]);
      assert.match((await read()).unread[0]!.what, /kube-proxy's mode \(its config is in no ConfigMap/);
      pages[`${SYSTEM}/configmaps/kube-proxy`] = 403;
      assert.match((await read()).unread[0]!.needs!, /get configmaps kube-proxy/);
    });
  });

  it("keeps the volume types that go, and the drivers that replace them", async () => {
    const volumes = [
      { name: "a", gitRepo: { repository: SECRET } },
      { name: "b", emptyDir: {} },
      { name: "c", portworxVolume: {} },
    ];
    server.put("/api/v1/pods", {
      metadata: { name: "p", namespace: "n" },
      spec: { containers: [], volumes },
    });
    server.put("/api/v1/persistentvolumes", { metadata: { name: "v" }, spec: { rbd: {} } });
    const csiNodes = "/apis/storage.k8s.io/v1/csinodes";
    server.put(csiNodes, {
      metadata: { name: "a" },
      spec: { drivers: [{ name: "pxd.portworx.com" }, { name: "other" }] },
    });
    server.put(csiNodes, { metadata: { name: "b" }, spec: { drivers: null } });
    const { tables, readiness } = await capture();
    assert.deepEqual(
      [tables.pods[0]!.removedVolumeTypes, tables.volumes[0]!.removedType, readiness!.csiDrivers],
      [["gitRepo", "portworxVolume"], "rbd", ["pxd.portworx.com"]],
    );
    pages[csiNodes] = 403;
    assert.equal((await read()).csiDrivers, undefined);
  });

  describe("of removed APIs", () => {
    const metric = (group: string, resource: string, release: string, version: string) =>
      `apiserver_requested_deprecated_apis{group="${group}",removed_release="${release}",resource="${resource}",subresource="",version="${version}"} 1\n`;

    it("reads the metric of each server that a balancer picks", async () => {
      const texts = [
        `${metric("", "endpoints", "", "v1")}process_start_time_seconds 1.7e+09\n`,
        `${metric(FLOW, "flowschemas", "1.32", "v1beta3")}process_start_time_seconds 1.80000000025e+09\n`,
      ];
      let turn = 0;
      pages["/metrics"] = (response) =>
        response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(texts[turn++ % 2]!));
      assert.deepEqual((await read()).requests, [
        { startedAt: 1.7e12, apis: [] },
        {
          startedAt: 1.8e12 + 250,
          apis: [{ apiVersion: `${FLOW}/v1beta3`, resource: "flowschemas", removedIn: 32 }],
        },
      ]);
      assert.equal(new Set(server.listsOf("/metrics").map(({ raw }) => raw.socket)).size, 4);
    });

    it("says when there are no metrics", async () => {
      pages["/metrics"] = 403;
      assert.deepEqual((await read()).unread, [{ what: "requests to removed APIs", needs: "get /metrics" }]);
      pages["/metrics"] = "<html>";
      assert.match((await read()).unread[0]!.what, /metrics did not come/);
    });

    const entry = (manager: string, apiVersion: string, year: number) => ({
      manager,
      apiVersion,
      time: `${year}-01-01T00:00:00Z`,
    });

    it("finds writers in what it lists anyway, but for those that have moved on", async () => {
      const path = "/apis/policy/v1/poddisruptionbudgets";
      const managedFields = [
        ...[entry("flux", "policy/v1beta1", 2021), entry("flux", "policy/v1", 2023)],
        ...[entry("helm", "policy/v1beta1", 2022), entry("kube-controller-manager", "policy/v1beta1", 2022)],
      ];
      server.put(path, { metadata: { name: "web", namespace: "shop", managedFields }, spec: {} });
      const write = {
        apiVersion: "policy/v1beta1",
        kind: "PodDisruptionBudget",
        namespace: "shop",
        name: "web",
      };
      assert.deepEqual((await read()).writes, [{ ...write, manager: "helm", at: Date.UTC(2022, 0) }]);
      assert.equal(server.listsOf(path).length, 1);
    });

    it("lists another kind only while its removed API is served, for metadata, and never through that API", async () => {
      const path = `/apis/${FLOW}/v1/flowschemas`;
      server.put(path, {
        metadata: { name: "batch", managedFields: [entry("argocd", `${FLOW}/v1beta3`, 2024)] },
      });
      server.groupVersions.push(`${FLOW}/v1`);
      assert.deepEqual((await read()).writes, []);

      server.groupVersions.push(`${FLOW}/v1beta3`, "admissionregistration.k8s.io/v1beta1");
      const { writes, unread } = await read();
      assert.deepEqual(
        writes.map(({ name }) => name),
        ["batch"],
      );
      assert.match(server.listsOf(path)[0]!.raw.headers.accept!, /as=PartialObjectMetadataList/);
      assert.deepEqual(
        unread.map(({ from }) => from),
        [34, 34],
      );
      assert.deepEqual(requested("beta"), []);

      pages[path] = 403;
      assert.match(JSON.stringify((await read()).unread), /may not list flowschemas.flowcontrol/);
    });
  });

  describe("of Helm's releases", () => {
    const object = (apiVersion: string, kind: string, name: string) =>
      `---\n# Source: a/b.yaml\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\nspec: { token: ${SECRET} }\n`;
    const cronJob = (name: string) => object("batch/v1beta1", "CronJob", name);
    const json = (manifest: string) =>
      Buffer.from(JSON.stringify({ manifest, config: { password: SECRET } }));

    function store(name: string, version: number, bytes: Buffer) {
      const labels = { name, version: String(version), owner: "helm", status: "deployed" };
      const metadata = { name: `sh.helm.release.v1.${name}.v${version}`, namespace: "ops", labels };
      server.put("/api/v1/secrets", { metadata, data: { release: base64(bytes.toString("base64")) } });
    }

    it("keeps the names in the newest deployed revision of each", async () => {
      const list = {
        kind: "List",
        items: [{ apiVersion: "batch/v1beta1", kind: "CronJob", metadata: { name: "listed" } }],
      };
      const others = object("batch/v1", "CronJob", "fine") + "---\n# apiVersion: batch/v1beta1\n";
      store("a", 10, gzipSync(json(`${cronJob("new")}${others}---\n${JSON.stringify(list)}`)));
      store("a", 9, gzipSync(json(cronJob("old"))));
      store("b", 1, json(cronJob("unpacked")));
      const { helm, unread } = await read({ helm: true });
      const found = (release: string, name: string) => ({
        release,
        apiVersion: "batch/v1beta1",
        kind: "CronJob",
        name,
      });
      assert.deepEqual(helm, [found("ops/a", "new"), found("ops/a", "listed"), found("ops/b", "unpacked")]);
      assert.deepEqual(unread, []);
      assert.equal(requested("secrets")[0]!.query.get("labelSelector"), "owner=helm,status=deployed");
    });

    it("takes a release that is damaged or unpacks to too much for a gap, and reads the rest", async () => {
      store("cut", 1, gzipSync(json(cronJob("a"))).subarray(0, 40));
      store("huge", 1, gzipSync(json(" ".repeat(33 * 2 ** 20)), { level: 1 }));
      store("yaml", 1, json(`${cronJob("a")}}{ ${SECRET}`));
      store("whole", 1, gzipSync(json(cronJob("a"))));
      const { helm, unread } = await read({ helm: true });
      assert.deepEqual(
        helm!.map(({ release }) => release),
        ["ops/whole"],
      );
      assert.deepEqual(unread, [{ what: "Helm's ops/cut, ops/huge, ops/yaml (damaged or too large)" }]);
    });

    it("names the permission", async () => {
      pages["/api/v1/secrets"] = 403;
      assert.deepEqual((await read({ helm: true })).unread, [
        { what: "Helm's releases", needs: "list secrets" },
      ]);
    });
  });
});
