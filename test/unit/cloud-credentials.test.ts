import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { environmentOn } from "../../drivers";
import type { Cluster } from "../../engine/ports/cluster";
import { DEFAULT_SETTINGS } from "../../engine/domain/settings";
import type { CloudRef, PoolSpec } from "../../engine/domain/spec";

describe("a cloud's driver, opened as a rollout opens it", () => {
  const GROUP = "projects/acme/zones/europe-west1-b/instanceGroupManagers/workers";
  const requests: string[] = [];
  // Stands for the clouds' APIs and for their metadata servers.
  const server = createServer(({ url, headers }, response) => {
    requests.push(`${url} ${headers.authorization}`);
    response.writeHead(404, { "content-type": "application/json" }).end('{"error":{"message":"not found"}}');
  });
  const saved = { ...process.env };

  async function describeOn(cloud: CloudRef) {
    const spec = { name: "workers", cloud, settings: DEFAULT_SETTINGS } as PoolSpec;
    return (await environmentOn({} as Cluster, spec)).cloud.describe([GROUP]);
  }

  before(() => once(server.listen(0, "127.0.0.1"), "listening"));
  after(() => server.close().closeAllConnections());

  beforeEach(() => {
    const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    requests.length = 0;
    Object.assign(process.env, {
      AWS_ENDPOINT_URL: `http://${host}`,
      AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${host}`,
      GOOGLE_COMPUTE_CUSTOM_ENDPOINT: `http://${host}`,
      GCE_METADATA_HOST: host,
      NO_PROXY: "127.0.0.1",
    });
  });

  afterEach(() => {
    for (const name of Object.keys(process.env)) Reflect.deleteProperty(process.env, name);
    Object.assign(process.env, saved);
  });

  it("finds no credentials under test, and asks no metadata server for them", async () => {
    await assert.rejects(describeOn({ kind: "aws", region: "eu-west-1" }), /log in to AWS/);
    await assert.rejects(describeOn({ kind: "gcp", project: "acme" }), /there are no Google credentials/);
    assert.deepEqual(requests, []);
  });

  it("takes Google's token and endpoint from the process's environment", async () => {
    process.env.GOOGLE_OAUTH_ACCESS_TOKEN = "made-up";
    assert.deepEqual(await describeOn({ kind: "gcp", project: "acme" }), []);
    assert.deepEqual(requests, [`/${GROUP} Bearer made-up`]);
  });
});
