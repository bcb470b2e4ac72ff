// What every driver of the `Cloud` port must do. A driver's tests call `cloudContract` with a fixture, or on a
// managed service `managedContract`, which runs the same `groupCases`.
import assert from "node:assert/strict";
import { UserError } from "../../engine/domain/errors";
import type { Cloud, Group, Instance } from "../../engine/ports/cloud";
import { DEFAULT_SETTINGS } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import { until } from "../../sandbox/wait";

export type Awaitable<T> = T | Promise<T>;

/** Sets the scene behind the driver's back, as the cloud itself would. */
export interface GroupFixture {
  /** What a Node on that instance would have. */
  providerIdOf(instance: Instance): Awaitable<string>;
  /** A well-formed id that names no group. */
  readonly missingGroupId: string;
  /** Makes launches fail, in words that match the pattern. Absent: the stand-in cannot. */
  refuseLaunches?(): Awaitable<{ words: RegExp; restore(): Awaitable<void> }>;
  /** Makes every read fail. */
  breakReads?(): Awaitable<{ restore(): Awaitable<void> }>;
  /** Takes an instance out of its group and leaves it running. Absent: the cloud cannot. */
  detach?(groupId: string, instanceId: string): Awaitable<void>;
  /** Attaches the group to a load balancer. Absent: the cloud has none. */
  attachBalancer?(groupId: string): Awaitable<void>;
}

/** For a cloud whose groups Pulumi makes. */
export interface CloudFixture extends GroupFixture {
  readonly cloud: Cloud;
  /** A template stamped as one of noderoll's. Gives its `Template.id`. */
  createTemplate(stamp: { owner: string; revision: string }): Awaitable<string>;
  /** An empty group in one zone, as `NodePool` makes it. Gives its `Group.id`. */
  createGroup(templateId: string): Awaitable<string>;
  templateExists(templateId: string): Awaitable<boolean>;
  /** A template of somebody else's, whose machines are defined by the image. Absent: the cloud has none. */
  createForeignTemplate?(image: string): Awaitable<string>;
  /** For `preflight`: whatever its spec needs beyond a name, a size and the group. */
  readonly spec?: Partial<PoolSpec>;
}

/** What the shared cases need of a test's cloud, whoever makes its groups. */
export interface ContractScene {
  readonly cloud: Cloud;
  readonly fixture: GroupFixture;
  /** Well-formed ids for `describe` that give nothing. */
  readonly missingIds: readonly string[];
  /** Makes a group of revision `r1` that takes orders, and gives its `Group.id`. */
  emptyGroup(): Awaitable<string>;
  /** The `GroupSpec.id` under which `describe` gives the group. */
  declaredId(groupId: string): string;
  specOf(group: Group, zone: string): PoolSpec;
}

export const WAIT_MS = 45_000;

const idsOf = (group: Group) => group.instances.map(({ id }) => id).sort();
export const machinesOf = (group: Group) => group.instances.map((it) => `${it.id} ${it.incarnation}`).sort();

export function groupReader(current: () => ContractScene) {
  async function read(id: string) {
    const groups = await current().cloud.describe([current().declaredId(id)]);
    return groups.find((group) => group.id === id) ?? assert.fail(`group ${id} is missing`);
  }
  const when = (id: string, what: string, holds: (group: Group) => unknown) =>
    until(what, async () => ((group) => (holds(group) ? group : undefined))(await read(id)), WAIT_MS);
  const running = (id: string, count: number) =>
    when(
      id,
      `${count} running instances`,
      ({ desired, instances }) =>
        desired === count &&
        instances.length === count &&
        instances.every(({ state }) => state === "running"),
    );

  async function groupOf(size: number, emptyId?: string) {
    const id = emptyId ?? (await current().emptyGroup());
    await current().cloud.grow(id, size, { min: 0, max: 5 });
    const group = await running(id, size);
    return { ...group, first: group.instances[0] as Instance };
  }
  return { read, when, running, groupOf };
}

