// What goes with a pod's emptyDir volumes, the gravest first.
import type { Finding } from "../domain/findings";
import { SAFE_TO_EVICT_VOLUMES } from "../domain/marks";
import type { Pod } from "../domain/objects";
import { firstFew } from "../domain/words";
import { isJobPod, unconsentedEmptyDirs } from "../pods/classify";
import { hasOperator } from "../pods/operators";
import type { Context } from "./context";
import { severityFor } from "./moves";
import type { Move } from "./moves";
import { ifAny, referencesTo, workloadName } from "./phrases";

/** `state`: evidently an app's only copy of its data. `unknown`: nothing says what it holds. */
const WORTHS = ["state", "unknown", "scratch"] as const;
type Worth = (typeof WORTHS)[number];

/** Workloads that lose state are named up to this many, however many others there are. */
const MOST_NAMED = 20;

const anyWord = (words: string): RegExp => new RegExp(`(^|[^a-z])(${words})([^a-z]|$)`, "i");
const MESH = anyWord("istio|linkerd|envoy|kuma|consul-connect");
export const SCRATCH = anyWord(
  "tmp\\w*|temp|scratch|\\w*caches?|sockets?|sock|run|d?shm|logs?|certs?|tls|secrets?|tokens?|conf|config|plugins?|bin",
);
/** The temporary folder itself and no folder in it, a cache, or where sockets go. */
export const PLAIN_SCRATCH =
  /^(\/var)?\/run(\/|$)|^\/var\/cache\/|(^|[/._-])(tmp|temp|caches?|sockets?|sock|d?shm)([_-](dir|volume))?\/?$/i;
export const DATA = anyWord("\\w*data|datadir|db|database|storage|store|wal");
export const DATABASE = anyWord(
  "postgres\\w*|spilo|mysql|mariadb|mongo\\w*|redis|valkey|etcd|cassandra|elasticsearch|opensearch|kafka|zookeeper|rabbitmq|clickhouse\\w*|minio|prometheus|influxdb",
);

function worthOf(volume: string, pod: Pod): Worth {
  const { path = "", inMemory } = pod.emptyDirMounts?.[pod.emptyDirs.indexOf(volume)] ?? {};
  const isStateful =
    !isJobPod(pod) &&
    (pod.workload?.startsWith("StatefulSet/") || hasOperator(pod) || DATABASE.test(pod.image));
  if (MESH.test(volume)) return "scratch";
  // A database with no claim has nowhere else to keep its data.
  const isOnlyStore = isStateful && pod.claims.length === 0;
  if (isOnlyStore && DATA.test(volume) && !SCRATCH.test(volume)) return "state";
  if (isOnlyStore && !inMemory && pod.workload?.startsWith("StatefulSet/"))
    return PLAIN_SCRATCH.test(path || volume) ? "scratch" : "state";
  if (inMemory || SCRATCH.test(volume) || SCRATCH.test(path)) return "scratch";
  return isOnlyStore || (isStateful && DATA.test(`${volume} ${path}`)) ? "state" : "unknown";
}

/** One workload's loss, or that of a pod which has none. */
interface Loss {
  readonly owner: string;
  readonly worth: Worth;
  readonly volumes: readonly string[];
  readonly pods: Pod[];
}

function lossesOf(moves: readonly Move[]): Loss[] {
  const losses = new Map<string, Loss>();
  for (const { pod } of moves) {
    const all = unconsentedEmptyDirs(pod);
    if (all.length === 0) continue;
    const owner = pod.workload ?? `Pod/${pod.namespace}/${pod.name}`;
    const key = `${owner} ${all.join()}`;
    const known = losses.get(key);
    if (known) known.pods.push(pod);
    else {
      const worths = all.map((volume) => worthOf(volume, pod));
      const worth = WORTHS.find((it) => worths.includes(it)) ?? "scratch";
      losses.set(key, { owner, worth, volumes: all.filter((_, at) => worths[at] === worth), pods: [pod] });
    }
  }
  const rank = ({ worth, owner }: Loss): number =>
    2 * WORTHS.indexOf(worth) + Number(!owner.startsWith("StatefulSet/"));
  return [...losses.values()].sort((a, b) => rank(a) - rank(b) || (a.owner < b.owner ? -1 : 1));
}

function named(losses: readonly Loss[]): string {
  const grave = losses.filter(({ worth }) => worth === "state").length;
  const names = losses.map(({ owner, volumes }) => `${workloadName(owner)} (${volumes.join(", ")})`);
  return firstFew(names, Math.min(MOST_NAMED, Math.max(3, grave)));
}

function objectsOf(losses: readonly Loss[]): string[] {
  const pods = losses.flatMap((it) => referencesTo("Pod", it.pods));
  return [...new Set([...losses.map(({ owner }) => owner), ...pods])];
}

export function emptyDirFindings(context: Context, moves: readonly Move[]): Finding[] {
  const blocks = context.spec.settings.emptyDir === "block";
  const losses = lossesOf(moves);
  const data = losses.filter(({ worth }) => blocks || worth !== "scratch");
  const scratch = losses.slice(data.length);
  const consent = `list all the volumes that may go in the pods' ${SAFE_TO_EVICT_VOLUMES} annotation`;
  const pods = data.flatMap((it) => it.pods);
  return [
    ...ifAny(data, () => ({
      code: "empty-dir",
      severity: blocks ? severityFor(pods, context) : "warning",
      message: `the data in the emptyDir volumes of ${named(data)} would be lost`,
      fix: blocks
        ? `${consent}, or set rollout.emptyDir to delete`
        : `move data that matters to a PersistentVolume, or ${consent}`,
      objects: objectsOf(data),
    })),
    ...ifAny(scratch, () => ({
      code: "scratch-volumes",
      severity: "warning",
      message: `emptyDir volumes that look like scratch space start empty again: ${named(scratch)}`,
      fix: `if that is all they are, ${consent}`,
      objects: objectsOf(scratch),
    })),
  ];
}
