import assert from "node:assert/strict";
import { watchPools } from "../../../cli/status/watch";
import { ClusterState } from "../../../engine/domain/cluster-state";
import { UserError } from "../../../engine/domain/errors";

/** A cluster whose reads are `read`, which can change, and whose Lease changes on demand. */
function watched() {
  const api = { read: async () => undefined, stale: undefined, leaseChanged: () => {} };
  const cluster = {
    state: new ClusterState(),
    staleness: () => api.stale,
    readRecord: () => api.read(),
    readLease: () => api.read(),
    watchLease(_name, listener) {
      api.leaseChanged = listener;
      return () => {};
    },
  };
  return { api, targets: [{ pool: "web", label: "web", ref: {}, cluster }] };
}

describe("status --watch", function () {
  this.timeout(20_000);

  it("warns, and can be ended, while a read waits out an outage", async () => {
    const { api, targets } = watched();
    const ending = new AbortController();
    const frames = [];
    const show = (pools, trouble) => {
      frames.push([pools.length, trouble]);
      if (trouble) return ending.abort();
      api.read = () => new Promise(() => {});
      api.stale = "the watch is behind";
      api.leaseChanged();
    };
    await watchPools(targets, show, ending.signal);
    assert.deepEqual(frames, [
      [1, undefined],
      [1, "the watch is behind"],
    ]);
  });

  it("goes on showing the other pools where one cannot be read", async () => {
    const [broken, sound] = [watched(), watched()];
    broken.api.read = () => Promise.reject(new UserError("the credentials are refused"));
    const ending = new AbortController();
    let shown;
    const show = (pools) => {
      shown = pools.map(({ state, error }) => [state, error]);
      ending.abort();
    };
    await watchPools([...broken.targets, ...sound.targets], show, ending.signal);
    assert.deepEqual(shown, [
      ["unknown", "the credentials are refused"],
      ["missing", undefined],
    ]);
  });

  it("ends with an error that waiting cannot mend, also one that comes between two frames", async () => {
    const { api, targets } = watched();
    let refuse;
    const show = () => {
      if (refuse) return refuse(new UserError("the credentials are refused"));
      const answer = new Promise((_resolve, reject) => (refuse = reject));
      api.read = () => answer;
      api.leaseChanged();
    };
    await assert.rejects(watchPools(targets, show, new AbortController().signal), /credentials are refused/);
  });
});
