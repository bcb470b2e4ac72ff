import { controlPlaneFindings } from "./control-plane";
import { messageOf, TransientError, UserError } from "../domain/errors";
import type { Finding } from "../domain/findings";
import type { Memo } from "../domain/memo";
import { kubeProxyFindings } from "../rollout/kube-proxy";
import type { Environment } from "../ports/environment";
import type { PoolDiff } from "../domain/pool-diff";
import { adoptedName } from "../domain/provider-pools";
import { adoptedTwiceFindings } from "./adopted-twice";
import { autoRepairFindings } from "./auto-repair";
import { unguardedFindings, webhookFindings } from "./availability";
import { budgetFindings } from "./budgets";
import { configFindings } from "./config";
import { askRecreation, overQuota, patchRefusals, recreationFindings } from "./recreation";
import { applyPolicy, unknownCodeFindings } from "./policy";
import { delayFindings } from "./delays";
import { fitFindings, spareRoomFindings } from "./fit";
import { accessFindings, handoverFindings, looseFindings, readPatchAccess } from "./handover";
import { healthFindings } from "./health";
import { checkMoves } from "./ignore";
import { imageAgeFindings } from "./image-age";
import { inPlaceFindings } from "./in-place";
import { joinFindings, relaxedWithoutJoin } from "./join";
import { lossFindings } from "./losses";
import { movesOf } from "./moves";
import type { Move } from "./moves";
import { neededPermissions, permissionFindings } from "./permissions";
import { poolNameFindings, tiedPodFindings } from "./pool-name";
import { asWarning, contextOf, ofCluster } from "./context";
import type { Context } from "./context";
import { releaseFindings } from "./release";
import { lackOfRoomIn, untriedRoomFindings } from "./room";
import { checkFindings } from "./rollout-checks";
import { selfEvictionFindings } from "./self-eviction";
import { skippedFindings, unknownNameFindings, unusedSettingFindings } from "./settings";
import { sizeFindings } from "./size";
import { skewFindings } from "./skew";
import { spreadFindings } from "./spread";
import { strandedFindings } from "./stranded";
import { templateFindings } from "./template";
import { Ways } from "./ways";
import { wrongClusterFindings } from "./wrong-cluster";
import { staticServerVersions } from "../checks/control-plane";

export interface PreflightOptions {
  /** A preview: whoever runs the rollout may have other credentials, and run somewhere else. */
  readonly readOnly?: boolean;
  /** What the control plane will run by this pool's turn. */
  readonly serverVersion?: string;
  /** The pools of this cluster that change first, where that has yet to happen. */
  readonly earlier?: readonly PoolDiff[];
  /** The same for all the pools of a plan. */
  readonly memo?: Memo;
  /** That many pools share one packing and one allowance of trials, which is quicker and may find less. Default: 1. */
  readonly sharedBy?: number;
}

export interface Inspection {
  readonly findings: Finding[];
  /** How the findings take each pod to leave. Absent where the pool has no work. */
  readonly ways?: Ways;
}

type PodCheck = (
  context: Context,
  moves: readonly Move[],
  env: Environment,
  ways: Promise<Ways>,
) => Finding[] | Promise<Finding[]>;

function blockingIf(applies: boolean, findings: Finding[]): Finding[] {
  return applies ? findings : findings.map((finding) => (finding.standing ? finding : asWarning(finding)));
}

async function checkSkew(
  context: Context,
  { cluster }: Environment,
  { serverVersion }: PreflightOptions,
): Promise<Finding[]> {
  if (!context.target.tuple) return [];
  if (serverVersion && context.spec.role === "worker") return skewFindings(context, [serverVersion]);
  const served = await cluster.serverVersions();
  const ofPods = ofCluster(context, "server versions", () =>
    staticServerVersions(context.state.pods.values()),
  );
  return skewFindings(context, [...served, ...ofPods]);
}

/** An inferred group's id and template are made up, so the cloud is told of it as of one yet to be created. */
function checkCloud(
  { spec, groups }: Context,
  { cloud }: Environment,
  { serverVersion }: PreflightOptions = {},
): Promise<Finding[]> {
  const madeUp = new Set<string | undefined>(groups.filter((it) => it.inferred).map(({ id }) => id));
  const declared = spec.groups.map((group) => (madeUp.has(group.id) ? { ...group, id: undefined } : group));
  const described = groups.filter((it) => !it.inferred);
  return cloud.preflight({ ...spec, groups: declared }, described, serverVersion);
}

async function checkWebhooks(
  context: Context,
  moves: readonly Move[],
  { cluster }: Environment,
  foreseen: Promise<Ways>,
): Promise<Finding[]> {
  if (moves.length === 0) return [];
  const ways = await foreseen;
  try {
    return webhookFindings(context, moves, await cluster.failClosedWebhooks(), ways);
  } catch (error) {
    if (!(error instanceof UserError) || error instanceof TransientError) throw error;
    const message = `admission webhooks were not checked: ${messageOf(error)}`;
    const fix = "allow `list` on webhook configurations and `get` on Services";
    return [{ code: "webhooks-unchecked", severity: "warning", message, fix, objects: [] }];
  }
}

