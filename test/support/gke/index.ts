import assert from "node:assert/strict";
import type { container_v1 as v1 } from "@googleapis/container";
import { FakeGcp } from "../gcp/server";

export * from "../gcp/catalog";
export { CLUSTER } from "./defaults";
export * from "./staged";
export { VERSIONS } from "./versions";
export type { FakeGcp };

export const GKE_ROLE = "examples/iam/gke.yaml";

/** A project with one cluster, whose callers hold the manual's role for GKE. */
export function fakeGke(cluster: v1.Schema$Cluster = {}): FakeGcp {
  const fake = new FakeGcp(GKE_ROLE);
  fake.gke.addCluster(cluster);
  return fake;
}

/** Call it inside `describe`: a new fake for each test, which fails if GKE's own roller began. */
export function useFakeGke(started: (fake: FakeGcp) => unknown, cluster?: v1.Schema$Cluster): void {
  let fake: FakeGcp;
  beforeEach(async () => started((fake = await fakeGke(cluster).start())));
  afterEach(() => {
    fake.stop();
    assert.deepEqual([fake.misuse, fake.gke.rolls], [[], []]);
  });
}
