import assert from "node:assert/strict";
import { listPools, readHistory, readJournal, readReports, readRollouts, readStatus } from "../../engine";
import { fieldsOf, lost, NAMESPACE, readFixture, releases, STATES } from "../support/compatibility/fixtures";
import type { Snapshot } from "../support/compatibility/fixtures";
import { type MockServer, reply, useMockServer } from "./kubernetes/mock-server";

const RECORDS = `/api/v1/namespaces/${NAMESPACE}/configmaps`;
const LEASES = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`;

function assertIntact(read: unknown, stored: unknown) {
  assert.deepEqual(lost(fieldsOf(stored), fieldsOf(read)), []);
}

for (const release of releases()) {
  for (const state of ["halfway", ...STATES] as const) {
    describe(`the records of release ${release}, ${state}`, () => {
      const text = readFixture(release, state);
      const { records, leases = [], config }: Snapshot = JSON.parse(text);
      const pools = (config.pools as { name: string }[]).map(({ name }) => name).sort();
      const stored = (record: string, key: string) => {
        const value = records.find(({ metadata }) => metadata.name === record)?.data[key];
        return value && JSON.parse(value);
      };
      let cluster: Awaited<ReturnType<MockServer["open"]>>;
      let server: MockServer;

      useMockServer((it) => (server = it));
      beforeEach(async () => {
        const objects = new Map<string, object>([
          ...records.map((it) => [`${RECORDS}/${it.metadata.name}`, server.put(RECORDS, { ...it })] as const),
          ...leases.map((it) => [`${LEASES}/${it.metadata.name}`, server.put(LEASES, { ...it })] as const),
        ]);
        server.intercept = ({ path }, response) =>
          objects.has(path) && reply(response, 200, objects.get(path));
        cluster = await server.open();
      });

      it("list every pool", async () => assert.deepEqual(await listPools(cluster), pools));

      it("keep every field of each journal, request and history", async () => {
        for (const pool of pools) {
          const journal = stored(`pool-${pool}`, "journal");
          const status = await readStatus(cluster, pool, Date.now());
          const lifted = stored(`pool-${pool}`, "lift") !== undefined;
          for (const read of [await readJournal(cluster, pool), status.journal]) {
            assertIntact(read, lifted ? { ...journal, hold: undefined } : journal);
            assert.equal(read?.hold !== undefined, journal.hold !== undefined && !lifted);
          }
          assert.equal(status.request, stored(`pool-${pool}`, "request")?.kind);
          assertIntact(await readHistory(cluster, pool), stored(`history-${pool}`, "history"));
        }
      });

      it("list the last run as one rollout, with the cause of its hold, and report on it", async () => {
        for (const pool of pools) {
          const history = stored(`history-${pool}`, "history");
          const hold = (await readJournal(cluster, pool))?.hold;
          const rollouts = await readRollouts(cluster, pool, Date.now());
          assert.deepEqual(
            rollouts.map(({ kind, startedAt, to, runCount }) => [kind, startedAt, to.revision, runCount]),
            history ? [["upgrade", history.startedAt, history.revision, 1]] : [],
          );
          if (hold) assert.deepEqual([rollouts[0].outcome, rollouts[0].cause], ["held", hold.reason]);
          const [report] = await readReports(cluster, pool, Date.now());
          assert.deepEqual(report?.timeline.nodes, history?.nodes);
        }
      });

      it("show a Lease's holder and progress until it lapses", async () => {
        for (const { metadata, spec } of leases) {
          const pool = metadata.name.replace("noderoll-", "");
          const progress = metadata.annotations?.["noderoll/progress"];
          const live = await readStatus(cluster, pool, Date.parse(spec.renewTime));
          assert.equal(live.holder, spec.holderIdentity);
          assertIntact(live.progress, progress && JSON.parse(progress));
          const lapsed = await readStatus(cluster, pool, Date.parse(spec.renewTime) + 3_600_000);
          assert.deepEqual([lapsed.holder, lapsed.progress], [undefined, undefined]);
        }
      });

      it("name nothing of the machine that recorded them", () => {
        const traces =
          /(?<![\w/])\/(tmp|home|root|work|Users)\/|\b(?!user@host )[\w.-]+@[\w.-]+ pid|127\.0\.0\.1:\d|(docker|(registry|dl)\.k8s)\.io/g;
        assert.deepEqual(text.match(traces), null);
      });
    });
  }
}
