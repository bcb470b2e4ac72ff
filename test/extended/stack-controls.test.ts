import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { CLI } from "../support/cli";
import { isDraining, Operator, pinPods, startWeb } from "../support/operator";
import { kubeletsOf, machinesOf } from "../support/pool-scenes";
import { skipBecause } from "../support/programs";
import { NEW, OLD, type RunningPulumi, TestStack, UP } from "../support/pulumi";
import { until, useSandbox } from "../support/sandbox";

const RECORDS = "/api/v1/namespaces/noderoll-system/configmaps";

describe("controls on a stack of several pools", function () {
  this.timeout(600_000);
  this.bail(true);
  const sandbox = useSandbox();
  const NAMES = ["first", "second", "data"];
  let stack: TestStack;
  let operator: Operator;
  let up: RunningPulumi | undefined;

  const configure = (...versions: object[]) =>
    stack.configure({ pools: NAMES.map((name, index) => ({ name, size: 1, version: versions[index] })) });
  const kubelets = async () => (await Promise.all(NAMES.map((name) => kubeletsOf(sandbox, name)))).flat();
  const onTerminal = (answer: string, words: string) => {
    const command = `'${process.execPath}' '${CLI}' ${words} --stack ${stack.name}`;
    return spawnSync("script", ["-qec", command, "/dev/null"], {
      input: answer,
      env: sandbox.env,
      cwd: stack.dir,
      encoding: "utf8",
    });
  };

  /** Returns what mends the record. */
  async function damage(record: string, key: string) {
    const path = `${RECORDS}/${record}`;
    const { data } = await sandbox.api.get(path);
    await sandbox.api.patch(path, { data: { [key]: "{ edited" } });
    return () => sandbox.api.patch(path, { data: { [key]: data[key] } });
  }

  async function failsFor(pool: string, ...args: string[]) {
    const { code, stdout, stderr } = await operator.run(...args);
    assert.equal(code, 1, stdout);
    assert.match(stderr, RegExp(`^error: pool ${pool}: .*record \\w+-${pool}.*\\n  in cluster .*\\n$`));
    return stdout;
  }

  async function startUpgradeOfSecond(version: object) {
    const release = await pinPods(sandbox);
    configure(version, version, NEW);
    up = stack.start(UP);
    await until("a drain", async () => isDraining((await operator.status())[1]!));
    return release;
  }

  before(async () => {
    stack = await TestStack.create(sandbox);
    operator = Operator.withStack(sandbox, stack);
    for (const data of [OLD, NEW]) {
      configure(OLD, OLD, data);
      await stack.up();
    }
    await startWeb(sandbox, 1, { nodeSelector: { "noderoll/pool": "second" } });
  });
  after(() => up?.process.kill("SIGKILL"));

  it("updates no rollout for a change to another pool", async () => {
    configure(OLD, OLD, { ...NEW, image: "other" });
    const { steps } = JSON.parse((await stack.preview(["--json"])).stdout);
    const changed = steps.filter(({ op }) => op !== "same").map(({ urn }) => urn.split("::").at(-1));
    assert.deepEqual([...new Set(changed)].sort(), ["data", "data-a"]);
  });

  it("undoes a finished upgrade on a terminal only after a yes", async function () {
    if (process.platform !== "linux") skipBecause(this, "it needs the script command of util-linux");
    const refused = onTerminal("\n", "rollback");
    assert.match(refused.stdout, /pool data: goes back[^]*\[y\/N\][^]*nothing was rolled back/);
    assert.deepEqual([refused.status, await kubeletsOf(sandbox, "data")], [1, [NEW.kubelet]]);
    for (const [answer, flags] of [
      ["y\n", ""],
      ["", "--yes"],
    ]) {
      assert.equal(onTerminal(answer, `rollback ${flags}`).status, 0);
      assert.deepEqual(await kubeletsOf(sandbox, "data"), [OLD.kubelet]);
      if (answer)
        assert.match(
          onTerminal("\n", "resume").stdout,
          /held since .*: rolled back by[^]*no hold was lifted/,
        );
      assert.match(onTerminal(answer, `resume ${flags}`).stdout, /pool data: the hold is lifted/);
      configure(OLD, OLD, NEW);
      await stack.up();
    }
  });

  it("takes back a live pool, then the finished one before it, and no other", async () => {
    const release = await startUpgradeOfSecond(NEW);
    const planned = await operator.succeed("rollback", "--dry-run");
    const move = `would go back: kubelet ${NEW.kubelet} -> ${OLD.kubelet}.* image ${NEW.image} -> ${OLD.image}`;
    assert.match(
      planned,
      RegExp(`^cluster .*\\npool second: ${move}.*unfinished.*\\npool first: ${move}.*; finished.*\\n$`),
    );
    const [dry, statuses] = await Promise.all([
      operator.succeed("rollback", "--dry-run", "--json"),
      operator.status(),
    ]);
    assert.deepEqual(
      JSON.parse(dry).pools.map(({ pool, to }) => `${pool} ${to.tuple.image}`),
      [`first ${OLD.image}`, `second ${OLD.image}`],
    );
    assert.equal(statuses[1]!.state, "rolling");

    const rollback = operator.start("rollback");
    await until("the live run to turn", () => rollback.output.stdout.includes("is rolling back"));
    await release();
    const { code, stdout, stderr } = await rollback.done;
    assert.equal(code, 0, stderr);
    assert.match(stdout, /pool second: rolled back[^]*pool first: rolled back/);
    assert.deepEqual(await kubelets(), [OLD.kubelet, OLD.kubelet, NEW.kubelet]);
    assert.notEqual((await up!.finished).code, 0);
  });

  it("goes no further the second time", async () => {
    const before = await machinesOf(sandbox);
    assert.match(
      await operator.succeed("rollback"),
      /^cluster .*\n(pool (first|second): already rolled back.*\n){2}$/,
    );
    assert.deepEqual(await machinesOf(sandbox), before);
  });

  it("offers no older upgrade where the journals of the last change are deleted", async () => {
    const paths = ["first", "second"].map((name) => `${RECORDS}/pool-${name}`);
    const records = await Promise.all(paths.map((path) => sandbox.api.get(path)));
    for (const path of paths) await sandbox.api.patch(path, { data: { journal: null } });
    const { code, stdout, stderr } = await operator.run("rollback", "--dry-run");
    for (const [index, path] of paths.entries()) await sandbox.api.patch(path, { data: records[index].data });
    assert.equal(code, 1, stdout);
    assert.match(stderr, /name the pools with --pool/);
    assert.doesNotMatch(stdout, /would go back/);
  });

  it("shows, repairs, reports and resumes the other pools beside a damaged record", async () => {
    const mends = [await damage("pool-data", "journal"), await damage("history-data", "history")];
    const { pools } = JSON.parse(await failsFor("data", "status", "--json"));
    assert.deepEqual(
      pools.map(({ state }) => state),
      ["held", "held", "unknown"],
    );
    const watch = operator.watch();
    await watch.until("the damage", (_first, _second, data) => data?.error);
    assert.equal((await watch.stop()).code, 1);
    assert.match(await failsFor("data", "repair"), /pool first: nothing[^]*pool second: nothing/);
    assert.match(await failsFor("data", "report", "--output", "-"), /Pool first/);
    assert.equal((await failsFor("data", "resume")).match(/the hold is lifted/g)?.length, 2);
    for (const mend of mends) await mend();
  });

  it("pauses and aborts a live run whose own record is damaged", async () => {
    await sandbox.untilReady("web", 1);
    const release = await startUpgradeOfSecond({ ...NEW, image: "other" });
    // The run stores its journal once more when the canary is promoted, which would mend the damage.
    await until("the canary's promotion", async () => {
      const { data } = await sandbox.api.get(`${RECORDS}/pool-second`);
      return JSON.parse(data.journal).run?.trusted;
    });
    await damage("pool-second", "journal");
    assert.match(
      await failsFor("second", "pause"),
      /^cluster .*\npool second: paused; drains in flight finish.*\n$/,
    );
    await damage("pool-second", "journal");
    assert.match(await failsFor("second", "abort"), /^pool second: the run of .* is aborting/m);
    await release();
    assert.match((await up!.finished).output, /aborted by/);
  });
});
