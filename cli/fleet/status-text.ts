// What `noderoll fleet status` reports. Its JSON is public: add fields, never change one.
import { HOUR } from "../../engine/domain/settings";
import { counted } from "../../engine/domain/words";
import { describeQueue, whyNotAtRest } from "../status/rest";
import type { PoolStatus } from "../status/view";
import type { Paint } from "../terminal";
import type { LeftOut, Position } from "./members";
import { leftOutLines, nextWaitLines, type Row, tableLines } from "./text";

export interface StackStatus extends Position {
  readonly cluster?: string;
  readonly atRest: boolean;
  /** Why it could not be read. It then has no pools. */
  readonly error?: string;
  readonly pools: readonly PoolStatus[];
}

export interface StatusDocument {
  readonly format: 1;
  readonly atRest: boolean;
  readonly stacks: readonly StackStatus[];
  readonly leftOut: readonly LeftOut[];
  /** ISO 8601. */
  readonly nextWaitEnds?: string;
}

const HEADING = ["RING", "STACK", "CLUSTER", "POOL", "READY", "KUBELET", "IMAGE", "AGE", "STATE", "WHY"];

function ageOf(createdAt: string | undefined, now: number): string {
  return createdAt ? `${Math.max(0, Math.floor((now - Date.parse(createdAt)) / (24 * HOUR)))}d` : "-";
}

function remarkOn(status: PoolStatus): string {
  const { state, run, waits, error } = status;
  if (run?.total && !error)
    return `${run.done ?? 0} of ${counted(run.total, "node")}${waits[0] ? `; waiting for ${waits[0].what}` : ""}`;
  if ((state === "waiting" || state === "queued") && !error) return describeQueue(status) ?? "";
  // The state has a column of its own.
  return whyNotAtRest(status)?.replace(new RegExp(`^is ${state}(: |$)`), "") ?? "";
}

/** What the nodes run, a row for each revision. The pool's own tuple is only what its last run set out for. */
function poolRows({ ring, stack }: StackStatus, status: PoolStatus, now: number): Row[] {
  const { pool, cluster = "-", state, nodes, revisions, hold, failure, error } = status;
  const isBad = hold?.failed || failure || error || state === "interrupted";
  const shown =
    revisions.length > 0 ? revisions : [{ nodes: 0, ready: 0, image: status.image, revision: undefined }];
  return shown.map(({ revision, image, nodes: count, ready }, at) => {
    const kubelets = new Set(nodes.flatMap((node) => (node.revision === revision && node.kubelet) || []));
    const kubelet = ([...kubelets].join(",") || status.tuple?.kubelet)?.replace(/\bv(?=\d)/g, "") ?? "-";
    const versions = [`${ready}/${count}`, kubelet, image?.name ?? "-", ageOf(image?.createdAt, now)];
    return {
      cells:
        at > 0 ? ["", "", "", "", ...versions, ""] : [`${ring}`, stack, cluster, pool, ...versions, state],
      style: isBad ? "red" : whyNotAtRest(status) ? "yellow" : "green",
      remarks: at > 0 ? [] : [remarkOn(status)],
    };
  });
}

function stackRows(status: StackStatus, now: number): Row[] {
  const { ring, stack, cluster = "-", pools, error } = status;
  if (pools.length > 0) return pools.flatMap((pool) => poolRows(status, pool, now));
  const cells = [`${ring}`, stack, cluster, "-", "-", "-", "-", "-", error ? "unknown" : "missing"];
  return [
    { cells, style: "red", remarks: [error ?? "it has no pools yet; `noderoll fleet up` creates them"] },
  ];
}

export function statusText(
  { stacks, leftOut, nextWaitEnds }: StatusDocument,
  now: number,
  paint: Paint,
): string {
  const rows = stacks.flatMap((stack) => stackRows(stack, now));
  return [
    ...tableLines(HEADING, rows, paint),
    ...leftOutLines(leftOut),
    ...nextWaitLines(nextWaitEnds, now),
  ].join("\n");
}