export function specFor(owner: string, rest: Partial<PoolSpec>): PoolSpec {
  return {
    name: "workers",
    owner,
    role: "worker",
    cloud: { kind: "under-test" },
    size: { kind: "fixed", size: 1 },
    groups: [],
    revision: "r1",
    settings: DEFAULT_SETTINGS,
    ...rest,
  };
}

/** What holds of any group. Call it after the `beforeEach` that sets the scene. */
export function groupCases(current: () => ContractScene) {
  let scene: ContractScene;
  let fixture: GroupFixture;
  let cloud: Cloud;
  const { read, when, running, groupOf } = groupReader(current);

  beforeEach(() => {
    scene = current();
    ({ fixture, cloud } = scene);
  });

  it("leaves out groups that do not exist, and those not asked for", async () => {
    const id = await scene.emptyGroup();
    await scene.emptyGroup();
    const groups = await cloud.describe([...scene.missingIds, scene.declaredId(id)]);
    assert.deepEqual(
      groups.map((group) => group.id),
      [id],
    );
    assert.deepEqual(await cloud.describe([]), []);
  });

  it("throws on a failed read, and never takes it for absence", async function () {
    if (!fixture.breakReads) this.skip();
    const { id, first } = await groupOf(1);
    const providerId = await fixture.providerIdOf(first);
    const { restore } = await fixture.breakReads();
    try {
      await assert.rejects(cloud.describe([scene.declaredId(id)]), UserError);
      await assert.rejects(cloud.isOff(providerId), UserError);
    } finally {
      await restore();
    }
  });

  it("grows to a size, with instances that name their zone, template and revision", async () => {
    const group = await groupOf(2);
    assert.equal(new Set(idsOf(group)).size, 2);
    if (group.bounds) assert.deepEqual(group.bounds, { min: 0, max: 5 });
    for (const { zone, template, revision, balancer } of group.instances) {
      assert.ok(zone);
      assert.deepEqual([template, revision, balancer], [group.template.id, "r1", undefined]);
    }
  });

  it("never lowers the size when told to grow, and launches nothing more when told twice", async () => {
    const before = await groupOf(2);
    await cloud.grow(before.id, 2, { min: 0, max: 5 });
    await cloud.grow(before.id, 1);
    await cloud
      .grow(before.id, 1, { min: 0, max: 1 })
      .catch((error) => assert.ok(error instanceof UserError));
    assert.deepEqual(machinesOf(await running(before.id, 2)), machinesOf(before));
  });

  it("sets bounds, but none that would move the size", async function () {
    const { id, bounds } = await groupOf(2);
    if (!bounds) this.skip();
    await cloud.setBounds(id, { min: 1, max: 3 });
    await when(id, "the new bounds", (group) => group.bounds?.min === 1 && group.bounds.max === 3);
    await assert.rejects(cloud.setBounds(id, { min: 0, max: 1 }), UserError);
    await assert.rejects(cloud.setBounds(id, { min: 3, max: 4 }), UserError);
    assert.deepEqual((await running(id, 2)).bounds, { min: 1, max: 3 });
  });

  it("terminates the very instance named, and shrinks by one however often it is asked", async () => {
    const group = await groupOf(3);
    const [first, victim, last] = idsOf(group) as [string, string, string];
    await cloud.terminate(group.id, victim, { shrink: true });
    await when(group.id, "the smaller size", ({ desired }) => desired < 3);
    await cloud.terminate(group.id, victim, { shrink: true });
    await running(group.id, 2);
    await cloud.terminate(group.id, victim, { shrink: true });
    assert.deepEqual(idsOf(await running(group.id, 2)), [first, last]);
  });

  it("launches another machine for one terminated without shrinking", async () => {
    const before = await groupOf(1);
    await cloud.terminate(before.id, before.first.id, { shrink: false });
    await when(
      before.id,
      "the machine to go",
      (group) => !machinesOf(group).includes(machinesOf(before)[0] ?? ""),
    );
    assert.notDeepEqual(machinesOf(await running(before.id, 1)), machinesOf(before));
  });

  it("refuses to grow a group that does not exist", async () => {
    await assert.rejects(cloud.grow(fixture.missingGroupId, 1), (error: Error) => error.name === "UserError");
  });

  it("finds the instance that a providerID names, and none for another cloud's", async () => {
    const { first } = await groupOf(1);
    assert.equal(cloud.instanceIdOf(await fixture.providerIdOf(first)), first.id);
    for (const foreign of [
      "",
      "azure:///subscriptions/s/virtualMachines/vm-0",
      "kind://docker/kind/worker",
    ]) {
      assert.equal(cloud.instanceIdOf(foreign), undefined);
    }
  });

  it("says that a machine is off only after its termination", async () => {
    const { id, first } = await groupOf(1);
    const providerId = await fixture.providerIdOf(first);
    assert.equal(await cloud.isOff(providerId), false);
    assert.equal(await cloud.isOff("other://machine"), false);
    await cloud.terminate(id, first.id, { shrink: true });
    await until("the machine to be off", () => cloud.isOff(providerId), WAIT_MS);
  });

  it("does not take a machine that has left its group for one that is off", async function () {
    if (!fixture.detach) this.skip();
    const { id, first } = await groupOf(1);
    const providerId = await fixture.providerIdOf(first);
    await fixture.detach(id, first.id);
    await when(id, "the instance to leave", (group) => !idsOf(group).includes(first.id));
    assert.equal(await cloud.isOff(providerId), false);
  });

  it("passes on why launches fail, only while the group is short", async function () {
    if (!fixture.refuseLaunches) this.skip();
    const id = await scene.emptyGroup();
    const { words, restore } = await fixture.refuseLaunches();
    try {
      await cloud.grow(id, 1, { min: 0, max: 1 });
      const { launchError } = await when(id, "a launch error", (group) => group.launchError);
      assert.match(launchError?.message ?? "", words);
      assert.ok(launchError && launchError.at > 0);
    } finally {
      await restore();
    }
    assert.equal((await running(id, 1)).launchError, undefined);
  });

  it("calls off launches that produced nothing, and never removes an instance that way", async function () {
    if (!cloud.cancelLaunches || !fixture.refuseLaunches) this.skip();
    const before = await groupOf(2);
    const { restore } = await fixture.refuseLaunches();
    try {
      await cloud.grow(before.id, 4);
      await when(before.id, "a launch error", (group) => group.launchError);
      await cloud.cancelLaunches(before.id, 2);
      await running(before.id, 2);
      await cloud.cancelLaunches(before.id, 1);
    } finally {
      await restore();
    }
    assert.deepEqual(machinesOf(await running(before.id, 2)), machinesOf(before));
  });

  it("takes an instance out of its load balancer and puts it back", async function () {
    if (!fixture.attachBalancer) this.skip();
    const id = await scene.emptyGroup();
    await fixture.attachBalancer(id);
    await cloud.grow(id, 1, { min: 0, max: 1 });
    const balancer = (state: string) => when(id, state, (group) => group.instances[0]?.balancer === state);
    const [instance = ""] = idsOf(await balancer("serving"));
    await cloud.setServing(id, instance, false);
    await balancer("out");
    await cloud.setServing(id, instance, true);
    await balancer("serving");
  });

  it("leaves an instance running when told to stop serving with no load balancer", async () => {
    const before = await groupOf(1);
    await cloud.setServing(before.id, before.first.id, false);
    assert.deepEqual(machinesOf(await running(before.id, 1)), machinesOf(before));
  });

  it("finds no blocker in a sound group, and changes nothing by looking", async () => {
    const { first, ...before } = await groupOf(1);
    const findings = await cloud.preflight(scene.specOf(before, first.zone), [before]);
    assert.deepEqual(
      findings.filter(({ severity }) => severity === "blocker"),
      [],
    );
    assert.deepEqual(await read(before.id), before);
    assert.ok(((await cloud.credentialExpiry()) ?? Infinity) > Date.now());
  });

  it("tells of changes until it is told to stop", async function () {
    if (!cloud.watch) this.skip();
    const { id } = await groupOf(1);
    const calls = { stopped: 0, going: 0 };
    const stopFirst = cloud.watch(() => calls.stopped++);
    const stopSecond = cloud.watch(() => calls.going++);
    try {
      await cloud.grow(id, 2);
      await running(id, 2);
      await until("a notification", () => calls.stopped > 0);
      stopFirst();
      const before = { ...calls };
      await cloud.grow(id, 3);
      await running(id, 3);
      await until("another notification", () => calls.going > before.going);
      assert.equal(calls.stopped, before.stopped);
    } finally {
      stopFirst();
      stopSecond();
    }
  });
}

