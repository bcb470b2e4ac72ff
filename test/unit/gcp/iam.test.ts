import assert from "node:assert/strict";
import { driverFor, FakeGcp, PROJECT, properties, SERVICE_ACCOUNT, ZONES } from "../../support/gcp";
import { documentedRole, PREVIEW_TOKEN } from "../../support/gcp/iam";

describe("the GCP fake's IAM", () => {
  let fake: FakeGcp;
  let group: string;
  const template = (name: string, more = {}) => fake.compute.insertTemplate(name, properties("node-1", more));
  const without = (permission: string) => {
    const role = documentedRole();
    fake.iam.role = { ...role, permissions: role.permissions.filter((it) => it !== permission) };
  };

  beforeEach(async () => {
    fake = await new FakeGcp().start();
    const versions = [{ instanceTemplate: template("old") }];
    const manager = { name: "workers", baseInstanceName: "workers", versions };
    group = fake.compute.insertGroup(`zones/${ZONES[0]}`, manager);
  });
  afterEach(() => fake.stop());

  it("refuses and notes a call that the manual does not grant", async () => {
    const disks = [...properties("node-1").disks!, { source: "shared-data" }];
    await assert.rejects(driverFor(fake).pointAt(group, template("new", { disks })), {
      status: 403,
      reason: "forbidden",
      message: /Required 'compute.disks.use' permission/,
    });
    assert.match(fake.misuse.join(), /gcp.yaml does not grant a run compute.disks.use/);
    assert.match(fake.compute.templateOf(group), /old$/);
  });

  it("lets a preview read, and not write", async () => {
    const cloud = driverFor(fake, {}, undefined, { GOOGLE_OAUTH_ACCESS_TOKEN: PREVIEW_TOKEN });
    assert.equal((await cloud.describe([group])).length, 1);
    assert.deepEqual(fake.misuse, []);
    await assert.rejects(cloud.grow(group, 1), /Required 'compute.instanceGroupManagers.update'/);
    assert.match(fake.misuse.join(), /does not grant a preview compute.instanceGroupManagers.update/);
  });

  it("asks whoever gives a group a template for what its machines need", async () => {
    const next = template("new", { serviceAccounts: [{ email: SERVICE_ACCOUNT }] });
    without("iam.serviceAccounts.actAs");
    await assert.rejects(driverFor(fake).pointAt(group, next), /Required 'iam.serviceAccounts.actAs'/);
    assert.deepEqual([fake.misuse, [...fake.iam.refused]], [[], ["iam.serviceAccounts.actAs"]]);
  });

  it("asks for the permission to poll an operation of that scope", async () => {
    template("spare", { labels: { "noderoll-owner": PROJECT } });
    without("compute.globalOperations.get");
    await driverFor(fake).grow(group, 1);
    await assert.rejects(driverFor(fake).pruneTemplates(PROJECT, []), /'compute.globalOperations.get'/);
  });
});
