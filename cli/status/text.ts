import { groupBy } from "../../engine/domain/group-by";
import { HANDOVER } from "../../engine/domain/marks";
import { describePlace } from "../../engine/domain/place";
import { HOUR, SECOND } from "../../engine/domain/settings";
import { columns, counted, firstFew, formatDuration, formatEstimate } from "../../engine/domain/words";
import { type Paint, painterFor, printable, type Style } from "../terminal";
import { type Access, Advice } from "./advice";
import { checkTable } from "./checks";
import { describeFailure, describeQueue, describeRequest, describeUndeployed } from "./rest";
import type { ImageStatus, NodeStatus, PoolStatus } from "./view";

const BAR_WIDTH = 30;
/** In a larger pool, nodes that are healthy and at rest are only counted. */
const MOST_RESTING_NODES = 12;

const STATE_STYLES: Readonly<Record<PoolStatus["state"], Style>> = {
  rolling: "cyan",
  finishing: "cyan",
  paused: "yellow",
  stopping: "yellow",
  "rolling-back": "yellow",
  held: "yellow",
  partial: "yellow",
  queued: "cyan",
  waiting: "cyan",
  missing: "yellow",
  interrupted: "red",
  unknown: "red",
  idle: "green",
};

function age(since: string, now: number): string {
  return formatDuration(Math.round((now - Date.parse(since)) / SECOND) * SECOND);
}

function progressLines({ run, state }: PoolStatus, now: number): string[] {
  if (!run) return [];
  const { by, startedAt, done = 0, total = 0, secondsLeft } = run;
  const who = `run by ${by}${startedAt ? `, for ${age(startedAt, now)}` : ""}`;
  if (total === 0) return [who];
  const filled = Math.floor(BAR_WIDTH * Math.min(1, done / total));
  const left =
    secondsLeft && state !== "paused" ? `, about ${formatEstimate(secondsLeft * SECOND)} left` : "";
  return [`[${"#".repeat(filled).padEnd(BAR_WIDTH, "-")}] ${done} of ${counted(total, "node")}${left}`, who];
}

function standingLines(status: PoolStatus, now: number): string[] {
  const { error, hold, failure } = status;
  return [
    error && `error: ${error}`,
    failure && `the last run failed: ${describeFailure(status)}`,
    hold && `revision ${hold.revision} has been held for ${age(hold.since, now)}: ${hold.reason}`,
    describeRequest(status),
    describeQueue(status),
    describeUndeployed(status),
  ].filter((line) => typeof line === "string");
}

function looseLines({ loosePods = [], run }: PoolStatus, advice: Advice): string[] {
  if (loosePods.length === 0) return [];
  const pods = counted(loosePods.length, "loose pod");
  const names = firstFew(loosePods.map(({ pod }) => pod));
  if (run) return [`${pods} in mid-handover: ${names}`];
  return [
    `${pods}, which no ReplicaSet counts or updates: ${names}`,
    `${advice.command("repair")} or \`pulumi up\` finishes or undoes the handover; \`kubectl get pods -A -l ${HANDOVER}\` lists them`,
  ];
}

function describeImage(image: ImageStatus | undefined, now: number): string {
  if (!image) return "";
  const days = image.createdAt && Math.max(0, Math.floor((now - Date.parse(image.createdAt)) / (24 * HOUR)));
  return `image ${image.name}${typeof days === "number" ? `, ${counted(days, "day")} old` : ""}`;
}

function revisionLines({ nodes, revision, revisions }: PoolStatus, now: number): string[] {
  const groups = groupBy(nodes, ({ revision, kubelet }) =>
    kubelet === undefined ? [] : [`${revision} ${kubelet}`],
  );
  const remarkOn = (node?: NodeStatus): string => {
    if (node?.failed) return " (failed)";
    return groups.size > 1 && node?.revision === revision ? " (target)" : "";
  };
  const rows = [...groups.values()].map((group) => [
    counted(group.length, "node"),
    `${group.filter(({ ready }) => ready).length} Ready`,
    `kubelet ${group[0]?.kubelet}`,
    `revision ${group[0]?.revision ?? "unlabelled"}${remarkOn(group[0])}`,
    describeImage(revisions.find((it) => it.revision === group[0]?.revision)?.image, now),
  ]);
  return rows.length > 0 ? columns(rows) : ["no nodes"];
}

function conditionOf({ kubelet, ready, cordoned }: NodeStatus): string {
  if (kubelet === undefined) return "-";
  return `${ready ? "Ready" : "NotReady"}${cordoned ? ",cordoned" : ""}`;
}

/** For a node with no step. While a revision is held for a failure, the nodes without it are those to keep. */
function standingOf(node: NodeStatus, { revision, hold }: PoolStatus): string {
  if (node.failed) return "failed";
  if (!node.revision || !revision) return "-";
  if (node.revision === revision) return "current";
  return hold?.failed ? "previous" : "outdated";
}

function nodeTable(status: PoolStatus, now: number): string[] {
  const { nodes, waits, run } = status;
  const waitsOf = (name: string): string[] =>
    waits.filter(({ node }) => node === name).map(({ what }) => what);
  const isResting = ({ name, step, ready, cordoned, failed }: NodeStatus): boolean =>
    !step && !failed && ready && !cordoned && waitsOf(name).length === 0;
  const resting = nodes.filter(isResting);
  const shown = [
    ...nodes.filter((node) => !isResting(node)),
    ...(resting.length > MOST_RESTING_NODES ? [] : resting),
  ];
  if (shown.length === 0) return [];
  const rows = shown.flatMap((node) => {
    const cells = [node.name, conditionOf(node), node.kubelet ?? "-"];
    const step = node.step ?? standingOf(node, status);
    const [first = "", ...others] = waitsOf(node.name);
    return [
      [...cells, step, node.since ? age(node.since, now) : "", first],
      ...others.map((what) => ["", "", "", "", "", what]),
    ];
  });
  return [
    "",
    ...columns([["NODE", "STATUS", "KUBELET", "STEP", ...(run ? ["FOR", "WAITING FOR"] : [])], ...rows]),
  ];
}

export function statusLines(
  status: PoolStatus,
  now: number,
  paint: Paint,
  access: Access = {},
  others: readonly PoolStatus[] = [],
): string[] {
  const { pool, label = pool, state, waits, nodes } = status;
  const names = new Set(nodes.map(({ name }) => name));
  const advice = new Advice(status, access);
  const place = printable(describePlace(status));
  const body = [
    ...progressLines(status, now),
    ...standingLines(status, now),
    ...advice.lines(others),
    ...looseLines(status, advice),
    ...waits.filter(({ node }) => !node || !names.has(node)).map(({ what }) => `waiting for ${what}`),
    ...revisionLines(status, now),
    ...checkTable(status.checks ?? [], status.run !== undefined),
    ...nodeTable(status, now),
  ];
  return [
    `${paint("bold", `pool ${printable(label)}:`)} ${paint(STATE_STYLES[state] ?? "cyan", printable(state))}${place && ` (${place})`}`,
    ...body.flatMap((line) => printable(line).split("\n")).map((line) => line && `  ${line}`),
  ];
}

/** `trouble` says why the pools may be out of date. */
export function frame(pools: readonly PoolStatus[], access: Access, trouble?: string): string[] {
  const blocks = pools.map((pool) => statusLines(pool, Date.now(), painterFor(), access, pools));
  if (trouble) blocks.unshift([`may be out of date: ${printable(trouble)}`]);
  return blocks.flatMap((lines, index) => (index > 0 ? ["", ...lines] : lines));
}