/** `open` is called before each test. It may give the same cloud each time. */
export function cloudContract(open: () => Awaitable<CloudFixture>) {
  describe("the cloud driver contract", () => {
    let fixture: CloudFixture;
    let scene: ContractScene;
    let cloud: Cloud;
    let owner: string;
    let owners = 0;

    const template = async (revision: string, by = owner) => fixture.createTemplate({ owner: by, revision });
    const { read, when, running, groupOf } = groupReader(() => scene);

    beforeEach(async () => {
      fixture = await open();
      cloud = fixture.cloud;
      owner = `owner-${++owners}`;
      scene = {
        cloud,
        fixture,
        missingIds: [fixture.missingGroupId],
        emptyGroup: async () => fixture.createGroup(await template("r1")),
        declaredId: (id) => id,
        specOf: ({ id, template }, zone) =>
          specFor(owner, { groups: [{ zone, id, template: template.id }], ...fixture.spec }),
      };
    });

    groupCases(() => scene);

    it("describes a new group as empty, with its stamped template", async () => {
      const templateId = await template("r1");
      const id = await fixture.createGroup(templateId);
      const group = await read(id);
      assert.deepEqual([group.id, group.desired, group.instances, group.launchError], [id, 0, [], undefined]);
      assert.deepEqual([group.template.id, group.template.revision], [templateId, "r1"]);
      assert.ok(cloud.pollMs > 0 && cloud.staleMs >= 0);
    });

    it("removes nothing on a change of template, and launches from the new one next", async () => {
      const before = await groupOf(1);
      const next = await template("r2");
      await cloud.pointAt(before.id, next);
      const pointed = await when(before.id, "the new template", (group) => group.template.id === next);
      assert.equal(pointed.template.revision, "r2");
      await cloud.grow(before.id, 2);
      const { instances } = await running(before.id, 2);
      assert.deepEqual(instances.map(({ revision }) => revision).sort(), ["r1", "r2"]);
      assert.equal(instances.find(({ revision }) => revision === "r1")?.id, before.first.id);
    });

    it("prunes only this owner's templates that nothing uses or keeps", async () => {
      const [ofInstance, ofGroup] = [await template("r1"), await template("r2")];
      const [kept, unused, foreign] = [
        await template("r3"),
        await template("r4"),
        await template("r4", `${owner}x`),
      ];
      const { id } = await groupOf(1, await fixture.createGroup(ofInstance));
      await cloud.pointAt(id, ofGroup);
      await when(id, "the new template", (group) => group.template.id === ofGroup);
      await cloud.pruneTemplates(owner, [kept]);
      await until("the unused template to go", async () => !(await fixture.templateExists(unused)), WAIT_MS);
      for (const templateId of [ofInstance, ofGroup, kept, foreign]) {
        assert.ok(await fixture.templateExists(templateId), `${templateId} was deleted`);
      }
    });

    it("gives somebody else's templates a revision by their content", async function () {
      if (!fixture.createForeignTemplate) this.skip();
      const revisions = [];
      for (const image of ["one", "one", "two"]) {
        const id = await fixture.createGroup(await fixture.createForeignTemplate(image));
        revisions.push((await read(id)).template.revision);
      }
      assert.equal(revisions[0], revisions[1]);
      assert.notEqual(revisions[0], revisions[2]);
    });
  });
}
