// Reads what decides whether a cluster is ready for another release.
import type { V1CSINode } from "@kubernetes/client-node";
import type { ApiWrite, KubeadmKubelet, Readiness } from "../../../../engine/capture/readiness/facts";
import type { ClusterState } from "../../../../engine/domain/cluster-state";
import type { Node } from "../../../../engine/domain/objects";
import { REMOVED_VOLUME_TYPES } from "../../../../engine/domain/release-removals";
import type { Raw } from "../../connection/answers";
import type { Transport } from "../../connection/transport";
import type { ApiObject } from "../../listing";
import { OPTIONAL_SOURCES } from "../../sources";
import { Reader } from "../reader";
import { readSystemConfig } from "./config-maps";
import { readHelm } from "./helm";
import { usesIpvs } from "./kube-proxy";
import { kubeadmKubeletIn, readKubelets } from "./kubelets";
import { readRequests } from "./requests";
import { readWrites, writesIn } from "./writes";

export interface ReadinessOptions {
  /** Also reads Helm's releases, which are Secrets. */
  readonly helm?: boolean;
  readonly deadlines?: typeof DEADLINES;
}

/** On many clusters a kubelet never answers, and a check should take five seconds. */
const DEADLINES = { kubeletsMs: 1500, metricsMs: 3000 };
/** Of `writes` and of `helm`. */
const MOST_OBJECTS = 5000;

async function readKubeadm(reader: Reader): Promise<KubeadmKubelet | undefined> {
  const what = "kubeadm's kubelet config";
  const data = await reader.ifAllowed({ what, needs: "get configmaps kubelet-config in kube-system" }, () =>
    readSystemConfig(reader.transport, "kubelet-config"),
  );
  const config = data?.kubelet === undefined ? undefined : kubeadmKubeletIn(data);
  if (data?.kubelet !== undefined && !config) reader.unread.push({ what: `${what} (it is damaged)` });
  return config;
}

/** Only those that the cluster's volumes need. */
async function readCsiDrivers(
  reader: Reader,
  { pods, volumes }: ClusterState,
): Promise<string[] | undefined> {
  const types = [
    ...[...pods.values()].flatMap(({ removedVolumeTypes = [] }) => removedVolumeTypes),
    ...[...volumes.values()].flatMap(({ removedType }) => removedType ?? []),
  ];
  const needed = [...new Set(types)].flatMap((type) => REMOVED_VOLUME_TYPES.get(type)?.driver ?? []);
  if (needed.length === 0) return [];
  // The server sends null for a node with no drivers.
  const slim = ({ spec }: Raw<V1CSINode>): string[] =>
    ((spec.drivers as typeof spec.drivers | null) ?? []).map(({ name }) => name);
  const rows = await reader.list({ ...OPTIONAL_SOURCES.csiNodes, slim }, "the nodes' CSI drivers");
  return rows && needed.filter((driver) => rows.some((names) => names.includes(driver)));
}

export class ReadinessReader {
  /** Its own, since its gaps matter only to whoever names a release. */
  private readonly reader: Reader;
  private readonly writes: ApiWrite[] = [];
  private readonly tooLate = new AbortController();
  private asked?: { at: number; answers: ReturnType<typeof readKubelets> };

  constructor(private readonly transport: Transport) {
    this.reader = new Reader(transport);
  }

  /** For each object that the capture lists anyway. */
  readonly see = (path: string, object: ApiObject): void => void this.writes.push(...writesIn(path, object));

  /** While the other lists come in, since a kubelet may never answer. */
  readonly askKubelets = (nodes: Iterable<Node>): NonNullable<typeof this.asked> => {
    this.asked ??= {
      at: performance.now(),
      answers: readKubelets(this.transport, nodes, this.tooLate.signal),
    };
    // `read` throws it, unless the lists fail first.
    this.asked.answers.catch(() => undefined);
    return this.asked;
  };

  close(): void {
    this.tooLate.abort();
  }

  /** Once the capture's lists are in. */
  async read(state: ClusterState, options: ReadinessOptions): Promise<Readiness> {
    const { reader } = this;
    const { kubeletsMs, metricsMs } = options.deadlines ?? DEADLINES;
    const { at, answers } = this.askKubelets(state.nodes.values());
    // Parsing the lists kept the process busy, so some of the kubelets' time is always still to come.
    setTimeout(() => this.close(), Math.max(kubeletsMs / 2, at + kubeletsMs - performance.now())).unref();
    const [kubelets, kubeadm, ipvs, csiDrivers, requests, writes] = await Promise.all([
      answers,
      readKubeadm(reader),
      usesIpvs(reader, state.pods.values()),
      readCsiDrivers(reader, state),
      readRequests(reader, AbortSignal.timeout(metricsMs)),
      readWrites(reader),
    ]);
    // Unpacking keeps the process busy, which must not use up the others' deadlines.
    const helm = options.helm ? await readHelm(reader) : undefined;
    const newestFirst = [...this.writes, ...writes].sort((a, b) => (b.at ?? 0) - (a.at ?? 0));
    return {
      ...kubelets,
      ...(kubeadm && { kubeadm }),
      usesIpvs: ipvs,
      ...(csiDrivers && { csiDrivers }),
      requests,
      writes: this.limited(newestFirst, "writes through removed APIs"),
      ...(helm && { helm: this.limited(helm, "objects of removed APIs in Helm's releases") }),
      unread: reader.unread.toSorted((a, b) => a.what.localeCompare(b.what)),
    };
  }

  private limited<T>(items: readonly T[], what: string): T[] {
    if (items.length > MOST_OBJECTS)
      this.reader.unread.push({ what: `${items.length - MOST_OBJECTS} more ${what}` });
    return items.slice(0, MOST_OBJECTS);
  }
}
