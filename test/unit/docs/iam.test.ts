// The fakes enforce what examples/iam grants. These check that the files are fit to copy.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { AWS_POLICY, statementsOf } from "../../support/aws/policy";
import { EKS_POLICY } from "../../support/eks/policy";
import { documentedRole, GCP_ROLE } from "../../support/gcp/iam";
import { GKE_ROLE } from "../../support/gke";
import { ROOT } from "../../support/root";

const MANAGED_POLICY_CHARACTERS = 6144;
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

for (const file of [AWS_POLICY, EKS_POLICY]) {
  describe(file.path, () => {
    const statements = statementsOf(file);

    it("fits into one managed policy, and repeats no Sid", () => {
      assert.ok(read(file.path).replace(/\s/g, "").length <= MANAGED_POLICY_CHARACTERS);
      assert.equal(new Set(statements.map(({ Sid }) => Sid)).size, statements.length);
    });

    it("lets a preview only read", () => {
      const actions = statements.flatMap(({ Sid, Action }) => (Sid.startsWith("Preview") ? Action : []));
      for (const action of actions) assert.match(action, /:(Describe|Get|List)/);
    });

    it("names the roles that may be passed, and the parameters that may be read", () => {
      const actions = statements.flatMap(({ Action, Resource }) => (Resource === "*" ? Action : []));
      for (const action of actions) assert.doesNotMatch(action, /PassRole|GetParameter/);
    });
  });
}

for (const file of [GCP_ROLE, GKE_ROLE]) {
  describe(file, () => {
    it("holds what the fake grants, but for access to accounts and secrets", () => {
      const { permissions } = documentedRole(undefined, file);
      assert.deepEqual(
        parse(read(file)).includedPermissions,
        [...new Set(permissions)].filter((it) => !/^(iam|secretmanager)\./.test(it)),
      );
    });
  });
}
