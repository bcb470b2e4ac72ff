// The version of a control plane that a managed service runs. It goes up, never down, and outlives this resource.
import { openControlPlane } from "../drivers/managed-control-plane";
import { nextReleaseApiFindings } from "../engine/capture/readiness";
import { updateManaged } from "../engine/controller/managed-update";
import { UserError } from "../engine/domain/errors";
import type { Finding } from "../engine/domain/findings";
import type { RolloutSettings } from "../engine/domain/settings";
import { standsStill, type TurnOutcome } from "../engine/domain/progress";
import type { ClusterRef } from "../engine/domain/spec";
import { compareBuilds, parseMinor } from "../engine/domain/versions";
import { systemClock } from "../engine/ports/clock";
import type { ManagedControlPlane, PartStatus } from "../engine/ports/managed-control-plane";
import { withRetries } from "../engine/ports/retry";
import { checkControlPlane, isPutOff } from "../engine/preflight/managed-control-plane";
import type { ClusterChecks, ControlPlaneGoal } from "../engine/preflight/managed-control-plane";
import type { ManagedPlan } from "../engine/report/managed-plan";
import { describeWait, obstacleTo } from "../engine/rings/admission";
import { skippedFinding } from "../engine/rings/findings";
import { withCluster } from "./connections";
import { follow } from "./followed";
import type { Provider } from "./hosted";
import {
  announce,
  approved,
  hasWork,
  type ManagedState,
  planOf,
  unplanned,
  updateOptions,
} from "./managed-plans";
import { textOf } from "./preview-only";
import { differIn, hasUnknowns, ifKnown, UNKNOWN } from "./unknowns";

interface Wanted extends ManagedState, ControlPlaneGoal {
  readonly cluster: ClusterRef;
}

interface Inputs extends Wanted, Pick<RolloutSettings, "follows" | "skipFollowsFor"> {
  readonly preview: boolean;
}

interface Checked extends Wanted {
  /** What it runs once this resource is done: `version`, or the one that it is left on. */
  readonly resulting: string;
  /** Only where it is held or waits does a preview know how its turn ends, and so that the add-ons wait. */
  readonly outcome?: TurnOutcome;
}

interface State extends Checked {
  /** As a pool's, for the pools and add-ons that go after it. */
  readonly outcome: TurnOutcome;
}

function outcomeAt(live: string, { version, hold, ringWait }: Wanted): TurnOutcome {
  if (compareBuilds(live, version) >= 0) return "complete";
  if (hold) return "held";
  // The pools pass one that waits, as they pass one that is held, so that they are repaired and resized meanwhile.
  return ringWait === undefined ? "incomplete" : "waiting";
}

export function missingCluster({ cluster }: ManagedControlPlane): string {
  return `there is no ${cluster}; check clusterName, and the provider's account and location`;
}

function clusterChecks(cluster: ClusterRef, preview: boolean): ClusterChecks {
  return async (to, check) => {
    // The pools connect afresh, since the API server may be away during its upgrade.
    const found = await withCluster(cluster, async ({ state }) => check(state), { close: !preview });
    const { readApiUse } =
      // eslint-disable-next-line @typescript-eslint/no-require-imports -- as drivers/index.ts, only once it is needed
      require("../drivers/kubernetes/removed-apis") as typeof import("../drivers/kubernetes/removed-apis");
    return [...found, ...nextReleaseApiFindings(await readApiUse(cluster), to)];
  };
}

async function planLive(
  wanted: Wanted,
  controlPlane: ManagedControlPlane,
  status: PartStatus | undefined,
  preview: boolean,
): Promise<ManagedPlan> {
  if (!status) throw new UserError(missingCluster(controlPlane));
  const inCluster: ClusterChecks = hasUnknowns(wanted.cluster)
    ? async () => [unplanned("the control plane's nodes cannot be checked yet: its cluster is not known")]
    : clusterChecks(wanted.cluster, preview);
  const checks = await withRetries(systemClock, () =>
    checkControlPlane(controlPlane, status, wanted, inCluster, systemClock.now()),
  );
  return planOf("control-plane", wanted, checks);
}