async function checkRun(context: Context, env: Environment, options: PreflightOptions): Promise<Inspection> {
  const { changesMachines, disrupted, leavers } = context;
  const moves = movesOf(context);
  const isPreview = options.readOnly ?? false;
  const access = readPatchAccess(context, moves, env.cluster, isPreview);
  // A failure to ask is thrown once, by `foreseen`.
  const mayPatch = access.then(
    (it) => it === "granted",
    () => false,
  );
  const answers = askRecreation(context, moves, env, mayPatch);
  const fit = checkMoves(context, moves, (some) => fitFindings(context, some));
  const foreseen = Promise.all([access, answers, fit]).then(
    ([toPatch, ofRecreation, ofFit]) =>
      new Ways(context.state, context.spec.settings, {
        mayPatchPods: toPatch !== "denied",
        overQuota: overQuota(ofRecreation),
        patchRefusals: patchRefusals(ofRecreation),
        lacksRoom: lackOfRoomIn(context, moves, ofFit),
      }),
  );
  const ofPods = (check: PodCheck): Promise<Finding[]> =>
    checkMoves(context, moves, (some) => check(context, some, env, foreseen));
  const ofWays = (
    check: (context: Context, moves: readonly Move[], ways: Ways) => Finding[],
  ): Promise<Finding[]> => ofPods(async (_, some) => check(context, some, await foreseen));
  // The cluster's state moves on during any wait, so every check that can starts now, while it is as the diff saw it.
  const [ways, skew, release, cloud, denied, others] = await Promise.all([
    foreseen,
    checkSkew(context, env, options),
    releaseFindings(context, env.cloud),
    checkCloud(context, env, options),
    isPreview ? [] : env.cluster.denied(neededPermissions(context)),
    Promise.all([
      ofPods(checkWebhooks),
      controlPlaneFindings(context, env, isPreview),
      joinFindings(context, env),
      ofPods(budgetFindings),
      ofPods(async (_, some) => recreationFindings(context, some, await answers, await foreseen)),
      configFindings(context, env, isPreview),
      checkFindings(context, env, isPreview),
      inPlaceFindings(context),
      healthFindings(context),
      sizeFindings(context),
      blockingIf(!isPreview, selfEvictionFindings(context, moves, env.host.hostname)),
      ofPods(lossFindings),
      ofPods(tiedPodFindings),
      poolNameFindings(context),
      fit,
      ofWays(spreadFindings),
      ofPods(strandedFindings),
      ofPods(delayFindings),
      ofWays(unguardedFindings),
      ofWays(handoverFindings),
      ofWays(untriedRoomFindings),
      ofPods(async (_, some) => accessFindings(context, some, await access, isPreview)),
      unusedSettingFindings(context),
    ]),
  ]);

  // Growth and repair go ahead whatever these say: they launch only what the group would launch anyway.
  const replacesWorkingNodes = leavers.some(
    ({ node, reason }) => reason !== "surplus" && disrupted.has(node.name),
  );
  const findings = [
    ...blockingIf(changesMachines || replacesWorkingNodes, [...skew, ...release]),
    ...blockingIf(changesMachines || disrupted.size > 0, [
      ...relaxedWithoutJoin(context, cloud),
      ...permissionFindings(denied),
    ]),
    ...others.flat(),
  ];
  return { findings, ways };
}

/** Only what a pool with no surge needs of the other nodes, ignored or not. It reads only the diff. */
export async function spareRoomBlockers(diff: PoolDiff): Promise<Finding[]> {
  const context = contextOf(diff);
  if (context.maxSurge > 0) return [];
  const found = await checkMoves(context, movesOf(context), (moves) => spareRoomFindings(context, moves));
  return found.filter((it) => (it.ignored ?? it).severity === "blocker");
}

/** An adopted group's owner may change its template unseen by any plan, and dropping an empty zone is no work. */
async function checkIdle(context: Context, env: Environment): Promise<Inspection> {
  if (context.spec.size.kind !== "adopted" && adoptedName(context.spec) === undefined)
    return { findings: [] };
  return { findings: (await checkCloud(context, env)).filter(({ standing }) => standing) };
}

/** As `preflight`, with what a forecast must know besides. */
export async function inspect(
  diff: PoolDiff,
  env: Environment,
  options: PreflightOptions = {},
): Promise<Inspection> {
  const context = { ...contextOf(diff, options.earlier, options.memo), sharedBy: options.sharedBy };
  const hasWork = diff.needsRun || context.changesMachines || diff.departures.length > 0;
  const wrongCluster = wrongClusterFindings(diff);
  const [run, imageAge] = await Promise.all([
    hasWork ? checkRun(context, env, options) : checkIdle(context, env),
    imageAgeFindings(context, env.cloud),
  ]);
  const findings = [
    ...wrongCluster,
    ...adoptedTwiceFindings(context),
    ...run.findings,
    ...looseFindings(context),
    ...skippedFindings(context),
    ...autoRepairFindings(diff),
    ...templateFindings(context),
    ...unknownNameFindings(context),
    ...unknownCodeFindings(diff.spec),
    ...kubeProxyFindings(diff.spec, diff.state, diff.providerPools !== undefined),
    ...imageAge,
  ];
  return { findings: applyPolicy(findings, diff), ways: run.ways };
}

/** All that would stop the rollout halfway, or that its reviewer should know. Blockers come first. Reads only. */
export async function preflight(
  diff: PoolDiff,
  env: Environment,
  options: PreflightOptions = {},
): Promise<Finding[]> {
  return (await inspect(diff, env, options)).findings;
}
