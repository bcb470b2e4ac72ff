// Signs that somebody uses an API that goes. They only warn: each may be old, and it is the control plane that drops it.
import type { Finding } from "../../domain/findings";
import { groupBy } from "../../domain/group-by";
import type { Gap } from "../../domain/recreation";
import { REMOVED_APIS, removedApi } from "../../domain/release-removals";
import type { RemovedApi } from "../../domain/release-removals";
import { HOUR } from "../../domain/settings";
import { formatDay, formatMinute } from "../../domain/time";
import { parseVersion } from "../../domain/versions";
import type { Version } from "../../domain/versions";
import { firstFew } from "../../domain/words";
import { listed, referencesTo } from "../../preflight/phrases";
import type { Capture } from "../capture";
import type { ApiWrite, HelmObject, Readiness } from "./facts";

/** A server that has run for less may have missed a daily job. */
const LONG_ENOUGH_MS = 24 * HOUR;

/** One that the table lacks is known only by the metric's labels. */
type Api = Omit<RemovedApi, "kind"> & { readonly kind?: string };

type Sign = { readonly api: Api } & Partial<{
  readonly since: number;
  readonly write: ApiWrite;
  readonly inRelease: HelmObject;
}>;

type ApiUse = Pick<Readiness, "requests" | "writes" | "helm">;

function signsIn({ requests, writes, helm = [] }: ApiUse): Sign[] {
  const known = ({ apiVersion, kind }: ApiWrite | HelmObject, more: Omit<Sign, "api">): Sign[] => {
    const api = removedApi(apiVersion, kind);
    return api ? [{ api, ...more }] : [];
  };
  return [
    ...requests.flatMap(({ startedAt = 0, apis }) =>
      apis.map(({ apiVersion, resource, removedIn }) => {
        const api = REMOVED_APIS.find((it) => it.apiVersion === apiVersion && it.resource === resource);
        return { api: api ?? { apiVersion, resource, minor: removedIn }, since: startedAt };
      }),
    ),
    ...writes.flatMap((write) => known(write, { write })),
    ...helm.flatMap((inRelease) => known(inRelease, { inRelease })),
  ];
}

function requestsText(signs: readonly Sign[]): string[] {
  const starts = signs.flatMap(({ since }) => since ?? []);
  if (starts.length === 0) return [];
  const latest = Math.max(...starts);
  return [
    `a client has asked for it since an API server started${latest ? ` on ${formatMinute(latest)}` : ""}`,
  ];
}

function writesText(writes: readonly ApiWrite[], kind: string): string[] {
  const texts = [...groupBy(writes, ({ manager }) => [manager])].map(([manager, own]) => {
    const last = Math.max(...own.map(({ at = 0 }) => at));
    return `${manager} wrote ${listed(kind, own)} through it${last ? `, last on ${formatDay(last)}` : ""}`;
  });
  return texts.length > 0 ? [firstFew(texts)] : [];
}

function findingOf(api: Api, signs: readonly Sign[]): Finding {
  const { apiVersion, resource, kind = resource, minor, replacement } = api;
  const writes = signs.flatMap(({ write }) => write ?? []);
  const inReleases = signs.flatMap(({ inRelease }) => inRelease ?? []);
  const releases = inReleases.map(({ release }) => ({ name: release }));
  const evidence = [
    ...requestsText(signs),
    ...writesText(writes, kind),
    ...(releases.length > 0
      ? [`it is in ${listed("Helm release", releases)}, as ${listed(kind, inReleases)}`]
      : []),
  ];
  const change = replacement
    ? `move its manifests and clients to ${replacement}`
    : api.kind
      ? "stop using it: it has no replacement"
      : "move its manifests and clients to a later version";
  const search =
    writes.length + releases.length === 0 ? "; the audit log marks the requests with k8s.io/deprecated" : "";
  return {
    code: "removed-api",
    severity: "warning",
    message: `Kubernetes 1.${minor} removes ${apiVersion} ${kind}, and ${evidence.join("; ")}`,
    fix: change + search,
    objects: [
      `API/${apiVersion}/${resource}`,
      ...referencesTo(kind, writes),
      ...referencesTo("HelmRelease", releases),
    ],
  };
}

/** Of the APIs that the releases from minor `first` on remove. */
export function apiFindings(use: ApiUse, kubelet: Version, first = 0): Finding[] {
  const signs = signsIn(use).filter(({ api }) => api.minor >= first && api.minor <= kubelet.minor);
  return [...groupBy(signs, ({ api }) => [`${api.apiVersion} ${api.resource}`])]
    .sort(([a], [b]) => a.localeCompare(b))
    .flatMap(([, own]) => (own[0] ? findingOf(own[0].api, own) : []));
}

/** A server that has just started has counted nothing. That matters only if the control plane has yet to move. */
export function apiGaps({ takenAt, serverVersions, readiness }: Capture, kubelet: Version): Gap[] {
  const starts = (readiness?.requests ?? []).flatMap(({ startedAt }) => startedAt ?? []);
  const earliest = Math.min(...starts);
  const moves = serverVersions.some((it) => (parseVersion(it)?.minor ?? 0) < kubelet.minor);
  if (!moves || starts.length === 0 || takenAt - earliest >= LONG_ENOUGH_MS) return [];
  return [
    { what: `requests to removed APIs before ${formatMinute(earliest)} (the API server started then)` },
  ];
}