async function ringVerdict(inputs: Inputs, live: string): Promise<{ ringWait?: string; skipped?: Finding }> {
  const { cluster, version, hold, follows, skipFollowsFor } = inputs;
  if (!follows || hold || compareBuilds(live, version) >= 0) return {};
  const { read, ownId } = await follow(hasUnknowns(cluster) ? undefined : cluster, inputs);
  const obstacle = obstacleTo({ controlPlane: version }, read(), ownId, systemClock.now());
  if (!obstacle) return {};
  return skipFollowsFor?.includes(version)
    ? { skipped: skippedFinding(version, obstacle) }
    : { ringWait: describeWait(obstacle) };
}

type Assessment = [plan: ManagedPlan, resulting: string, ringWait?: string];

async function assess(wanted: Inputs, isNew: boolean): Promise<Assessment> {
  const { preview } = wanted;
  const later = (why: string): Assessment => {
    const findings = [unplanned(`the control plane cannot be checked yet: ${why}`)];
    return [
      planOf("control-plane", wanted, { changes: [{ to: ifKnown(wanted.version) }], findings }),
      UNKNOWN,
    ];
  };
  if (hasUnknowns([wanted.cloud, wanted.version]))
    return later("its cluster or version depends on resources that this run changes");
  const controlPlane = openControlPlane(wanted.cloud);
  const status = await withRetries(systemClock, () => controlPlane.read());
  // This same run may be about to create the cluster.
  if (!status && preview && isNew) return later(missingCluster(controlPlane));
  const { ringWait, skipped } = status ? await ringVerdict(wanted, status.version) : {};
  const goal = { ...wanted, ringWait };
  const plan = await planLive(goal, controlPlane, status, preview);
  const stays = status && outcomeAt(status.version, goal) !== "incomplete";
  const findings = [skipped ?? [], plan.findings].flat();
  return [{ ...plan, findings }, stays ? status.version : wanted.version, ringWait];
}

async function upgrade(state: Checked): Promise<State> {
  const controlPlane = openControlPlane(state.cloud);
  const resulting = await updateManaged(
    controlPlane,
    {
      version: state.version,
      isMetBy: (live) => compareBuilds(live, state.version) >= 0,
      isPutOff: () => isPutOff(state, systemClock.now()),
      approve: async () => approved(await planLive(state, controlPlane, await controlPlane.read(), false)),
    },
    updateOptions(state),
  );
  return { ...state, resulting, outcome: outcomeAt(resulting, state) };
}

async function isAtRest({ outcome }: State, wanted: Wanted): Promise<boolean> {
  const status = await openControlPlane(wanted.cloud).read();
  if (!status || status.update || outcome === "incomplete") return false;
  return outcomeAt(status.version, wanted) === outcome;
}

export const managedControlPlane: Provider<Inputs, Checked, State> = {
  async check(olds, news) {
    const [plan, resulting, ringWait] = await assess(news, olds.cloud === undefined);
    const { preview, ...given } = news;
    const wanted = { ...given, ...(ringWait !== undefined && { ringWait }) };
    const outcome =
      resulting !== UNKNOWN && plan.changes.length === 0 ? outcomeAt(resulting, wanted) : undefined;
    return {
      ...wanted,
      resulting,
      ...(standsStill(outcome) && { outcome }),
      ...(await announce(plan, preview)),
    };
  },

  diff: async (olds, news) => ({
    changes:
      textOf(news.__managedPlan) !== undefined ||
      differIn(olds, news, ["cloud", "version"]) ||
      // The pools' skew is judged by the minor. A patch that the service applied itself is no change to the stack.
      parseMinor(olds.resulting)?.minor !== parseMinor(news.resulting)?.minor ||
      (await hasWork(async () => !(await isAtRest(olds, news)))),
  }),

  create: async (inputs) => ({ id: String(inputs.cloud.cluster), outs: await upgrade(inputs) }),
  update: (_id, inputs) => upgrade(inputs),
  delete: async () => {},
};
