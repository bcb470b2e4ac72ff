import assert from "node:assert/strict";
import { rulesOf } from "../../../cli/bump";
import { daysAgo, setVariables } from "../../support/aws";
import { PROJECT, useFakeGcp, type FakeGcp } from "../../support/gcp";
import * as gke from "../../support/gke";
import { useEnvironment } from "./clouds";
import { useScratch } from "./support";

describe("bump: images", () => {
  const project = useScratch();
  useEnvironment();

  describe("on GCP", () => {
    let fake: FakeGcp;
    useFakeGcp((started) =>
      setVariables({
        ...(fake = started).env,
        GOOGLE_OAUTH_ACCESS_TOKEN: fake.env.IN_PREVIEW_GOOGLE_OAUTH_ACCESS_TOKEN,
      }),
    );
    const path = (name: string) => `projects/debian-cloud/global/images/${name}`;
    const add = (name: string, days: number, more = {}) =>
      fake.compute.images.set(path(name), {
        name,
        family: "debian-12",
        status: "READY",
        architecture: "X86_64",
        creationTimestamp: daysAgo(days),
        ...more,
      });
    const replacedBy = (name: string) => ({
      deprecated: { state: "DEPRECATED", replacement: `https://www.googleapis.com/compute/v1/${path(name)}` },
    });
    const stack = (image: string, more = {}) =>
      project.stack("dev", {
        cloud: "gcp",
        "gcp:project": PROJECT,
        gcp: { bootstrap: { kubeadm: {} } },
        version: { kubelet: "1.34.3", runtime: "containerd://2.1.4", image },
        ...more,
      });

    it("takes the family's newest sound image, as the stack's account, in the form that was written", async () => {
      const url = (name: string) => `https://www.googleapis.com/compute/v1/${path(name)}`;
      stack(url("z"), { "gcp:impersonateServiceAccount": "reader@acme" });
      add("z", 60, replacedBy("b"));
      add("b", 30);
      add("rolled-back", 20, replacedBy("b"));
      add("obsolete", 19, { deprecated: { state: "OBSOLETE" } });
      add("arm", 18, { architecture: "ARM64" });
      add("failed", 17, { status: "FAILED" });
      add("other", 16, { family: "debian-13" });
      add("young", 1);
      const { to, said } = await project.one();
      assert.deepEqual(to, { kubelet: "1.34.3", runtime: "containerd://2.1.4", image: url("b") });
      assert.match(said, /^young is too young until \S+$/);
      assert.ok([...fake.tokensSeen].some((token) => token.endsWith("-of-reader@acme")));
    });

    it("takes an image that only a younger one has superseded, and says so", async () => {
      stack(path("a"), { gcp: { bootstrap: { script: "true" } } });
      add("a", 60, replacedBy("b"));
      add("b", 30, replacedBy("c"));
      add("c", 1);
      const { to, said } = await project.one();
      assert.equal(to.image, path("b"));
      assert.match(said, /which kubelet.*\n.*which runtime.*\nb is deprecated/);
    });

    it("goes by the version in the names, where the pool's image is named for its kubelet", async () => {
      const script = { gcp: { bootstrap: { script: "true" } } };
      const [old, patched, next] = ["34-3", "34-5", "35-1"].map((it) => `ubuntu-2404-v1-${it}-1770640807`);
      stack(path(old), script);
      add(old, 60);
      add(patched, 30);
      const crossing = rulesOf({ minAge: "3d", minor: "1.35.0" });
      assert.equal((await project.one(crossing)).outcome, "unchanged");
      add(next, 20);
      const [{ to, said }, crossed] = [await project.one(), await project.one(crossing)];
      assert.deepEqual([to.image, to.kubelet, crossed.to.kubelet], [path(patched), "1.34.5", "1.35.1"]);
      assert.match(said, /is named for 1.35.1, not for 1.34/);
    });

    it("skips an image in no family, and names a permission that it lacks", async () => {
      stack("node-1");
      assert.match((await project.one()).said, /node-1 is in no family/);
      stack(path("a"));
      add("a", 60);
      fake.inject("forbid", { route: "listImages" });
      assert.match((await project.one()).error ?? "", /compute.images.list/);
    });
  });

  describe("on GKE", () => {
    const { VERSIONS } = gke;
    let fake: FakeGcp;
    const cluster = { currentMasterVersion: VERSIONS.new, releaseChannel: { channel: "REGULAR" } };
    gke.useFakeGke(
      (started) =>
        setVariables({
          ...(fake = started).env,
          GOOGLE_OAUTH_ACCESS_TOKEN: fake.env.IN_PREVIEW_GOOGLE_OAUTH_ACCESS_TOKEN,
        }),
      cluster,
    );
    const stack = (kubelet: string, more = {}) =>
      project.stack("dev", {
        cloud: "gke",
        "gcp:project": PROJECT,
        gke: { clusterName: gke.CLUSTER, location: gke.REGION, ...more },
        version: { kubelet },
      });

    it("never goes ahead of the control plane, as it is or as the stack sets it", async () => {
      stack("1.34.1-gke.900");
      const { to, said } = await project.one();
      assert.deepEqual(to, { kubelet: VERSIONS.new });
      assert.match(said, /--min-age does not apply.*\n1.34.3-gke.1051000 is ahead of the control plane/);
      stack("1.34.1-gke.900", { controlPlaneVersion: VERSIONS.patched });
      assert.equal((await project.one()).to.kubelet, VERSIONS.patched);
      project.hold("dev", { kubelet: VERSIONS.patched });
      assert.equal((await project.one()).to.kubelet, VERSIONS.new);
      stack(VERSIONS.new);
      assert.equal((await project.one({ minor: "1.35" })).outcome, "unchanged");
    });

    it("stays in the cluster's channel and the pool's minor version", async () => {
      fake.gke.serverConfig.channels![0].validVersions!.push("1.33.9-gke.1");
      stack(VERSIONS.withdrawn);
      assert.equal((await project.one()).to.kubelet, VERSIONS.old);
      assert.equal((await project.one({ minor: "1.34" })).to.kubelet, VERSIONS.new);
    });
  });
});
