import assert from "node:assert/strict";
import { RELEASES } from "../../engine/domain/release-table";
import {
  advisedContainerd,
  flagsStrippedByKubeadm,
  isNewerThanTable,
  nearestRelease,
  refusedSettings,
} from "../../engine/domain/releases";

const v1 = (minor: number) => ({ major: 1, minor });

describe("the table of Kubernetes releases", () => {
  it("has a row for each minor, in order, and removes nothing twice", () => {
    assert.deepEqual(
      RELEASES.map(({ minor }) => minor),
      RELEASES.map((_, index) => 29 + index),
    );
    const removed = RELEASES.flatMap((it) => [...it.removedFlags, ...it.removedGates]);
    assert.equal(new Set(removed).size, removed.length);
  });

  it("answers for a version outside it with the row at that end", () => {
    const last = RELEASES.at(-1)!;
    assert.equal(nearestRelease(v1(28)), RELEASES[0]);
    assert.equal(nearestRelease({ major: 2, minor: 0 }), last);
    assert.deepEqual([28, last.minor, last.minor + 1].map(v1).map(isNewerThanTable), [false, false, true]);
  });

  it("refuses a setting from the release that drops it on", () => {
    const settings = {
      flags: ["--cloud-config", "--node-ip"],
      gates: [
        { name: "SidecarContainers", enabled: false },
        { name: "NodeSwap", enabled: true },
      ],
    };
    const refused = (minor: number) =>
      refusedSettings(settings, v1(minor)).map(({ kind, name, since }) => `${kind} ${name} ${since.minor}`);
    assert.deepEqual(refused(32), []);
    assert.deepEqual(refused(33), ["locked-gate SidecarContainers 33"]);
    assert.deepEqual(refused(37), ["removed-flag --cloud-config 34", "removed-gate SidecarContainers 37"]);
  });

  it("knows what kubeadm strips", () => {
    assert.deepEqual(flagsStrippedByKubeadm(v1(34)), []);
    assert.deepEqual(flagsStrippedByKubeadm(v1(36)), ["--pod-infra-container-image"]);
  });

  it("advises the next containerd line where one's own is no longer listed", () => {
    assert.equal(advisedContainerd("1.6.36", v1(36)), "2.2.0");
    assert.equal(advisedContainerd("2.0.7", v1(35)), "2.1.5");
    assert.equal(advisedContainerd("2.1.4", v1(35)), "2.1.5");
    assert.equal(advisedContainerd("1.7.28", v1(35)), undefined);
    assert.equal(advisedContainerd("2.3.0", v1(30)), undefined);
  });
});
