// etcd's v3 API, through the JSON gateway on its client port.
import { readFileSync } from "node:fs";
import { messageOf, UserError } from "../../../engine/domain/errors";
import type { ControlPlaneReport, EtcdMember } from "../../../engine/ports/control-plane";
import { MINUTE, SECOND } from "../../../engine/domain/settings";
import type { ResponseBody } from "../../http/client";
import { callDirectly } from "./direct";
import type { Route } from "./direct";

/** The ones that etcdctl reads. Each holds a path. */
export const CREDENTIAL_VARIABLES = { ca: "ETCDCTL_CACERT", cert: "ETCDCTL_CERT", key: "ETCDCTL_KEY" };

const PROBE_MS = 5 * SECOND;
const CHANGE_MS = 15 * SECOND;
const SNAPSHOT_MS = 10 * MINUTE;

/** The gateway writes 64-bit numbers as strings, and leaves out what is empty or false. */
interface Listed {
  ID: string;
  name?: string;
  clientURLs?: string[];
  isLearner?: boolean;
}

interface Status {
  header: { member_id: string };
  leader?: string;
  /** Alarms, such as NOSPACE and CORRUPT. */
  errors?: string[];
}

function readCredential(variable: string): string {
  const file = process.env[variable];
  if (!file) throw new UserError(`etcd runs on the control-plane nodes, and ${variable} is not set`);
  let content: string;
  try {
    content = readFileSync(file, "utf8");
  } catch (error) {
    // The value stays out of the message: it may be the key itself.
    throw new UserError(
      `${variable} must be the path of a readable PEM file (${(error as NodeJS.ErrnoException).code})`,
    );
  }
  if (!content.includes("-----BEGIN "))
    throw new UserError(`${variable} names ${file}, which is no PEM file`);
  return content;
}

export class Etcd {
  private readonly route: Route;

  constructor(proxy: string | undefined) {
    const { ca, cert, key } = CREDENTIAL_VARIABLES;
    this.route = {
      proxy,
      tls: { ca: readCredential(ca), cert: readCredential(cert), key: readCredential(key) },
    };
  }

  /** `urls` are those of any members. */
  async inspect(urls: readonly string[]): Promise<NonNullable<ControlPlaneReport["etcd"]>> {
    // Only a member that has just served a linearizable read is sure to know of every change of membership.
    const listThrough = async (url: string): Promise<Listed[]> => {
      await this.read(url);
      return (await this.call<{ members: Listed[] }>(url, "cluster/member/list")).members;
    };
    try {
      const listed = await Promise.any(urls.map(listThrough));
      return { members: await Promise.all(listed.map((member) => this.examine(member))) };
    } catch (error) {
      const [first] = (error as AggregateError).errors as unknown[];
      return { members: [], problem: `no etcd member serves reads (${messageOf(first)})` };
    }
  }

  async moveLeader(from: EtcdMember, to: EtcdMember): Promise<void> {
    await this.call(from.url, "maintenance/transfer-leadership", { targetID: to.id }, CHANGE_MS);
  }

  async removeMember(member: EtcdMember, through: EtcdMember): Promise<void> {
    await this.call(through.url, "cluster/member/remove", { ID: member.id }, CHANGE_MS).catch(
      (error: unknown) => {
        if (!messageOf(error).includes("member not found")) throw error;
      },
    );
  }

  streamSnapshot(from: EtcdMember, receive: (answer: ResponseBody) => Promise<void>): Promise<void> {
    const call = { url: `${from.url}/v3/maintenance/snapshot`, body: {}, timeoutMs: SNAPSHOT_MS };
    return callDirectly(this.route, call, receive);
  }

  private async examine({
    ID: id,
    name = "",
    clientURLs: [url] = [],
    isLearner: learner = false,
  }: Listed): Promise<EtcdMember> {
    const member = { id, name, url, learner, leader: false };
    if (!url) return { ...member, problem: "has not started" };
    try {
      const [status] = await Promise.all([
        this.call<Status>(url, "maintenance/status"),
        learner || this.read(url),
      ]);
      // A new machine may have been given the address of one that is gone.
      if (status.header.member_id !== id) return { ...member, problem: `is gone: another answers at ${url}` };
      const problem = status.errors?.length ? `reports ${status.errors.join(", ")}` : undefined;
      return { ...member, leader: status.leader === id, problem };
    } catch (error) {
      return { ...member, problem: `does not answer (${messageOf(error)})` };
    }
  }

  /** It goes through the leader, and so needs a quorum. */
  private read(url: string): Promise<unknown> {
    return this.call(url, "kv/range", { key: Buffer.from("health").toString("base64") });
  }

  private call<T>(
    url: string | undefined,
    path: string,
    body: object = {},
    timeoutMs = PROBE_MS,
  ): Promise<T> {
    const receive = async (answer: ResponseBody): Promise<T> => (await answer.json()) as T;
    return callDirectly(this.route, { url: `${url}/v3/${path}`, body, timeoutMs }, receive);
  }
}
