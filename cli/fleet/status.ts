import pLimit from "p-limit";
import { clusterNameOf } from "../../drivers";
import { plainJson } from "../../engine/domain/words";
import { prometheusText } from "../status/prometheus";
import { whyNotAtRest } from "../status/rest";
import { painterFor } from "../terminal";
import { poolsOf } from "./clusters";
import { findFleet, type Member, positionOf, type Selection } from "./members";
import { durationOf } from "../duration";
import { openProject } from "./project";
import { type StackStatus, type StatusDocument, statusText } from "./status-text";
import { earliest, rowError } from "./text";

export interface StatusOptions extends Selection {
  readonly format: keyof typeof FORMATS;
  readonly timeout: string;
}

const FORMATS = {
  text: (document: StatusDocument) => statusText(document, Date.now(), painterFor()),
  json: (document: StatusDocument) => plainJson(document, 2),
  prometheus: ({ stacks }: StatusDocument) =>
    prometheusText(
      stacks.flatMap(({ pools }) => pools),
      stacks.filter(({ error }) => error),
    ),
};

async function statusOf(member: Member, timeoutMs: number): Promise<StackStatus> {
  const ref = member.file?.cluster ?? member.stored?.[0]?.ref;
  const row = { ...positionOf(member), cluster: ref && clusterNameOf(ref), atRest: false, pools: [] };
  if (member.problem) return { ...row, error: member.problem };
  try {
    const pools = await poolsOf(member, timeoutMs);
    return { ...row, atRest: pools.length > 0 && !pools.some(whyNotAtRest), pools };
  } catch (error) {
    return { ...row, error: rowError(error) };
  }
}

export async function fleetStatus(options: StatusOptions): Promise<void> {
  const timeoutMs = durationOf("--timeout", options.timeout, "100ms");
  const { members, leftOut } = await findFleet(openProject(), { ...options, trustFiles: true });
  const stacks = await pLimit(options.parallel).map(members, (member) => statusOf(member, timeoutMs));
  const atRest = stacks.every((it) => it.atRest);
  const ends = stacks.flatMap(({ pools }) => pools.map(({ queued }) => queued?.wait?.until));
  const text = FORMATS[options.format]({ format: 1, atRest, stacks, leftOut, nextWaitEnds: earliest(ends) });
  const hasError = stacks.some(({ error, pools }) => error ?? pools.some((pool) => pool.error));
  // A credential plugin that hangs would keep the process for another minute.
  process.stdout.write(`${text}\n`, () => process.exit(hasError ? 1 : atRest ? 0 : 2));
}
